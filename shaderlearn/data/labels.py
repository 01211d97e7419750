"""Converts between class indices and the user's labels: text, booleans, or -1 and 1."""

from typing import Any

import numpy as np

Classes = tuple[str | bool | int, ...]


def encode_labels(
    name: str, given: Any, known: Classes | None, count: int
) -> tuple[Any, Classes | None]:
    """Converts text labels to indices among `count` classes. Also returns the classes, if known."""
    labels = np.asarray(given, object if isinstance(given, list | tuple) else None)
    is_one_column = labels.ndim == 1 or labels.shape[1:] == (1,)
    if not is_one_column or labels.size == 0:
        return given, None
    labels = labels.ravel()
    if labels.dtype.kind not in "OU" or not any(isinstance(label, str) for label in labels):
        dtype_kind = np.asarray(labels.tolist() if labels.dtype.kind == "O" else labels).dtype.kind
        if count == 2 and dtype_kind == "b":
            return given, (False, True)
        is_signed = count == 2 and dtype_kind in "if" and (labels == -1).any()
        return given, (-1, 1) if is_signed else None

    texts = labels.tolist()
    for row, label in enumerate(texts):
        if not isinstance(label, str):
            raise TypeError(f"{name}, row {row} is {label!r}, but other labels are text")
    classes = known or tuple(sorted(set(texts)))
    if len(classes) != count:
        raise ValueError(
            f"{name} has {len(classes)} classes, {_format_classes(classes)}, but the last "
            f"layer has {count}: use a softmax unit for each, or one sigmoid unit for two"
        )
    indices = {label: index for index, label in enumerate(classes)}
    if unknown_labels := sorted(set(texts) - indices.keys()):
        raise ValueError(
            f"{name} has the label {unknown_labels[0]!r}, "
            f"but the model knows {_format_classes(classes)}"
        )
    return np.array([indices[label] for label in texts]), classes


def decode_labels(
    outputs: np.ndarray, is_categorical: bool, threshold: float, classes: Classes | None
) -> np.ndarray:
    """The class of each row. Multiple independent outputs each give 0 or 1."""
    if is_categorical:
        indices = outputs.argmax(axis=-1)
    else:
        indices = (outputs > threshold).astype(int)
        indices = indices[..., 0] if outputs.shape[-1] == 1 else indices
    return np.array(classes)[indices] if classes else indices


def _format_classes(classes: Classes) -> str:
    return ", ".join(map(repr, classes[:5])) + "..." * (len(classes) > 5)
