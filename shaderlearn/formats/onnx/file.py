"""Opens an ONNX file, with the weights in its external data files."""

import math
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import external_data_helper

from ...layers.network import MAX_PARAMETERS

MAX_BYTES = 1_100_000_000  # the largest model, in float32
MAX_NODES = 10_000
MIN_OPSET = 7  # earlier ones broadcast by other rules
DOMAINS = ("", "ai.onnx")
METADATA_KEY = "shaderlearn"


def open_model(path: Path) -> tuple[onnx.ModelProto, int]:
    """The model with all its weights, and its opset version."""
    _validate_file(path, "an ONNX model")
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        model = onnx.ModelProto()
    opsets = [entry.version for entry in model.opset_import if entry.domain in DOMAINS]
    if not (model.ir_version and model.graph.output and model.opset_import):
        raise ValueError("it is truncated, or not an ONNX file")
    opset, max_opset = max(opsets, default=MIN_OPSET), onnx.defs.onnx_opset_version()
    if not MIN_OPSET <= opset <= max_opset:
        raise ValueError(
            f"it has opset {opset}, and {MIN_OPSET} to {max_opset} are supported: export it with "
            f"one of those{', or upgrade the onnx package' * (opset > max_opset)}"
        )
    graph = model.graph
    if len(graph.node) > MAX_NODES:
        raise ValueError(f"it has {len(graph.node):,} nodes; the limit is {MAX_NODES:,}")
    attributes = (attribute for node in graph.node for attribute in node.attribute)
    tensors = [*graph.initializer, *(entry.t for entry in attributes if entry.HasField("t"))]
    validate_value_count(sum(abs(math.prod(tensor.dims)) for tensor in tensors))
    for tensor in filter(external_data_helper.uses_external_data, tensors):
        _load_external_data(tensor, path.absolute().parent.resolve())
    return model, opset


def validate_value_count(value_count: int) -> None:
    if value_count > MAX_PARAMETERS:
        raise ValueError(f"it needs {value_count:,} numbers; the limit is {MAX_PARAMETERS:,}")


def _validate_file(path: Path, description: str) -> None:
    if path.stat().st_size > MAX_BYTES or not path.is_file():
        raise ValueError(f"{description} is an ordinary file of at most {MAX_BYTES:,} bytes")


def _load_external_data(tensor: onnx.TensorProto, directory: Path) -> None:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    name = entries.get("location", "")
    data_path = (directory / name).resolve()
    if Path(name).is_absolute() or not data_path.is_relative_to(directory):
        raise ValueError(f"its side file {name!r} lies outside the model's directory")
    if not data_path.exists():
        raise ValueError(f"its weights are in the side file {name!r}, which is not beside it")
    _validate_file(data_path, f"its side file {name!r}")
    itemsize = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    length = abs(math.prod(tensor.dims)) * itemsize
    with data_path.open("rb") as file:
        file.seek(min(abs(int(entries.get("offset", 0))), MAX_BYTES))
        tensor.raw_data = file.read(length)
    if len(tensor.raw_data) != length:
        raise ValueError(f"its side file {name!r} is truncated")
    tensor.data_location = onnx.TensorProto.DEFAULT
