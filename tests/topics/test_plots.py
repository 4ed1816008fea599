import numpy as np
import pytest

from streamlearn import plot, topics
from tests.topics.corpora import planted, trained

pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def test_top_words_draws_each_topics_probabilities():
    model = trained(topics.STC)
    panels = plot.top_words(model, n=4, topics=[3, 0])
    expected = model.top_word_probabilities(4)[3]
    assert len(panels) == 2
    assert [label.get_text() for label in panels[0].get_yticklabels()] == list(map(str, expected))
    assert [bar.get_width() for bar in panels[0].patches] == list(expected.values())


def test_topic_shares_follow_the_order_of_the_documents():
    model, (X, shares) = trained(topics.LDA), planted(500)
    topic = next(k for k, words in enumerate(model.top_words(1)) if words == [0])
    ax = plot.topic_shares(model, X[np.argsort(shares[:, 0])], topics=[topic], n_bins=10)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert y[x < 100].max() < 0.1 < 0.8 < y[x > 400].max()
    assert ax.get_legend_handles_labels()[1][1] == "other topics"


def test_odd_words_are_drawn_and_bad_requests_explained():
    model = topics.LDA(3)
    with pytest.raises(ValueError, match="no document"):
        plot.top_words(model)
    model.learn_one({"$x^$": 2, ("new", "york"): 1})
    (panel,) = plot.top_words(model)
    panel.figure.canvas.draw()
    assert panel.get_yticklabels()[1].get_text() == "new york"
    with pytest.raises(ValueError, match="from 0 to 2"):
        plot.top_words(model, topics=[3])
    with pytest.raises(ValueError, match="knows"):
        plot.topic_shares(model, [{"unknown": 1}])
    with pytest.raises(TypeError, match="no topics"):
        plot.top_words(topics.SAGEClassifier())
