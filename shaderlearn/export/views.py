"""Selects what a complete shader renders of a model. The views are in shaders/export/views/."""

from typing import Any, NamedTuple

import numpy as np

from .. import checks
from ..compiler import literals
from ..layers.network import Network
from . import material
from .description import ModelDescription

#: The maximum number of ray-marching steps for a shape.
MAX_MARCH_STEPS = 96

VIEW_CHOICES = ("curve", "filter", "plane")


class View(NamedTuple):
    """The type of a view, and the bounding box of its inputs as GLSL literals."""

    type: str
    minimum: tuple[str, ...]
    maximum: tuple[str, ...]
    centre: tuple[str, ...]
    radius: str
    up_axis: str  # A shape rotates about it.
    samples_range: bool  # Whether a loop first samples the network for its outputs' range.

    @property
    def is_animated(self) -> bool:
        return self.type in ("animation", "shape")


def get_template_values(model: ModelDescription, view_type: str | None = None) -> dict[str, Any]:
    from ..plots import PALETTE

    field_view = _read_field_view(model) if view_type is None else None
    view_type, box, up_axis = field_view or (
        view_type or _select_default_view(model.network),
        _estimate_input_range(model),
        "y",
    )
    minimum, maximum, centre = (
        tuple(map(literals.format_float, point)) for point in (*box, box.mean(axis=0))
    )
    radius = literals.format_float(float(np.linalg.norm(box[1] - box[0])) / 2)
    samples_range = _samples_output_range(view_type, model.network)
    return {
        "view": View(view_type, minimum, maximum, centre, radius, up_axis, samples_range),
        "palette": tuple(literals.format_vector(colour) for colour in np.round(PALETTE / 255, 3)),
        "max_march_steps": MAX_MARCH_STEPS,
    }


def validate_view(view: str, network: Network) -> str:
    view_type = checks.validate_choice("view", view, VIEW_CHOICES)
    if network.takes_images:
        if view_type != "filter":
            raise ValueError(f"view {view!r} does not suit a model that takes images")
    elif not is_view_supported(view_type, network):
        raise ValueError(
            f"view {view!r} does not suit a model of {network.inputs} inputs and {network.outputs} "
            "outputs: a plane needs two inputs or more, and a filter three or four of each"
        )
    return view_type


def is_view_supported(view_type: str, network: Network) -> bool:
    input_count, output_count = network.inputs, network.outputs
    return {
        "curve": True,
        "plane": input_count >= 2,
        "filter": input_count in (3, 4) and output_count in (3, 4),
        "image": input_count == 2 and output_count <= 4,
        "animation": input_count == 3 and output_count <= 4,
        "shape": input_count == 3 and output_count == 1,
    }[view_type]


def is_shape(model: ModelDescription) -> bool:
    field = model.metadata.get("field")
    return isinstance(field, dict) and field.get("kind") == "shape"


def _samples_output_range(view_type: str, network: Network) -> bool:
    is_plot = view_type == "curve" or (view_type == "plane" and network.outputs not in (3, 4))
    return is_plot and network.output_activation not in ("sigmoid", "softmax")


def _select_default_view(network: Network) -> str:
    if is_view_supported("filter", network) and not network.loss.is_categorical:
        return "filter"
    return "plane" if is_view_supported("plane", network) else "curve"


def _estimate_input_range(model: ModelDescription) -> np.ndarray:
    """The minima and maxima of the training inputs, or else two standard deviations, or else ±1."""
    if model.input_range is not None:
        return model.input_range - model.input_origin
    signs, scaling = np.outer([-1.0, 1.0], np.ones(model.network.inputs)), model.fixed_tensors
    if "mean" not in scaling:
        return signs
    return scaling["mean"] - model.input_origin + 2 * scaling["spread"] * signs


def _read_field_view(model: ModelDescription) -> tuple[str, np.ndarray, str] | None:
    """The view type, bounding box and up axis in `metadata["field"]`."""
    field, network = model.metadata.get("field"), model.network
    if material.read_material(model):
        return "material", np.array([[0.0, 0.0], [1.0, 1.0]]), "y"
    if not isinstance(field, dict) or field.get("kind") not in ("animation", "image", "shape"):
        return None
    try:
        box = np.array(field["box"], np.float64).reshape(2, network.inputs)
    except KeyError, TypeError, ValueError, OverflowError:
        box = np.zeros((2, 1))
    is_box_valid = np.isfinite(box).all() and (box[0] < box[1]).all()
    if not (is_box_valid and is_view_supported(field["kind"], network)):
        raise ValueError(f"metadata['field'] is damaged, or belongs to another {field['kind']}")
    return field["kind"], box, "z" if field.get("up") == "z" else "y"
