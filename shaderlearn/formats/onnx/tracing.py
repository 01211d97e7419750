"""One traversal of an ONNX graph, for an input of one size and layout."""

from collections.abc import Mapping

import numpy as np
import onnx

from . import arithmetic, constants, images, products, reshaping, resizing
from .file import DOMAINS, validate_value_count
from .nodes import Node, Operand
from .traced import MismatchError, Traced

OPERATORS = {
    name: operator
    for module in (arithmetic, products, images, reshaping, resizing)
    for name, operator in module.OPERATORS.items()
}
#: What numpy and onnx raise for nodes that violate the ONNX specification.
MALFORMED_GRAPH_ERRORS = (
    *(TypeError, LookupError, ArithmeticError, AttributeError, RuntimeError, AssertionError),
    *(onnx.checker.ValidationError, onnx.shape_inference.InferenceError, onnx.defs.SchemaError),
)


class Tracer:
    def __init__(self, graph: onnx.GraphProto, opset: int, values: Mapping[str, Operand]) -> None:
        self._graph, self._opset, self._values = graph, opset, dict(values)
        self._allocated_count = 0  # elements in computed constants and in layers
        #: The number of nodes traced so far.
        self.progress = 0

    def trace_output(self) -> Traced:
        name = self._graph.output[0].name
        needed, nodes = {name}, []
        for proto in reversed(self._graph.node):
            if needed.intersection(proto.output):
                needed.update(filter(None, proto.input))
                nodes.append(proto)
        for proto in reversed(nodes):
            node = Node(
                proto, [self._values.get(input_name) for input_name in proto.input], self._opset
            )
            try:
                self._trace_node(proto, node, needed)
            except ValueError as error:
                error_type = MismatchError if isinstance(error, MismatchError) else ValueError
                raise error_type(f"{node.label}: {error}") from None
            except MALFORMED_GRAPH_ERRORS as error:
                raise MismatchError(f"{node.label}: it is damaged ({error})") from error
            self.progress += 1
        output = self._values.get(name)
        if not isinstance(output, Traced):
            raise ValueError("its output does not depend on the values of its input")
        return output

    def _trace_node(self, proto: onnx.NodeProto, node: Node, needed: set[str]) -> None:
        if missing := [name for name in proto.input if name and name not in self._values]:
            raise ValueError(f"its input {missing[0]!r} comes from no earlier node or dense tensor")
        inputs = {name: self._values[name] for name in proto.input if name}
        constant_inputs = {
            name: value for name, value in inputs.items() if isinstance(value, np.ndarray)
        }
        is_constant = len(constant_inputs) == len(inputs)
        supported = constants.OPERATORS if is_constant else OPERATORS
        if proto.domain not in DOMAINS or proto.op_type not in supported:
            operator = ".".join(filter(None, (proto.domain, proto.op_type)))[:100]
            listed = sorted(
                set(supported) - (set() if is_constant else set(arithmetic.ELEMENTWISE_FUNCTIONS))
            )
            raise ValueError(
                f"the operator {operator!r} is not supported{' on constants' * is_constant}. "
                f"These are: {', '.join(listed)}"
            )
        if is_constant:
            results = constants.evaluate_node(
                proto, constant_inputs, self._opset, self._allocated_count
            )
            self._allocated_count += sum(result.size for result in results)
            self._values.update(zip(proto.output, results, strict=True))
            return
        self._allocated_count += sum(
            value.size if isinstance(value, np.ndarray) else value.channels
            for value in inputs.values()
        )
        validate_value_count(self._allocated_count)
        self._values[proto.output[0]] = OPERATORS[proto.op_type](node)
        if node.unread:
            raise ValueError(f"the attribute {min(node.unread)!r} is not supported")
        if extra := needed.intersection(proto.output[1:]):
            raise ValueError(f"only its first output is supported, not {min(extra)!r}")
