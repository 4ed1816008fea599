"""Whether a classifier is right as often as it says."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from streamlearn._core import frames, params
from streamlearn.plot._axes import axes


def reliability(
    probabilities: Iterable[Mapping[Any, float]],
    y: Any,
    label: Any = None,
    n_bins: int = 10,
    ax: Any = None,
) -> Any:
    """Draw how often predictions came true, against the probability that they were given.

    Honest probabilities lie on the diagonal, within the bars of two standard errors. Returns the
    axes.

    Parameters
    ----------
    probabilities
        What `predict_proba_one` gave for each row before it was learned; or the frame that
        `predict_proba_many` gave for rows that were held out.
    y
        The true classes.
    label
        The class whose probability is checked. With None, it is each row's likeliest class.
    n_bins
        Into how many groups of equal size the rows are sorted.
    """
    if hasattr(probabilities, "columns"):
        classes, table = frames.to_table(probabilities)
        probabilities = [dict(zip(classes, row, strict=True)) for row in table]
    answers = list(probabilities)
    if not all(isinstance(answer, Mapping) for answer in answers):
        raise TypeError("probabilities must hold a {class: probability} dict for each row")
    claims = [
        (answer.get(chosen, 0.0), chosen == truth)
        for answer, truth in zip(answers, frames.to_labels(y, len(answers)), strict=True)
        if answer
        for chosen in [max(answer, key=answer.__getitem__) if label is None else label]
    ]
    if not any(given for given, _ in claims):
        subject = "any class" if label is None else f"class {label!r}"
        raise ValueError(f"no row gives a probability to {subject}")
    ranked = np.array(sorted(claims, key=lambda claim: claim[0]), float)
    bins = np.array_split(ranked, min(params.integer("n_bins", n_bins), len(ranked)))
    given, observed = np.transpose([rows.mean(axis=0) for rows in bins])
    errors = 2 * np.sqrt(given * (1 - given).clip(0) / [len(rows) for rows in bins])
    ax = axes(ax, size=(4.5, 4.5))
    ax.errorbar(given, observed, errors, marker="o", capsize=2)
    ax.plot([0, 1], [0, 1], color="0.7", linestyle="--", zorder=0)
    subject = "the likeliest class" if label is None else repr(label)
    ax.set(title="Reliability", xlabel=f"probability given to {subject}", ylabel="share that was")
    return ax
