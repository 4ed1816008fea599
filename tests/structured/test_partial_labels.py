"""Unknown labels, and sample weights."""

import functools
import math

import numpy as np
import pytest
from scipy import optimize
from scipy.special import logsumexp, softmax

from streamlearn import parallel
from streamlearn.penalties import L2
from streamlearn.structured import CRF, M3N
from tests.structured.chains import LABELLINGS, N_FEATURES, N_LABELS, flat_weights, joint, tiny
from tests.support.cases.structured import cases
from tests.support.contract import assert_same_state


def hidden(y, seed=0):
    """The labels with some of them unknown, and which labellings agree with what is left."""
    known = np.random.default_rng(seed).random(y.shape) < 0.6
    known[0] = known[~known.any(axis=1)] = True
    agree = ((y[:, None] == LABELLINGS) | ~known[:, None]).all(axis=2)
    return np.where(known, y, None).tolist(), known, agree


@pytest.mark.parametrize("tagger", [CRF, M3N])
def test_steps_follow_the_gradient_found_by_enumeration(tagger):
    """The twin is AdaGrad on the marginal likelihood, or on the margin of the best completion."""
    X, y = tiny(12)
    partial, known, agree = hidden(y)
    weights, model = np.random.default_rng(1).uniform(0.2, 3, len(X)), tagger(learning_rate=0.3)
    model.learn_many(X[:4], partial[:4], weights[:4])  # after which no two labellings tie
    for i in range(4, len(X)):
        before, squares = flat_weights(model), links(model)[:, :1]
        features = np.array([joint(X[i], z) for z in LABELLINGS])
        scores = features @ before
        agreeing = np.where(agree[i], scores, -np.inf)
        if tagger is CRF:
            slope = (softmax(scores) - softmax(agreeing)) @ features
        else:
            costs = ((y[i] != LABELLINGS) & known[i]).sum(axis=1)
            slope = features[np.argmax(scores + costs)] - features[np.argmax(agreeing)]
        slope = weights[i] / weights[: i + 1].mean() * slope.reshape(-1, N_LABELS)[N_FEATURES:]
        squares += (slope**2).mean(axis=1, keepdims=True)
        model.learn_one(X[i], partial[i], weights[i])
        moved = (flat_weights(model) - before).reshape(-1, N_LABELS)[N_FEATURES:]
        np.testing.assert_allclose(moved, -0.3 * slope / (1 + np.sqrt(squares)), atol=1e-9)


def links(model):
    return model._state.export()["weights"]["links"]["table"]


def test_the_batch_optimum_has_weights_a_scheme_and_unknown_labels():
    def allowed(previous, label):
        return (previous, label) != (2, 0)

    X, y = tiny(40)
    valid = np.array([allowed(*z[:2]) and allowed(*z[1:]) for z in LABELLINGS])
    X, y = (part[valid[y @ [9, 3, 1]]] for part in (X, y))
    partial, _, agree = hidden(y)
    weights = np.random.default_rng(1).uniform(0, 3, len(X))
    features = np.array([[joint(x, z) for z in LABELLINGS] for x in X])

    def objective(w):
        scores = features @ w
        losses = logsumexp(scores, 1, valid) - logsumexp(scores, 1, valid & agree)
        return np.average(losses, weights=weights) + 0.05 * np.sum(w[: N_FEATURES * N_LABELS] ** 2)

    best = optimize.minimize(objective, np.zeros(features.shape[2])).fun
    samples = [(x.tolist(), tags, w) for x, tags, w in zip(X, partial, weights, strict=True)]
    shards = [functools.partial(iter, samples[i::2]) for i in range(2)]
    model = parallel.minimize(CRF(L2(0.1), scheme=allowed), shards)
    assert objective(flat_weights(model)) == pytest.approx(best, abs=1e-5)


def test_labels_that_cannot_be_completed_yet_teach_nothing():
    model = CRF(scheme="IOB2")
    model.learn_one([["the"], ["dog"]], [None, "I-NP"])
    assert model.weights == {"I-NP": {}}
    model.learn_one([["the"], ["ran"]], ["B-NP", "O"])
    model.learn_one([["a"], ["dog"]], [math.nan, "I-NP"])
    assert model.weights["B-NP"]["a"] > 0


@pytest.mark.parametrize("case", cases(), ids=lambda case: case.name)
def test_only_the_ratios_of_weights_matter_and_zero_leaves_a_sample_out(case):
    samples = case.stream(40)
    weights = np.random.default_rng(0).integers(3, size=len(samples)).tolist()
    batched, looped, kept = (case.make() for _ in range(3))
    batched.learn_many(*map(list, zip(*samples, strict=True)), w=weights)
    for sample, w in zip(samples, weights, strict=True):
        looped.learn_one(*sample, w=w)
        if w:
            kept.learn_one(*sample, w=w * 2.0**300)
    assert_same_state(batched, looped)
    assert [kept.predict_one(x) for x, _ in samples] == [looped.predict_one(x) for x, _ in samples]
    with pytest.raises(ValueError, match="weight in row 1"):
        batched.learn_many(*map(list, zip(*samples[:2], strict=True)), w=[1, -1])
    assert_same_state(batched, looped)


@pytest.mark.parametrize(
    ("name", "x", "answers"),
    [
        ("CRF", [["a"]], (["p"], ["q"])),
        ("MaxEnDNet", [["a"]], (["p"], ["q"])),
        ("DependencyParser", [("a", "X"), ("b", "Y")], ([0, 1], [2, 0])),
        ("MultiLabelM3N", {"a": 1}, ({"p": True}, {"p": False})),
    ],
)
def test_a_heavy_sample_outvotes_two_light_ones(name, x, answers):
    case = next(case for case in cases() if case.name == name)
    for heavy, light in answers, answers[::-1]:
        model = case.make()
        model.learn_many([x] * 300, [heavy, light, light] * 100, w=[8, 1, 1] * 100)
        assert model.predict_one(x) == heavy
