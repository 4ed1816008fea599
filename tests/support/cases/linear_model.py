from streamlearn import linear_model
from streamlearn.penalties import L1, GraphFusedLasso, GroupLasso, TreeLasso
from tests.support.cases.case import case
from tests.support.streams import CLASSES, NAMES, classes, flags, reals, targets


def cases():
    m, ftrl = linear_model, {"solver": "ftrl", "max_features": 14}
    overlapping = L1() + GroupLasso(0.01, {("g", 1): NAMES[:3], "h": NAMES[2:5]})
    disjoint = GroupLasso(0.01, {("g", 1): NAMES[:3], "h": NAMES[3:5]})
    taxonomy = {label: ["top", i // 2, label] for i, label in enumerate(CLASSES)}
    tree = TreeLasso(0.01, (0.9, [(0.2, ["p", 7]), ("q", 1)]))
    return [
        case(m.SparseRegressor, reals),
        case(m.SparseRegressor, reals, "groups", penalty=overlapping, pairs=[NAMES[:2]]),
        case(m.SparseRegressor, reals, "outgrown", max_features=14, forgetting=0.99),
        case(m.SparseRegressor, reals, "ftrl", penalty=overlapping, **ftrl),
        case(
            m.SparseRegressor, reals, "quantile", loss="quantile", quantile=0.8, forgetting="auto"
        ),
        case(m.SparseMultiTargetRegressor, targets, penalty=GraphFusedLasso()),
        case(m.SparseMultiTargetRegressor, targets, "ftrl", penalty=tree, **ftrl),
        case(m.SparseClassifier, classes),
        case(m.SparseClassifier, classes, "hinge", penalty=disjoint, loss="hinge", max_features=14),
        case(m.SparseMultiLabelClassifier, flags, penalty=TreeLasso()),
        case(m.AdditiveRegressor, reals, groups={"g": NAMES[:2]}, n_splines=4),
        case(m.OutputCodeClassifier, classes, merges=False, seed=1, max_features=14),
        case(m.OutputCodeClassifier, classes, "taxonomy", taxonomy=taxonomy, seed=1),
    ]
