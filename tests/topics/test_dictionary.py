"""The shared dictionary, through LDA, against a NumPy twin and planted topics."""

import numpy as np
import pytest

from streamlearn import topics
from tests.topics.corpora import UNSUPERVISED, as_dicts, build, planted, recovered, trained
from tests.topics.twins import TwinLDA


def trial_ages(model):
    return model._state.export()["trials"]["ages"]


@pytest.mark.parametrize("weighting", ["counts", "log", "log_idf"])
@pytest.mark.parametrize(("n_topics", "horizon", "unit"), [(3, None, 1), (19, 4, 9), (8, 90, 0.01)])
def test_learning_matches_the_twin(weighting, n_topics, horizon, unit):
    model = trained(topics.LDA, 60, n_topics=n_topics, weighting=weighting, horizon=horizon)
    n_compared = 0
    for x in as_dicts(planted(25, seed=1)[0]):
        twin, ages = TwinLDA(model), trial_ages(model)
        x = {word: unit * count for word, count in x.items() if word in twin.row}
        model.learn_one(x)
        after = TwinLDA(model)
        if list(after.columns) != list(twin.columns) or (trial_ages(model) < ages).any():
            continue  # a trial began or ended
        twin.meet(x)
        twin.add(twin.split(power=0.75 if twin.w.sum() > 8 else 1, small=0.25))
        np.testing.assert_allclose(after.beta(), twin.beta(), rtol=1e-4)
        np.testing.assert_allclose(model.components, twin.beta().T[:n_topics], rtol=1e-4)
        sizes = twin.A.sum(axis=0)[:n_topics]
        np.testing.assert_allclose(model.prevalence, sizes / sizes.sum(), rtol=1e-4)
        n_compared += 1
    assert n_compared >= 15


@pytest.mark.parametrize(("count", "power"), [(30, 0.75), (3, 1)])
def test_sparse_topics_learn_from_tempered_words_unless_a_document_is_short(count, power):
    model = trained(topics.STC, 760, coupling=1e9)
    x = {0: count, 1: 1, 20: count, 21: 1}
    used = np.argsort(list(model.transform_one(x).values()))[-2:]
    before = TwinLDA(model)
    before.meet(x)
    model.learn_one(x)
    added = (TwinLDA(model).A - before.A)[before.rows]
    # With word codes tied to the document's, only a constant parts the two log odds.
    found, given = (np.log(t[:, used]) @ [1, -1] for t in (added, before.beta(0.25)[before.rows]))
    np.testing.assert_allclose(np.diff(found), power * np.diff(given), atol=1e-2)


@pytest.mark.parametrize("kind", UNSUPERVISED)
@pytest.mark.parametrize(("n_topics", "n_successes"), [(6, 8), (9, 10)])
def test_six_planted_topics_are_recovered(kind, n_topics, n_successes):
    found = []
    for seed in range(10):
        model = build(kind, n_topics, seed=seed)
        model.learn_many(planted(2000, n_topics=6, seed=seed)[0])
        found.append(len(recovered(model)))
    assert found.count(6) >= n_successes


def test_topics_seeded_by_one_repeated_document_come_apart():
    model, X = build(topics.STC), planted(2000)[0]
    model.learn_many(np.vstack([np.repeat(X[:1], 5, axis=0), X]))
    assert len(recovered(model)) == 5


def test_a_dead_topic_is_revived():
    model = build(topics.LDA)
    model.learn_one({999: 5})
    model.learn_many(planted(3000)[0])
    assert model.prevalence.min() > 0.1


@pytest.mark.parametrize("kind", UNSUPERVISED)
def test_a_late_word_becomes_a_top_word(kind):
    model = trained(kind)
    for x in as_dicts(planted(400, seed=1)[0]):
        model.learn_one(x | {"late": 2 * x.get(0, 0)})
    assert any("late" in words for words in model.top_words(3))


def test_a_horizon_forgets():
    old, new = planted(1500)[0], np.pad(planted(400, seed=1)[0], ((0, 0), (100, 0)))
    left = []
    for horizon in (None, 50):
        model = build(topics.LDA, horizon=horizon)
        model.learn_many(old)
        model.learn_many(new)
        counts = TwinLDA(model).A
        left.append(counts[np.array(model.vocabulary) < 100].sum() / counts.sum())
    assert left[1] == pytest.approx(1.02**-400, rel=0.5)
    assert left[0] > 0.4


def test_unseeded_topics_have_no_words_and_no_share():
    model = topics.LDA(3)
    assert model.top_words() == [[], [], []]
    assert model.components.shape == (3, 0)
    model.learn_one({"a": 3, "b": 1})
    assert model.top_words() == [["a", "b"], [], []]
    assert model.transform_one({"a": 1}) == {0: 1, 1: 0, 2: 0}
    np.testing.assert_allclose(model.components.sum(axis=1), [1, 0, 0])


def test_tied_words_are_listed_in_order_of_arrival():
    model = topics.SAGEClassifier(0.1)
    model.learn_one(dict.fromkeys(range(50), 1) | {50: 2}, "many")
    model.learn_one(dict.fromkeys(range(100, 300), 1), "other")
    order = [word for word in model.vocabulary if word < 50]
    assert model.top_words(4)["many"] == [50, *order[:3]]


def test_held_out_likelihood():
    model = trained(topics.LDA)
    beta = dict(zip(model.vocabulary, model.components.T, strict=True))
    shares = list(model.transform_one({0: 4, 1: 2}).values())
    expected = (3 * np.log(beta[2] @ shares) + np.log(beta[30] @ shares)) / 4
    found = model.log_likelihood({2: 3, 30: 1, "unknown": 5}, given={0: 4, 1: 2})
    assert found == pytest.approx(expected, rel=1e-5)
    assert model.log_likelihood({2: 3}, given={0: 4}) > model.log_likelihood({2: 3}, given={20: 4})


def test_coherence_is_the_mean_npmi_of_the_top_words():
    model = topics.LDA(1, seed=0)
    model.learn_one({"a": 8, "b": 4, "c": 2})
    documents = [{"a": 1, "b": 2}, {"a": 1}, {"a": 3, "b": 1}, {"d": 1, "b": None}]
    npmi = np.log(0.5 / (0.75 * 0.5)) / -np.log(0.5)
    assert model.coherence(documents, 2) == pytest.approx([npmi])
    assert model.coherence(documents, 3) == pytest.approx([(npmi - 2) / 3])
    assert model.coherence(documents[:1], 2) == pytest.approx([1])
    with pytest.raises(ValueError, match="negative"):
        model.coherence([{"a": -1}])
