import cvxpy as cp
import numpy as np
import pytest

from streamlearn._core.fields import Fields
from streamlearn._core.index import NameIndex
from streamlearn.optim._coupled import make_ftrl
from streamlearn.optim._ftrl import GroupedFTRL
from streamlearn.penalties import GroupLasso
from tests.penalties import oracles

CATALOGUE = oracles.catalogue(0.15)
every_penalty = pytest.mark.parametrize("penalty", CATALOGUE.values(), ids=CATALOGUE)


def problem(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 8)) * (rng.random((n, 8)) < np.linspace(1, 0.4, 8))
    B = np.zeros((8, 4))
    B[:3] = np.random.default_rng(9).normal(size=(3, 4))
    return X, X @ B + rng.normal(size=(n, 4))


def table(penalty, **options):
    ftrl = make_ftrl(penalty, 0.1, **options)
    ftrl.reserve(8, 4)
    return ftrl


def feed(ftrl, X, Y):
    for x, y in zip(X, Y, strict=True):
        ftrl.learn(range(8), x, x @ ftrl.matrix() - y)
    return ftrl


@pytest.mark.parametrize("name", ["l1", "l1/l2 + l1 + l2", "l1/linf", "tree + l1"])
@pytest.mark.parametrize("forgetting", [1.0, 0.99])
def test_matches_the_update_in_numpy(name, forgetting):
    penalty, (X, Y) = CATALOGUE[name], problem(40)
    z, n, last, t = np.zeros((8, 4)), np.zeros((8, 1)), np.zeros((8, 1)), 0.0

    def weights():
        h = (1 + np.sqrt(n)) / 0.1
        return np.vstack([penalty.prox(-z[[j]] / h[j], t / h[j, 0]) for j in range(8)]), h

    for i, (x, y) in enumerate(zip(X, Y, strict=True)):
        W, h = weights()
        g, seen = np.outer(x, x @ W - y), x[:, None] != 0
        decay, last = np.where(seen, forgetting ** (i - last), 1), np.where(seen, i, last)
        n = decay * n + np.mean(g**2, axis=1, keepdims=True)
        z = decay * (z + h * W) + g - (1 + np.sqrt(n)) / 0.1 * W
        t = forgetting * t + 1
    ours = feed(table(penalty, forgetting=forgetting), X, Y).matrix()
    np.testing.assert_allclose(ours, weights()[0], atol=1e-10)


@every_penalty
def test_one_pass_comes_close_to_the_optimum_with_its_zeros(penalty):
    X, Y = problem(5000)
    root, R = np.linalg.cholesky(X.T @ X / len(X)).T, X.T @ Y / len(X)
    best, objective = oracles.minimize(
        lambda B: cp.sum_squares(root @ B) / 2 - cp.sum(cp.multiply(R, B)) + np.mean(Y**2) * 2,
        penalty,
        (8, 4),
        joint=True,
    )
    ours = feed(table(penalty), X, Y).matrix()
    assert objective(ours) < 1.01 * objective(best)
    if penalty is not CATALOGUE["graph"]:  # fusion alone promises no exact zeros
        assert np.sum(ours == 0) >= 0.7 * np.sum(np.abs(best) < 1e-7)


@every_penalty
def test_resumes_exactly(penalty):
    X, Y = problem(120)
    original, twin = feed(table(penalty), X[:70], Y[:70]), make_ftrl(penalty, 0.1)
    twin.load(Fields(original.dump()))
    np.testing.assert_equal(
        feed(twin, X[70:], Y[70:]).dump(), feed(original, X[70:], Y[70:]).dump()
    )


@pytest.mark.parametrize("name", ["l1", "sparse groups", "overlapping groups + l1 + l2"])
def test_merged_shards_agree_with_one_stream(name):
    X, Y = problem(4000)
    merged = table(CATALOGUE[name])
    shards = [feed(table(CATALOGUE[name]), X[i::4], Y[i::4]) for i in range(4)]
    merged.merge([(shard, np.arange(8), np.arange(4)) for shard in shards])
    whole = feed(table(CATALOGUE[name]), X, Y)
    assert merged.total == 4000
    np.testing.assert_allclose(merged.matrix(), whole.matrix(), atol=0.15)
    assert np.sum(merged.matrix() == 0) >= 0.7 * np.sum(whole.matrix() == 0) > 0


def test_groups_follow_names_through_eviction_and_the_strongest_stays():
    features = NameIndex()
    ftrl = make_ftrl(GroupLasso(0.01, lambda name: name[0]), 0.1, features)
    assert isinstance(ftrl, GroupedFTRL)
    features.add_all(["a1", "a2", "b1", "b2"])
    ftrl.reserve(4, 1)
    ftrl.learn(range(4), [3.0, 3.0, 1.0, 1.0], np.ones(1))
    ftrl.forget([0, 1])
    features.evict([0, 1])
    features.add("c1")
    ftrl.reserve(4, 1)
    ftrl.learn([0], [9.0], np.ones(1))
    assert set(ftrl.kept_groups()) == {"b", "c"}
    ftrl.set_strengths(0, 400)
    assert ftrl.kept_groups() == ["c"]
    assert np.flatnonzero(ftrl.matrix()).tolist() == [0]
