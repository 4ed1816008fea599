import numpy as np
import pytest

from streamlearn.metric_learning import MDML
from tests.metric_learning import twins


@pytest.mark.parametrize("loss", twins.SLOPES)
@pytest.mark.parametrize("divergence", ["frobenius", "von_neumann", "logdet"])
@pytest.mark.parametrize("rho", [0, 0.01, 0.3])
def test_matches_the_twin(loss, divergence, rho):
    X, Z, y = twins.random_pairs(0, 600, 9, spread=0.25)
    model = MDML.published(loss, divergence, 0.2, rho)
    model.learn_pairs(X, Z, y)
    M, mu = twins.published(X - Z, y, loss, divergence, 0.2, rho)
    np.testing.assert_allclose(model.matrix, M, atol=1e-9)
    assert model.threshold == pytest.approx(mu)
    assert model.rank == np.linalg.matrix_rank(M, tol=1e-9)


def test_signed_shrinking_can_turn_a_direction_down():
    X, Z, y = twins.random_pairs(1, 300, 6)
    model = MDML.published("logistic", "von_neumann", 0.5, 0.01, signed=True)
    model.learn_pairs(X, Z, y)
    M, _ = twins.published(X - Z, y, "logistic", "von_neumann", 0.5, 0.01, signed=True)
    np.testing.assert_allclose(model.matrix, M, atol=1e-9)
    assert model.eigenvalues[-1] < 0.9


@pytest.mark.parametrize("divergence", ["frobenius", "von_neumann"])
def test_a_late_feature_is_one_that_had_been_zero(divergence):
    X, Z, y = twins.random_pairs(2, 200, 12)
    X[:100, 4:] = Z[:100, 4:] = 0
    model = MDML.published("hinge", divergence, 0.3, 0.02)
    model.learn_pairs(X[:100, :4], Z[:100, :4], y[:100])
    for x, z, sign in zip(X[100:], Z[100:], y[100:], strict=True):
        model.learn_pair(dict(enumerate(x)), dict(enumerate(z)), sign)
    M, _ = twins.published(X - Z, y, "hinge", divergence, 0.3, 0.02)
    np.testing.assert_allclose(model.matrix, M, atol=1e-9)


@pytest.mark.parametrize("span", [5, 8])
def test_deferred_products_are_exact_while_the_rank_fits(span):
    X, Z, y = twins.random_pairs(3, 700, span)
    lift = np.linalg.qr(np.random.default_rng(0).normal(size=(60, span))).Q.T
    model = MDML.published("logistic", "von_neumann", 0.5, 0.001, signed=True, max_rank=8)
    model.learn_pairs(X @ lift, Z @ lift, y)
    M, _ = twins.published(X - Z, y, "logistic", "von_neumann", 0.5, 0.001, signed=True)
    assert model.__getstate__()["state"]["metric"]["iterate"]["deferred"]
    expected = np.eye(60) + lift.T @ (M - np.eye(span)) @ lift
    np.testing.assert_allclose(model.matrix, expected, atol=1e-8)
