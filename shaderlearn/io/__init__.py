"""Readers of the files that users bring: images, meshes and tables."""
