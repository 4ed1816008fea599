import numpy as np
import pytest
from river import datasets

from streamlearn.metric_learning import ITML, LMNN, MDML, POLA, KernelMDML, KNNClassifier
from tests.metric_learning import twins
from tests.metric_learning.streams import diagonal_classes, progressive, rows

LEARNERS = [MDML(), MDML(divergence="frobenius"), MDML(divergence="logdet"), ITML(), POLA(), LMNN()]


@pytest.mark.parametrize("model", [MDML(), MDML("logistic", rho=0)], ids=["default", "logistic"])
def test_the_adaptive_step_matches_its_twin(model):
    X, Z, y = twins.random_pairs(0, 320, 5)
    X, Z = X * [1, 1e4, 1e-3, 7, 1] + 50, Z * [1, 1e4, 1e-3, 7, 1] + 50
    model = model.clone()
    model.learn_pairs(X, Z, y)
    M, threshold = twins.adaptive(X, Z, y, model.loss, model.eta, model.rho)
    np.testing.assert_allclose(model.matrix / model.threshold, M / threshold, rtol=1e-6)
    assert model.eigenvalues.sum() == pytest.approx(5)


def test_pola_matches_its_twin():
    X, Z, y = twins.random_pairs(1, 400, 7)
    model = POLA(standardize=False)
    model.learn_pairs(X, Z, y)
    M, mu = twins.pola(X - Z, y)
    np.testing.assert_allclose(model.matrix, M, atol=1e-9)
    assert model.threshold == pytest.approx(mu)


@pytest.mark.parametrize("gamma", [0.1, 1.0])
def test_itml_matches_its_twin(gamma):
    X, Z, y = twins.random_pairs(2, 200, 7)
    model = ITML(gamma, (1, 3), standardize=False)
    model.learn_pairs(X, Z, y)
    np.testing.assert_allclose(model.matrix, twins.itml(X - Z, y, gamma, 1, 3), atol=1e-8)


def test_lmnn_matches_its_twin():
    triplets = np.random.default_rng(3).normal(size=(300, 2, 6))
    triplets[:, 0, 0] *= 0.2
    model = LMNN(1.0, 0.2, standardize=False)
    for near, far in map(rows, triplets):
        model.learn_triplet({}, near, far)
    np.testing.assert_allclose(model.matrix, twins.lmnn(triplets, 1.0, 0.2), atol=1e-8)


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_every_learner_beats_the_euclidean_distance_among_noise(learner):
    X, y = diagonal_classes(0, 1500, 20)
    learned = progressive(KNNClassifier(metric=learner.clone()), X, y).mean()
    assert learned > progressive(KNNClassifier(metric="euclidean"), X, y).mean() + 0.08


@pytest.mark.parametrize("learner", LEARNERS[:3], ids=repr)
def test_two_features_do_not_collapse(learner):
    X, y = zip(*datasets.Bananas().take(3000), strict=True)
    assert progressive(KNNClassifier(metric=learner.clone()), list(X), y).mean() > 0.87


@pytest.mark.parametrize(
    "learner", [*LEARNERS, MDML.published("hinge", "logdet", 1, 0), KernelMDML()], ids=repr
)
def test_identical_points_carry_no_direction(learner):
    model, x = learner.clone(), {0: 1.0, 1: -2.0}
    for y in (True, False) * 10:
        model.learn_pair(x, x, y)
        model.learn_triplet(x, x, x)
    assert not model.__getstate__()["state"]["metric"]["iterate"]["values"].size
    assert np.isfinite(model.matrix).all()
    assert model.distance(x, x) == 0


@pytest.mark.parametrize("loss", twins.SLOPES)
@pytest.mark.parametrize("divergence", ["frobenius", "von_neumann", "logdet"])
@pytest.mark.parametrize("scale", [1e-200, 1e3, 1e49])
def test_a_step_far_too_long_for_the_data_stays_finite(loss, divergence, scale):
    X, Z, y = twins.random_pairs(4, 200, 5)
    model = MDML.published(loss, divergence, 10, 0.1)
    model.learn_pairs(X * scale, Z * scale, y)
    assert np.isfinite(model.matrix).all()
    assert np.isfinite(model.distance(*rows(X[:2] * scale)))


@pytest.mark.parametrize(("n", "max_rank", "steps"), [(6, None, 1_000_000), (40, 4, 200_000)])
def test_eigenvectors_stay_orthogonal(n, max_rank, steps):
    model = MDML.published("logistic", "von_neumann", 0.5, 0, signed=True, max_rank=max_rank)
    for seed in range(10):
        model.learn_pairs(*twins.random_pairs(seed, steps // 10 + 7, n))
    V = model._state.readout().vectors
    assert len(V) == (max_rank or n)
    assert np.abs(V @ V.T - np.eye(len(V))).max() < 1e-12


def test_pairs_teach_the_threshold_even_when_one_kind_is_rare():
    X, Z, y = twins.random_pairs(5, 8000, 6)
    kept = (y < 0) | (np.arange(len(y)) % 4 == 0)
    model = MDML()
    assert model.predict_pair({0: 1}, {0: 2}) is None
    model.learn_pairs(X[kept], Z[kept], y[kept])
    tests = zip(rows(X[~kept]), rows(Z[~kept]), strict=True)
    assert np.mean([model.predict_pair(x, z) for x, z in tests]) > 0.65
    assert not any(model.predict_pair({0: 0, 1: 0}, {0: gap, 1: gap}) for gap in (1, -1, 2))


def test_pair_batches_match_a_loop_and_are_checked_whole():
    X, Z, y = twins.random_pairs(6, 100, 4)
    batched, looped = MDML(n_components=2), MDML(n_components=2)
    batched.learn_pairs(X, Z[:, :3], y > 0)
    for x, z, sign in zip(rows(X), rows(Z[:, :3]), y, strict=True):
        looped.learn_pair(x, z, sign)
    bad = Z.copy()
    bad[60, 2] = np.inf
    with pytest.raises(ValueError, match="feature 2 in row 60"):
        batched.learn_pairs(X, bad, y)
    with pytest.raises(ValueError, match="row 3 is 2"):
        batched.learn_pairs(X, Z, np.where(np.arange(100) == 3, 2, y))
    with pytest.raises(ValueError, match="Z has 99"):
        batched.learn_pairs(X, Z[1:], y)
    with pytest.raises(TypeError, match="'b'"):
        batched.learn_triplet({"new": 1}, {"newer": 1}, {"b": [1, 2]})
    np.testing.assert_equal(batched.__getstate__(), looped.__getstate__())


def test_the_step_size_can_be_mutated_and_the_rest_is_fixed():
    X, Z, y = twins.random_pairs(7, 50, 4)
    mutated, built = MDML(eta=2), MDML(eta=0.1)
    with pytest.raises(ValueError, match="rho"):
        mutated.mutate({"eta": 1.0, "rho": -1})
    assert mutated.eta == 2
    with pytest.raises(AttributeError, match="clone"):
        mutated.loss = "logistic"
    mutated.mutate({"eta": 0.1})
    for model in mutated, built:
        model.learn_pairs(X, Z, y)
    np.testing.assert_array_equal(mutated.matrix, built.matrix)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: MDML(loss="l2"), "'hinge', 'squared'"),
        (lambda: MDML(divergence="burg"), "'logdet'"),
        (lambda: MDML(eta=0), "eta must be a finite number above 0"),
        (lambda: MDML(n_components=1.5), "share"),
        (lambda: MDML(max_rank=0), "max_rank"),
        (lambda: MDML.published("hinge", "frobenius", 1, 0, seed=-1), "seed"),
        (lambda: ITML(bounds=(3, 1)), "bounds"),
        (lambda: KernelMDML("sigmoid"), "'rbf'"),
        (lambda: KNNClassifier(metric="manhattan"), "'euclidean' or 'cosine'"),
        (lambda: KNNClassifier(metric=MDML() | MDML()), "metric learner"),
        (lambda: KNNClassifier(n_neighbors=0), "n_neighbors"),
    ],
)
def test_bad_parameters_name_what_is_allowed(build, message):
    with pytest.raises(ValueError, match=message):
        build()
