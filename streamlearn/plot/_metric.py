"""Plots of a learned metric."""

from collections import Counter
from typing import Any

import numpy as np
from river import compose

from streamlearn._core import frames, params
from streamlearn.plot._axes import axes

_IN_LEGEND = 10  # the commonest classes; there are as many colours


def _learner(model: Any) -> Any:
    """A metric learner, or the one inside a neighbour model; or the last such in a pipeline."""
    if isinstance(model, compose.Pipeline):
        steps = [s for s in model.steps.values() if hasattr(s, "learn_pair") or _has_metric(s)]
        model = steps[-1] if steps else model[-1]
    learner = getattr(model, "learned_metric", model)
    if not hasattr(learner, "learn_pair"):
        raise TypeError(f"this plot needs a learned metric, and {model} has none")
    if not learner.rank:
        raise ValueError(f"{model} has not learned a metric yet")
    return learner


def _has_metric(step: Any) -> bool:
    return getattr(step, "learned_metric", None) is not None


def spectrum(model: Any, ax: Any = None) -> Any:
    """Draw the eigenvalues, marking those that hold 90% of the energy. Returns the axes."""
    values = _learner(model).eigenvalues
    leading = int(np.searchsorted(np.cumsum(values), 0.9 * values.sum())) + 1
    numbers = np.arange(1, len(values) + 1)
    ax = axes(ax)
    ax.bar(numbers[:leading], values[:leading], label=f"90% of the energy: {leading} directions")
    ax.bar(numbers[leading:], values[leading:], color="0.7")
    ax.set(title="Spectrum of the metric", xlabel="direction", ylabel="eigenvalue")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend(frameon=False)
    return ax


def importances(model: Any, n: int = 15, ax: Any = None) -> Any:
    """Draw the `n` largest `feature_importances`. Returns the axes."""
    learner = _learner(model)
    shares = getattr(model, "feature_importances", None) or learner.feature_importances
    names = sorted(shares, key=shares.get, reverse=True)[: params.integer("n", n)][::-1]
    ax = axes(ax)
    ax.barh(range(len(names)), [shares[name] for name in names], tick_label=list(map(str, names)))
    ax.set(title="Feature importances", xlabel="share")
    return ax


def embedding(model: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """Draw the first two principal axes of X, standardised and then under the learned metric.

    `y` gives the colours, and the legend names the ten commonest classes. `ax` is a pair of axes,
    and the pair is returned.
    """
    rows = frames.to_table(X)[1]
    rows = np.ma.masked_invalid(rows.toarray() if hasattr(rows, "toarray") else rows)
    before = ((rows - rows.mean(axis=0)) / rows.std(axis=0)).filled(0)
    after = np.asarray(_learner(model).transform_many(X))
    labels = frames.to_labels(y, len(rows))
    named = [label for label, _ in Counter(labels).most_common(_IN_LEGEND)]
    ax = axes(ax, 1, 2, (10, 4.5))
    for panel, points, title in (ax[0], before, "Standardised"), (ax[1], after, "Learned metric"):
        plane = _principal_plane(points)
        for label in named:
            panel.scatter(*plane[[given == label for given in labels]].T, s=8, label=str(label))
        if any(others := [given not in named for given in labels]):
            panel.scatter(*plane[others].T, s=4, color="0.8", zorder=0, label="other classes")
        panel.set(title=title, xticks=[], yticks=[])
    ax[1].legend(frameon=False, markerscale=2, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def _principal_plane(points: Any) -> Any:
    padded = np.pad(points - points.mean(axis=0), ((0, 0), (0, 2)))
    return padded @ np.linalg.svd(padded, full_matrices=False).Vh[:2].T
