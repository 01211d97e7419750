"""Incremental logistic regression, for any order of the classes.

A quadratic approximates the loss of earlier rows, but only near the weights at which it was
computed: while a class is missing, it has no information on that class. So it is recomputed from a
sample of the stream whenever the class distribution shifts.
"""

from typing import NamedTuple

import numpy as np

from . import logistic_fit
from .forward import Cache
from .logistic_fit import Memory, Result, Settings
from .observations import Observations
from .reservoir import Reservoir
from .scaling import Arrays

_MAX_SHIFT = 1.5  # the factor by which a class's fraction may change


class Stream(NamedTuple):
    earlier: Memory | None  # from a preceding `fit`, whose rows are not stored
    reservoir: Reservoir
    anchor: np.ndarray  # each class's weight when the quadratic was last recomputed

    @classmethod
    def create(cls, earlier: Memory | None, class_count: int) -> Stream:
        return cls(earlier, Reservoir.create_empty(class_count), np.zeros(class_count))

    def learn_batch(
        self,
        batch: Observations,
        settings: Settings,
        start: Arrays | None,
        memory: Memory | None,
        cache: Cache,
    ) -> tuple[Result, Stream]:
        reservoir, anchor = self.reservoir.with_batch(batch), self.anchor
        if self._is_stale(reservoir):
            if self.reservoir.parts:
                batch = Observations.concatenate([self.reservoir.get_weighted_sample(), batch])
            memory, anchor = self.earlier, reservoir.totals
        result = logistic_fit.fit_batch(batch, settings, start if memory else None, memory, cache)
        return result, Stream(self.earlier, reservoir, anchor)

    def _is_stale(self, reservoir: Reservoir) -> bool:
        anchor_total, total = self.anchor.sum(), reservoir.totals.sum()
        # While the sample is the whole stream, recomputing is exact and corrects early errors.
        if anchor_total == 0 or (self.reservoir.is_complete and total >= 2 * anchor_total):
            return True
        old_fractions, new_fractions = self.anchor / anchor_total, reservoir.totals / total
        return bool(
            (
                (new_fractions > _MAX_SHIFT * old_fractions)
                | (old_fractions > _MAX_SHIFT * new_fractions)
            ).any()
        )
