import numpy as np
import pytest
from matplotlib import pyplot

from streamlearn import plot
from streamlearn.linear_model import (
    AdditiveRegressor,
    SparseClassifier,
    SparseMultiTargetRegressor,
    SparseRegressor,
)
from streamlearn.penalties import L1, MultiTask
from tests.linear_model.test_streams import learned, line


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.switch_backend("Agg")
    yield
    pyplot.close("all")


def test_the_path_runs_from_zero_to_the_weights():
    first = plot.path(learned(SparseRegressor(), *line(500))).lines[0]
    assert first.get_label() == "0"
    assert first.get_ydata()[[0, -1]] == pytest.approx([0, 2], abs=0.15)


def test_weights_show_the_features_kept():
    X, y = line(500)
    model = learned(SparseMultiTargetRegressor(MultiTask(0.3)), X, np.column_stack([y, -y, y]))
    assert plot.weights(model).images[0].get_array().shape == (2, 3)
    assert len(plot.path(model, [1.0, 0.5]).lines) == 2
    assert (
        plot.weights(learned(SparseClassifier(), X, y > 0), 1).get_yticklabels()[0].get_text()
        == "0"
    )
    assert not plot.weights(learned(SparseRegressor(L1(1e3)), X, y)).images


def test_curves_show_the_components():
    X, _ = line(2000)
    model = learned(AdditiveRegressor(0.1), X, np.abs(X[:, 3]))
    (panel,) = plot.curves(model)
    np.testing.assert_allclose(
        model.component(3, panel.lines[1].get_xdata()), panel.lines[1].get_ydata()
    )
    with pytest.raises(ValueError, match="no features"):
        plot.curves(AdditiveRegressor())
