"""Linear and additive models with exact zeros, under any of `streamlearn.penalties`."""

from streamlearn.linear_model._additive import AdditiveRegressor
from streamlearn.linear_model._classifiers import SparseClassifier, SparseMultiLabelClassifier
from streamlearn.linear_model._output_code import OutputCodeClassifier
from streamlearn.linear_model._regressors import SparseMultiTargetRegressor, SparseRegressor

__all__ = [
    "AdditiveRegressor",
    "OutputCodeClassifier",
    "SparseClassifier",
    "SparseMultiLabelClassifier",
    "SparseMultiTargetRegressor",
    "SparseRegressor",
]
