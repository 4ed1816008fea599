import copy

import numpy as np
import pytest
from river import base

from streamlearn import parallel
from streamlearn.linear_model import SparseRegressor
from streamlearn.metric_learning import ITML, MDML, KNNClassifier
from streamlearn.penalties import L2
from streamlearn.topics import LDA
from tests.parallel.shards import split
from tests.support.contract import assert_same_state
from tests.support.learners import CASES, answer, learn


@pytest.mark.parametrize("name", CASES)
def test_a_merge_is_a_sound_model_or_a_refusal(name):
    case = CASES[name]
    models = [case.make(), *(learn(case.make(), shard()) for shard in split(case.stream(120), 5))]
    if not case.merges:
        with pytest.raises(NotImplementedError, match="cannot be merged"):
            parallel.merge(models)
        return
    before, merged = copy.deepcopy(models), parallel.merge(iter(models))
    twin = copy.deepcopy(merged)  # which checks the whole state
    samples = case.stream(60, seed=1, start=120)
    assert_same_state(learn(merged, samples), learn(twin, samples))
    assert "nan" not in repr(answer(merged, samples[0][0]))
    for model, earlier in zip(models, before, strict=True):
        assert_same_state(model, earlier)


@pytest.mark.parametrize(
    "name", [n for n, c in CASES.items() if c.merges and isinstance(c.make(), base.Classifier)]
)
def test_four_shards_classify_about_as_well_as_one_stream(name):
    case = CASES[name]
    model = case.make()
    model = model.clone({"window_size": 400} if hasattr(model, "window_size") else {})
    samples, held_out = case.stream(4000, start=30), case.stream(1500, seed=1, start=30)
    merged, whole = parallel.learn(model, split(samples)), learn(model, samples)
    shares = [np.mean([m.predict_one(x) == y for x, y in held_out]) for m in (merged, whole)]
    assert shares[0] > max(shares[1] - 0.02, 0.6)


def test_seeds_may_differ():
    models = [learn(LDA(3, seed), CASES["LDA"].stream(100, seed)) for seed in (1, 2)]
    assert len(parallel.merge(models).top_words()) == 3


@pytest.mark.parametrize(
    ("models", "error", "words"),
    [
        ([], ValueError, "at least one"),
        (MDML(), TypeError, "list of learners"),
        ([MDML(), None], TypeError, "NoneType"),
        ([MDML(), ITML()], ValueError, "MDML cannot be merged with a ITML"),
        ([MDML(), MDML(eta=0.1)], ValueError, "eta is 0.75 in one and 0.1"),
        ([KNNClassifier(metric=MDML(eta=eta)) for eta in (1, 2)], ValueError, "metric is"),
    ],
)
def test_unlike_models_are_refused(models, error, words):
    with pytest.raises(error, match=words):
        parallel.merge(models)


def test_the_covariance_form_merges_to_one_streams_optimum():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5)) + 1000 * np.arange(5)
    X[:200, 1] = X[100:, 2] = 0
    y = X @ rng.normal(size=5) + rng.normal(size=400)
    rows = [{j: x[j] for j in rng.permutation(5).tolist() if x[j]} for x in X]
    models = [learn(SparseRegressor(L2(0)), s()) for s in split(list(zip(rows, y, strict=True)))]
    merged = parallel.merge(models)
    merged.solve(tol=1e-12)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    assert merged.weights == pytest.approx(dict(enumerate(expected)), rel=1e-8)
