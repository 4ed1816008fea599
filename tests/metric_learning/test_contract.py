import pytest

from streamlearn.metric_learning import (
    ITML,
    LMNN,
    MDML,
    POLA,
    KernelMDML,
    KNNAnomalyDetector,
    KNNClassifier,
    KNNRegressor,
    SimilarityIndex,
)
from tests.support.contract import assert_passes_all_checks

MODELS = [
    MDML(),
    MDML(n_components=3),
    MDML("logistic", "frobenius", rho=0.01, n_components=0.9),
    MDML("squared", "logdet", max_rank=1),
    MDML.published("exponential", "von_neumann", 0.1, 0.01),
    MDML.published("squared", "frobenius", 0.1, 0.01),
    ITML(),
    POLA(),
    LMNN(),
    KernelMDML(budget=16),
    KernelMDML("polynomial", 8, n_components=2),
    KNNClassifier(metric=KernelMDML("linear", 8)),
    KNNClassifier(),
    KNNClassifier(3, 50, MDML(max_rank=2)),
    KNNClassifier(metric="euclidean"),
    KNNRegressor(),
    SimilarityIndex(),
    KNNAnomalyDetector(),
]


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_passes_our_checks_and_rivers(model):
    assert_passes_all_checks(model)
