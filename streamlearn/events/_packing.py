"""Lists of events as arrays, and back. What comes back has been checked."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamlearn._core.fields import Fields

# As the structs of `event.pxi`
TOKEN = np.dtype([("key", np.uint64), ("group", np.int32), ("amount", np.float32)])
ANSWER = np.dtype([("base", np.float64), ("parts", np.float64, 3), ("given", np.float64)])

_SIGNED = ("time", "low", "high", "target", "due")
_UNSIGNED = ("experience", "spread", "confidence", "weight", "delay", "rank")
_NUMBERS = dict.fromkeys(_SIGNED + _UNSIGNED, np.float64) | {
    "fingerprint": np.uint64,
    "serial": np.int64,
    "outcome": np.int64,
}
_OBJECTS = ("key", "moment", "caption")
_ITEM_SIZES = {"features": 4, "tokens": TOKEN.itemsize, "answers": ANSWER.itemsize}


class Bounds(NamedTuple):
    """What the model has, and its events may therefore name."""

    n_groups: int
    n_features: int
    n_outputs: int
    n_outcomes: int


def packed(events: list[Any]) -> dict[str, Any]:
    def each(name: str) -> list[Any]:
        return [getattr(event, name) for event in events]

    stored: dict[str, Any] = {name: each(name) for name in _OBJECTS}
    stored |= {name: np.array(each(name), dtype) for name, dtype in _NUMBERS.items()}
    for name, size in _ITEM_SIZES.items():
        stored[f"n_{name}"] = np.array([len(part) // size for part in each(name)], np.int64)
    tokens = np.frombuffer(b"".join(each("tokens")), TOKEN)
    return stored | {
        "features": np.frombuffer(b"".join(each("features")), np.float32),
        "answers": np.frombuffer(b"".join(each("answers")), np.float64),
        "token_keys": tokens["key"].copy(),
        "token_groups": tokens["group"].copy(),
        "token_amounts": tokens["amount"].copy(),
    }


def unpacked(fields: Fields, bounds: Bounds, new_event: Callable[[], Any]) -> list[Any]:
    n = len(fields.array("serial", (None,), np.int64))
    columns = _checked_numbers(fields, n, bounds) | _checked_arrays(fields, n, bounds)
    for name in _OBJECTS:
        columns[name] = fields.raw(name)
        fields.require(type(columns[name]) is list and len(columns[name]) == n, name, "is cut")
    events = [new_event() for _ in range(n)]
    for name, column in columns.items():
        for event, value in zip(events, column, strict=True):
            setattr(event, name, value)
    return events


def _checked_numbers(fields: Fields, n: int, bounds: Bounds) -> dict[str, list[Any]]:
    lows = dict.fromkeys(_SIGNED, -np.inf)
    highs = {"rank": 1.0, "outcome": bounds.n_outcomes - 1.0}
    if bounds.n_outputs > 1:
        lows["target"], highs["target"] = 0, bounds.n_outputs - 1
    return {
        name: fields.array(
            name, (n,), dtype, low=lows.get(name, 0), high=highs.get(name, np.inf)
        ).tolist()
        for name, dtype in _NUMBERS.items()
    }


def _checked_arrays(fields: Fields, n: int, bounds: Bounds) -> dict[str, list[Any]]:
    counts = {
        "features": fields.array("n_features", (n,), np.int64, low=0, high=bounds.n_features),
        "tokens": fields.array("n_tokens", (n,), np.int64, low=0, high=2**31),
        "answers": fields.array(
            "n_answers", (n,), np.int64, low=min(bounds.n_outputs, 2), high=bounds.n_outputs
        ),
    }
    n_features, n_tokens, n_answers = (int(count.sum()) for count in counts.values())
    keys = fields.array("token_keys", (n_tokens,), np.uint64)
    tokens = np.empty(n_tokens, TOKEN)
    tokens["key"] = keys
    tokens["group"] = fields.array(
        "token_groups", (n_tokens,), np.int32, low=0, high=bounds.n_groups - 1
    )
    tokens["amount"] = fields.array("token_amounts", (n_tokens,), np.float32)
    arrays = {
        "features": fields.array("features", (n_features,), np.float32, missing=True),
        "tokens": tokens,
        "answers": fields.array("answers", (n_answers * ANSWER.itemsize // 8,)),
    }
    return {
        name: _cut(array.tobytes(), counts[name] * _ITEM_SIZES[name])
        for name, array in arrays.items()
    }


def _cut(whole: bytes, sizes: Any) -> list[bytes]:
    ends = np.cumsum(sizes).tolist()
    return [whole[end - size : end] for end, size in zip(ends, sizes.tolist(), strict=True)]
