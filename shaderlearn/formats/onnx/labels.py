"""A model's column names and class labels, as JSON in an ONNX file's metadata."""

import json
from typing import Any, NamedTuple

from ...data.labels import Classes

LABELS_KEY = "shaderlearn.labels"


class Labels(NamedTuple):
    """None stands for unknown."""

    input_names: tuple[str, ...] | None = None
    target_names: tuple[str, ...] | None = None
    classes: Classes | None = None
    #: Whether the model is a hinge-loss classifier, which its last layer does not show.
    is_hinge: bool = False

    def encode_json(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def decode_json(cls, text: str, input_count: int, output_count: int) -> Labels:
        try:
            values = dict(**json.loads(text))
        except ValueError, TypeError:
            raise ValueError(f"its metadata {LABELS_KEY!r} is not a JSON object") from None
        return cls(
            _get_labels(values, "input_names", input_count, str),
            _get_labels(values, "target_names", output_count, str),
            _get_labels(values, "classes", max(2, output_count), str, bool, int),
            values.get("is_hinge") is True,
        )


def _get_labels(values: dict[str, Any], key: str, count: int, *types: type) -> Any:
    if (labels := values.get(key)) is None:
        return None
    is_list = isinstance(labels, list) and len(labels) == count
    if not (is_list and any(set(map(type, labels)) == {allowed} for allowed in types)):
        raise ValueError(f"{key} in its metadata {LABELS_KEY!r} must be a list of {count} labels")
    return tuple(labels)
