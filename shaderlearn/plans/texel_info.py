"""The table by which an update finishes each dense texel's gradient."""

import numpy as np

from ..layers.network import Network


def create_texel_info(network: Network) -> np.ndarray:
    """See shaders/passes/descent/texel_info.glsl. Segments and attachments are left 0."""
    first = network.sparse_texels
    table = np.zeros((network.texels - first, 4), np.float32)
    lanes = np.zeros((network.texels, 4), np.uint8)
    for node, tensor in network.trained:
        node.get_tensor_view(tensor, lanes)[...] = 0x11 if any(tensor.penalty) else 0x01
        if any(tensor.penalty):
            table[node.start_texel - first : node.end_texel - first, 2:] = tensor.penalty
    table[:, 1] = 8.0 * (lanes[first:] @ np.array([1, 2, 4, 8], np.uint8))
    return table
