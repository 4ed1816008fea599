"""Each part against NumPy, SciPy or CVXPY, on the events that the model itself kept."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import optimize

from streamlearn.events import EventRegressor
from streamlearn.events._packing import ANSWER, TOKEN

N = 400
# The kernel's numbers for a column and for kinds of feature
SHOP = 4
N_EVENTS, SINCE_LAST, LONG_MEAN, RECENT_MEAN, LATEST_MEAN = 5, 6, 8, 9, 10


@pytest.fixture(scope="module")
def learned():
    """The state, and its events: each was labelled, and after the first 16 learned, at once."""
    rng, model = np.random.default_rng(0), EventRegressor("at", entities="shop")
    levels = rng.normal(size=7)
    for i in range(N):
        shop, amount = int(rng.integers(7)), rng.normal()
        y = levels[shop] + amount + rng.normal(0, 0.5)
        model.learn_one({"at": 600.0 * i, "amount": amount, "shop": shop}, y)
    return model._state, list(model._state.ledger.cases)


def features_of(event):
    return np.frombuffer(event.features, np.float32)


def test_a_history_is_made_of_the_earlier_labels(learned):
    state, events = learned
    y, times = np.array([e.target for e in events]), np.array([e.time for e in events])
    shops = np.array([event.caption.split("\0")[SHOP] for event in events])
    slots = np.asarray(state.columns.slots)[SHOP, [N_EVENTS, SINCE_LAST], 0].tolist()
    slots += np.asarray(state.columns.slots)[
        SHOP, [LONG_MEAN, RECENT_MEAN, LATEST_MEAN], 0
    ].tolist()
    for i in range(60, N, 17):
        earlier = np.flatnonzero(shops[:i] == shops[i])
        overall = (y[0] + y[:i].sum()) / (i + 1)
        long = (y[earlier].sum() + 4 * overall) / (len(earlier) + 4)
        last = y[earlier[::-1][:10]] - long
        halves = 0.5 ** np.arange(len(last))
        expected = [
            np.log1p(len(earlier)),
            np.log1p(times[i] - times[earlier[-1]]),
            long - overall,
            last.sum() / (len(last) + 2),
            last @ halves / (halves.sum() + 1),
        ]
        np.testing.assert_allclose(features_of(events[i])[slots], expected, atol=1e-5)


def test_the_effects_are_near_the_exact_posterior_under_their_priors(learned):
    state, events = learned
    tokens = [np.frombuffer(event.tokens, TOKEN) for event in events]
    keys = np.asarray(state.values.keys)[: state.values.count].tolist()
    X, groups = np.zeros((N, len(keys))), np.zeros(len(keys), int)
    for row, own in zip(X, tokens, strict=True):
        at = [keys.index(key) for key in own["key"].tolist()]
        row[at], groups[at] = own["amount"], own["group"]
    priors = np.exp(-np.asarray(state.predictor.effects.shifts).ravel()[groups]) / 0.015
    y = np.array([event.target for event in events])
    exact = np.linalg.solve(X.T @ X + np.diag(priors), X.T @ (y - y.mean()))
    pulls, precisions = (
        np.asarray(a)[: len(keys), 0] for a in (state.values.pulls, state.values.precisions)
    )
    filtered = pulls / (precisions + priors)
    assert np.std(X @ (filtered - exact)) < 0.15 * np.std(X @ exact)


def test_the_line_holds_the_covariances_and_their_elastic_net(learned):
    state, events = learned
    line, width = state.predictor.line, state.columns.features.width
    squares, crosses = np.asarray(line.squares)[:width, :width], np.asarray(line.crosses)[0, :width]
    first = np.array([features_of(event)[: len(features_of(events[0]))] for event in events])
    whole = np.flatnonzero(~np.isnan(first).any(axis=0))
    fading = (1 - 64 / 10_000) ** (N // 64 - np.arange(N) // 64)
    expected = np.cov(first[:, whole].T, aweights=fading, bias=True) * fading.sum()
    np.testing.assert_allclose(squares[np.ix_(whole, whole)], expected, rtol=1e-8, atol=1e-8)

    scales, noise = np.sqrt(squares.diagonal()), line.misses[0, 2]
    ridge = 60 * noise / state.predictor.target_moments[2] / line.total
    v = cp.Variable(width)
    objective = (
        cp.quad_form(v, cp.psd_wrap(squares + ridge * np.diag(scales**2))) / 2
        - crosses @ v
        + 0.6 * np.sqrt(noise) * cp.norm1(cp.multiply(scales, v))
    )
    best = cp.Problem(cp.Minimize(objective)).solve()
    v.value = np.asarray(line.weights)[0, :width]
    assert best < 0 and objective.value == pytest.approx(best, rel=0.01)
    assert 0 < np.count_nonzero(v.value) < np.count_nonzero(scales)


def test_the_blend_is_the_best_mix_of_the_answers_given(learned):
    state, events = learned
    answers = np.array([np.frombuffer(event.answers, ANSWER)[0] for event in events])
    y, experience = np.array([(event.target, event.experience) for event in events]).T
    means = (y[0] + np.cumsum(y) - y) / np.arange(1, N + 1)
    errors = y - np.where(experience > 0, answers["given"], means)
    noise = np.cumsum(errors**2) / np.arange(1, N + 1)
    weights = (experience / np.arange(1, N + 1)) ** 2 / np.maximum(noise, 1e-300)
    roots = np.sqrt(weights * (1 - 1 / 5000) ** np.arange(N)[::-1])
    A = np.vstack([roots[:, None] * answers["parts"], np.sqrt(40) * np.eye(3)])
    b = np.append(roots * (y - answers["base"]), np.full(3, np.sqrt(40) * 0.3))
    np.testing.assert_allclose(state.predictor.blend.trust, optimize.nnls(A, b)[0], atol=0.02)
