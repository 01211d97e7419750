"""For software renderers: when an image prediction compiles its weights into the shaders.

Literal weights run two or three times faster there, but each set of weights is compiled again, at
0.3 ms a product. A second is amortised over a sequence of frames, and more only by one large call.
"""

import math

from ..compiler.ops import build_ops
from ..compiler.squares import count_literal_products
from ..gpu import Device
from ..layers.network import Network

#: Keyed by the minimum pixel count of the call.
_MAX_PRODUCTS = {512 * 512: 4_000, 4096 * 4096: 60_000}


def is_profitable(device: Device, network: Network, image_count: int) -> bool:
    pixel_count = image_count * math.prod(network.input_shape[:-1])
    product_count = count_literal_products(build_ops(network, "predict"))
    return device.profile.uses_literal_weights and any(
        pixel_count >= min_pixels and product_count <= max_products
        for min_pixels, max_products in _MAX_PRODUCTS.items()
    )
