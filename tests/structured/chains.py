"""Tiny tagging problems, whose labellings can all be listed."""

import itertools

import numpy as np

N_FEATURES, N_LABELS = 4, 3
ROWS = N_FEATURES + 2 + N_LABELS


def tiny(n, seed=0):
    """Noisy sentences of three tokens, as arrays. The first has every label, in order."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3, N_FEATURES))
    y = (X[:, :, :N_LABELS] + rng.normal(size=(n, 3, N_LABELS))).argmax(axis=2)
    y[0] = range(N_LABELS)
    return X, y


def joint(x, y):
    """The features of a labelling: rows for features, the start, the end, then each label."""
    counts = np.zeros((ROWS, N_LABELS))
    for i, label in enumerate(y):
        counts[:N_FEATURES, label] += x[i]
        counts[N_FEATURES + 2 + y[i - 1] if i else N_FEATURES, label] += 1
    counts[N_FEATURES + 1, y[-1]] += 1
    return counts.ravel()


LABELLINGS = np.array(list(itertools.product(range(N_LABELS), repeat=3)))


def differences(X, y):
    """For each sentence and labelling, its features less the truth's, and its Hamming cost."""
    features = [[joint(x, z) - joint(x, t) for z in LABELLINGS] for x, t in zip(X, y, strict=True)]
    return np.array(features), (y[:, None] != LABELLINGS).sum(axis=2)


def flat_weights(model):
    weights, links, labels = model.weights, model.transitions, range(N_LABELS)
    rows = [[weights[k].get(j, 0) for k in labels] for j in range(N_FEATURES)]
    rows += [[links[None, k] for k in labels], [links[k, None] for k in labels]]
    return np.ravel(rows + [[links[j, k] for k in labels] for j in labels])
