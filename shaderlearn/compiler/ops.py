"""What a network computes for one row, as a list of ops. This is the autodiff."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

from ..layers.layer import Shape, count_groups
from ..layers.network import Network, Node
from .accessors import Accessors, Index, collect_definitions

Purpose = Literal["predict", "score", "train"]


@dataclass(frozen=True, eq=False)
class Op:
    """An op. It computes one value: the input, a layer's output, or a gradient."""

    number: int
    #: "input", "loss", or a macro of the node's file such as "output" or "x_gradient".
    macro: str
    shape: Shape
    node: Node
    #: The ops that it reads, by accessor. "earlier" is a partial gradient to accumulate onto.
    operands: Mapping[str, Op] = field(default_factory=dict)
    #: Those accessors that it also reads at other groups than the one it is computing.
    gathered_operands: frozenset[str] = frozenset()
    term_count: int = 0  # of its sum, if it has one

    @property
    def group_count(self) -> int:
        return count_groups(self.shape)

    @property
    def width(self) -> int:
        return self.shape[-1]

    @property
    def is_image(self) -> bool:
        return len(self.shape) > 1


@dataclass(frozen=True, eq=False)
class OpList:
    """In order, from the input to the output or the last gradient."""

    chain: tuple[Op, ...]
    #: For each trained node, what its weight gradient reads. These produce no value of their own.
    weight_gradients: tuple[Op, ...]
    #: The op that gives each value of the network.
    values: tuple[Op, ...]

    @cached_property
    def definitions(self) -> str:
        return collect_definitions(op.node.layer for op in self.chain if op.macro != "input")

    @cached_property
    def live_floats(self) -> int:
        return count_live_floats(self.chain)


def count_live_floats(chain: Sequence[Op]) -> int:
    """The maximum number of floats that are live at once."""
    last_use = {value: op for op in chain for value in (op, *op.operands.values())}
    live: set[Op] = set()
    peak = 0
    for op in chain:
        before, live = live, {value for value in live if last_use[value] is not op} | {op}
        # A sum needs its operand to the end. Other ops can overwrite theirs.
        peak = max(peak, sum(value.width for value in (before | live if op.term_count else live)))
        live = {value for value in live if last_use[value] is not op}
    return peak


@lru_cache(maxsize=256)
def build_ops(network: Network, purpose: Purpose) -> OpList:
    chain = [Op(0, "input", network.nodes[0].input_shape, network.nodes[0])]
    values = chain[:]

    def add_op(
        node: Node, macro: str, shape: Shape, value_gradients: Mapping[str, Op | None]
    ) -> Op:
        inputs = zip(node.layer.operands, node.sources, strict=True)
        available = {name: values[source] for name, source in inputs} | {
            k: v for k, v in value_gradients.items() if v
        }
        reads = _ReadTracer(node, macro)
        if reads.copied and "earlier" not in available:
            return available[reads.copied]
        operands = {name: op for name, op in available.items() if name in reads.all | {"earlier"}}
        terms = (
            node.layer.count_terms(node.input_shape)[macro != "output"] if reads.has_terms else 0
        )
        op = Op(len(chain), macro, shape, node, operands, frozenset(reads.mixed), terms)
        chain.extend([op] * (macro != "weight_gradient"))
        return op

    for node in network.nodes:
        if purpose == "train" or not node.layer.acts_only_in_training:
            values.append(add_op(node, "output", node.shape, {}))
        else:
            values.append(values[node.sources[0]])
    if purpose == "predict":
        return OpList(_prune_ops(chain, values[-1:]), (), tuple(values))

    # A cross-entropy starts from the logits, as the last activation would round them away.
    last = network.nodes[-1]
    scored = last.sources if network.loss.takes_logits else (len(network.nodes),)
    operands = {
        name: values[source] for name, source in zip(("x", "summary"), scored, strict=False)
    }
    chain.append(Op(len(chain), "loss", last.shape, last, operands, frozenset({"summary"})))
    loss = chain[-1]
    value_gradients, weight_gradients, required = (
        {scored[0]: loss},
        [],
        _find_trainable_values(network),
    )
    for value, node in reversed(list(enumerate(network.nodes, 1))) if purpose == "train" else ():
        if value not in value_gradients:
            continue
        node_operands = {"y": values[value], "dy": value_gradients[value]}
        if node.is_trained:
            weight_gradients.append(add_op(node, "weight_gradient", node.shape, node_operands))
        for name, source in zip(node.layer.operands, node.sources, strict=True):
            if source in required and name not in node.layer.constant_operands:
                op_operands = node_operands | {"earlier": value_gradients.get(source)}
                value_gradients[source] = add_op(
                    node, f"{name}_gradient", values[source].shape, op_operands
                )
    return OpList(
        _prune_ops(chain, [loss, *weight_gradients]), tuple(weight_gradients[::-1]), tuple(values)
    )


def _find_trainable_values(network: Network) -> set[int]:
    """The values whose gradient some trained layer needs."""
    reached: set[int] = set()
    for value, node in enumerate(network.nodes, 1):
        if node.is_trained or reached.intersection(node.sources):
            reached.add(value)
    return reached


def _prune_ops(chain: Iterable[Op], results: Iterable[Op]) -> tuple[Op, ...]:
    reached, pending = set(), list(results)
    while pending:
        if (op := pending.pop()) not in reached:
            reached.add(op)
            pending += op.operands.values()
    return tuple(op for op in chain if op in reached)


class _ReadTracer(Accessors):
    """Finds what a macro reads by expanding it, so that no layer has to declare that."""

    def __init__(self, node: Node, macro: str) -> None:
        super().__init__(node)
        self.all: set[str] = set()
        self.mixed: set[str] = set()
        self.has_terms = self.has(f"{macro}_term")
        if not (self.has_terms or self.has(macro)):
            raise ValueError(f"{type(node.layer).__name__} cannot be used here: it has no {macro}")
        start = self.has(macro) and self.call(
            macro, *["group", "k"][: 1 + (macro == "weight_gradient")]
        )
        if self.has_terms:
            self.call(f"{macro}_term", "group", "k")
        #: The operand that the macro returns unchanged, if any.
        self.copied = start if start in self.all and not (self.has_terms or self.mixed) else None

    def value(self, operand: str, group: Index, at: str | None = None) -> str:
        self.all.add(operand)
        if at or group != "group":
            self.mixed.add(operand)
        return operand

    def texel(self, index: Index) -> str:
        return ""
