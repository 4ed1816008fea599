"""Format 1, in which a window was a ring and caught up with evictions only when next used."""

from typing import Any

import numpy as np

from streamlearn._core.fields import Fields
from streamlearn._core.index import NameIndex
from streamlearn._core.standardizer import Standardizer
from streamlearn.persist._upgrades.reading import width_of
from streamlearn.persist._upgrades.stored import Stored

Export = dict[str, Any]
FORGETTING = 1 - 1 / 5000


def from_format_1(stored: Stored) -> None:
    state, parameters = stored.state, stored.parameters
    if stored.name not in ("KNNClassifier", "KNNRegressor"):
        stored.state = _metric_state(state, parameters)
        return
    metric = parameters["metric"]
    if isinstance(metric, str):
        owner, source = state, _metric(state["metric"], {"standardize": False})
    else:
        owner = state["host"]
        source = _metric_state(owner, {} if metric is None else metric._get_params())
    stored.state = {"source": source} | _neighborhood(state, owner["metric"])
    if stored.name == "KNNRegressor":
        stored.state["classes"] = None


def _metric_state(state: Export, parameters: dict[str, Any]) -> Export:
    pairing = _neighborhood(state, state["metric"]) if state["window"]["arrivals"] else None
    return _metric(state["metric"], parameters) | {"pairing": pairing}


def _metric(metric: Export, parameters: dict[str, Any]) -> Export:
    width = width_of(metric)
    n = len(metric["mean"]) if "mean" in metric else width
    # Once it has learned, a model downstream depends on the cut that it had.
    has_scatter = parameters.get("n_components") is not None and not metric["samples"]
    scatter = {"sums": np.zeros((2, n * (n + 1) // 2)), "totals": np.zeros(2)}
    additions = {
        "scales": _scales(metric["scales"], width),
        "average": None,
        "mean_threshold": 1.0,
        "odds": {
            "logs": np.zeros((2, 256)),
            "counts": np.zeros(2, np.int64),
            "frequencies": np.zeros(2),
        },
        "rehearsal": None,
        "scatter": scatter if has_scatter else None,
        "subspace": np.zeros((0, 0)),
        "next_renewal": 1,
    }
    state = {"features": metric["features"], "metric": metric | additions, "pairing": None}
    standardizes = parameters.get("standardize", parameters.get("adaptive", True))
    return state | {"wild": None} if standardizes else state


def _scales(scales: Export, width: int) -> Export:
    """The moments included the zeros, but for the latest run of them, and left out one value."""
    fields = Fields(scales, "state.scales")
    table, scaler = fields.array("table", (width, 6), low=0, high=1e150), fields.section("scaler")
    total, unit = scaler.real("total", 0), scaler.real("unit", 1)
    weight, mean, squares, current, held, held_weight = scaler.array("table", (width, 6)).T
    least = np.min([weight, squares, current, held_weight], initial=0)
    scaler.require(least >= 0, "table", "has a negative weight")
    with np.errstate(all="ignore"):
        for value, more in (0, np.maximum(total - current, 0)), (held, held_weight):
            shift = np.nan_to_num((value - mean) * (more / (weight + more)))
            squares = squares + weight * (value - mean) * shift
            mean, weight = mean + shift, weight + more
        # The share of values that are not zero: as counted, but no less than the moments allow.
        age = np.maximum(fields.integer("rows") - table[:, 2], 0)
        present = table[:, 1] * unit * FORGETTING**age
        share = np.fmax(1 - (total - present) / weight, 1 / (1 + squares / weight / mean**2))
        share = np.where(share < 1 - 1e-6, share.clip(1e-6), 1)
        squares = np.maximum(squares - weight * mean**2 * (1 / share - 1), 0)
        sums = [weight * share, mean * unit / share, squares, np.maximum(total - weight, 0)]
    scaler.require(np.isfinite(sums).all(), "table", "is out of range")
    (index := NameIndex()).add_all(list(range(width)))
    moments = Standardizer(index)
    moments.assign(total / unit, np.transpose(sums) / unit)
    return scales | {
        "moments": moments.dump(),
        "wild": None,
        "table": np.delete(table, 1, axis=1),
        "column_gaps": np.zeros((0, 2)),
    }


def _neighborhood(state: Export, metric: Export) -> Export:
    window, snapshot = _window(state["window"]), state["search"]
    if state["epoch"] != metric["epoch"]:
        is_evicted = metric["reborn"] > state["epoch"]
        window["values"] = np.where(is_evicted[window["slots"]], 0, window["values"])
    stand_ins = np.tile([-np.finfo(float).max, np.finfo(float).max, 0, 0], (width_of(metric), 1))
    return {
        "classes": state["classes"],
        "typical_weight": 1.0,
        "lag": 0,
        "window": window,
        "tags": {"keys": None, "asides": None},
        "search": {
            "current": snapshot | {"stand_ins": stand_ins, "partition": None},
            "coming": None,
            "progress": 0,
            "age": window["arrivals"] - snapshot["taken_at"],
        },
        "vote": state["vote"],
    }


def _window(ring: Export) -> Export:
    """Row t lay at position t mod the size, and only the entries were in order of age."""
    arrivals, count = Fields(ring, "state.window").integer("arrivals"), len(ring["targets"])
    stamps = np.arange(arrivals - count, arrivals)
    positions = (stamps % max(count, 1)).astype(np.int32)
    return ring | {
        "positions": positions,
        "vacant": np.zeros(0, np.int32),
        "stamps": stamps,
        "targets": ring["targets"][positions],
        "weights": np.ones(count),
        "present": None,
        "lengths": ring["lengths"][positions].astype(np.int32),
    }
