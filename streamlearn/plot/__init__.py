"""Pictures of what a model has learned. Needs matplotlib, from the `plot` extra."""

from streamlearn.plot._linear import curves, path, weights
from streamlearn.plot._metric import embedding, importances, spectrum
from streamlearn.plot._reliability import reliability
from streamlearn.plot._topics import top_words, topic_shares

__all__ = [
    "curves",
    "embedding",
    "importances",
    "path",
    "reliability",
    "spectrum",
    "top_words",
    "topic_shares",
    "weights",
]
