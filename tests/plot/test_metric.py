import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from river import compose

from streamlearn import plot
from streamlearn.metric_learning import MDML, KNNClassifier
from tests.metric_learning.streams import diagonal_classes


def test_the_plots_show_the_model():
    X, y = diagonal_classes(0, 600, 6)
    model = KNNClassifier()
    model.learn_many(X, y)
    ax = Figure().subplots(1, 4)
    bars = plot.spectrum(model, ax[0]).patches
    np.testing.assert_allclose([bar.get_height() for bar in bars], model.learned_metric.eigenvalues)
    names = plot.importances(model, 2, ax[1]).get_yticklabels()
    assert {name.get_text() for name in names} == {"0", "1"}
    one, other = (c.get_offsets()[:, 0] for c in plot.embedding(model, X, y, ax[2:])[1].collections)
    assert abs(one.mean() - other.mean()) > 2 * one.std()


def test_a_model_without_a_metric_is_refused():
    with pytest.raises(TypeError, match="learned metric"):
        plot.spectrum(KNNClassifier(metric="euclidean"))
    with pytest.raises(ValueError, match="not learned"):
        plot.importances(MDML())


def test_a_pipeline_is_searched_for_its_metric():
    model = compose.Discard("id") | KNNClassifier()
    for x, y in zip(*diagonal_classes(0, 300, 6), strict=True):
        model.learn_one(dict(enumerate(x)), y)
    names = plot.importances(model, 2, Figure().subplots()).get_yticklabels()
    assert {name.get_text() for name in names} == {"0", "1"}


def test_the_legend_of_many_classes_stays_short():
    X, y, model = np.random.default_rng(0).normal(size=(600, 4)), np.arange(600) % 150, MDML()
    model.learn_many(X, y)
    panel = plot.embedding(model, X, y, Figure().subplots(1, 2))[1]
    assert len(panel.get_legend().get_texts()) == 11
    assert sum(len(points.get_offsets()) for points in panel.collections) == 600


@pytest.mark.parametrize("label", [None, "rain"])
@pytest.mark.parametrize("framed", [False, True])
def test_reliability_sets_each_probability_against_its_frequency(label, framed):
    answers = [{"rain": 0.9, "dry": 0.1}] * 4 + [{"rain": 0.2, "dry": 0.8}] * 4
    y = ["rain", "rain", "rain", "dry", "rain", "rain", "dry", "dry"]
    given = pd.DataFrame(answers) if framed else answers
    points = plot.reliability(given, y, label, 2, Figure().subplots()).lines[0].get_xydata()
    np.testing.assert_allclose(points, [[0.2 if label else 0.8, 0.5], [0.9, 0.75]])
    with pytest.raises(ValueError, match="class 'snow'"):
        plot.reliability(given, y, "snow")
