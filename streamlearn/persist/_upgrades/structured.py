"""Older formats of the taggers, parsers and multi-label models."""

from typing import Any

import numpy as np

from streamlearn.persist._upgrades import reading
from streamlearn.persist._upgrades.stored import Stored


def from_format_1(stored: Stored) -> None:
    """Every sample had a weight of 1, and arcs had no labels."""
    state = stored.state
    if stored.name == "DependencyParser":
        state["labels"] = []
        state["weights"]["weight_seen"] = float(state["weights"]["n_steps"])
    elif stored.name == "MultiLabelM3N":
        state["n_rows"] = state["biases"]["clock"]
        state["weight_seen"] = float(state["n_rows"])
    else:
        state["weight_seen"] = float(state["links"]["clock"])


def from_format_2(stored: Stored) -> None:
    state = stored.state
    if stored.name == "DependencyParser":
        weights = state["weights"]
        weights["first"], weights["second"] = weights.pop("0"), weights.pop("1", None)
        weights["n_rows"] = len(weights["keys"])
    elif stored.name == "MultiLabelM3N":
        state["ranges"] = reading.ranges_from_wild(state.pop("wild", None), reading.width_of(state))
        biases = state["biases"]
        state["far"] = biases | {"n_rows": 0, "table": biases["table"][:0]}
    else:
        state["weights"] = _chain_weights(state)
        state["selector"] = _chain_weights(state["scout"]) if "scout" in state else None


def _chain_weights(old: dict[str, Any]) -> dict[str, Any]:
    budget = old["budget"] | {"n_marked": len(old["budget"]["marked"])} if old["budget"] else None
    normalizer = _normalizer(old["pace"], old["links"]) if "pace" in old else None
    tables = {"emissions": old["emissions"], "links": old["links"]}
    return tables | {"budget": budget, "normalizer": normalizer}


def _normalizer(old: dict[str, Any], links: dict[str, Any]) -> dict[str, Any]:
    """No measurement was centred, which is as if its mean had been zero."""
    counts, squares = old["moments"][:, 0], old["moments"][:, 1]
    zeros = np.zeros(len(counts))
    table = np.column_stack([counts, zeros, squares / np.maximum(counts, 1), counts, zeros, zeros])
    names = "n_tokens", "squared_norms", "n_measurements"
    sums = dict(zip(names, old["counts"].tolist(), strict=True))
    far = {
        "n_places": 0,
        "owners": np.zeros(0, np.int32),
        "ranges": reading.ranges_from_wild(None, 0),
        "effects": links | {"n_rows": 0, "table": links["table"][:0]},
    }
    return sums | {"measurements": {"slots": old["rows"], "table": table}, "far": far}
