"""Rejects results that cannot fit in host memory, before any work is done on them."""

import os
import sys

import numpy as np


def validate_allocation(byte_count: int, description: str, advice: str) -> None:
    """Raises ValueError, with the size, if an array of `byte_count` bytes cannot be held."""
    if not _can_allocate(byte_count):
        raise ValueError(
            f"{description} needs {byte_count / 2**30:,.1f} GiB, which exceeds the available "
            f"memory. {advice}"
        )


def _can_allocate(byte_count: int) -> bool:
    # Linux and macOS can overcommit: the allocation succeeds, and the process is killed later.
    if sys.platform != "win32":
        physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if byte_count > physical_bytes:
            return False
    try:
        np.empty(byte_count, np.uint8)  # reserves address space, and touches no page
    except MemoryError:
        return False
    return True
