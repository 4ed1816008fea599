"""Older formats of the features and far values that all learners of rows keep."""

from typing import Any

import numpy as np

from streamlearn._core.fields import Fields
from streamlearn.persist._upgrades.stored import Stored

# Format 2 kept a "hull" of each feature, and a "sketch" of each that had varied. Their columns:
_LEAST, _MOST, _AGE, _SKIPPED, _N_HULL = 0, 1, 2, 4, 5
_BULK, _N_SAMPLED, _MEAN, _N_WILD, _BLOCK, _N_SKETCH = slice(0, 2), 5, 7, 9, slice(15, 31), 31
_TAKE_CATEGORIES = ("linear_model", "metric_learning")


def from_format_1(stored: Stored) -> None:
    pass


def from_format_2(stored: Stored) -> None:
    """Every learner that can take categories now does, and knows its first row's columns."""
    if stored.family in _TAKE_CATEGORIES or stored.name == "MultiLabelM3N":
        _add_columns(stored.state, stored.family == "metric_learning")


def _add_columns(state: dict[str, Any], names_zeros: bool) -> None:
    for key, value in state.items():
        if key == "features" and isinstance(value, dict) and "free" in value:
            _describe_columns(value, names_zeros)
        elif isinstance(value, dict):
            _add_columns(value, names_zeros)


def _describe_columns(features: dict[str, Any], names_zeros: bool) -> None:
    """Only a learner that gave a zero its slot has its features in the first row's order."""
    names, none = features["names"], np.zeros(0, np.int32)
    of_numbers = {
        "columns": {"names": [], "slots": none, "free": none},
        "column_ids": np.full(len(names), -1, np.int32),
        "held_number": np.ones(len(names), np.int32),
        "tallies": np.zeros((0, 3), np.int64),
        "waiting": [],
    }
    found = features.setdefault("categories", of_numbers)
    pairs = zip(names, found["column_ids"], strict=False)
    columns = list(dict.fromkeys(name[0] if column >= 0 else name for name, column in pairs))
    is_known = names_zeros and not any(isinstance(name, int) for name in columns)
    found["first_columns"] = columns if is_known else []
    found["appearances"] = np.ones(len(found["waiting"]), np.int32)
    found["presence"] = {"n_rows": 0, "table": np.zeros((0, 3), np.int64)}


def width_of(state: dict[str, Any]) -> int:
    """How many slots a stored learner of rows has."""
    return len(state["features"]["slots"]) + len(state["features"]["free"])


def ranges_from_wild(wild: dict[str, Any] | None, width: int) -> dict[str, Any]:
    """Format 3's `FeatureRanges` from format 2's `WildValues`, or from none.

    The cuts hold all that the old rule took as ordinary, so such rows get the answers that they
    got. The sample is the old one.
    """
    cuts, records, sampled = np.zeros((width, 3)), np.zeros((width, 8)), np.zeros(0)
    if wild is not None:
        hulls, slots, sketches = _read_wild(wild, width)
        order = np.argsort(slots)
        slots, sketches = slots[order], sketches[order]
        least, most = hulls[slots, _LEAST], hulls[slots, _MOST]
        low, high = sketches[:, _BULK].T
        counts = np.clip(sketches[:, _N_SAMPLED], 0, 16).astype(int)
        median = np.clip((low + high) / 2, least, most)
        reach = np.maximum(12.5 * (high - low), 1.01 * np.maximum(most - median, median - least))
        is_often_zero = hulls[slots, _AGE] + hulls[slots, _SKIPPED] < wild["n_rows"]
        reach = np.maximum(reach, 4 * is_often_zero * np.abs(median))
        cuts[slots, 0], cuts[slots, 1] = median, reach * (counts == 16)
        records[slots, 0], records[slots, 4] = counts, sketches[:, _N_WILD]
        sampled = sketches[:, _BLOCK][np.arange(16) < counts[:, None]]
    return {"n_rows": 0, "has_warned": False, "cuts": cuts, "records": records, "sampled": sampled}


def guard_from_wild(wild: dict[str, Any] | None, n_targets: int, width: int) -> dict[str, Any]:
    """Format 3's `TargetGuard` from the `WildValues` of format 2's targets, or from none."""
    records = np.zeros((n_targets, 14))
    if wild is not None:
        hulls, targets, sketches = _read_wild(wild, n_targets)
        records[targets, 1] = sketches[:, _N_WILD]
        settled = sketches[:, _N_SAMPLED] >= 12
        targets, sketches = targets[settled], sketches[settled]
        weight, mean, squares = sketches[:, _MEAN - 1 : _MEAN + 2].T
        records[targets, 0] = sketches[:, _N_SAMPLED]
        records[targets, 3:5] = hulls[targets, : _MOST + 1]
        records[targets, 5:8] = np.transpose([weight, mean, squares / np.maximum(weight, 1)])
    return {
        "n_targets": n_targets,
        "n_watched": 0.0,
        "has_warned": False,
        "records": records,
        "openings": np.zeros((n_targets, 12)),
        "clues": np.zeros((width, 5)),
    }


def _read_wild(wild: dict[str, Any], width: int) -> tuple[Any, Any, Any]:
    fields = Fields(wild, "state.wild")
    slots = fields.array("sketched", (None,), np.int32, low=0, high=width - 1)
    sketches = fields.array("sketches", (len(slots), _N_SKETCH))
    return fields.array("hulls", (width, _N_HULL)), slots, sketches
