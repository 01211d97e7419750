"""The options and the output files of the `fit-` commands."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from .. import checks, files
from ..export import FILE_TARGETS, get_file_suffix, validate_request
from ..fields import SIZE_NAMES, SIZES, Field
from ._companions import GRID_SUFFIX, PREVIEW_SUFFIX, choose_companion_stem
from ._recovery import Recovery
from ._shared import Output, add_output_options, print_report

# A field has too many parameters for the trainer target, and is not a filter.
_TARGETS = [
    target
    for target, host in FILE_TARGETS.items()
    if not (target.endswith("trainer") or host.is_filter_only)
]
_SELF_CONTAINED_TARGETS = "html", "onnx"


def add_field_options(parser: ArgumentParser, source: str) -> None:
    default_target = "shadertoy; with grids, what the output's name suggests, or glsl"
    add_options(parser, source, _TARGETS, default_target, SIZE_NAMES)
    parser.set_defaults(to=None)


def add_options(
    parser: ArgumentParser,
    source: str,
    targets: list[str],
    default_target: str,
    sizes: Collection[str] = SIZES,
) -> None:
    add = parser.add_argument
    add(
        "--to",
        default=default_target,
        metavar="TARGET",
        help=f"{', '.join(targets)} ({default_target})",
    )
    add_output_options(parser, f"the shader to write (default: named after the {source})")
    add("--name", default="predict", help="the function's name (%(default)s)")
    add("--size", choices=sizes, default="medium", help="the network's size (%(default)s)")
    add("--steps", type=int, help="training steps: more are slower and better")
    add("--seed", type=int, default=0, help="seeds the initial weights (%(default)s)")
    add("--preview", metavar="IMAGE", help="what the shader draws (default: OUTPUT.preview.png)")
    add("--save", metavar="MODEL", help="also save the model, for `shaderlearn export`")
    add("--show", action="store_true", help="watch the training in a window")
    add("-q", "--quiet", action="store_true", help="show no progress bar")


def run_field_fit(
    arguments: Namespace, fit: Callable[..., Field], inputs: list[str], stem: str, has_grids: bool
) -> None:
    arguments.to = _choose_target(arguments, has_grids)
    fit_and_write(arguments, fit, _TARGETS, stem, *inputs, has_grids=has_grids)


def fit_and_write(
    arguments: Namespace,
    fit: Callable[..., Field],
    targets: list[str],
    stem: str,
    *inputs: str,
    has_grids: bool = False,
) -> None:
    """`stem` is that of the default output name. All paths are validated before training."""
    target = checks.validate_choice("target", arguments.to, targets)
    validate_request(target, arguments.name, has_grids)
    output = Output.from_arguments(arguments, stem + get_file_suffix(target), *inputs)
    has_texture = has_grids and target not in _SELF_CONTAINED_TARGETS
    model_output = Output(arguments.save, may_replace=True) if arguments.save else None
    _, texture, preview = _choose_companions(arguments, output.path, has_texture, inputs)
    companions = [companion for companion in (texture, preview, model_output) if companion]
    for companion in companions:
        companion.check_path(*inputs)
    names = [file.path for file in (output, *companions) if file.path != os.devnull]
    if len({Path(name).resolve() for name in names}) < len(names):
        raise ValueError(
            "the shader, any texture, the preview and the model each need a file of their own"
        )
    if preview:
        files.check_image_path(preview.path)

    options = {name: getattr(arguments, name) for name in ("size", "steps", "seed", "show")}
    with Recovery(output.path) as recovery:
        field = fit(verbose=not arguments.quiet, on_start=recovery.track_training, **options)
        recovery.track_result(field.model)
        lines = _write_files(
            arguments, field, target, output.choose_final_name(), has_texture, inputs
        )
    print_report(field.report, *lines)


def _write_files(
    arguments: Namespace,
    field: Field,
    target: str,
    shader_path: str,
    has_texture: bool,
    inputs: Sequence[str],
) -> list[str]:
    """Returns a report line for each file."""
    # The names are chosen again, as another process may have written files during the training.
    stem, texture, preview = _choose_companions(arguments, shader_path, has_texture, inputs)
    lines = []
    if arguments.save:
        field.model.save(arguments.save)
        lines.append(f"Wrote {arguments.save}")
    shader, *textures = field.export_files(target, arguments.name, stem).values()
    files.write_atomically(shader_path, shader)
    lines.append(f"Wrote {shader_path} for {target}: {len(shader) / 1000:.1f} KB")
    if texture:
        files.write_atomically(path := texture.choose_final_name(), *textures)
        size = len(*textures) / 1000
        lines.append(f"Wrote {path}: {size:.1f} KB. The shader says how to import it.")
    if preview:
        field.save_preview(path := preview.choose_final_name())
        lines.append(f"Wrote {path}")
    return lines


def _choose_companions(
    arguments: Namespace, shader_path: str, has_texture: bool, inputs: Sequence[str]
) -> tuple[str, Output | None, Output | None]:
    """The stem of the shader's companion files, its texture, and its preview."""
    shader = Path(shader_path)
    preview = Output(arguments.preview, may_replace=True) if arguments.preview else None
    if files.is_stream(shader):
        if has_texture and shader_path != os.devnull:
            raise ValueError("the grids become a PNG file beside the shader: name a file with -o")
        return shader.stem, None, preview
    unrelated = [*inputs, *filter(None, (arguments.save, arguments.preview))]
    stem = choose_companion_stem(shader, unrelated)
    # Existing companions are this shader's own only if the shader exists too.
    may_replace = arguments.overwrite or (bool(arguments.output) and shader.exists())
    texture, default_preview = (
        Output(str(shader.with_name(stem + end)), may_replace)
        for end in (GRID_SUFFIX, PREVIEW_SUFFIX)
    )
    return stem, texture if has_texture else None, preview or default_preview


def supports_hashing(arguments: Namespace, has_grids: bool) -> bool:
    return not FILE_TARGETS[_choose_target(arguments, has_grids)].dialect.is_webgl1


def _choose_target(arguments: Namespace, has_grids: bool) -> str:
    if arguments.to is not None:
        return checks.validate_choice("target", arguments.to, _TARGETS)
    if not has_grids:
        return "shadertoy"
    extension = Path(arguments.output or "").suffix.lower()
    return next((target for target in _TARGETS if get_file_suffix(target) == extension), "glsl")
