"""Generated documents whose topics are known."""

import numpy as np

from streamlearn import topics

UNSUPERVISED = (topics.STC, topics.LDA, topics.SAGE)
CLASSIFIERS = (topics.MedLDAClassifier, topics.MedSTCClassifier)
REGRESSORS = (topics.MedLDARegressor, topics.MedSTCRegressor)
TOPIC_MODELS = UNSUPERVISED + CLASSIFIERS + REGRESSORS
MODELS = (*TOPIC_MODELS, topics.SAGEClassifier)


def planted(n=600, n_topics=5, length=40, seed=0, mixing=0.1):
    """Counts and true shares. Topic k owns words 20k to 20k + 19, the first being commonest."""
    rng = np.random.default_rng(seed)
    zipf = 1 / np.arange(2, 22)
    beta = 0.95 * np.kron(np.eye(n_topics), zipf / zipf.sum()) + 0.05 / (20 * n_topics)
    shares = rng.dirichlet(np.full(n_topics, mixing), n)
    return rng.multinomial(length, shares @ beta), shares


def reviews(n, seed, subject_length):
    """Counts and ratings. Five subjects say nothing of the rating; 200 other words each hint."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n)
    opinions = rng.poisson(0.2 * np.exp(0.3 * np.outer(y, np.repeat([-1, 1], 100))))
    return np.hstack([planted(n, length=subject_length, seed=seed)[0], opinions]), y


def as_dicts(X):
    return [{int(word): int(row[word]) for word in np.flatnonzero(row)} for row in X]


def build(kind, n_topics=5, **settings):
    if kind is topics.SAGEClassifier:
        return kind(**settings)
    return kind(n_topics, **{"seed": 0} | settings)


def targets(model, shares):
    """The arguments that follow X in `learn_many`."""
    if not model._supervised:
        return ()
    if isinstance(model, REGRESSORS):
        return (shares @ np.arange(shares.shape[1]),)
    return (shares.argmax(axis=1),)


def trained(kind, n=600, **settings):
    model = build(kind, **settings)
    X, shares = planted(n)
    model.learn_many(X, *targets(model, shares))
    return model


def recovered(model):
    """The planted topics that some learned topic's top five words all come from."""
    owners = ({word // 20 for word in words} for words in model.top_words(5))
    return {min(owner) for owner in owners if len(owner) == 1}
