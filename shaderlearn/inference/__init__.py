"""Prediction and evaluation: rows, tiled images and the caller's textures."""
