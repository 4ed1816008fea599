"""Distances learned from a stream, and the nearest-neighbour models that use them."""

from streamlearn.metric_learning._adaptive import AdaptiveKNNClassifier, AdaptiveKNNRegressor
from streamlearn.metric_learning._anomaly import KNNAnomalyDetector
from streamlearn.metric_learning._classic import ITML, LMNN, POLA
from streamlearn.metric_learning._index import SimilarityIndex
from streamlearn.metric_learning._knn import KNNClassifier, KNNRegressor
from streamlearn.metric_learning._mdml import MDML, KernelMDML

__all__ = [
    "ITML",
    "LMNN",
    "MDML",
    "POLA",
    "AdaptiveKNNClassifier",
    "AdaptiveKNNRegressor",
    "KNNAnomalyDetector",
    "KNNClassifier",
    "KNNRegressor",
    "KernelMDML",
    "SimilarityIndex",
]
