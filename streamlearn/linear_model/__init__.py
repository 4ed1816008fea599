"""Linear and additive models with exact zeros, under any of `streamlearn.penalties`."""

from streamlearn.linear_model._classifiers import SparseClassifier, SparseMultiLabelClassifier
from streamlearn.linear_model._regressors import SparseMultiTargetRegressor, SparseRegressor

__all__ = [
    "SparseClassifier",
    "SparseMultiLabelClassifier",
    "SparseMultiTargetRegressor",
    "SparseRegressor",
]
