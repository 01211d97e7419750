"""The shader's shuffle is a fair permutation."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shaderlearn import gpu
from tests.support import reference


def compute_order(rows, epoch, seed=7):
    inputs = {"rows": rows, "shuffle_bits": rows.bit_length() - 1, "start": 0}
    with gpu.get_device().make_current() as device:
        target = gpu.Table(device, rows)
        device.get_program("shuffle_order", 1).draw(
            target, rows, inputs | {"seed": seed, "epoch": epoch}
        )
        return (target.read() @ [65536, 1, 0, 0]).astype(int)


@given(st.integers(1, 70_000), st.integers(0, 2**32 - 1), st.integers(0, 2**32 - 1))
def test_every_row_comes_once(rows, epoch, seed):
    assert np.array_equal(np.sort(compute_order(rows, epoch, seed)), np.arange(rows))


@pytest.mark.parametrize(("rows", "orders"), [(2, 2), (3, 6), (4, 24)])
def test_a_few_rows_come_in_every_order(rows, orders):
    counts = Counter(tuple(compute_order(rows, epoch)) for epoch in range(40 * orders))
    assert len(counts) == orders
    assert max(counts.values()) < 3 * 40


@pytest.mark.parametrize("rows", [1000, 4095, 4096, 4097, 60_000])
@pytest.mark.parametrize("pattern", ["sorted", "alternating"])
def test_batches_mix_classes_as_chance_would(rows, pattern):
    labels = np.arange(rows) >= rows / 2 if pattern == "sorted" else np.arange(rows) % 2
    batches = [labels[compute_order(rows, epoch)][: rows // 32 * 32] for epoch in range(20)]
    variance = np.reshape(batches, (-1, 32)).mean(axis=1).var()
    assert variance == pytest.approx(0.25 / 32, rel=0.25)


def test_the_reference_has_the_same_order():
    seed = int(np.random.default_rng([2, 0, 5]).integers(2**32))
    assert np.array_equal(compute_order(1001, 3, seed), reference.compute_row_order(5, 3, 1001))
