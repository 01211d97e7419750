"""The size limit of a network that runs within one fragment."""

from ..compiler.ops import build_ops
from ..gpu import LOOP_BUDGET
from ..layers.network import Network


def count_fragment_loops(network: Network) -> int:
    """The loop iterations of one prediction. Raises ValueError if they exceed `LOOP_BUDGET`."""
    iteration_count = sum(
        op.group_count * (op.term_count + 1) for op in build_ops(network, "predict").chain
    )
    if iteration_count > LOOP_BUDGET:
        raise ValueError(
            f"a model of {network.size:,} parameters is too large to run in one "
            f"fragment: the limit is about {16 * LOOP_BUDGET:,}"
        )
    return iteration_count
