import numpy as np


def rows(X):
    return [dict(enumerate(x)) for x in np.asarray(X).tolist()]


def diagonal_classes(seed, n_rows, n_features, informative=(0, 1)):
    """Two classes, divided by the sum of the informative features."""
    X = np.random.default_rng(seed).normal(size=(n_rows, n_features))
    return X, X[:, informative].sum(axis=1) > 0


def progressive(model, X, y):
    """Whether each test-then-train prediction was right."""
    hits = []
    for x, label in zip(X if isinstance(X, list) else rows(X), list(y), strict=True):
        hits.append(model.predict_one(x) == label)
        model.learn_one(x, label)
    return np.array(hits)


def taught(model, X, y):
    model.learn_many(X, y)
    return model


def answers(model, X, y):
    """The test-then-train predictions, or for classes the probabilities of True."""
    found = []
    for x, target in zip(rows(X), np.asarray(y).tolist(), strict=True):
        is_class = isinstance(target, bool)
        found.append(model.predict_proba_one(x).get(True, 0) if is_class else model.predict_one(x))
        model.learn_one(x, target)
    return np.array(found)
