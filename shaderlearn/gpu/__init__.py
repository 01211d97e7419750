"""Contexts, textures, programs and their executor. Only this package imports moderngl."""

from moderngl import Context, Texture

from .borrowed import TextureTarget, check_texture
from .buffer import Buffer, Table, Target
from .commands import Command, Variable
from .device import Device, forget, get_device
from .image_array import ImageArray
from .kernel import Kernel
from .profile import (
    LOOP_BUDGET,
    MAX_ARRAY_LAYERS,
    MAX_ATTACHMENTS,
    MAX_SAMPLERS,
    MAX_WORKGROUPS,
    DeviceProfile,
    WorkgroupProfile,
)
from .program import Program
from .replay import Replay
from .storage import Storage

__all__ = [
    "LOOP_BUDGET",
    "MAX_ARRAY_LAYERS",
    "MAX_ATTACHMENTS",
    "MAX_SAMPLERS",
    "MAX_WORKGROUPS",
    "Buffer",
    "Command",
    "Context",
    "Device",
    "DeviceProfile",
    "ImageArray",
    "Kernel",
    "Program",
    "Replay",
    "Storage",
    "Table",
    "Target",
    "Texture",
    "TextureTarget",
    "Variable",
    "WorkgroupProfile",
    "check_texture",
    "forget",
    "get_device",
]
