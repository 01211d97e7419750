"""The library's own training code, as a standalone shader for a TouchDesigner GLSL TOP."""

import re
from collections.abc import Iterator
from typing import Any

from .. import compiler, gpu
from ..compiler import literals
from ..compiler.inline import Inline
from ..compiler.ops import build_ops
from ..data.examples import RowLayout
from . import names
from .description import ModelDescription

_MAX_BATCH_SIZE = 4096  # One fragment loops over a whole batch.
_UNIFORM = re.compile(r"^uniform (\w+) ([^;]+);", re.MULTILINE)
#: The uniforms that the wrapper computes in each frame.
_PER_FRAME_UNIFORMS = {"lr", "rows", "shuffle_bits"}


def get_template_values(model: ModelDescription) -> dict[str, Any]:
    network, optimizer_variant = model.network, model.optimizer.variant
    has_class = network.loss.is_categorical
    shared_values = {
        "network": network,
        "layout": RowLayout(network.inputs, 0 if has_class else network.outputs, has_class),
        "code": Inline(is_centred=False),
    }
    training_source = compiler.render_template(
        "export/training.glsl",
        ops=build_ops(network, "train"),
        optimizer_variant=optimizer_variant,
        **shared_values,
    )
    uniform_values = model.optimizer.get_uniforms() | {
        "seed": model.batch_seed,
        "schedule_start": 0,
        "penalties": [tensor.penalty for _, tensor in network.trained],
    }
    return shared_values | {
        # TouchDesigner would ask the user for each uniform, so they become global variables.
        "training_source": _UNIFORM.sub(r"\1 \2;", training_source),
        "assignments": tuple(_format_assignments(training_source, uniform_values)),
        "ops": build_ops(network, "predict"),
        "initial_weights": tuple(map(literals.format_vector, model.pack_weights())),
        "constants": tuple(map(literals.format_vector, model.pack_constants())),
        "provenance": names.get_provenance(model),
        "legend": names.format_legend(model),
        "moment_count": optimizer_variant.moment_count,
        "state_texel_count": network.texels * (1 + optimizer_variant.moment_count),
        "learning_rate": model.optimizer.lr,
        "max_batch_size": _MAX_BATCH_SIZE,
        "loop_budget": gpu.LOOP_BUDGET,
    }


def _format_assignments(source: str, values: dict[str, Any]) -> Iterator[str]:
    for glsl_type, declarators in _UNIFORM.findall(source):
        for name in re.findall(r"[a-z]\w*", declarators):
            value = None if name in _PER_FRAME_UNIFORMS else values[name]
            if isinstance(value, list):
                for index, element in enumerate(value):
                    yield f"{name}[{index}] = {_format_literal(glsl_type, element)}"
            elif value is not None:
                yield f"{name} = {_format_literal(glsl_type, value)}"


def _format_literal(glsl_type: str, value: Any) -> str:
    if glsl_type in ("int", "uint", "bool"):
        return str(value).lower() + "u" * (glsl_type == "uint")
    return literals.format_float(value) if glsl_type == "float" else literals.format_vector(value)
