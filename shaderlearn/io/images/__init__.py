"""Reading images and animations, from files, PIL images and arrays, as upright floats."""

from .listing import expand_directory
from .reading import DecodedImage, Source, read, resize

__all__ = ["DecodedImage", "Source", "expand_directory", "read", "resize"]
