"""Formats 1 and 2 kept running moments, and the latest rows as distances from the mean."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Export = dict[str, Any]


def _pending(old: Export) -> tuple[float, Any]:
    """The share of the past in the covariances, and those of the rows that wait."""
    kept = np.append(np.cumprod(1 - old["shares"][::-1])[::-1], 1)
    return kept[0], kept[:-1] * old["shares"]


def variances(old: Export) -> tuple[Any, Any]:
    """Of the inputs, and of the outputs."""
    (kept, factors), n = _pending(old), len(old["mean_x"])
    diagonal = 0 if old.get("keeps_rows") else old["square"][np.arange(1, n + 1).cumsum() - 1]
    return kept * diagonal + factors @ old["dx"] ** 2, kept * old["variances"] + factors @ old[
        "dy"
    ] ** 2


def kept_rows(old: Export, forgetting: float) -> tuple[Any, Any, Any]:
    """The inputs, outputs and weights of moments that had only rows."""
    shares = old["shares"][:, None]
    X, Y = (
        mean + gaps - np.cumsum((shares * gaps)[::-1], axis=0)[::-1]
        for mean, gaps in ((old["mean_x"], old["dx"]), (old["mean_y"], old["dy"]))
    )
    growth = np.append(1, (1 - shares[:0:-1, 0]) / forgetting)
    return X, Y, (old["total"] * np.cumprod(growth)[::-1])[: len(X)] * shares[:, 0]


def covariances(cohorts: Sequence[Export | None], cohort_of: Any, outputs: Any, n: int) -> Export:
    """Format 3's `Covariances` of n inputs. Column k is output `outputs[k]` of its cohort."""
    has_matrices = any(old is not None for old in cohorts)
    n_cohorts, k, side = len(cohorts), len(cohort_of), n * has_matrices
    new: Export = {
        "totals": np.zeros(n_cohorts),
        "mean_x": np.zeros((n_cohorts, n)),
        "triangles": np.zeros((n_cohorts, side * (side + 1) // 2)),
        "mean_y": np.zeros(k),
        "cross": np.zeros((k, n)),
        "variances": np.zeros(k),
    }
    for i, old in enumerate(cohorts):
        if old is None:
            continue
        (kept, factors), dx, size = _pending(old), old["dx"], len(old["mean_x"])
        triangle = kept * old["square"] + ((dx.T * factors) @ dx)[np.tri(size, dtype=bool)]
        new["totals"][i], new["mean_x"][i, :size] = old["total"], old["mean_x"]
        new["triangles"][i, : len(triangle)] = triangle
        if len(old["mean_y"]):
            columns = np.flatnonzero(cohort_of == i)
            cross, own = kept * old["cross"] + (old["dy"].T * factors) @ dx, outputs[columns]
            new["mean_y"][columns], new["cross"][columns, :size] = old["mean_y"][own], cross[own]
            new["variances"][columns] = variances(old)[1][own]
    sizes = {"n_inputs": n, "n_columns": k, "n_cohorts": n_cohorts, "has_matrices": has_matrices}
    return new | sizes | {"cohort_of": cohort_of.astype(np.intp)}


def correlations(old: Export) -> Export:
    n, only = len(old["moments"]["mean_x"]), np.zeros(1, np.intp)
    return {
        "n_names": n,
        "n_waiting": 0,
        "count": old["moments"]["count"],
        "next_count": old["next_count"],
        "X": np.zeros((64, n)),
        "weights": np.zeros(64),
        "settled": covariances([old["moments"]], only, only, n),
        "known": {"names": old["names"], "matrix": old["matrix"]},
    }
