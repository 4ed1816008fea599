"""An index's items and feedback as a file holds them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.fields import Fields
from streamlearn._core.values import LARGEST
from streamlearn.metric_learning._store.feedback import Verdict, numbered

Table = tuple[NDArray[Any], NDArray[np.int32], NDArray[np.int64]]  # values, slots and starts


def _packed(table: Table) -> dict[str, Any]:
    """Rows that all have the same slots list them once."""
    values, slots, starts = table
    lengths = np.diff(starts).astype(np.int32)
    if len(lengths) and (lengths == lengths[0]).all():
        by_row = slots.reshape(len(lengths), lengths[0])
        slots = by_row[0] if (by_row == by_row[0]).all() else slots
    return {"lengths": lengths, "slots": slots.copy(), "values": values}


def unpacked(fields: Fields, in_use: NDArray[np.int32]) -> tuple[Any, Any, Any, bool]:
    """The values and the slots, each with one to spare; the starts; and if rows share slots."""
    lengths = fields.array("lengths", (None,), np.int32, low=0, high=len(in_use))
    starts = np.append(0, np.cumsum(lengths, dtype=np.int64))
    slots = fields.array("slots", (None,), np.int32)
    is_uniform = len(slots) != starts[-1]
    if is_uniform:
        fields.require(len(lengths) and (lengths == len(slots)).all(), "slots", "fit no row")
    fields.require(np.isin(slots, in_use).all(), "slots", "have no names")
    descents = np.flatnonzero(np.diff(slots) <= 0) + 1
    fields.require(np.isin(descents, starts).all(), "slots", "do not ascend within a row")
    dtype = np.float32 if getattr(fields.raw("values"), "dtype", None) == "f4" else np.float64
    values = fields.array("values", (starts[-1],), dtype, low=-LARGEST, high=LARGEST, missing=True)
    return np.append(values, dtype(0)), np.append(slots, np.int32(0)), starts, is_uniform


def packed_items(items: list[Any], table: Table) -> dict[str, Any]:
    return _packed(table) | {
        "serials": np.array([item.serial for item in items], np.int64),
        "keys": [item.key for item in items],
        "payloads": [item.y for item in items],
    }


def tags(fields: Fields, count: int, arrivals: int) -> Iterator[tuple[int, Any, Any]]:
    """Each item's serial number, key and payload."""
    serials = fields.array("serials", (count,), np.int64, low=0, high=arrivals - 1)
    fields.require((np.diff(serials) > 0).all(), "serials", "do not ascend")
    keys, payloads = fields.raw("keys"), fields.raw("payloads")
    for name, listed in ("keys", keys), ("payloads", payloads):
        fields.require(type(listed) is list and len(listed) == count, name, "do not fit the rows")
    Fields({"keys": [key for key in keys if key is not None]}).names("keys")
    return zip(serials.tolist(), keys, payloads, strict=True)


def packed_log(log: list[Verdict], table_of: Callable[[list[Any]], Table]) -> dict[str, Any]:
    rows, pairs = numbered(log)
    weights = np.array([verdict.weight for verdict in log], np.float64)
    return _packed(table_of(rows)) | {"pairs": pairs, "weights": weights}


def unpacked_log(fields: Fields, rows: list[Any]) -> list[Verdict]:
    pairs = fields.array("pairs", (None, 2), np.int64, low=0, high=len(rows) - 1)
    weights = fields.array("weights", (len(pairs),), low=-LARGEST, high=LARGEST)
    fields.require(weights.all(), "weights", "include a zero")
    verdicts = zip(pairs.tolist(), weights.tolist(), strict=True)
    return [Verdict(rows[query], rows[item], weight) for (query, item), weight in verdicts]
