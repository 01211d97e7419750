"""Tests that run once, when a device is opened."""

import os
from dataclasses import replace

import numpy as np

from .. import checks, compiler
from ..errors import ShaderError
from .base_device import BaseDevice
from .buffer import Buffer
from .profile import WorkgroupProfile
from .program import PROGRAM_TYPES, Draw, FragmentProgram
from .replay import Replay

STAGE_VARIABLE = "SHADERLEARN_STAGE"

_MAX_SHARED_BYTES, _MAX_STORAGE_BYTES, _MULTIPROCESSOR_COUNT = 0x8262, 0x90DE, 0x933B


def list_stages(device: BaseDevice) -> tuple[str, ...]:
    return ("fragment", "compute") if device.context.version_code >= 430 else ("fragment",)


def select_stage(device: BaseDevice) -> str:
    """A software renderer runs compute shaders too, but its barriers are slow."""
    requested = os.environ.get(STAGE_VARIABLE) or ("fragment" if device.is_software else "compute")
    checks.validate_choice(STAGE_VARIABLE, requested, PROGRAM_TYPES)
    return requested if requested in list_stages(device) else "fragment"


def query_workgroup_profile(device: BaseDevice) -> WorkgroupProfile:
    get_integer = device.functions.get_integer
    profile = WorkgroupProfile(
        # Larger workgroups would leave a multiprocessor too few to switch between.
        shared_vec4s=min(get_integer(_MAX_SHARED_BYTES), 48 << 10) // 16 - 1,
        max_buffer_bytes=min(get_integer(_MAX_STORAGE_BYTES), 1 << 30),
    )
    if device.is_software:  # every invocation is a coroutine there
        return replace(profile, multiprocessor_count=2, invocation_count=32, unroll_factor=1)
    if "Intel" in device.context.info["GL_VENDOR"]:  # 128 registers, with addresses among them
        return replace(profile, registers=88, recomputes_indices=True)
    if "GL_NV_shader_thread_group" in device.context.extensions:
        # Its compiler has up to 255 registers for an invocation.
        count = get_integer(_MULTIPROCESSOR_COUNT)
        return replace(
            profile,
            multiprocessor_count=count,
            max_invocation_count=512,
            registers=160,
            unroll_factor=4,
        )
    return profile


def has_fine_derivatives(device: BaseDevice) -> bool:
    context = device.context
    return context.version_code >= 400 and "GL_ARB_derivative_control" in context.extensions


def has_exact_quad_sums(device: BaseDevice) -> bool:
    """Whether the four fragments of a 2x2 quad receive each other's exact values."""
    try:
        source = compiler.render_pass("probe_quad_sums", 1, split_factor=4)
        program = FragmentProgram(device, source, "probe_quad_sums")
    except ShaderError:
        return False
    target = Buffer(device, 8, width=4)
    Replay(device, [Draw(program, target, 8, {})]).run()
    lane, quad = np.array([[0, 1, 0, 1, 2, 3, 2, 3], [0, 0, 1, 1, 0, 0, 1, 1]])
    expected = np.broadcast_arrays(0x1111, 10 + 8 * quad, 4, 4 * lane)
    return np.array_equal(target.read_unverified(8).T, expected)
