"""A window's rows as a file holds them: without loss, in as few bytes as plain arrays allow."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.fields import Fields
from streamlearn._core.values import LARGEST


class Rows(NamedTuple):
    """The rows in the order in which they will leave, with their entries end to end."""

    arrivals: int
    positions: NDArray[np.int32]
    vacant: NDArray[np.int32]
    stamps: NDArray[np.int64]
    targets: NDArray[np.float64]
    weights: NDArray[np.float64]
    lengths: NDArray[np.int32]
    slots: NDArray[np.int32]
    values: NDArray[np.float64]


def packed(rows: Rows) -> dict[str, Any]:
    exported = {
        "arrivals": rows.arrivals,
        "positions": rows.positions,
        "vacant": rows.vacant,
        "stamps": rows.stamps,
        "targets": narrowed(rows.targets),
        "weights": narrowed(rows.weights),
        "values": narrowed(rows.values),
    }
    count, width = len(rows.lengths), int(rows.slots.max(initial=0)) + 1
    if count * width // 8 >= rows.slots.nbytes:
        return exported | {"present": None, "lengths": rows.lengths, "slots": rows.slots}
    present = np.zeros((count, width), bool)
    present[np.repeat(np.arange(count, dtype=np.int32), rows.lengths), rows.slots] = True
    return exported | {"present": np.packbits(present, axis=1)}


def unpacked(fields: Fields) -> Rows:
    arrivals = fields.integer("arrivals")
    positions = fields.array("positions", (None,), np.int32)
    vacant = fields.array("vacant", (None,), np.int32)
    count, used = len(positions), np.sort(np.concatenate([positions, vacant]))
    fields.require((used == np.arange(len(used))).all(), "positions", "repeat or leave gaps")
    stamps = fields.array("stamps", (count,), np.int64, low=0, high=arrivals - 1)
    fields.require(np.diff(np.sort(stamps)).all(), "stamps", "repeat")
    if fields.raw("present") is None:
        lengths = fields.array("lengths", (count,), np.int32, low=0)
        slots = checked_slots(fields, lengths)
    else:
        present = np.unpackbits(fields.array("present", (count, None), np.uint8), axis=1).view(bool)
        lengths = present.sum(axis=1, dtype=np.int32)
        slots = np.broadcast_to(np.arange(present.shape[1], dtype=np.int32), present.shape)[present]
    return Rows(
        arrivals,
        positions,
        vacant,
        stamps,
        widened(fields, "targets", (count,), low=-LARGEST, high=LARGEST),
        widened(fields, "weights", (count,), low=5e-324, high=LARGEST),
        lengths,
        slots,
        widened(fields, "values", slots.shape, low=-LARGEST, high=LARGEST, missing=True),
    )


def narrowed(array: NDArray[np.float64]) -> NDArray[Any]:
    """In single precision, if that loses nothing."""
    with np.errstate(over="ignore", under="ignore"):
        single = array.astype(np.float32)
    return single if np.array_equal(single, array, equal_nan=True) else array


def widened(fields: Fields, name: str, shape: tuple[int, ...], **checks: Any) -> NDArray[Any]:
    """A checked field that `narrowed` wrote, in double precision."""
    is_single = getattr(fields.raw(name), "dtype", None) == np.dtype(np.float32)
    array = fields.array(name, shape, np.float32 if is_single else np.float64, **checks)
    return array.astype(np.float64, copy=False)


def checked_slots(fields: Fields, lengths: NDArray[np.int32]) -> NDArray[np.int32]:
    """The slots of rows of these lengths, end to end. The caller checks that none is too high."""
    slots = fields.array("slots", (int(lengths.sum()),), np.int32, low=0, high=2**31 - 2)
    ranks = np.repeat(np.arange(len(lengths)), lengths) * 2**31 + slots
    fields.require((np.diff(ranks) > 0).all(), "slots", "do not ascend within a row")
    return slots
