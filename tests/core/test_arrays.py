"""Large arrays grow in place, and hold what a copy would."""

import os
import subprocess
import sys

import numpy as np
import pytest

from streamlearn._core import arrays
from streamlearn._core.arrays import extended, grown

N = arrays.SLOW_TO_COPY // 8
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="others may ration addresses")


@pytest.mark.parametrize("fill", [0, -1])
@pytest.mark.parametrize(
    ("shapes", "strided", "stays"),
    [
        ([(N,), (3 * N,), (40 * N,)], False, True),
        ([(N, 2), (2 * N, 2)], False, True),
        ([(N, 2), (N, 3)], False, False),
        ([(2, N), (2, 3 * N), (5, 3 * N), (6, 4 * N)], True, True),
        ([(2, N), (9, N)], True, False),
        ([(8,), (16,)], False, False),
    ],
)
def test_growth_equals_a_copy_and_moves_only_if_it_must(shapes, strided, stays, fill):
    rng, first = np.random.default_rng(0), shapes[0]
    array = extended(np.ones([1] * len(first)), *first, fill=fill, strided=strided)
    for shape in shapes[1:]:
        array[...] = rng.random(array.shape)
        expected = grown(array, *shape, fill=fill)
        old, array = array, extended(array, *shape, fill=fill, strided=strided)
        assert np.array_equal(array, expected)
        assert np.may_share_memory(old, array) == stays
        assert strided or array.flags.c_contiguous


def test_what_was_cut_off_does_not_come_back():
    array = extended(np.ones(1), 2 * N)
    array[:] = 7
    assert extended(array[:N], 3 * N).sum() == 7 * N
    assert array.sum() == 14 * N


def test_growth_goes_on_past_the_reserve(monkeypatch):
    monkeypatch.setattr(arrays, "RESERVED", 0)
    array = extended(np.ones(N), N)
    assert extended(array, 50 * N).sum() == N


@pytest.mark.skipif("libasan" in os.environ.get("LD_PRELOAD", ""), reason="it holds terabytes")
def test_nothing_is_reserved_where_addresses_are_limited():
    code = """
import resource, numpy as np
from streamlearn._core.arrays import extended
resource.setrlimit(resource.RLIMIT_AS, (2**41, 2**41))
old = extended(np.ones(1), 10**6)
assert not np.may_share_memory(old, extended(old, 2 * 10**6))
"""
    subprocess.run([sys.executable, "-c", code], check=True)
