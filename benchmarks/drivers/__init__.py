"""Compile times and register spills on the drivers of real GPUs, measured without a GPU."""
