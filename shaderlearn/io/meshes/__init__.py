"""Converts a mesh file to a solid. Importing this package needs the `mesh` extra."""

from ... import extras

with extras.require_extra("mesh"):
    from .solid import Solid

__all__ = ["Solid"]
