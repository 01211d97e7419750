"""The workgroup plans: compute kernels that share memory, for OpenGL 4.3 devices."""
