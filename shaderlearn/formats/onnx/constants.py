"""Constant folding: evaluates nodes that rearrange weights or compute shapes."""

import math
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from .file import validate_value_count

# These are deterministic, have no subgraph, and take time proportional to their output size.
OPERATORS = """
    Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape Cos Div Equal Exp Expand
    Flatten Floor Gather Greater GreaterOrEqual Identity Less LessOrEqual Log Max Min Mod Mul Neg
    Not Or Pad Pow Range Reciprocal ReduceL2 ReduceMean ReduceProd ReduceSum Relu Reshape Shape
    Sigmoid Sin Size Slice Softplus Split Sqrt Squeeze Sub Sum Tanh Tile Transpose Unsqueeze Where
""".split()  # noqa: SIM905

_EXPANDING_OPERATORS = "ConstantOfShape", "Expand", "Pad", "Range", "Tile"
_MAX_SHAPE_LENGTH = 64


def evaluate_node(
    node: onnx.NodeProto, inputs: Mapping[str, np.ndarray], opset: int, allocated_count: int
) -> list[np.ndarray]:
    """Returns the outputs, after checking their size plus `allocated_count` against the limit."""
    types = {
        name: helper.make_tensor_type_proto(
            helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in inputs.items()
    }
    shapes = {
        name: numpy_helper.from_array(array)
        for name, array in inputs.items()
        if array.size <= _MAX_SHAPE_LENGTH
    }
    schema = onnx.defs.get_schema(node.op_type, opset)
    imports = [helper.make_opsetid("", opset)]
    outputs = onnx.shape_inference.infer_node_outputs(schema, node, types, shapes, None, imports)
    tensors = [output.tensor_type for output in outputs.values()]
    dimensions = (dimension for tensor in tensors for dimension in tensor.shape.dim)
    is_known = all(tensor.HasField("shape") for tensor in tensors) and all(
        dimension.HasField("dim_value") for dimension in dimensions
    )
    if node.op_type in _EXPANDING_OPERATORS and not is_known:
        raise ValueError("its output size cannot be inferred before evaluation")
    validate_value_count(
        allocated_count
        + sum(
            math.prod(abs(dimension.dim_value) for dimension in tensor.shape.dim)
            for tensor in tensors
        )
    )
    value_infos = list(map(helper.make_empty_tensor_value_info, [*inputs, *node.output]))
    graph = helper.make_graph(
        [node], "constant", value_infos[: len(inputs)], value_infos[len(inputs) :]
    )
    results = ReferenceEvaluator(graph, opsets={"": opset}).run(None, dict(inputs))
    return [np.asarray(result) for result in results]
