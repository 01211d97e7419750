"""Colour grades and image filters, learnt from examples and exported as shaders."""

from .filter import Filter
from .grade import fit_grade
from .inference import apply
from .training import Training, fit_filter

__all__ = ["Filter", "Training", "apply", "fit_filter", "fit_grade"]
