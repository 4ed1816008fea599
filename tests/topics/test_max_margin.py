import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from streamlearn import topics
from tests.support.contract import assert_same_state
from tests.topics.corpora import (
    CLASSIFIERS,
    REGRESSORS,
    as_dicts,
    build,
    planted,
    reviews,
    targets,
    trained,
)
from tests.topics.twins import TwinLDA


def dictionary(model):
    return model._state.export()["dictionary"]


def with_a_faint_signal(n, seed):
    """Five strong topics that say nothing of the label, and a few words that do."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    cues = rng.poisson(np.where(np.repeat([y == 0, y == 1], 10, axis=0).T, 0.3, 0.02))
    return np.hstack([planted(n, seed=seed)[0], cues]), y


@pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS)
def test_without_supervision_or_labels_the_dictionary_is_the_unsupervised_one(kind):
    settings = {"weighting": "log", "n_iterations": 7}
    if "LDA" in kind.__name__:
        plain, settings = topics.LDA, settings | {"alpha": 0.2}
    else:
        plain, settings = topics.STC, settings | {"document_penalty": None}
    expected = dictionary(trained(plain, **settings))
    assert_same_state(dictionary(trained(kind, supervision=0, **settings)), expected)
    unlabelled = build(kind, **settings)
    unlabelled.learn_many(planted()[0])
    assert_same_state(dictionary(unlabelled), expected)
    assert not unlabelled.predict_one({0: 1})


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_supervision_finds_what_the_topics_would_miss(kind):
    X_test, y_test = with_a_faint_signal(500, 9)

    def accuracy(seed, **settings):
        model = build(kind, **settings)
        model.learn_many(*with_a_faint_signal(3000, seed))
        return (model.predict_many(X_test) == y_test).mean()

    assert np.mean([accuracy(seed) - accuracy(seed, supervision=0) for seed in range(4)]) > 0.07


@pytest.mark.parametrize("kind", REGRESSORS)
def test_opinions_are_found_beneath_stronger_subjects(kind):
    model, (X, y) = build(kind, 20), reviews(5000, 0, 40)
    model.learn_many(X[:4000], y[:4000])
    assert np.square(model.predict_many(X[4000:]) - y[4000:]).mean() < 0.4


def test_the_sparse_regressor_has_zeros_even_in_long_documents():
    model, (X, y) = build(topics.MedSTCRegressor, 20), reviews(300, 0, 400)
    model.learn_many(X, y)
    assert (model.transform_many(X) == 0).mean() >= 0.5


def test_the_classifier_learns_as_its_twin_does():
    model = trained(topics.MedLDAClassifier, 101)
    twin, head = TwinLDA(model), model._state.export()["head"]
    eta, average, classes = head["weights"], head["averages"], list(model.weights)
    seen, recent = head["seen"], head["recent"]
    X, shares = planted(30, seed=1, mixing=0.3)
    for t, (x, y) in enumerate(zip(as_dicts(X), shares.argmax(axis=1), strict=True), 101):
        model.learn_one(x, y)
        twin.meet(x)
        z, right = twin.split().sum(axis=0) / twin.w.sum(), classes.index(y)
        rival = np.argmax(np.where(np.arange(len(eta)) == right, -np.inf, eta @ z))
        gap = eta[right] - eta[rival]
        loss = max(1 - gap @ z, 0)
        emphasis = (0.3 + 0.7 * min(loss, 1)) * np.sqrt(100 / twin.w.sum())
        tilt = model.supervision * (gap + (head["owners"] == right))
        twin.add(emphasis * twin.split(tilt if loss else 0))
        seen[right] += 1
        recent += (np.eye(5)[right] - recent) / 25
        calm = 1.5 / recent[right]
        fairness = min(calm * max(seen[right] / seen.sum(), 1 / 5), 1) ** 2
        fairness *= min(calm * recent[rival] * max(seen[right] / seen[rival], 1), 1)
        eta[[right, rival]] += np.outer([1, -1], fairness * min(model.C, loss / (2 * z @ z)) * z)
        average += (eta - average) * 10 / (t + 10)
    np.testing.assert_allclose(model.components, twin.beta().T, rtol=1e-3)
    np.testing.assert_allclose(list(model.weights.values()), average, atol=1e-4)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_seed_document_gives_its_class_to_its_topic(kind):
    model = build(kind, 30)
    model.learn_many(5 * np.eye(30), range(30))
    assert model.predict_many(np.eye(30)[:25]).tolist() == list(range(25))


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_horizon_also_bounds_what_the_predictor_remembers(kind):
    X, shares = planted(1000, n_topics=2)
    model, y = build(kind, 2, horizon=20, supervision=0), shares.argmax(axis=1)
    for _ in range(10):
        model.learn_many(X, y)
    model.learn_many(X[:150], 1 - y[:150])
    assert (model.predict_many(X) != y).mean() > 0.9


@pytest.mark.parametrize("kind", REGRESSORS)
def test_one_wild_target_does_no_lasting_harm(kind):
    model, (X, shares) = trained(kind, 300, n_topics=8), planted(1500, seed=1)
    (y,) = targets(model, shares)
    model.learn_one({0: 3}, 1e12)
    model.learn_many(X[:1000], y[:1000])
    assert np.square(model.predict_many(X[1000:]) - y[1000:]).mean() < 0.15 * y.var()


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_late_class_is_learned_between_unlabelled_documents(kind):
    X, shares = planted(6500)
    y = shares.argmax(axis=1)
    early = np.flatnonzero(y != 4)[:5000]
    model = build(kind, 10)
    model.learn_many(X[early], y[early])
    model.learn_many(X[:3000], [label if i % 2 else None for i, label in enumerate(y[:3000])])
    assert (model.predict_many(X[3000:])[y[3000:] == 4] == 4).mean() > 0.8
    assert model.predict_proba_many(X[:50]).sum(axis=1) == pytest.approx(1)
    assert model.weights.keys() == set(range(5))


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_confidence_is_close_to_accuracy(kind):
    model, (X, shares) = trained(kind, 3000), planted(1000, seed=1)
    accuracy = (model.predict_many(X) == shares.argmax(axis=1)).mean()
    assert model.predict_proba_many(X).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("form", ["partial", "full"])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-6, 0), (1e3, 1e9)])
def test_regression_in_any_units(kind, form, unit, offset):
    model, (X, shares) = build(kind, 8, form=form), planted(2000)
    y = unit * targets(model, shares)[0] + offset
    model.learn_many(X[:1500], y[:1500])
    assert np.square(model.predict_many(X[1500:]) - y[1500:]).mean() < 0.15 * y.var()
    assert model.predict_one({}) == pytest.approx(y[:1500].mean())
    np.testing.assert_allclose(model.transform_many(X) @ model.weights, model.predict_many(X))


@pytest.mark.parametrize("form", ["partial", "full"])
def test_the_regression_step_is_the_proximal_step_of_its_loss(form):
    model = trained(topics.MedLDARegressor, form=form)
    X, shares = planted(40, seed=1)
    for x, y in zip(as_dicts(X), targets(model, shares)[0], strict=True):
        before = model._state.export()["head"]["weights"][0]
        z = np.array(list(model.transform_one(x).values()))
        model.learn_one(x, y)
        head = model._state.export()["head"]
        _, mean, variance = head["moments"]
        error = (y - mean) / np.sqrt(variance) - before @ z

        def cost(size, error=error, z=z):
            left = error - size * z @ z
            loss = max(abs(left) - model.epsilon, 0) + (form == "full") * left**2 / 2
            return size**2 * z @ z / 2 + model.C * loss

        size = minimize_scalar(cost, bounds=(-5, 5), options={"xatol": 1e-9}).x
        np.testing.assert_allclose(head["weights"][0], before + size * z, atol=2e-3)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_table_sorted_by_class_is_learned_nearly_as_well(kind):
    """Neighbouring classes share most of their words, so the later could take the earlier's."""
    rng, y = np.random.default_rng(0), np.repeat(np.arange(6), 500)
    words = 0.8 * rng.dirichlet(np.ones(300), 2)[y // 3] + 0.2 * rng.dirichlet([0.2] * 300, 6)[y]
    X, unseen = rng.multinomial(40, words), rng.multinomial(40, words)
    scores = []
    for order in slice(None), rng.permutation(len(y)):
        (model := build(kind, 12)).learn_many(X[order], y[order])
        scores.append((model.predict_many(unseen) == y).mean())
    assert scores[0] > scores[1] - 0.06
