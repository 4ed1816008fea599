import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import datasets, evaluate, linear_model, metrics
from scipy import linalg
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from streamlearn.metric_learning import MDML, KernelMDML, KNNClassifier
from tests.metric_learning import twins
from tests.metric_learning.streams import diagonal_classes, progressive, rows


def trained(model, n_features=8, n_rows=600):
    X, y = diagonal_classes(0, n_rows, n_features)
    X = X * np.logspace(-1, 1, n_features) + 3
    model.learn_many(X, y)
    return model, X[:12]


@pytest.mark.parametrize(
    ("model", "n"),
    [(MDML(), 8), (MDML(max_rank=3), 8), (MDML(max_rank=4), 300), (MDML(divergence="logdet"), 8)],
)
def test_distance_matrix_components_and_embedding_agree(model, n):
    model, X = trained(model.clone(), n)
    expected = pdist(X, "mahalanobis", VI=model.matrix)
    points = rows(X)
    distances = [model.distance(x, z) for i, x in enumerate(points) for z in points[i + 1 :]]
    np.testing.assert_allclose(distances, expected)
    np.testing.assert_allclose(pdist(X @ model.components.T), expected)
    np.testing.assert_allclose(pdist(model.transform_many(X)), expected)


def test_names_keep_their_order_of_arrival():
    model = MDML.published("hinge", "frobenius", 0.5, 0)
    model.learn_pair({"z": 2.0, "a": 0.0, 3: 0.0}, {}, True)
    assert model.feature_names == ["z", "a", 3]
    np.testing.assert_allclose(model.matrix, np.diag([0, 1, 1]), atol=1e-15)
    assert model.transform_one({"a": 2, "z": 5}) == pytest.approx({"z": 0, "a": 2, 3: 0})


def test_the_full_embedding_is_the_symmetric_root():
    model = MDML.published("logistic", "von_neumann", 0.5, 0.01)
    model.learn_pairs(*twins.random_pairs(0, 100, 5))
    np.testing.assert_allclose(
        model.transform_many(np.eye(5)), twins.spectral(model.matrix, np.sqrt)
    )
    np.testing.assert_allclose(model.eigenvalues, np.linalg.eigvalsh(model.matrix)[::-1])


@pytest.mark.parametrize(("n", "n_components"), [(8, 3), (8, 0.7), (300, 3), (8, 20)])
def test_components_project_the_learned_space_orthogonally(n, n_components):
    settings = {"signed": True, "max_rank": 8, "n_components": n_components}
    model, X = trained(MDML.published("logistic", "von_neumann", 0.003, 0, **settings), n)
    values = np.linalg.eigvalsh(model.matrix)[::-1]
    k = min(n_components, n)
    if isinstance(n_components, float):
        k = 1 + np.sum(np.cumsum(values) < n_components * values.sum())
    # With L = P sqrt(M) for orthonormal rows P, what is left of M has lost exactly k dimensions.
    left = np.linalg.eigvalsh(model.matrix - model.components.T @ model.components)
    np.testing.assert_allclose(left[:k], 0, atol=1e-9 * values[0])
    embedded = model.transform_many(X)
    assert embedded.shape == (len(X), k)
    np.testing.assert_allclose(pdist(embedded), pdist(X @ model.components.T))


@pytest.mark.parametrize(("n", "tolerance"), [(8, 1e-6), (100, 0.02)])
def test_components_span_the_best_subspace_by_fishers_criterion(n, tolerance):
    rng, model = np.random.default_rng(0), MDML(n_components=2)
    y = rng.integers(4, size=3000)
    model.learn_many(rng.normal(size=(3000, n)) + rng.normal(size=(4, n))[y] * 4 / n**0.5, y)
    cut = model._state.cut()
    root = cut.metric.times_root(np.eye(n)) * cut.metric.relevance
    between, within = root @ cut.scatter @ root.T
    best = linalg.eigh(between, within + np.trace(within) / n * np.eye(n))[1][:, -2:]
    expected = cut.metric.in_raw_units(best.T @ root)
    assert linalg.subspace_angles(expected.T, model.components.T).max() < tolerance


def test_two_components_separate_classes_as_well_as_batch_lda():
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    (model := MDML(n_components=2)).learn_many(X, y)
    lda = LinearDiscriminantAnalysis(n_components=2).fit(X, y)
    ours, theirs = (
        KNeighborsClassifier(3).fit(embed(X), y).score(embed(X_test), y_test)
        for embed in (model.transform_many, lda.transform)
    )
    assert ours > theirs - 0.03


@pytest.mark.parametrize("n", [20, 300])
def test_the_leading_direction_and_the_importances_find_the_signal(n):
    model = MDML(n_components=1)
    model.learn_many(*diagonal_classes(1, 4000, n, (3, 7)))
    direction = model.components[0] / np.linalg.norm(model.components)
    assert abs(direction[[3, 7]].sum()) / np.sqrt(2) > 0.95
    shares = model.feature_importances
    assert set(sorted(shares, key=shares.get)[-2:]) == {3, 7}
    assert sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize("model", [MDML(), MDML(n_components=3), KernelMDML(budget=24)], ids=repr)
def test_the_embedding_moves_smoothly(model):
    X, y = diagonal_classes(2, 1500, 6, (0, 1, 2))
    model, jumps = model.clone(), []
    model.learn_many(X[:1000], y[:1000])
    for x, label in zip(rows(X[1000:]), y[1000:], strict=True):
        before = model.transform_many(X[:30])
        model.learn_one(x, label)
        jumps.append(np.linalg.norm(model.transform_many(X[:30]) - before) / np.linalg.norm(before))
    assert max(jumps) < 0.35  # a flipped sign would give 2


def test_units_and_offsets_do_not_matter():
    X, y = diagonal_classes(3, 1000, 6)
    plain = progressive(KNNClassifier(), X, y).mean()
    moved = X * [1e-90, 1e90, 1, 1e-3, 1e6, 1] + [0, 0, 1.7e9, -5, 0, 0]
    assert progressive(KNNClassifier(), moved, y).mean() == pytest.approx(plain, abs=0.015)


def test_constant_and_repeated_columns_do_no_harm():
    X, y = diagonal_classes(4, 1500, 6)
    plain, padded = KNNClassifier(), KNNClassifier()
    expected = progressive(plain, X, y).mean()
    wider = np.column_stack([X, np.full(len(X), 0.1), X[:, 0], X[:, 4]])
    assert progressive(padded, wider, y).mean() == pytest.approx(expected, abs=0.02)
    assert padded.learned_metric.feature_importances[6] == 0
    assert padded.learned_metric.rank == 8


def test_a_missing_value_is_the_running_mean():
    model, X = trained(MDML(), n_rows=100)
    x = rows(X)[0]
    mean = model._state.readout().centres[2]
    assert mean == pytest.approx(3, abs=0.1)
    assert model.transform_one(x | {2: None}) == model.transform_one(x | {2: mean})


def test_in_a_pipeline_one_row_at_a_time():
    model = MDML() | linear_model.LogisticRegression()
    assert (
        evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.86
    )
    assert model["MDML"].rank == 9


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("n_components", [None, 2])
def test_in_a_pipeline_in_mini_batches(library, n_components):
    X, y = diagonal_classes(5, 2000, 5)
    frame, labels = library.DataFrame(dict(zip("abcde", X.T, strict=True))), library.Series(y)
    model = MDML(n_components=n_components) | KNNClassifier(metric="euclidean", window_size=200)
    for start in range(0, 1800, 100):
        model.learn_many(frame[start : start + 100], labels[start : start + 100])
    predictions = model.predict_many(frame[1800:])
    assert isinstance(predictions, library.Series)
    assert np.mean(predictions.to_numpy() == y[1800:]) > 0.9
