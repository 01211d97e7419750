"""A fully convolutional model as a host's passes, rendered by shaders/export/filters/."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .. import library
from ..compiler import render_template, sizes
from ..compiler.accessors import Index
from ..compiler.ops import Op, build_ops
from ..compiler.pixels import Fragment, Totals
from ..compiler.sizes import Resize
from ..compiler.standalone import add_definitions
from ..layers import Conv2D
from ..layers.layer import iterate_layers
from ..layers.network import Network
from . import function, names
from .description import ModelDescription
from .filter_passes import HostLimits, Pass, PassPlanner, get_axis_scaling

_MAX_BLOCK_TERMS = 36
# Replaced last, so that a name such as "edge" is not mistaken for a layer's function.
_NAME_PLACEHOLDER = "NAME_OF_THE_MODEL"
_SHADERTOY_BUFFER_COUNT = 4


class Host(NamedTuple):
    template: str
    limits: HostLimits


HOSTS = {
    "glsl": Host("glsl.glsl", HostLimits(1000, 16)),
    "shadertoy": Host(
        "shadertoy.glsl", HostLimits(_SHADERTOY_BUFFER_COUNT + 1, 4, has_fixed_texture_size=True)
    ),
    "touchdesigner": Host("touchdesigner.glsl", HostLimits(1000, 16)),
    "godot": Host("godot.gdshader", HostLimits(1, 1)),
    # One shader samples the targets of all passes, and the input.
    "isf": Host("isf.fs", HostLimits(14, 16)),
    "html": Host("page.html", HostLimits(1000, 16)),
    # Each texture takes a vertex attribute, and the position another, of the 16 that OpenGL has.
    "mpv": Host("mpv.hook", HostLimits(1000, 15, has_texture_per_group=True)),
}


class _BlockedFragment(Fragment):
    """Cuts long sums into blocks. Otherwise Intel's compiler spills where a pass has branches."""

    def add_terms(self, step: Op, totals: Totals) -> None:
        if step.term_count <= _MAX_BLOCK_TERMS:
            super().add_terms(step, totals)
            return
        for start in range(0, step.term_count, _MAX_BLOCK_TERMS):
            terms = range(step.term_count)[start : start + _MAX_BLOCK_TERMS]
            self.lines.append(
                f"if (size0.x > {-start}) {{  // Always true. It limits register use."
            )
            self.scope(partial(self.add_term_range, step, totals, terms))
            self.lines.append("}")


class FilterGenerator:
    """What the templates call to write a model's passes in one host."""

    def __init__(self, planner: PassPlanner, limits: HostLimits, dialect: function.Dialect) -> None:
        self._ops, self._code, self._dialect = planner.ops, planner.code, dialect
        self.input_count, self.output_count = self._ops.chain[0].width, self._ops.chain[-1].width
        self.passes = planner.select_passes(limits)
        #: Horizontal, then vertical.
        self.scalings = [get_axis_scaling(self._ops, axis) for axis in (0, 1)]

    @property
    def is_luma(self) -> bool:
        return self.input_count == self.output_count == 1

    @property
    def is_size_preserving(self) -> bool:
        return all(scaling.inverse == Resize() for scaling in self.scalings)

    @property
    def is_cropped(self) -> bool:
        return any(scaling.crop for scaling in self.scalings)

    @property
    def is_upscaler(self) -> bool:
        return self.scalings[0].scale * self.scalings[1].scale > 1

    def create_fragment(
        self, render_pass: Pass, fetch: Callable[[Pass, Index, str], str]
    ) -> Fragment:
        earlier = self._get_earlier_passes(render_pass)
        fragment_type = _BlockedFragment if render_pass.group_count > 1 else Fragment
        return fragment_type(
            self._code, earlier, lambda op, group, pixel: fetch(earlier[op], group, pixel)
        )

    def prepend_definitions(self, caller: Callable[[], str]) -> str:
        """For a template's `call` block: the functions that its code uses, then the code."""
        preamble = function.get_preamble(self._dialect) + library.read_shader(
            "export/filters/luma.glsl"
        )
        return "\n".join(add_definitions(caller(), self._ops, _NAME_PLACEHOLDER, True, preamble))

    def format_length(self, render_pass: Pass, axis: int, source_length: str, division: str) -> str:
        """An expression for a pass's width or height. `division` formats a floor division."""
        length = sizes.format_size(render_pass.op, axis, source_length, division)
        return Resize(render_pass.tile_counts[axis]).format_glsl(length, division)

    def find_size_reference(self, render_pass: Pass) -> tuple[Pass, Resize, Resize]:
        """An earlier pass, from whose width and height this one's follow with one rounding."""
        earlier, op = self._get_earlier_passes(render_pass), render_pass.op
        while op not in earlier:
            op = sizes.get_size_operand(op)
        (horizontal,), (vertical,) = (
            sizes.get_resizes_since(op, render_pass.op, axis) for axis in (0, 1)
        )
        return earlier[op], horizontal, vertical

    def _get_earlier_passes(self, render_pass: Pass) -> dict[Op, Pass]:
        return {earlier.op: earlier for earlier in self.passes[: render_pass.index]}


def create_planner(model: ModelDescription, dialect: function.Dialect) -> PassPlanner:
    return PassPlanner(build_ops(model.network, "predict"), function.create_code(model, dialect))


def find_rejection_reason(
    network: Network, target: str, get_planner: Callable[[], PassPlanner]
) -> str | None:
    for node in network.nodes:
        if len(node.shape) == 1:
            return f"{target} cannot run {type(node.layer).__name__}, whose output is not an image"
    if target not in HOSTS:
        return f"{target} cannot run a convolutional model"
    if not {network.inputs, network.outputs} <= {1, 3, 4}:
        return (
            "a filter's input and output have 1 channel (luma), 3 (RGB) or 4 (RGBA), and this "
            f"model takes {network.inputs} and gives {network.outputs}"
        )
    for layer in iterate_layers(network.layers):
        if (
            isinstance(layer, Conv2D)
            and layer.padding in ("edge", "wrap")
            and max(layer.stride_pair) > 1
        ):
            return (
                f"{target} cannot run a Conv2D with both strides and padding {layer.padding!r}, "
                "whose border depends on the image size: use Pad, and then padding 'valid'"
            )
    planner, limits = get_planner(), HOSTS[target].limits
    if not planner.select_passes(limits):
        return f"{target} cannot run this model, which {planner.find_exceeded_limit(limits)}"
    return None


def render_filter(
    model: ModelDescription, target: str, name: str, dialect: function.Dialect, planner: PassPlanner
) -> str:
    source = render_template(
        f"export/filters/{HOSTS[target].template}",
        name=_NAME_PLACEHOLDER,
        network=model.network,
        provenance=names.get_provenance(model),
        filter=FilterGenerator(planner, HOSTS[target].limits, dialect),
    )
    return source.replace(_NAME_PLACEHOLDER, name)
