"""Distances learned from a stream, and the nearest-neighbour models that use them."""

from streamlearn.metric_learning._knn import KNNClassifier, KNNRegressor
from streamlearn.metric_learning._mdml import MDML

__all__ = ["MDML", "KNNClassifier", "KNNRegressor"]
