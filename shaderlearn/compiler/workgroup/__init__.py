"""The workgroup generators: ops as compute kernels whose invocations share memory.

`stages` fuses ops and `sums` describes their loops, for both generators. `rows` keeps a tile of
rows in shared memory through a whole network, and `tiles` gives each stage its own dispatch.
The statements are written by shaders/workgroup/.
"""
