import numpy as np
import pytest
from scipy.stats import ortho_group

from streamlearn import linalg
from streamlearn.linalg._rank_one import RankOne

SPECTRA = {
    "random": lambda rng, n: rng.normal(size=n),
    "identity": lambda rng, n: np.ones(n),
    "zero": lambda rng, n: np.zeros(n),
    "repeated": lambda rng, n: rng.integers(0, 3, n).astype(float),
    "clustered": lambda rng, n: rng.integers(0, 3, n) + 10.0 ** rng.uniform(-17, -9, n),
    "adjacent floats": lambda rng, n: 1 + np.arange(n) * 2.0**-50,
    "graded": lambda rng, n: np.logspace(-18, 0, n),
}


def problem(seed, n, spectrum="random"):
    rng = np.random.default_rng(seed)
    V = ortho_group.rvs(n, random_state=rng) if n > 1 else np.ones((1, 1))
    return SPECTRA[spectrum](rng, n), V, rng.normal(size=n)


def assert_decomposes(w, V, u, sigma, result):
    values, vectors = result
    size = max(np.abs(w).max(), abs(sigma) * (u @ u))
    A = (V * (w / size)) @ V.T + np.outer(sigma / size * u, u)
    assert np.abs(A @ vectors - vectors * (values / size)).max() < 1e-13
    assert np.abs(vectors.T @ vectors - np.eye(len(w))).max() < 1e-13
    np.testing.assert_allclose(values / size, np.linalg.eigvalsh(A), atol=1e-13, rtol=0)


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("n", [1, 2, 3, 8, 9, 33, 100])
def test_matches_a_full_decomposition(spectrum, n):
    w, V, u = problem(n, n, spectrum)
    for scale in (1e-150, 1.0, 1e120):
        for sigma in (1.0, -1.0, 1e-9, -1e9):
            arguments = w * scale, V, u, sigma * scale
            assert_decomposes(*arguments, linalg.rank_one_update(*arguments))


@pytest.mark.parametrize("seed", range(200))
def test_weights_of_every_size(seed):
    rng = np.random.default_rng(seed)
    w, V, z = problem(seed, int(rng.integers(2, 30)), rng.choice(list(SPECTRA)))
    u = V @ (z * 10.0 ** rng.uniform(-18, 0, len(z)))
    sigma = rng.choice([-1, 1]) * 10 ** rng.uniform(-3, 3)
    assert_decomposes(w, V, u, sigma, linalg.rank_one_update(w, V, u, sigma))


@pytest.mark.parametrize("n", [3, 20])
@pytest.mark.parametrize("sigma", [2.0, -2.0])
def test_lapack_takes_the_roots_that_do_not_settle(n, sigma):
    w, V, u = problem(0, n)
    for sweeps, fallbacks in ((0, n), (16, 0)):
        solver = RankOne()
        solver.sweeps = sweeps
        values, rows = solver.updated(w, V.T.copy(), u, sigma, 1)
        assert solver.fallbacks == fallbacks
        assert_decomposes(w, V, u, sigma, (values, rows.T))


def test_threads_give_the_same_bits():
    arguments = problem(0, 150)
    np.testing.assert_equal(
        linalg.rank_one_update(*arguments, n_threads=3), linalg.rank_one_update(*arguments)
    )


def test_arguments_are_left_alone_and_a_zero_update_only_sorts():
    w, V, u = problem(0, 5)
    V = np.asfortranarray(V)
    V.flags.writeable = False
    assert not any(map(np.shares_memory, linalg.rank_one_update(np.sort(w), V, u, 0.0), (w, V)))
    linalg.rank_one_update(np.ones(5), V, u)  # equal eigenvalues turn pairs of vectors
    linalg.rank_one_update(w, V, u)
    np.testing.assert_equal((w, V, u), problem(0, 5))
    for result in linalg.rank_one_update(w, V, 0 * u), linalg.rank_one_update(w, V, u, 0.0):
        np.testing.assert_equal(result, (np.sort(w), V[:, np.argsort(w)]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], np.eye(3), [1, 2]), "shapes"),
        (([1, np.nan], np.eye(2), [1, 2]), "w must be finite"),
        (([1, 2], [[1, 0], [np.inf, 1]], [1, 0]), "V must be finite"),
        (([1, 2], np.eye(2), [1, np.inf], 0.0), "u must be finite"),
        (([1, 2], np.eye(2), [1, 2], np.nan), "sigma"),
        (([1, 2], np.eye(2), [1e200, 2]), "overflow"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        linalg.rank_one_update(*arguments)


def test_soft_threshold():
    x = np.random.default_rng(0).normal(size=(4, 5)).T
    expected = np.sign(x) * np.maximum(np.abs(x) - 0.5, 0)
    np.testing.assert_array_equal(linalg.soft_threshold(x, 0.5), expected)
    assert linalg.soft_threshold(-3, 1) == -2
    with pytest.raises(ValueError, match="tau"):
        linalg.soft_threshold(x, -1)
