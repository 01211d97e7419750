"""The fragment plans, which run on every OpenGL 3.3 device."""
