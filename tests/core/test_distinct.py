import numpy as np
import pytest

from streamlearn._core.distinct import distinct_rows


@pytest.mark.parametrize("shape", [(0, 3), (4, 0), (1, 1), (200, 3)])
def test_it_agrees_with_numpy(shape):
    table = np.random.default_rng(0).integers(-1, 2, shape, np.int8)
    _, firsts, kinds = np.unique(table, axis=0, return_index=True, return_inverse=True)
    assert [part.tolist() for part in distinct_rows(table)] == [firsts.tolist(), kinds.tolist()]
