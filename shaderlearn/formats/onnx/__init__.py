"""ONNX files, in and out. docs/onnx.md says what is covered.

Reading follows the file's nodes in order. Each tensor becomes a `Traced`: the chain of layers that
computes it from the input, and the layout of its axes. The output's chain is the model.

    file -> nodes -> tracing -> chains -> activations -> folding -> layers and weights
                     |- constants                      what does not depend on the input
                     |- arithmetic, products,
                        images, reshaping              the operators
"""

from ...extras import require_extra

with require_extra("onnx"):
    from .labels import Labels
    from .reading import read_model
    from .writing import encode_model

__all__ = ["Labels", "encode_model", "read_model"]
