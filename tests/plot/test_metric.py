import numpy as np
import pytest
from matplotlib.figure import Figure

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
