"""The export targets, their limits, and the entry points that dispatch to them."""

from dataclasses import dataclass
from functools import cache
from pathlib import PurePath

from .. import checks, compiler
from ..layers.network import MAX_PARAMETERS, Network
from ..plans.fragment import resident
from . import cube, filters, function, grids, names, slang, trainer, views
from .description import ModelDescription

# Weights are constants in straight-line code, so compile time sets the limits. Browsers have the
# shortest timeouts, and Godot compiles each shader in several variants.
_MAX_WEB_PARAMETERS = 30_000
_MAX_NATIVE_PARAMETERS = 120_000


@dataclass(frozen=True)
class Target:
    template: str
    max_parameters: int
    #: Whether it is a complete shader, which renders a view of the model.
    has_view: bool = True
    dialect: function.Dialect = function.GLSL
    #: Whether it accepts only models from colours to colours.
    is_filter_only: bool = False
    #: Whether it can read a Grid's atlas.
    has_textures: bool = True

    def validate_size(self, target: str, network: Network) -> None:
        if reason := self.find_size_error(target, network):
            raise ValueError(f"{reason}: train a smaller one")

    def find_size_error(self, target: str, network: Network) -> str | None:
        grid_count = grids.count_grid_parameters(network)
        if (literal_count := network.size - grid_count) <= self.max_parameters:
            return None
        return (
            f"the model has {literal_count:,} parameters{' besides its Grid' * (grid_count > 0)}, "
            f"and the limit for {target} is {self.max_parameters:,}"
        )


_SLANG_DIALECT = function.Dialect(False, needs_fences=True, qualifier=slang.EXPORT_QUALIFIER)
_GODOT_DIALECT = function.Dialect(has_overloads=False)
_TRANSLATED = Target("slang.glsl", _MAX_NATIVE_PARAMETERS, False, _SLANG_DIALECT)
_CUBE = Target("table.cube", MAX_PARAMETERS, has_view=False, is_filter_only=True)
_TRAINER = Target(
    "touchdesigner_trainer.glsl", resident.MAX_PARAMETERS, has_view=False, has_textures=False
)
_ONNX = Target("model.onnx", MAX_PARAMETERS, has_view=False)
TARGETS = {
    "glsl": Target("glsl.glsl", _MAX_NATIVE_PARAMETERS, has_view=False),
    "shadertoy": Target("shadertoy.glsl", _MAX_WEB_PARAMETERS, has_textures=False),
    "touchdesigner": Target("touchdesigner.glsl", _MAX_NATIVE_PARAMETERS),
    "godot": Target("godot.gdshader", _MAX_WEB_PARAMETERS, dialect=_GODOT_DIALECT),
    "godot-spatial": Target("godot_spatial.gdshader", _MAX_WEB_PARAMETERS, dialect=_GODOT_DIALECT),
    "godot-function": Target(
        "godot_function.gdshaderinc", _MAX_WEB_PARAMETERS, False, _GODOT_DIALECT
    ),
    "isf": Target("isf.fs", _MAX_WEB_PARAMETERS, dialect=function.Dialect(is_webgl1=True)),
    "html": Target("page.html", _MAX_WEB_PARAMETERS),
    "mpv": Target("mpv.hook", _MAX_NATIVE_PARAMETERS, is_filter_only=True, has_textures=False),
    "cube": _CUBE,
    "hlsl": _TRANSLATED,
    "wgsl": _TRANSLATED,
    "touchdesigner-trainer": _TRAINER,
}
#: The text targets, and the binary one.
FILE_TARGETS = {**TARGETS, "onnx": _ONNX}


def validate_request(target: str, name: str, has_grid: bool = False) -> Target:
    """Validates all that needs no model. Call it before long training."""
    host = FILE_TARGETS[checks.validate_choice("target", target, FILE_TARGETS)]
    names.validate_name(name, target.lower())
    if has_grid:
        names.validate_name(name, "Grid")
    if has_grid and not host.has_textures:
        alternatives = (
            key for key, other in TARGETS.items() if other.has_textures and not other.is_filter_only
        )
        raise ValueError(f"{_format_texture_error(target)}: use {', '.join(alternatives)}")
    if host is _TRANSLATED:
        slang.find_library()
    if host is _ONNX:
        from ..formats import onnx  # noqa: F401 (its extra may be missing)
    return host


def get_file_suffix(target: str) -> str:
    """The conventional suffix of the target's file name."""
    host = FILE_TARGETS[target]
    return f".{target}" if host is _TRANSLATED else PurePath(host.template).suffix


def export_source(
    model: ModelDescription, target: str, name: str = "predict", *, view: str | None = None
) -> str:
    """The model as source text for `target`, one of `TARGETS`.

    Args:
        name: The function's name. All other global names begin with `name_`.
        view: What a complete shader renders: "plane", "curve" or "filter". By default it depends
            on the model's inputs and outputs.
    """
    if validate_request(target, name) is _ONNX:
        raise ValueError("onnx is not text: call model.to_onnx(path)")
    return _Request(model, target.lower(), name, view).render_source("model")[0]


def export_files(
    model: ModelDescription,
    target: str,
    name: str = "predict",
    stem: str = "model",
    *,
    view: str | None = None,
) -> dict[str, bytes]:
    """The shader, then any atlas that it reads, by file names that begin with `stem`."""
    if not isinstance(stem, str) or not stem or PurePath(stem).name != stem:
        raise ValueError(f"stem must be a file name without a directory, not {stem!r}")
    if validate_request(target, name) is _ONNX:
        if view is not None:
            raise ValueError("onnx draws nothing, so it takes no view")
        return {f"{stem}.onnx": _encode_onnx(model, name)}
    target = target.lower()
    source, atlas = _Request(model, target, name, view).render_source(stem)
    files = {stem + get_file_suffix(target): source.encode()}
    if atlas and target != "html":
        files[atlas.layout.file_name] = atlas.encode_png()
    return files


def _encode_onnx(model: ModelDescription, name: str) -> bytes:
    from ..formats import onnx

    is_hinge = model.network.loss.name == "hinge"
    labels = onnx.Labels(model.input_names, model.target_names, model.classes, is_hinge)
    return onnx.encode_model(
        model.network, model.weights, model.fixed_tensors, model.metadata, labels, name
    )


def _format_texture_error(target: str) -> str:
    return f"a Grid needs a texture, which the {target} export cannot have"


class _Request:
    """One export of a model to a text target."""

    def __init__(self, model: ModelDescription, target: str, name: str, view: str | None) -> None:
        self._model, self._target, self._host, self._name = model, target, TARGETS[target], name
        self._view = None if view is None else views.validate_view(view, model.network)
        self._get_planner = cache(lambda: filters.create_planner(model, TARGETS[target].dialect))

    def render_source(self, stem: str) -> tuple[str, grids.Atlas | None]:
        self._validate_target()
        model, target, host, name = self._model, self._target, self._host, self._name
        if host is _CUBE:
            return cube.render_lookup_table(model, name), None
        if model.network.takes_images:
            planner = self._get_planner()
            return filters.render_filter(model, target, name, host.dialect, planner), None

        template = f"export/hosts/{host.template}"
        if host is _TRAINER:
            return compiler.render_template(template, **trainer.get_template_values(model)), None
        atlas = grids.build_atlas(model, stem)
        view_type = "filter" if host.is_filter_only else self._view
        values = views.get_template_values(model, view_type) if host.has_view else {}
        has_loop = host.has_view and values["view"].samples_range
        values |= function.get_template_values(model, name, host.dialect, target, atlas, has_loop)
        source = compiler.render_template(template, **values)
        return slang.translate_glsl(source, target) if host is _TRANSLATED else source, atlas

    def _validate_target(self) -> None:
        """Every target that the error suggests has passed the same checks."""
        if reason := self._find_rejection_reason(self._target):
            alternatives = [
                target
                for target, host in TARGETS.items()
                if host is not _TRAINER and not self._find_rejection_reason(target)
            ]
            if alternatives:
                raise ValueError(f"{reason}. Export it to {' or '.join(alternatives)}")
            raise ValueError(f"{reason}. No shader target can run it, but ONNX has no such limit")
        if grids.find_grid_node(self._model.network):
            names.validate_name(self._name, "Grid")

    def _find_rejection_reason(self, target: str) -> str | None:
        host, network, view = TARGETS[target], self._model.network, self._view
        if grids.find_grid_node(network) and not host.has_textures:
            return _format_texture_error(target)
        if host.dialect.is_webgl1 and grids.has_hashed_levels(network):
            return f"{target} has no unsigned integers, which a hashed Grid (table_size) needs"
        if size_error := host.find_size_error(target, network):
            return size_error
        if host is _CUBE and not cube.is_grade(network):
            return "cube holds only a grade, which maps 3 colour channels of one pixel to 3"
        if network.takes_images:
            return filters.find_rejection_reason(network, target, self._get_planner)
        if view and not host.has_view:
            return f"{target} draws nothing, so it takes no view"
        if host.is_filter_only and view not in (None, "filter"):
            return f"{target} only filters images, so it cannot draw the view {view!r}"
        if host.is_filter_only and not views.is_view_supported("filter", network):
            return (
                f"{target} only filters images, so it needs a convolutional model, or one of three "
                "or four inputs and outputs"
            )
        return None
