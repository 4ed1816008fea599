"""Simulated problems for the sparse models, each with its truth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[np.float64]


def correlated(rng: np.random.Generator, n: int, width: int, rho: float = 0.5) -> Array:
    """Standard normal columns, with correlation rho to the power of their distance."""
    X = rng.normal(size=(n, width))
    for j in range(1, width):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def mixed_units(seed: int, n: int = 20_000, rho: float = 0.5) -> tuple[Array, Array, Array, Array]:
    """100 inputs of which 10 matter, and noise of variance 1: X, y, y without noise, weights."""
    rng = np.random.default_rng(seed)
    Z, units = correlated(rng, n, 100, rho), 10 ** rng.uniform(-3, 3, 100)
    weights = np.zeros(100)
    weights[rng.choice(100, 10, replace=False)] = rng.choice([-1, 1], 10) * rng.uniform(0.3, 2, 10)
    clean = Z @ weights + 5
    X = (Z + rng.uniform(-5, 5, 100)) * units
    return X, clean + rng.normal(size=n), clean, weights / units


def shared_rows(seed: int, n: int = 20_000, density: float = 1.0) -> tuple[Array, Array]:
    """200 inputs, of which the first 10 matter to each of 5 outputs."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 200)) * (rng.random((n, 200)) < density)
    return X, X[:, :10] @ rng.normal(size=(10, 5)) + rng.normal(size=(n, 5))


def clustered_outputs(seed: int, n: int = 100) -> tuple[Array, Array, Array]:
    """60 inputs and 4 clusters of 6 outputs; each cluster shares 3 inputs. X, Y, weights."""
    rng = np.random.default_rng(seed)
    weights = np.zeros((60, 24))
    for cluster in range(4):
        weights[3 * cluster : 3 * cluster + 3, 6 * cluster : 6 * cluster + 6] = 0.35
    X = rng.normal(size=(n, 60))
    return X, X @ weights + rng.normal(size=(n, 24)), weights


CLUSTERS = [list(range(first, first + 6)) for first in range(0, 24, 6)]
CLUSTER_TREE = (1.0, [(0.2, cluster) for cluster in CLUSTERS])
CLUSTER_EDGES = [(a, b) for cluster in CLUSTERS for a in cluster for b in cluster if a < b]


def curved(seed: int, n: int = 6000) -> tuple[Array, Array, Array]:
    """30 inputs in groups of 3, of which the first two act: X, y, and y without noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 30))
    a, b, c, d, e, f = X[:, :6].T
    clean = a**2 + np.sin(2 * b) + 0.5 * c + np.abs(d) + np.exp(-(e**2)) + 0.2 * f**3
    return X, clean + rng.normal(size=n), clean


def rows(X: Array) -> list[dict[Any, float]]:
    names = [f"x{j}" for j in range(X.shape[1])]
    return [dict(zip(names, row, strict=True)) for row in X.tolist()]


def matrix(weights: dict[Any, dict[Any, float]], n_inputs: int) -> Array:
    """A multi-target model's weights as inputs by outputs, when both are named 0, 1, ..."""
    return np.array([[weights[k].get(j, 0.0) for k in sorted(weights)] for j in range(n_inputs)])


def many_classes(n_classes: int, n: int, seed: int = 0) -> tuple[Any, Any, dict[int, Any]]:
    """Bags of 12 words, from a class's own six and its family's six: X, y, and the taxonomy."""
    rng = np.random.default_rng(seed)
    size = round(n_classes**0.5)
    family = np.arange(n_classes) // size
    words = np.hstack(
        [rng.integers(2000, size=(n_classes, 6)), rng.integers(2000, size=(size + 2, 6))[family]]
    )
    y = rng.integers(n_classes, size=n)
    drawn = words[y[:, None], rng.integers(12, size=(n, 12))]
    X = sparse.csr_array((np.ones(12 * n), drawn.ravel(), np.arange(n + 1) * 12), (n, 2000))
    X.sum_duplicates()
    return X, y, {k: (f"family {family[k]}", k) for k in range(n_classes)}


def active_blocks(
    n_inputs: int = 2000, n_outputs: int = 100, n: int = 1000, seed: int = 0
) -> tuple[Array, Array]:
    """Groups of 10 inputs by groups of 10 outputs, with 2% of the blocks active."""
    rng = np.random.default_rng(seed)
    blocks = np.zeros((n_inputs // 10, n_outputs // 10))
    blocks.flat[rng.choice(blocks.size, max(blocks.size // 50, 1), replace=False)] = 1
    weights = np.kron(blocks, np.ones((10, 10))) * rng.normal(0, 0.5, (n_inputs, n_outputs))
    X = correlated(rng, n, n_inputs)
    return X, X @ weights + rng.normal(size=(n, n_outputs))
