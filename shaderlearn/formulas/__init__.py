"""Host-side descriptions of the formulas, whose GLSL is in shaders/."""
