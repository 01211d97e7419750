"""A network and its weights as source code for another program."""

from .description import ModelDescription
from .targets import (
    FILE_TARGETS,
    TARGETS,
    export_files,
    export_source,
    get_file_suffix,
    validate_request,
)

__all__ = [
    "FILE_TARGETS",
    "TARGETS",
    "ModelDescription",
    "export_files",
    "export_source",
    "get_file_suffix",
    "validate_request",
]
