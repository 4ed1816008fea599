import copy

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from river import compose, evaluate
from scipy import optimize
from scipy.special import logsumexp, softmax

from benchmarks import sentences
from streamlearn.penalties import L2, GroupLasso, MultiTask
from streamlearn.structured import (
    CRF,
    M3N,
    ChunkF1,
    MaxEnDNet,
    TokenAccuracy,
    template,
    token_features,
)
from streamlearn.structured._taggers import _Laplace
from streamlearn.structured._tagging.corpus import Corpus
from tests.structured.chains import (
    LABELLINGS,
    N_FEATURES,
    N_LABELS,
    ROWS,
    differences,
    flat_weights,
    joint,
    tiny,
)
from tests.support.contract import assert_same_state


def test_crf_answers_match_enumeration():
    X, y = tiny(30)
    model = CRF()
    model.learn_many(X, y)
    for x in X[:5]:
        scores = np.array([joint(x, z) for z in LABELLINGS]) @ flat_weights(model)
        order, shares = np.argsort(-scores), softmax(scores)
        labellings, log_probabilities = zip(*model.predict_top(x, 99), strict=True)
        assert list(labellings) == LABELLINGS[order].tolist()
        assert np.exp(log_probabilities) == pytest.approx(shares[order])
        assert model.predict_one(x) == labellings[0]
        assert model.predict_one(x, known={1: 2}) == next(z for z in labellings if z[1] == 2)
        shares *= (LABELLINGS[:, 1] == 2) / shares[LABELLINGS[:, 1] == 2].sum()
        for i, marginals in enumerate(model.predict_proba_one(x, known={1: 2})):
            assert marginals == pytest.approx(
                dict(enumerate(np.bincount(LABELLINGS[:, i], shares)))
            )


def phi(w, sharpness):
    q = np.sqrt(1 + sharpness * w**2)
    return np.sum(q - 1 - np.log((1 + q) / 2))


@pytest.mark.parametrize(
    "model",
    [CRF(MultiTask(0.1)), M3N(L2(0.1)), MaxEnDNet(prior="gaussian", alpha=0.1)],
    ids=str,
)
def test_many_passes_reach_the_batch_optimum(model):
    X, y = tiny(25)
    features, costs = differences(X, y)
    w = cp.Variable(ROWS * N_LABELS)
    rows = cp.reshape(w, (ROWS, N_LABELS), order="C")[:N_FEATURES]
    scores = cp.reshape(features.reshape(-1, w.size) @ w, costs.shape, order="C")
    if isinstance(model, CRF):
        objective = cp.mean(cp.log_sum_exp(scores, axis=1)) + 0.1 * cp.sum(cp.norm(rows, axis=1))
    else:
        objective = cp.mean(cp.max(scores + costs, axis=1)) + 0.05 * cp.sum_squares(rows)
    optimum = cp.Problem(cp.Minimize(objective)).solve()
    for _ in range(600):
        model.learn_many(X, y)
    w.value = flat_weights(model)
    assert objective.value == pytest.approx(optimum, rel=0.01)


def test_laplace_reaches_the_optimum_of_its_dual():
    X, y = tiny(25)
    features, costs = differences(X, y)
    alpha, sharpness, n_penalised = 0.05, 9.0, N_FEATURES * N_LABELS
    shares = cp.Variable(costs.shape, nonneg=True)
    slope = features.reshape(costs.size, -1).T @ cp.vec(shares, order="C") / len(X)
    entropy = cp.sum(cp.log(1 - cp.square(slope[:n_penalised] / alpha) / sharpness))
    dual = cp.Maximize(cp.sum(cp.multiply(shares, costs)) / len(X) + alpha * entropy)
    optimum = cp.Problem(dual, [cp.sum(shares, axis=1) == 1, slope[n_penalised:] == 0]).solve("SCS")
    model = MaxEnDNet(alpha=alpha, sharpness=sharpness)
    for _ in range(600):
        model.learn_many(X, y)
    w = flat_weights(model)
    primal = (features @ w + costs).max(axis=1).mean() + alpha * phi(w[:n_penalised], sharpness)
    assert primal == pytest.approx(optimum, rel=0.01)


@pytest.mark.parametrize("step", [1e-6, 0.1, 10, 1e6])
def test_the_laplace_step_solves_its_equation(step):
    v = np.array([[0, 1e-9, -1e-3, 0.3, -2, 50, 6 * step, -5.99 * step, 1e9, -1e30, 7]])
    v = np.c_[v, -3 * v, v / 7, v]  # more than one block of the kernel
    penalty = _Laplace(1.0, 36.0)
    w = penalty.prox(v, step)
    np.testing.assert_allclose(w + step * 36 * w / (1 + np.sqrt(1 + 36 * w**2)), v, rtol=1e-7)
    assert penalty.value(v[:, :6]) == pytest.approx(phi(v[:, :6], 36))


def test_a_corpus_gives_the_gradient_and_its_optimum_can_be_assigned():
    X, y = tiny(25)
    features, _ = differences(X, y)
    model = CRF(L2(0.1))
    corpus = Corpus.of([*zip(X, y, [1] * 25, strict=True), ([], [], 1)])
    corpus = corpus.aligned(list(range(N_FEATURES)), list(range(N_LABELS)))

    def split(w):
        return np.split(w.reshape(ROWS, N_LABELS), [N_FEATURES])

    def objective(w):
        loss, slopes, links = corpus.loss_and_gradients(*split(w))
        assert loss == pytest.approx(logsumexp(features @ w, axis=1).sum())
        expected = np.einsum("ny,nyw->w", softmax(features @ w, axis=1), features)
        np.testing.assert_allclose(np.r_[slopes, links].ravel(), expected, atol=1e-9)
        weights = split(w)[0]
        return loss + 1.25 * np.sum(weights**2), np.r_[slopes + 2.5 * weights, links].ravel()

    w = optimize.minimize(objective, np.zeros(ROWS * N_LABELS), jac=True, tol=1e-8).x
    slopes = corpus.loss_and_gradients(*split(w))[1]
    model._state.assign(corpus.features, corpus.labels, *split(w), slopes, len(corpus))
    np.testing.assert_allclose(flat_weights(model), w, atol=1e-6)


def tagged(n, seed=0):
    return [([w for w, _ in x], [t for _, t in x]) for x, _ in sentences.generated(n, seed)]


@pytest.mark.parametrize("budget", [1, 30, 200])
def test_a_budget_of_features_holds_after_every_sentence(budget):
    model = CRF(budget=budget)
    for words, tags in tagged(200):
        model.learn_one(token_features(words), tags)
        assert len(model.selected_features) <= budget
    assert len(model.selected_features) >= budget // 2


def test_a_budget_of_templates_keeps_the_useful_one():
    rng, model = np.random.default_rng(0), CRF(GroupLasso(None, template), budget=1)
    for signal, noise, other in rng.integers(5, size=(300, 3, 6)):
        x = [
            {"noise": str(b), "signal": str(a), "other": str(c)}
            for a, b, c in zip(signal, noise, other, strict=True)
        ]
        model.learn_one(x, signal % 3)
        assert len(set(map(template, model.selected_features))) <= 1
    assert set(map(template, model.selected_features)) == {"signal"}


@pytest.mark.parametrize("value", [1, 1e6])
def test_a_budget_of_templates_does_not_shrink_those_that_it_keeps(value):
    """One template is always the more telling, so the model must equal one that saw no other."""
    model, alone = CRF(GroupLasso(None, template), budget=1), CRF()
    for i in range(50):
        x, y = [{f"strong={k}": 3 * value} for k in (0, 1, i % 2)], [0, 1, i % 2]
        model.learn_one([token | {f"weak={k}": value} for token, k in zip(x, y, strict=True)], y)
        alone.learn_one(x, y)
    assert model.weights == alone.weights
    assert model.predict_proba_one([{"weak=0": 1}]) == alone.predict_proba_one([{}])


def test_memory_stays_under_the_cap_and_useful_features_survive():
    model = M3N(max_features=100)
    for i in range(2000):
        model.learn_one([[f"noise{i}", f"sign{i % 2}"]], [i % 2])
    assert len(model._state.features) <= 100
    assert [model.predict_one([[f"sign{i}"]]) for i in range(2)] == [[0], [1]]
    model.learn_one([[f"many{i}" for i in range(500)]], [0])
    assert len(model._state.features) <= 100


def test_a_large_tagger_evicts_noise_and_takes_late_labels_as_its_copy_does():
    def teach(model, sentences):
        for i in sentences:
            tag = i % (2 if i < 600 else 9)
            model.learn_one(
                [[f"sign{tag}", f"also{tag}", f"{i}:{k}"] for k in range(100)], [tag] * 100
            )
        return model

    model = teach(CRF(max_features=50_000), range(550))
    twin = teach(copy.deepcopy(model), range(550, 900))
    assert_same_state(teach(model, range(550, 900)), twin)
    assert 48_000 < len(model._state.features) <= 50_000
    assert {f"sign{tag}" for tag in range(9)} <= set(model._state.features.names())
    assert [model.predict_one([[f"sign{tag}", f"also{tag}"]] * 9)[4] for tag in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    "model",
    [CRF(), M3N(budget=50), CRF(max_features=1500), CRF(GroupLasso(1e-3, template))],
    ids=["plain", "budget", "cap", "groups"],
)
def test_a_batch_of_many_runs_equals_one_sentence_at_a_time(model):
    """New labels, names that are not text, empty sentences and evictions all fall within runs."""
    X, y = [], []
    for i, (words, tags) in enumerate(tagged(400)):
        x = token_features(words) if i % 23 else []
        for token in x[:1]:
            token += [f"rare={i}", "\ud800" * (i % 17 == 0), (i % 41 or i, "pair")][: 3 - i % 3]
        X.append(x)
        y.append([(tag, i // 150) for tag in tags][: len(x)])
    batched, looped = model.clone(), model.clone()
    batched.learn_many(X, y)
    for x, tags in zip(X, y, strict=True):
        looped.learn_one([token[::-1] for token in x], tags)
    assert_same_state(batched, looped)


def test_names_are_those_of_crfsuite():
    model = CRF()
    token = {"a": "b", "c": {"d": "é", "f": 2, "g": ["h"]}, "j": False, b"m": {"\ud800"}, 1: "x"}
    model.learn_one([token, []], "AB".partition("B")[:2])
    assert set(model.selected_features) == {"a:b", "c:d:é", "c:f", "c:g:h", "m:\ud800", (1, "x")}
    listed = [["a:b", "c:d:é", "c:f", "c:f", "c:g:h", "m:\ud800", (1, "x")]]
    assert model.predict_proba_one(listed)[0] == pytest.approx(model.predict_proba_one([token])[0])


def test_a_sentence_may_be_a_frame():
    frame, model = pd.DataFrame({"word": ["a", "b"], "size": [1.0, None]}), CRF()
    model.learn_many(pd.Series([frame]), pd.Series([pd.Series(["x", "y"])]))
    assert set(model.selected_features) == {"word:a", "word:b", "size"}


def test_more_refusals_leave_the_model_as_it_was():
    loop = {}
    loop["again"] = loop
    model = CRF(GroupLasso(0.1, lambda name: {"fine": 0}[name]))
    for X, y, error in [
        ([[loop]], [["x"]], "nest"),
        ([[[["list"]]]], [["x"]], "not hashable"),
        ([[["fine"]], [["other"]]], [["x"], ["x"]], "other"),
        ([[["fine"]]] * 1025, [[i] for i in range(1025)], "1024"),
    ]:
        with pytest.raises((ValueError, TypeError, KeyError), match=error):
            model.learn_many(X, y)
        assert model.labels == []
    with pytest.raises(ValueError, match="known position"):
        model.predict_one([["fine"]], known={1: "x"})


@pytest.mark.parametrize("tagger", [CRF, M3N, MaxEnDNet])
def test_works_in_a_pipeline_under_progressive_validation(tagger):
    model = compose.FuncTransformer(token_features) | tagger()
    both = TokenAccuracy() + ChunkF1()
    assert min(evaluate.progressive_val_score(tagged(300), model, both).get()) > 0.95


def test_one_pass_of_conll_2000(shared_data):
    model, metric = CRF(), ChunkF1()
    for x, y in sentences.conll2000("train"):
        model.learn_one(sentences.chunking_features(x), y)
    for x, y in sentences.conll2000("test"):
        metric.update(y, model.predict_one(sentences.chunking_features(x)))
    assert metric.get() > 0.927
