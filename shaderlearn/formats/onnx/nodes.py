"""An ONNX node with its resolved inputs, as passed to its operator's tracing function."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import onnx

from .traced import MismatchError, Traced

Operand = Traced | np.ndarray


class Node:
    """Tracks which attributes were read, so that none is ignored silently."""

    def __init__(self, proto: onnx.NodeProto, inputs: Sequence[Operand | None], opset: int) -> None:
        self.operator, self.inputs, self.opset = proto.op_type, inputs, opset
        self.label = (
            f"node {(proto.name or ''.join(proto.output[:1]))[-100:]!r} ({proto.op_type:.60})"
        )
        self._attributes = {attribute.name: attribute for attribute in proto.attribute}
        self.unread = set(self._attributes)

    @property
    def x(self) -> Traced:
        x = self.inputs[0]
        if not isinstance(x, Traced):
            raise ValueError("only its first input may depend on the model's input")
        return x

    def get_attribute(self, name: str, default: Any = None) -> Any:
        self.unread.discard(name)
        if name not in self._attributes:
            return default
        value = onnx.helper.get_attribute_value(self._attributes[name])
        return value.decode() if isinstance(value, bytes) else value

    def get_choice(self, name: str, default: Any, supported: Collection[Any] = ()) -> Any:
        """Returns an attribute, which must be in `supported` (by default, only `default`)."""
        value, supported = self.get_attribute(name, default), supported or [default]
        if value not in supported:
            raise ValueError(
                f"{name}={value!r} is not supported, only {' or '.join(map(repr, supported))}"
            )
        return value

    def ignore_attributes(self, *names: str) -> None:
        """Marks attributes that do not affect the result as read."""
        self.unread -= set(names)

    def get_parameter(self, index: int, name: str, default: Any = None) -> Any:
        """Returns a parameter that is an attribute in older opsets, and an input in newer ones."""
        constant = self._get_constant(index, name)
        return (
            self.get_attribute(name, default)
            if constant is None or not constant.size
            else constant.tolist()
        )

    def get_weights(self, index: int, name: str, default: float | None = None) -> np.ndarray:
        constant = self._get_constant(index, name)
        if constant is None and default is None:
            raise MismatchError(f"it lacks its {name}")
        array = np.array(default if constant is None else constant, np.float64)
        if not np.isfinite(array).all():
            raise ValueError(f"its {name} must be finite")
        return array

    def has_input(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def _get_constant(self, index: int, name: str) -> np.ndarray | None:
        constant = self.inputs[index] if self.has_input(index) else None
        if isinstance(constant, Traced):
            raise ValueError(f"its {name} must be constant, but depends on the model's input")
        return constant


Operator = Callable[[Node], Operand]
