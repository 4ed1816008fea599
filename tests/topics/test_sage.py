import cvxpy as cp
import numpy as np
import pytest

from streamlearn import topics
from tests.topics.corpora import as_dicts, build, planted, recovered, trained
from tests.topics.oracles import sage_loss


def dense(deviations, words):
    return np.array([[eta.get(word, 0) for word in words] for eta in deviations])


def with_regions(n, seed=0):
    """Planted topics, and for each of three regions four words of its own, from 100 up."""
    rng = np.random.default_rng(seed)
    regions = rng.integers(3, size=n)
    habits = rng.poisson(0.02 + np.repeat(np.eye(3), 4, axis=1)[regions])
    return np.hstack([planted(n, seed=seed)[0], habits]), regions


@pytest.mark.parametrize("penalty", [0.1, 2, 20])
def test_the_classifier_is_the_batch_optimum(penalty):
    X, shares = planted(60)
    model, y = topics.SAGEClassifier(penalty, weighting="counts"), shares.argmax(axis=1)
    model.learn_many(X, y)
    X = X[:, model.vocabulary]
    background = X.sum(axis=0) / X.sum()
    np.testing.assert_allclose(list(model.background.values()), background)
    etas, scores = dense(model.deviations.values(), model.vocabulary), []
    for label, ours in zip(model.deviations, etas, strict=True):
        eta = cp.Variable(len(ours))
        loss = sage_loss(eta, X[y == label].sum(axis=0), background) + penalty * cp.norm1(eta)
        best = 100 * cp.Problem(cp.Minimize(loss / 100)).solve(cp.CLARABEL)
        eta.value = ours
        assert loss.value == pytest.approx(best, rel=1e-6, abs=1e-6)
        chances = background * np.exp(ours)
        scores.append(np.log((y == label).mean()) + X @ np.log(chances / chances.sum()))
    expected = np.exp(scores - np.logaddexp.reduce(scores)).T
    np.testing.assert_allclose(model.predict_proba_many(planted(60)[0]), expected, atol=1e-8)


def test_a_new_penalty_refits_the_same_counts():
    model, x = trained(topics.SAGEClassifier), {0: 1, 20: 1}
    model.predict_one(x)
    model.mutate({"penalty": 30})
    fresh = trained(topics.SAGEClassifier, penalty=30)
    assert model.predict_proba_one(x) == fresh.predict_proba_one(x)
    model.mutate({"penalty": 1e9})
    assert not any(model.deviations.values())


def test_a_class_without_words_is_the_background():
    model = topics.SAGEClassifier()
    model.learn_one({}, "blank")
    assert model.predict_proba_one({"a": 1}) == {"blank": 1}
    model.learn_one({"a": 5, "b": 1}, "full")
    assert model.predict_proba_one({"a": 2}) == pytest.approx({"blank": 0.5, "full": 0.5})
    assert model.top_words() == {"blank": [], "full": []}


def test_one_huge_count_does_not_take_over_its_class():
    model, (X, shares) = trained(topics.SAGEClassifier), planted(300, seed=1)
    model.learn_one({50: 1e9}, 0)
    assert (model.predict_many(X) == shares.argmax(axis=1)).mean() > 0.9
    assert all(word // 20 == c for c, words in model.top_words(5).items() for word in words)


def test_topics_and_facets_are_the_joint_optimum_of_their_counts():
    X, regions = with_regions(150)
    model = build(topics.SAGE, 3, penalty=0.5)
    model.learn_many(X, [None if i % 5 == 0 else region for i, region in enumerate(regions)])
    exported = model._state.export()
    state, slots = exported["dictionary"], exported["features"]["slots"]
    by_topic, by_facet, pairs = (
        state[name] / state["weight"] for name in ("counts", "facet_counts", "pair_totals")
    )
    np.testing.assert_allclose(by_topic.sum(axis=1), by_facet.sum(axis=1), rtol=0.1)
    prior = np.log(list(model.background.values()))
    by_topic, pairs = by_topic[:, state["in_use"] > 0], pairs[:, state["in_use"] > 0]
    topic, facet = cp.Variable((pairs.shape[1], len(slots))), cp.Variable((3, len(slots)))
    loss = model.penalty * (cp.sum(cp.abs(topic)) + cp.sum(cp.abs(facet)))
    loss -= cp.sum(cp.multiply(by_topic[slots].T, topic))
    loss -= cp.sum(cp.multiply(by_facet[slots, 1:].T, facet))
    for (f, k), total in np.ndenumerate(pairs):
        loss += total * cp.log_sum_exp(prior + topic[k] + (facet[f - 1] if f else 0))
    best = cp.Problem(cp.Minimize(loss)).solve(cp.CLARABEL)
    ours = [  # which leaves only the trials free
        topic[:3] == dense(model.deviations, model.vocabulary),
        facet == dense(model.facet_deviations.values(), model.vocabulary),
    ]
    assert cp.Problem(cp.Minimize(loss), ours).solve(cp.CLARABEL) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_facets_take_the_regional_words_out_of_the_topics(seed):
    X, regions = with_regions(2000, seed)
    model = build(topics.SAGE, 5)
    model.learn_many(X, regions)
    assert recovered(model) == set(range(5))
    assert max(map(max, model.distinctive_words(10))) < 100
    for region, words in model.facet_words(4).items():
        assert {(word - 100) // 4 for word in words} == {region}
    x = as_dicts(X)[0]
    assert model.transform_one(x, "unknown") == model.transform_one(x)
    shares = model.transform_many(X[:1], regions[:1])[0]
    assert list(model.transform_one(x, regions[0]).values()) == shares.tolist()


def test_a_stronger_penalty_leaves_fewer_deviations():
    sizes = [sum(map(len, trained(topics.SAGE, penalty=p).deviations)) for p in (0.1, 1, 3)]
    assert sizes[0] > sizes[1] > sizes[2]


def test_a_bad_facet_changes_nothing():
    model = topics.SAGE()
    with pytest.raises(TypeError, match="facet"):
        model.learn_one({"a": 1}, ["north"])
    with pytest.raises(ValueError, match="facets has 1"):
        model.learn_many([{"a": 1}, {"b": 1}], ["north"])
    assert model.vocabulary == []
    assert model.facet_words() == model.background == {}


def test_spaces_around_a_facet_do_not_matter_and_a_blank_is_none():
    model = topics.SAGE(2, seed=0)
    model.learn_many([{"aye": 1}] * 3, ["north", "north ", " "])
    assert list(model.facet_deviations) == ["north"]
