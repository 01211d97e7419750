"""Identifies other frameworks' model files, without executing them, to explain the conversion."""

import re
from pathlib import Path

_PICKLE_SIGNATURE = re.compile(rb"\x80[\x02-\x05]")
_LEGACY_TORCH_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_TORCH_EXPORT = 'torch.onnx.export(model, (example_input,), "model.onnx")'
_KERAS_EXPORT = 'model.export("model.onnx", format="onnx")'

SAFETENSORS_MESSAGE = (
    "it is a safetensors file from another program, with weights but no layers: "
    f"load it there and convert it to ONNX, as in PyTorch with {_TORCH_EXPORT}"
)


def reject_known_formats(path: Path, content: bytes) -> None:
    """Raises `ValueError` if `content`, which is not valid safetensors, has a known format."""
    is_zip, is_pickle = content.startswith(b"PK\x03\x04"), _PICKLE_SIGNATURE.match(content)
    if is_pickle and _LEGACY_TORCH_MAGIC not in content[:32] and b"shaderlearn." in content:
        raise ValueError("it is a pickle of a shaderlearn object: if you trust it, use pickle.load")
    if (is_zip and b"/data.pkl" in content) or _LEGACY_TORCH_MAGIC in content[:32]:
        description, converter = "a PyTorch file", _TORCH_EXPORT
    elif (is_zip and b"model.weights.h5" in content) or content.startswith(b"\x89HDF"):
        description, converter = "a Keras or HDF5 file", _KERAS_EXPORT
    elif path.suffix.lower() in (".pb", ".tflite"):
        description, converter = "a TensorFlow file", "tf2onnx"
    elif is_pickle or path.suffix.lower() in (".joblib", ".pickle", ".pkl"):
        description, converter = "a pickle", "its framework's exporter, such as skl2onnx"
    else:
        return
    raise ValueError(f"it is {description}: convert it to ONNX with {converter}, and load that")
