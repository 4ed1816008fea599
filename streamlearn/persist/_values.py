"""Parameters, names and arrays as JSON, with their types kept.

JSON's own types stand for themselves. Any other is an object with one key, such as
`{"$tuple": ["a", 1]}`.
"""

import datetime
import decimal
import fractions
import inspect
import json
import math
import uuid
import zoneinfo
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.learner import Learner
from streamlearn.penalties import Penalty
from streamlearn.persist import _classes, _pandas_values
from streamlearn.persist._archive import DTYPES

_CLOCK = ("hour", "minute", "second", "microsecond", "tzinfo", "fold")
_DAY = ("year", "month", "day")
_NUMPY_KINDS = "biufUSmM"


def _attributes(*names: str) -> Callable[[Any], list[Any]]:
    return lambda value: [getattr(value, name) for name in names]


def _folded(cls: Any) -> Callable[..., Any]:
    return lambda *parts: cls(*parts[:-1], fold=parts[-1])


def _numpy_parts(scalar: Any) -> list[Any]:
    if scalar.dtype.kind in "US":
        return [scalar.dtype.kind, scalar.item()]
    return [
        scalar.dtype.str[1:],
        (scalar.astype(np.int64) if scalar.dtype.kind in "mM" else scalar).item(),
    ]


def _numpy_scalar(code: str, value: Any) -> Any:
    if code in ("U", "S"):
        return np.str_(value) if code == "U" else np.bytes_(bytes.__bytes__(value))
    if code[0] not in "biufmM" or np.dtype(code).kind != code[0]:
        raise ValueError(f"{code[:20]!r} is not a type of number")
    return np.array(value, code).reshape(())[()]


# For each type: how to take a value apart, and how to make it again from those parts.
_TYPES: dict[type, tuple[Callable[[Any], list[Any]], Callable[..., Any]]] = {
    tuple: (list, lambda *items: items),
    set: (list, lambda *items: set(items)),
    frozenset: (list, lambda *items: frozenset(items)),
    dict: (
        lambda table: [list(table), list(table.values())],
        lambda k, v: dict(zip(k, v, strict=True)),
    ),
    int: (lambda number: [hex(number)], lambda text: int(text, 16)),
    float: (lambda number: [number.hex()], float.fromhex),
    complex: (_attributes("real", "imag"), complex),
    bytes: (lambda text: [text.hex()], bytes.fromhex),
    decimal.Decimal: (lambda number: [str(number)], decimal.Decimal),
    fractions.Fraction: (
        _attributes("numerator", "denominator"),
        lambda n, d: fractions.Fraction(n, int(d)),
    ),
    uuid.UUID: (lambda name: [name.hex], lambda text: uuid.UUID(text)),
    datetime.date: (_attributes(*_DAY), datetime.date),
    datetime.time: (_attributes(*_CLOCK), _folded(datetime.time)),
    datetime.datetime: (_attributes(*_DAY, *_CLOCK), _folded(datetime.datetime)),
    datetime.timedelta: (_attributes("days", "seconds", "microseconds"), datetime.timedelta),
    datetime.timezone: (lambda zone: [zone.utcoffset(None)], datetime.timezone),
    zoneinfo.ZoneInfo: (_attributes("key"), zoneinfo.ZoneInfo),
}
_MAKERS: dict[str, Callable[..., Any]] = {
    **{f"${cls.__name__}": make for cls, (_, make) in _TYPES.items()},
    **{f"${name}": make for name, (_, make) in _pandas_values.TYPES.items()},
    "$numpy": _numpy_scalar,
    "$function": _classes.function_named,
    "$learner": lambda name, parameters: _classes.learner_named(name)(**parameters),
    "$penalty": lambda name, parameters: _classes.penalty_named(name)(**parameters),
}


class Encoder:
    """Turns values into JSON's types, and gathers their arrays."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []

    def encode_whole(self, value: Any, place: str) -> Any:
        try:
            return self.encode(value, place)
        except RecursionError:
            raise _classes.Unstorable(
                f"a value in {place} is nested too deeply for a model file: use allow_pickle=True"
            ) from None

    def encode(self, value: Any, place: str) -> Any:
        kind = type(value)
        if value is None or kind is str or kind is bool:
            return value
        if (kind is int and abs(value) < 2**64) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [item if type(item) is str else self.encode(item, place) for item in value]
        if kind is np.ndarray:
            return self._array(value, place)
        if isinstance(value, Mapping) and kind.__hash__ is None:
            if all(type(key) is str and not key.startswith("$") for key in value):
                return {key: self.encode(item, f"{place}.{key}") for key, item in value.items()}
            kind = dict
        tag, parts = _take_apart(value, kind, place)
        parts = self.encode(parts, place)
        # The order of a set differs between processes.
        return {tag: sorted(parts, key=json.dumps) if kind in (set, frozenset) else parts}

    def _array(self, array: NDArray[Any], place: str) -> Any:
        dtype = array.dtype.newbyteorder("<")
        if dtype.str not in DTYPES:  # only a parameter can be such, as a list of names
            return self.encode(array.tolist(), place)
        self.arrays.append(np.asarray(array, dtype, order="C"))
        return {"$array": [len(self.arrays) - 1, dtype.str, list(array.shape)]}


def _take_apart(value: Any, kind: type, place: str) -> tuple[str, list[Any]]:
    if kind in _TYPES:
        return f"${kind.__name__}", _TYPES[kind][0](value)
    if kind.__module__.partition(".")[0] == "pandas" and kind.__name__ in _pandas_values.TYPES:
        return f"${kind.__name__}", _pandas_values.TYPES[kind.__name__][0](value)
    if isinstance(value, np.generic) and value.dtype.kind in _NUMPY_KINDS:
        if not isinstance(value, np.longdouble):
            return "$numpy", _numpy_parts(value)
    elif issubclass(kind, Learner | Penalty):
        name = _classes.name_of(value, place)
        parameters = {key: getattr(value, key) for key in inspect.signature(kind).parameters}
        return "$learner" if isinstance(value, Learner) else "$penalty", [name, parameters]
    elif inspect.isfunction(value):
        for name in _classes.FUNCTIONS:
            if _classes.function_named(name) is value:
                return "$function", [name]
    raise _classes.unstorable(value, place)


class Decoder:
    """The reverse of `Encoder`. It makes nothing but the types listed in this module."""

    def __init__(self, read_array: Callable[..., NDArray[Any]]) -> None:
        self._makers = _MAKERS | {"$array": read_array}

    def decode(self, value: Any) -> Any:
        if type(value) is list:
            return [item if type(item) is str else self.decode(item) for item in value]
        if type(value) is not dict:
            return value
        tag = next(iter(value), "")
        if not tag.startswith("$"):
            return {key: self.decode(item) for key, item in value.items()}
        if tag not in self._makers or len(value) != 1 or type(value[tag]) is not list:
            raise ValueError(f"{tag[:40]!r} does not introduce a known kind of value")
        return self._makers[tag](*self.decode(value[tag]))
