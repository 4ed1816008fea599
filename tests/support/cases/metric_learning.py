from streamlearn import metric_learning
from tests.support.cases.case import case
from tests.support.streams import classes, reals


def cases():
    m, window = metric_learning, {"window_size": 40}
    return [
        case(m.MDML, classes, **window),
        case(m.MDML, classes, "low-rank", max_rank=3, n_components=2, **window),
        case(m.MDML, classes, "raw", adaptive=False, max_rank=None, eta=0.01, **window),
        case(m.MDML, reals, "averaged", task="regression", average=True, **window),
        case(m.ITML, classes, **window),
        case(m.POLA, classes, **window),
        case(m.LMNN, classes, **window),
        case(m.KernelMDML, classes, merges=False, budget=8, seed=1, **window),
        case(m.KNNClassifier, classes, **window),
        case(m.KNNClassifier, classes, "inner", metric=m.ITML(bounds=(1.0, 9.0)), **window),
        case(m.KNNClassifier, classes, "euclidean", metric="euclidean", **window),
        case(m.KNNRegressor, reals, **window),
        case(m.AdaptiveKNNClassifier, classes, **window),
        case(m.AdaptiveKNNClassifier, classes, "late", label_delay=5, **window),
        case(m.AdaptiveKNNRegressor, reals, **window),
        case(m.SimilarityIndex, classes, capacity=40),
        case(m.KNNAnomalyDetector, classes, n_neighbors=8, **window),
    ]
