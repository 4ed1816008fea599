"""Topic models that learn a document at a time, from an open vocabulary."""

from streamlearn.topics._lda import LDA
from streamlearn.topics._max_margin import (
    MedLDAClassifier,
    MedLDARegressor,
    MedSTCClassifier,
    MedSTCRegressor,
)
from streamlearn.topics._sage import SAGE
from streamlearn.topics._sage_classifier import SAGEClassifier
from streamlearn.topics._stc import STC

__all__ = [
    "LDA",
    "SAGE",
    "STC",
    "MedLDAClassifier",
    "MedLDARegressor",
    "MedSTCClassifier",
    "MedSTCRegressor",
    "SAGEClassifier",
]
