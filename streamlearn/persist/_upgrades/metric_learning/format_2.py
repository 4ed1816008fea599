"""Format 2, in which every feature was in the matrix, and wild values counted as missing."""

from typing import Any

import numpy as np

from streamlearn._core.fields import Fields
from streamlearn.metric_learning import _packing
from streamlearn.persist._upgrades import reading
from streamlearn.persist._upgrades.metric_learning import votes
from streamlearn.persist._upgrades.stored import Stored

Export = dict[str, Any]


def from_format_2(stored: Stored) -> None:
    state = stored.state
    if "source" not in state:
        stored.state = _metric_state(state)
        return
    stored.state = {
        "metric_state": _metric_state(state["source"]),
        "neighborhood": _neighborhood(state, reading.width_of(state["source"])),
    }


def _metric_state(state: Export) -> Export:
    width, old = reading.width_of(state), state["metric"]
    n = len(old["mean"]) if "mean" in old else width  # a kernel has dimensions of its own
    standardizes, scatter = "wild" in state, old["scatter"]
    wild = state["wild"] if standardizes else old["scales"]["wild"]
    metric = old | {
        "scales": _scales(old["scales"], reading.ranges_from_wild(wild, width)),
        "coupling": {"count": n, "members": np.arange(n, dtype=np.int32)},
        "iterate": _spectrum(old["spectrum"]),
        "average": old["average"] and _spectrum(old["average"]),
        "rehearsal": _rehearsal(old["rehearsal"]) if standardizes else None,
        "has_scatter": scatter is not None,
        "scatter": scatter and scatter | {"triangles": scatter["sums"]},
    }
    if "mean" in old:
        metric["basis_arrays"] = old | {"points": old["basis"]}
    paired = state["pairing"] and _neighborhood(state["pairing"], width)
    return {"features": state["features"], "metric": metric, "paired": paired}


def _scales(scales: Export, ranges: Export) -> Export:
    table = Fields(scales, "state.scales").array("table", (None, 5))
    return scales | {
        "ranges": ranges,
        "units": table[:, 0],
        "last_seen": table[:, 1],
        "gaps": table[:, 2:4],
        "relevance": table[:, 4],
    }


def _spectrum(spectrum: Export) -> Export:
    rank, length = Fields(spectrum, "state.spectrum").array("vectors", (None, None)).shape
    deferred = spectrum["basis"] is not None
    basis = spectrum["basis"] if deferred else np.zeros((0, length))
    return spectrum | {"deferred": deferred, "rank": rank, "length": length, "basis": basis}


def _rehearsal(old: Export | None) -> Export:
    old = old or {
        "counts": np.zeros(2, np.int64),
        "run_kind": False,
        "run_length": 0,
        "random": 0,
        "lengths": np.zeros(512, np.int32),
        "slots": np.zeros(0, np.int32),
        "values": np.zeros(0),
    }
    return old | {"entries": old}


def _neighborhood(old: Export, width: int) -> Export:
    rows = _packing.unpacked(Fields(old["window"], "state.window"))
    search, tags = old["search"], {}
    for name, former in ("keys", "keys"), ("left_out", "asides"):
        tagged = dict(zip(rows.positions.tolist(), old["tags"][former] or (), strict=False))
        tags[name] = [tagged.get(at) for at in range(max(tagged, default=-1) + 1)]
    return {
        "typical_weight": old["typical_weight"],
        "classes": old["classes"],
        "rows": old["window"],
        "tags": {"by_position": tags},
        "search": search
        | {
            "lag": old["lag"],
            "current": _snapshot(search["current"]),
            # One that has not begun is never used.
            "coming": _snapshot(search["coming"] or search["current"] | {"partition": None}),
        },
        "vote": votes.converted(old["vote"], rows, old["classes"] is None, width),
    }


def _snapshot(old: Export) -> Export:
    lowest, highest, stand_ins, _ = Fields(old, "state.search").array("stand_ins", (None, 4)).T
    is_bounded = highest < np.finfo(float).max
    cuts = np.transpose([lowest / 2 + highest / 2, highest / 2 - lowest / 2, 0 * lowest])
    shifts = old["shifts"]
    dense = np.flatnonzero(shifts)[:64] if old["sparse"] else np.arange(len(shifts))
    partition = old["partition"] or {
        "n_groups": 0,
        "n_opened": 0,
        "typical_cost": 0.0,
        "centres": np.zeros(0, np.float32),
        "groups": None,
    }
    return old | {
        "width": len(stand_ins),
        "n": len(shifts),
        "n_coupled": len(shifts),
        "rank": len(old["gains"]),
        "n_dense": len(dense),
        "cuts": cuts * is_bounded[:, None],
        "stand_ins": stand_ins,
        "shifts": shifts * np.isin(np.arange(len(shifts)), dense),
        "dense": dense.astype(np.int32),
        "partition": partition | {"height": len(dense)},
        "groups": partition["groups"],
    }
