"""A random sample of each class of a stream, which approximates the whole stream."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .class_summary import ClassSummary
from .observations import Observations

_MAX_VALUES, _MAX_ROWS, _MIN_ROWS_PER_CLASS = 1 << 20, 1 << 15, 64
_MAX_PARTS = 64


@dataclass(frozen=True)
class Reservoir:
    """Samples each row with its class's probability, which halves when the class is full.

    A pickle holds per-class statistics instead of the rows, and loads as synthetic rows that have
    those statistics. The field names are keys in released pickles.
    """

    totals: np.ndarray  # the weight of each class's rows, sampled or not
    chances: np.ndarray  # each class's sampling probability
    counts: np.ndarray  # of the sampled rows
    parts: tuple[Observations, ...] = ()
    batches: int = 0
    has_synthetic_rows: bool = False

    @classmethod
    def create_empty(cls, class_count: int) -> Reservoir:
        return cls(np.zeros(class_count), np.ones(class_count), np.zeros(class_count, int))

    @property
    def is_complete(self) -> bool:
        """Whether it holds every row of the stream."""
        return not self.has_synthetic_rows and bool((self.chances == 1).all())

    def with_batch(self, batch: Observations) -> Reservoir:
        class_count, rng = len(self.totals), np.random.default_rng(self.batches)
        max_rows = min(_MAX_ROWS, _MAX_VALUES // batch.x.shape[1])
        capacity = max(_MIN_ROWS_PER_CLASS, max_rows // class_count)
        is_sampled = (rng.random(len(batch.x)) < self.chances[batch.y]) & (batch.weights > 0)
        sample = batch.take(is_sampled)
        parts, probabilities = (*self.parts, sample), self.chances
        counts = self.counts + np.bincount(sample.y, minlength=class_count)
        while len(parts) > _MAX_PARTS or counts.max() > capacity:
            sample, survival = (
                Observations.concatenate(parts),
                np.where(counts > capacity, 0.5, 1.0),
            )
            sample = sample.take(rng.random(len(sample.x)) < survival[sample.y])
            parts, probabilities = (sample,), probabilities * survival
            counts = np.bincount(sample.y, minlength=class_count)
        totals = self.totals + np.bincount(batch.y, batch.weight, class_count)
        return Reservoir(
            totals, probabilities, counts, parts, self.batches + 1, self.has_synthetic_rows
        )

    def get_weighted_sample(self) -> Observations:
        """Weighted so that each class has the total weight that it has in the stream."""
        sample = Observations.concatenate(self.parts)
        sampled_totals = np.bincount(sample.y, sample.weight, len(self.totals))
        weight = sample.weights * self.totals[sample.y] / sampled_totals[sample.y]
        return sample._replace(weight=weight)

    def __getstate__(self) -> dict[str, Any]:
        summaries = ClassSummary.summarize_classes(Observations.concatenate(self.parts))
        return vars(self) | {"parts": (), "summaries": summaries}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if summaries := state.pop("summaries", None):  # older pickles hold the rows themselves
            rng = np.random.default_rng(state["batches"])
            rows = Observations.concatenate([summary.synthesize_rows(rng) for summary in summaries])
            counts = np.bincount(rows.y, minlength=len(state["totals"]))
            state |= {"parts": (rows,), "counts": counts, "has_synthetic_rows": True}
        vars(self).update(state)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it is immutable, and a copy through __getstate__ would lose the rows
