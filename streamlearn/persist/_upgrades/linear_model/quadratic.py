"""The exact, Newton and additive forms of formats 1 and 2, as format 3's one quadratic solver.

It is due for a fit after one more row, which works out all that is left at zero here.
"""

from typing import Any

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.persist._upgrades.linear_model import moments
from streamlearn.persist._upgrades.linear_model.moments import Export

N_MEMORIES = 3


def curves_of_format_1(state: Export) -> Export:
    curves, rows = state["curves"], state["waiting"]
    old = curves["moments"]
    means = old["mean_x"].reshape(curves["coefficients"].shape[1:])
    centres = (curves["coefficients"] * means).sum(axis=2)
    return {
        "curves": curves
        | {"centres": centres, "intercept": old["mean_y"][0], "total": old["total"]},
        "moments": old,
        "waiting": np.insert(rows, 2, rows[:, 0], axis=1),  # any score suits the squared loss
        "noise": 0.0,
        "count": old["count"] + len(rows),
        "rows_seen": len(rows) + (old["concentration"] and 1 / old["concentration"]),
        "weight_seen": old["total"] + float(rows[:, 1].sum()),
    }


def converted(form: Export, n_columns: int, n_targets: int, width: int, learner: str) -> Export:
    convert = _curves if "curves" in form else _exact if "cohorts" in form else _newton
    new, tracker = convert(form, n_columns, n_targets, width), form.get("curves", form)["tracker"]
    n_inputs = len(new["centres"])
    drift = {
        "memories": {
            "chosen": 0,
            "losses": np.zeros(1 + N_MEMORIES),
            "spreads": np.zeros((1 + N_MEMORIES,) * 2),
        },
        "weights": np.zeros((N_MEMORIES, n_columns, n_inputs)),
        "intercepts": np.zeros((N_MEMORIES, n_columns)),
        "paces": np.zeros(n_inputs),
    }
    defaults = {
        "n_rows": form.get("count"),
        "n_targets": n_targets,
        "strengths": {name: tracker[name] for name in ("chosen", "losses", "spreads")},
        "drift": drift,
        "lipschitz": tracker["lipschitz"],
        "strength": tracker["strength"],
        "turn": tracker.get("turn", 0),
        "gains": np.zeros(n_inputs),
        "forgotten": np.zeros(width, np.uint8),
        "masses": np.zeros(n_columns),
        "loss_shares": np.full(n_columns, float("Classifier" in learner)),
        "typical_loss": 0.0,
        "n_entries": float(new["feature_sums"][3].sum()),
        "offset": 0.0,
        "until_fit": 1,
        "until_settling": 1,
    }
    return defaults | new


def follow(solver: Export, weights: Any, centres: Any, intercepts: Any) -> None:
    """Have a solver answer with this line, as a correction to its fit."""
    chosen, drift = solver["strengths"]["chosen"], solver["drift"]
    solver["intercepts"] = solver["intercepts"] + solver["weights"] @ (centres - solver["centres"])
    solver["centres"], drift["memories"]["chosen"] = centres, 1
    drift["weights"][:] = weights - solver["weights"][chosen]
    drift["intercepts"][:] = intercepts - solver["intercepts"][chosen]


def _held(X: Any, Y: Any, weights: Any, points: Any, n_fresh: int, numbers: Any = None) -> Export:
    numbers = np.arange(len(X), dtype=np.float64) if numbers is None else numbers
    arrays = {"X": X, "Y": Y, "weights": weights, "points": points, "numbers": numbers}
    return arrays | {"offsets": np.zeros_like(points), "count": len(X), "n_fresh": n_fresh}


def _exact(form: Export, n_columns: int, n_targets: int, width: int) -> Export:
    cohort_of, columns = form["cohort_of"], np.arange(n_columns)
    cohorts = [form["cohorts"][str(i)] for i in range(len(form["cohorts"]))]
    sums, targets, means = (
        np.zeros((4, width)),
        np.zeros((n_columns, 4)),
        np.zeros((n_columns, width)),
    )
    blocks, total = [(np.zeros((0, width)), np.zeros((0, n_columns)), np.zeros(0))], 0.0
    for i, old in enumerate(cohorts):
        own, size, (of_inputs, of_outputs) = (
            cohort_of == i,
            len(old["mean_x"]),
            moments.variances(old),
        )
        targets[own] = old["total"], 0, 0, old["concentration"]
        targets[own, 1], targets[own, 2] = old["mean_y"][own], of_outputs[own]
        means[own, :size] = old["mean_x"]
        if old["total"] > total:
            total, unseen = old["total"], old.get("unseen", old["blank"] * old["total"])
            sums[:3, :size] = unseen, old["mean_x"], of_inputs
        if old.get("keeps_rows"):
            X, Y, weights = moments.kept_rows(old, form["forgetting"])
            blocks.append((grown(X, len(X), width), np.where(own, Y, np.nan), weights))
    sums[3] = grown(form["nonzeros"], width)
    X, Y, weights = map(np.concatenate, zip(*blocks, strict=True))
    slopes = grown(form["weights"], len(form["weights"]), n_columns, width)
    settled = [None if old.get("keeps_rows") else old for old in cohorts]
    explained = moments.covariances(settled, cohort_of, columns, width)
    return {
        "held": _held(X, Y, weights, np.zeros_like(Y), 0),
        "settled": explained,
        "weights": slopes,
        "intercepts": targets[:, 1] + (slopes * (sums[1] - means)).sum(axis=2),
        "centres": sums[1].copy(),
        "feature_sums": sums,
        "targets": targets,
        "noise": np.abs(targets[:, 2] - (slopes[-1] * explained["cross"]).sum(axis=1)),
        "total": total,
    }


def _newton(form: Export, n_columns: int, n_targets: int, width: int) -> Export:
    old, fresh = form["expansions"], form["fresh"]
    rows, total = old["held"], old["total"]
    n, centres = len(rows["X"]), grown(form["means"], width)
    slopes = grown(form["weights"], len(form["weights"]), n_columns, width)
    intercepts = form["intercepts"] + slopes @ centres
    X = np.vstack([grown(rows["X"], n, width), grown(fresh[:, 1 + n_targets :], len(fresh), width)])
    Y = np.vstack([grown(rows["Y"], n, n_targets, fill=np.nan), fresh[:, 1 : 1 + n_targets]])
    chosen, forgotten = form["tracker"]["chosen"], grown(form["restarted"], width)
    X[:, forgotten > 0] = np.nan
    scores = np.nan_to_num(X - centres) @ slopes[chosen].T + intercepts[chosen]
    points = grown(rows["points"], len(X), n_columns, fill=np.nan)
    numbers = np.append(rows["numbers"], np.arange(form["count"] - len(fresh), form["count"]))
    weights = np.append(rows["weights"], fresh[:, 0])

    known, means, squares = grown(old["inputs"], width, 3).T
    known[len(old["inputs"]) :] = total
    known[forgotten > 0] = 0
    variances = squares / np.where(known > 0, known, np.inf)
    targets = grown(old["targets"], n_targets, 4)
    targets[:, 2] /= np.where(targets[:, 0] > 0, targets[:, 0], 1)
    targets[:, 0] += fresh[:, 0] @ ~np.isnan(Y[n:])
    targets[:, 3] = old["concentration"] * (targets[:, 0] > 0)
    settled = [old["settled"].get(str(k)) for k in range(n_columns)]
    settled = [own if own and own["count"] else None for own in settled]
    return {
        "held": _held(
            X, Y, weights, np.where(np.isnan(points), scores, points), len(fresh), numbers
        ),
        "settled": moments.covariances(
            settled, np.arange(n_columns), np.zeros(n_columns, int), width
        ),
        "weights": slopes,
        "intercepts": intercepts,
        "centres": centres,
        "feature_sums": np.array(
            [np.maximum(total - known, 0), means, variances, grown(form["nonzeros"], width)]
        ),
        "forgotten": forgotten,
        "targets": targets,
        "noise": form["slopes"],
        "total": total,
        "offset": old["offset"],
    }


def _curves(form: Export, n_columns: int, n_targets: int, width: int) -> Export:
    curves, old, rows = form["curves"], form["moments"], form["waiting"]
    size, _, m = curves["coefficients"].shape
    coefficients, chosen = (
        grown(curves["coefficients"], size, width, m),
        curves["tracker"]["chosen"],
    )
    # The splines' centres are their means, moved so that each curve's mean stays as it was.
    centres, own = grown(old["mean_x"], width * m).reshape(width, m), coefficients[chosen]
    lacking = grown(curves["centres"], size, width)[chosen] - (centres * own).sum(axis=1)
    centres += own * (lacking / np.maximum((own * own).sum(axis=1), 1e-300))[:, None]
    total, sums = float(curves["total"]) if old["count"] else 0.0, np.zeros((4, width))
    sums[0] = np.maximum(total - grown(curves["weights"], width, fill=total), 0)
    concentration = 1 / form["rows_seen"] if form["rows_seen"] else 0
    target = [form["weight_seen"], curves["intercept"], curves["variance"], concentration]
    columns, X = np.zeros(n_columns, int), grown(rows[:, 3:], len(rows), width)
    Y, points = rows[:, :n_columns], rows[:, 2 : 2 + n_columns]
    return {
        "n_rows": old["count"] + len(rows),
        "held": _held(X, Y, rows[:, 1], points, len(rows)),
        "settled": moments.covariances(
            [old if old["count"] else None] * n_columns, columns, columns, width * m
        ),
        "weights": coefficients.reshape(size, 1, width * m)[:, :n_columns],
        "intercepts": np.full((size, n_columns), curves["intercept"]),
        "centres": centres.ravel(),
        "feature_sums": sums,
        "targets": np.array([target])[:n_targets],
        "noise": np.full(n_columns, form["noise"]),
        "total": total,
        "knots": grown(curves["knots"], width, m - 2),
        "sketch": grown(curves["sketch"], len(curves["sketch"]), width),
    }
