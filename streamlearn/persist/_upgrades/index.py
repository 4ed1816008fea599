"""Older formats of `SimilarityIndex`, which was a neighbour model until format 3.

This runs last, and so finds the state as that of a neighbour model of the next format.
"""

from typing import Any

import numpy as np
from scipy import sparse

from streamlearn._core.batch import Batch
from streamlearn._core.categories import Category
from streamlearn._core.features import FeatureIndex
from streamlearn._core.fields import Fields
from streamlearn.metric_learning import MDML, _packing
from streamlearn.metric_learning._store.store import Store
from streamlearn.persist._upgrades.stored import Stored

_DEFAULT_CAPACITY = 1_000_000


def from_format_1(stored: Stored) -> None:
    pass


def from_format_2(stored: Stored) -> None:
    """A metric that the user gave, or that has had feedback, stays on with its window."""
    if stored.name != "SimilarityIndex":
        return
    parameters, old = stored.parameters, stored.state
    rows = _packing.unpacked(Fields(old["neighborhood"]["rows"], "state.window"))
    tags, positions = old["neighborhood"]["tags"]["by_position"], rows.positions.tolist()
    keys, left_out = (
        [tags[name][at] if at < len(tags[name]) else None for at in positions]
        for name in ("keys", "left_out")
    )
    store = Store("euclidean", None, 0, parameters["nominal_attributes"])
    store.add_many(_batch(old, rows, left_out), keys, [None] * len(keys))
    stored.state, stored.parameters = store.export(), dict(parameters)
    if parameters["capacity"] == _DEFAULT_CAPACITY:
        stored.parameters["capacity"] = None
    if parameters["metric"] is None and old["metric_state"]["metric"]["rule"]["steps"]:
        stored.parameters["metric"] = MDML(seed=parameters["seed"])
    if not isinstance(stored.parameters["metric"], str | None):
        serials = {position: serial for serial, position in enumerate(positions)}
        tags["keys"] = [serials.get(at) for at in range(max(positions, default=-1) + 1)]
        stored.state["stored_window"] = old


def _batch(old: dict[str, Any], rows: _packing.Rows, left_out: list[Any]) -> Batch:
    """The window's rows, with the categories that had no slot, and a dense row's zeros."""
    exported, features = old["metric_state"]["features"], FeatureIndex()
    features.restore(Fields(exported, "state.features"))
    names = [features.name(slot) for slot in range(features.width)]
    n_rows, held = len(rows.lengths), exported["categories"]["held_number"] > 0
    is_sparse = old["neighborhood"]["search"]["current"]["sparse"]
    numbers = features.slots()[held & (not is_sparse)]
    added: dict[Category, int] = {}
    marks = [
        (row, _slot(Category(*cell), features, added))
        for row, cells in enumerate(left_out)
        for cell in cells or ()
    ]
    every, is_entry = np.arange(n_rows), rows.values != 0
    parts = (
        (rows.values[is_entry], np.repeat(every, rows.lengths)[is_entry], rows.slots[is_entry]),
        (np.zeros(n_rows * len(numbers)), np.repeat(every, len(numbers)), np.tile(numbers, n_rows)),
        (np.ones(len(marks)), *np.array(marks, int).reshape(-1, 2).T),
    )
    values, *places = map(np.concatenate, zip(*parts, strict=True))
    return Batch(
        [*names, *added], sparse.csr_array((values, places), (n_rows, len(names) + len(added)))
    )


def _slot(name: Category, features: FeatureIndex, added: dict[Category, int]) -> int:
    slot = features.find(name)
    return slot if slot >= 0 else added.setdefault(name, features.width + len(added))
