"""Format 2's votes."""

from typing import Any

import numpy as np

from streamlearn._core.fields import Fields
from streamlearn.metric_learning._packing import Rows, widened
from streamlearn.persist._upgrades.reading import guard_from_wild

Export = dict[str, Any]


def converted(vote: Export, rows: Rows, has_numbers: bool, width: int) -> Export:
    if "isolations" in vote:
        zeros = np.zeros_like(vote["isolations"])
        return vote | dict.fromkeys(("scores", "withheld", "ceilings"), zeros)
    if "trust" in vote:
        return _plain(vote, rows, has_numbers, width)
    if "mix" in vote:
        return _value_blend(vote, rows, width) if has_numbers else _class_blend(vote, rows)
    return vote


def _plain(vote: Export, rows: Rows, has_numbers: bool, width: int) -> Export:
    """A third tally held the suspicion on a target that had missed its own vote wildly."""
    records = widened(Fields(vote, "state.vote"), "records", (len(vote["records"]), 3))
    targets = None
    if has_numbers:
        plain = rows.targets[records[rows.positions, 2] == 0]
        moments = [float(len(plain)), plain.mean(), plain.var()] if len(plain) else [0.0] * 3
        targets = _targets(moments, rows, guard_from_wild(None, 1, width))
    return vote | {"targets": targets, "records": records[:, :2], "tilt": 0.0, "even_share": 1e-3}


def _targets(moments: list[float], rows: Rows, guard: Export) -> Export:
    """Stored targets are believed as the guard would believe them: within 1,000 deviations."""
    _, mean, variance = moments
    believed = rows.targets[np.abs(rows.targets - mean) <= 1000 * abs(variance) ** 0.5]
    return {
        "guard": guard,
        "least": float(believed.min(initial=mean)),
        "most": float(believed.max(initial=mean)),
        "moments": np.array(moments, float),
    }


def _newton(old: Export) -> Export:
    """Variances were kept only for the weights that have no covariances."""
    n = len(old["weights"])
    return old | {"n": n, "variances": np.append(np.diag(old["covariance"]), old["variances"])}


def _value_blend(vote: Export, rows: Rows, width: int) -> Export:
    n = len(vote["slope"]["weights"])
    known = rows.slots < n
    least, most = np.full(n, 1e101), np.full(n, -1e101)
    has_zeros = np.bincount(rows.slots[known], minlength=n) < len(rows.lengths)
    least[has_zeros] = most[has_zeros] = 0
    np.fmin.at(least, rows.slots[known], rows.values[known])
    np.fmax.at(most, rows.slots[known], rows.values[known])
    moments = [vote["n_rows"], vote["mean"], vote["variance"]]
    nothing = {"weights": np.zeros(0), "covariance": np.zeros((0, 0)), "variances": np.zeros(0)}
    return vote | {
        "random": 0,
        "shortfall": 0.0,
        "mix": _newton(vote["mix"]),
        "forest": _forest(vote["forest"]),
        "targets": _targets(moments, rows, guard_from_wild(vote["wild"], 1, width)),
        "line": {"fit": _newton(vote["slope"]), "least": least, "most": most}
        | dict.fromkeys(("ratios", "gains"), np.zeros(n)),
        "noise": _newton(nothing),
    }


def _class_blend(vote: Export, rows: Rows) -> Export:
    """The three models were left out while there were no classes, or too many."""
    linear = vote["linear"] or {"weights": np.zeros((0, 1)), "squares": np.zeros(0)}
    discriminant = vote["discriminant"] or {
        "n_rows": 0.0,
        "whitener": np.zeros((0, 0)),
        "means": np.zeros((0, 0)),
        "counts": np.zeros(0),
    }
    sizes = "n_classes", "n_inputs"
    return vote | {
        "random": int(vote["random"][0]),
        "mix": _newton(vote["mix"]),
        "forest": _forest(vote["forest"] or _no_forest(len(rows.positions) + len(rows.vacant))),
        "linear": linear | dict(zip(sizes, linear["weights"].shape, strict=False)),
        "discriminant": discriminant | dict(zip(sizes, discriminant["means"].shape, strict=False)),
        "last_label": 0,
        "n_returns": rows.arrivals,  # its mix has learned from the order of the rows, as it was
    }


def _forest(old: Export) -> Export:
    table, grower = old["table"], old["grower"]
    return old | {
        "n_outputs": len(old["sums"]),
        "random": int(old["random"][0]),
        "table": table | {"n_columns": len(table["sources"]), "n_slots": len(table["columns"])},
        "grower": grower | {"n_sampled": len(grower["nodes"]), "n_offers": len(grower["offers"])},
        "tests": np.moveaxis(old["tests"], 0, -1),
    }


def _no_forest(extent: int) -> Export:
    return {
        "table": {"sources": np.zeros(1, np.int32), "columns": np.zeros(0, np.int32)},
        "grower": {
            "positions": np.zeros(0, np.int32),
            "pulls": np.zeros((0, 4), np.float32),
            "nodes": np.zeros(0, np.uint8),
            "offers": np.zeros((0, 3), np.int32),
            "cuts": np.zeros((0, 16), np.float32),
            "bins": np.zeros((0, 0), np.uint8),
        },
        "random": [0],
        "typical_weight": 1.0,
        "ring": 256,
        "keep": 1 - 1 / 64,
        "n_trees": 0,
        "tests": np.zeros((1, 6, 4), np.float32),
        "values": np.zeros((1, 64, 0), np.float32),
        "finished_at": np.zeros(1, np.int64),
        "scores": np.zeros((0, extent), np.float32),
        "stage": 2,
        "cursor": 0,
        "sums": np.zeros((0, 128)),
    } | dict.fromkeys(("credit", "importance", "carry"), 0.0)
