"""The blends of the adaptive models in plain NumPy. Each goes on from a model's exported state."""

import numpy as np
from scipy import special, stats


def weightings(squares, ages):
    """One row for each way of weighing the neighbours, which come nearest first."""
    rank = np.arange(len(squares))
    nearness = squares / squares[min(15, len(squares) - 1)]
    by_rank = [np.exp(-1.5 * rank / k) for k in (1, 4, 16, 64)]
    recent = np.exp(-rank / 16) * [1 / ages, np.exp(-ages / 200)]
    return np.vstack([*by_rank, 0.05 / (nearness**2 + 0.01), recent]), nearness


def forest_scores(forest, x, time):
    """`x` holds the features in order of arrival. The newest tree has the greatest weight."""
    cells, total = np.append(time, x).astype(np.float32), 0
    for age in range(min(forest["n_trees"], forest["ring"] - 1)):
        tree = (forest["n_trees"] - 1 - age) % forest["ring"]
        columns, low, high, _ = forest["tests"][:, :, tree].T
        values = cells[columns.astype(int)]
        leaf = ((low < values) & (values <= high)) @ 2 ** np.arange(len(values))
        total = total + forest["keep"] ** age * forest["values"][tree, leaf].astype(float)
    return total


def discriminant_scores(inputs, earlier, labels, n_classes):
    """From all the inputs that it has learned, in one batch."""
    counts, n = np.bincount(labels, minlength=n_classes), len(inputs)
    means = np.array([earlier[labels == k].mean(axis=0) for k in range(n_classes)])
    gaps = earlier - means[labels]
    rows = 5 + sum((np.arange(count) / np.arange(1, count + 1)).sum() for count in counts)
    covariance = (5 * np.eye(n) + gaps.T @ gaps) / rows
    return np.array(
        [
            stats.multivariate_t(mean, covariance * (1 + 1 / (count + 0.5)), df=10).logpdf(inputs)
            for mean, count in zip(means, counts, strict=True)
        ]
    )


def class_evidence(vote, squares, ages, labels, linear, discriminant, trees):
    """One row a class, and one column for each kind of evidence."""
    n = len(vote["frequencies"])
    frequencies = (vote["frequencies"] + 1 / n) / (vote["frequencies"].sum() + 1)
    weights, nearness = weightings(squares, ages)
    is_of = labels == np.arange(n)[:, None]
    votes = np.log(is_of @ weights.T + 0.1 * frequencies[:, None] + 0.01)
    nearest = -np.log(np.where(is_of, nearness, nearness[-1]).min(axis=1) + 0.05)
    return np.column_stack([votes, nearest, np.log(frequencies), linear, discriminant, trees])


def newton_step(mix, x, slope, curvature):
    """The weights after a step on the loss's quadratic approximation, of at most one deviation."""
    precision = np.linalg.inv(mix["covariance"]) + curvature * np.outer(x, x)
    step = np.linalg.solve(precision, slope * x)
    return mix["weights"] + step / max(np.sqrt(step @ precision @ step), 1)


def class_step(mix, evidence, label):
    p = special.softmax(evidence @ mix["weights"])
    others = np.delete(p, label)
    contrast = evidence[label] - others @ np.delete(evidence, label, axis=0) / others.sum()
    return p, newton_step(mix, contrast, others.sum(), others.sum() * p[label])


def value_answer(vote, squares, ages, targets, rises, tree_scores, own_score):
    """The answer, and the differences from the base that `mix` weighs."""
    weights = weightings(squares, ages)[0]
    weights /= weights.sum(axis=1, keepdims=True)
    _, mean, variance = vote["targets"]["moments"]
    base, deviation = weights[2] @ targets, np.sqrt(variance)
    readings = targets - base + deviation * np.array([0 * rises, rises, own_score - tree_scores])
    differences = np.append(readings @ weights.T, mean - base + deviation * own_score)
    return base + vote["mix"]["weights"] @ differences, differences
