import pytest

from streamlearn import checks
from streamlearn.linear_model import (
    AdditiveRegressor,
    OutputCodeClassifier,
    SparseClassifier,
    SparseMultiLabelClassifier,
    SparseMultiTargetRegressor,
    SparseRegressor,
)
from streamlearn.penalties import L1, GraphFusedLasso, GroupLasso, MultiTask, TreeLasso
from tests.support.contract import assert_passes_all_checks

DEFAULTS = [
    AdditiveRegressor(),
    OutputCodeClassifier(seed=0),
    SparseRegressor(),
    SparseRegressor(solver="ftrl"),
    SparseMultiTargetRegressor(),
    SparseClassifier(),
    SparseMultiLabelClassifier(),
]
VARIANTS = [
    AdditiveRegressor(0.01, {"g": ["a", 1], "h": [1, "c"]}, n_splines=5, forgetting=0.98),
    OutputCodeClassifier(12, {"x": ["p", "x"], "y": ["p"], "unused": ["q"]}, max_features=8),
    SparseRegressor(L1(0.01), "covariance", standardize=False, forgetting=0.95),
    SparseRegressor(max_features=8),
    SparseRegressor(GroupLasso(None, {"g": ["a", 1], "h": [1, 2, "c"]})),
    SparseRegressor(pairs=[("a", "c"), (0, 1), (2, 2)], pair_alpha=0.1),
    SparseRegressor(TreeLasso(over="inputs"), "ftrl", standardize=False, forgetting=0.9),
    SparseMultiTargetRegressor(TreeLasso() + GraphFusedLasso(0.01, over="inputs")),
    SparseMultiTargetRegressor(MultiTask(0.01, "linf"), "ftrl"),
    SparseClassifier(GroupLasso(0.01, repr) + L1(), "hinge", max_features=8),
    SparseClassifier(GraphFusedLasso(0.01, [("a", "c"), (0, 1)], "inputs"), forgetting=0.99),
    SparseMultiLabelClassifier(GraphFusedLasso() + L1(), "hinge"),
]


@pytest.mark.parametrize("model", DEFAULTS, ids=str)
def test_defaults_pass_all_checks(model):
    assert_passes_all_checks(model)


@pytest.mark.parametrize("model", VARIANTS, ids=str)
def test_variants_pass_our_checks(model):
    checks.check_estimator(model)
