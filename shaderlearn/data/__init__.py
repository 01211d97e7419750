"""Validation and packing of input arrays, data frames and textures."""
