"""The base class and argument validation of layers that take images."""

from .. import checks
from .layer import Layer, Shape

#: One integer for both axes, or (height, width).
Size2D = int | tuple[int, int]

_MAX_SIZE = 64  # of a window or a factor


class ImageLayer(Layer):
    """Its input has shape (height, width, channels)."""

    @property
    def takes_images(self) -> bool:
        return True

    def validate_input_shape(self, shape: Shape) -> None:
        if len(shape) != 3:
            raise ValueError(f"{type(self).__name__} takes images, not rows of {shape[0]}")


def validate_size(name: str, value: object) -> int:
    if (size := checks.validate_integer(name, value)) > _MAX_SIZE:
        raise ValueError(f"{name} must be at most {_MAX_SIZE}, not {value!r}")
    return size


def validate_size_2d(name: str, value: object) -> Size2D:
    if isinstance(value, tuple | list) and len(value) == 2:
        return validate_size(name, value[0]), validate_size(name, value[1])
    return validate_size(name, value)


def to_pair(value: Size2D) -> tuple[int, int]:
    return value if isinstance(value, tuple) else (value, value)
