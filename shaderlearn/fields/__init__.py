"""Photographs, shapes and materials as small networks, to be exported as shaders."""

from .field import Field, picture
from .image import ImageField, fit_image
from .material import MaterialField, fit_material
from .shape import ShapeField, fit_sdf
from .training import SIZE_NAMES, SIZES

__all__ = [
    "SIZES",
    "SIZE_NAMES",
    "Field",
    "ImageField",
    "MaterialField",
    "ShapeField",
    "fit_image",
    "fit_material",
    "fit_sdf",
    "picture",
]
