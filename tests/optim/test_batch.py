import cvxpy as cp
import numpy as np
import pytest
from scipy import special

from streamlearn import optim
from streamlearn.optim import _losses
from streamlearn.penalties import L1
from tests.penalties import oracles

CATALOGUE = oracles.catalogue(0.03)


@pytest.mark.parametrize(("method", "tolerance"), [("apg", 1e-6), ("spg", 1e-4)])
@pytest.mark.parametrize("name", ["l1", "overlapping groups + l1 + l2", "graph + l1", "tree"])
def test_any_gradient_will_do(name, method, tolerance):
    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(60, 8))
    Y = rng.random((60, 4)) < special.expit(X[:, :2] @ rng.normal(size=(2, 4)))

    def loss(B):
        S = X @ B
        return np.sum(np.logaddexp(0, S) - Y * S) / 60, X.T @ (special.expit(S) - Y) / 60

    best, objective = oracles.minimize(
        lambda B: cp.sum(cp.logistic(X @ B) - cp.multiply(Y, X @ B)) / 60, CATALOGUE[name], (8, 4)
    )
    ours, report = optim.minimize(loss, CATALOGUE[name], np.zeros((8, 4)), method=method)
    assert report.converged
    assert report.objective == pytest.approx(objective(ours))
    assert report.objective == pytest.approx(objective(best), rel=tolerance)


def test_a_bad_gradient_is_refused():
    with pytest.raises(ValueError, match="finite gradient"):
        optim.minimize(lambda w: (0, w * np.nan), L1(1), np.ones(2))


@pytest.mark.parametrize("name", ["Squared", "Logistic", "Hinge", "Softmax", "MulticlassHinge"])
def test_gradients_match_finite_differences(name):
    rng, loss = np.random.default_rng(1), getattr(_losses, name)()
    scores, direction = rng.normal(size=(2, 200, 5)) * 10 ** rng.uniform(-1, 2.9, (200, 1))
    y = np.where(rng.random((200, 5)) < 0.2, np.nan, rng.integers(2, size=(200, 5)))
    if name in ("Softmax", "MulticlassHinge"):
        y = rng.integers(5, size=(200, 1)).astype(float)
    values, gradient, _ = loss.expand(scores, y)
    above, below = (loss.expand(scores + step * direction, y)[0] for step in (1e-7, -1e-7))
    slopes = (above - below) / 2e-7
    assert (values >= 0).all()
    np.testing.assert_allclose(np.sum(gradient * direction, axis=1), slopes, rtol=1e-5, atol=1e-5)
