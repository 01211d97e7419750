"""Saves and restores the storage buffers and the images that the caller's program has bound."""

from collections.abc import Callable

from .functions import Functions

# All that kernels use.
_BUFFER_BINDING_COUNT, _IMAGE_UNIT_COUNT = 8, 4
_STORAGE_BUFFER = 0x90D2
_BUFFER_NAME, _BUFFER_START, _BUFFER_SIZE = 0x90D3, 0x90D4, 0x90D5
# The name, level, layered flag, layer, access and format, as glBindImageTexture takes them.
_IMAGE_PARAMETERS = 0x8F3A, 0x8F3B, 0x8F3C, 0x8F3D, 0x8F3E, 0x906E


def save_compute_bindings(functions: Functions) -> Callable[[], None]:
    """Returns the function that restores them."""
    get_indexed = functions.get_indexed_integer
    generic_buffer = functions.get_integer(_BUFFER_NAME)
    buffers = []
    for index in range(_BUFFER_BINDING_COUNT):
        name = get_indexed(_BUFFER_NAME, index)
        extent = [get_indexed(key, index) if name else 0 for key in (_BUFFER_START, _BUFFER_SIZE)]
        buffers.append((name, *extent))
    images = [
        [get_indexed(key, unit) for key in _IMAGE_PARAMETERS] for unit in range(_IMAGE_UNIT_COUNT)
    ]

    def restore_bindings() -> None:
        for index, (name, start, size) in enumerate(buffers):
            if size:
                functions.bind_buffer_range(_STORAGE_BUFFER, index, name, start, size)
            else:
                functions.bind_buffer_base(_STORAGE_BUFFER, index, name)
        functions.bind_buffer(_STORAGE_BUFFER, generic_buffer)
        for unit, parameters in enumerate(images):
            functions.bind_image_texture(unit, *parameters)

    return restore_bindings
