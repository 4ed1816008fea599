"""The entries of a `Part`'s table of fields.

    FIELDS = (
        Child("features"),
        Axis("slots", "features.width"),
        Integer("clock"),
        Array("stamps", ("slots",), np.int64, low=0, high="clock"),
        Array("scratch", ("slots", 2), stored=False),
    )

Fields load in order. A bound or a length is a number, or the name of an attribute that is set by
then: a parameter, a property or an earlier field. A length may also name an `Axis`.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamlearn._core.fields import Fields


def _resolved(bound: float | str, part: object) -> Any:
    return attrgetter(bound)(part) if isinstance(bound, str) else bound


@dataclass(frozen=True)
class Axis:
    """Names a length for the arrays of this part and of all its children."""

    name: str
    length: str
    stored: ClassVar[bool] = False


@dataclass(frozen=True)
class Child:
    """A `Part` that the constructor built, or None, or an object with `export` and `restore`."""

    name: str
    stored: ClassVar[bool] = True


@dataclass(frozen=True)
class Array:
    """A C-ordered array with spare room, which holds `fill`. `missing` allows NaN.

    One that is not `stored` is scratch or is derived: it only grows and is cleared. One that is not
    `by_position` is a list as long as the axis, which `clear` leaves to `after_clear`.
    """

    name: str
    axes: tuple[int | str, ...]
    dtype: DTypeLike = np.float64
    _: KW_ONLY
    low: float | str = -math.inf
    high: float | str = math.inf
    fill: float = 0
    missing: bool = False
    stored: bool = True
    by_position: bool = True

    def lengths(
        self, part: object, axes: Mapping[Any, Any], default: int | None = None
    ) -> tuple[int, ...]:
        """The lengths in use. `default` stands for an axis that only a parent knows."""

        def length(axis: int | str) -> int:
            if axis in axes:
                owner, getter = axes[axis]
                return getter(owner)
            try:
                return _resolved(axis, part)
            except AttributeError:
                if default is None:
                    raise
                return default

        return tuple(map(length, self.axes))

    def read(self, fields: Fields, part: object, lengths: tuple[int, ...]) -> NDArray[Any]:
        low, high = _resolved(self.low, part), _resolved(self.high, part)
        return fields.array(
            self.name, lengths, self.dtype, low=low, high=high, missing=self.missing
        )


@dataclass(frozen=True)
class Value:
    """Any plain value. Its attribute is a property, whose getter copies and whose setter checks.

    It serves what is stored in another shape than it has in memory. The setter gets the `Fields`.
    """

    name: str
    stored: ClassVar[bool] = True

    def exported(self, value: Any) -> Any:
        return value

    def read(self, fields: Fields, part: object) -> Any:
        return fields


@dataclass(frozen=True)
class Flag(Value):
    def read(self, fields: Fields, part: object) -> bool:
        return fields.flag(self.name)


@dataclass(frozen=True)
class Integer(Value):
    low: int | str = 0
    high: int | str = 2**62

    def read(self, fields: Fields, part: object) -> int:
        return fields.integer(self.name, _resolved(self.low, part), _resolved(self.high, part))


@dataclass(frozen=True)
class Real(Value):
    low: float | str = -math.inf
    high: float | str = math.inf

    def read(self, fields: Fields, part: object) -> float:
        return fields.real(self.name, _resolved(self.low, part), _resolved(self.high, part))


@dataclass(frozen=True)
class Names(Value):
    """A list of distinct, hashable names."""

    def exported(self, value: list[Hashable]) -> list[Hashable]:
        return list(value)

    def read(self, fields: Fields, part: object) -> list[Hashable]:
        return fields.names(self.name)


def Seed(name: str) -> Integer:
    """The state of the generator in `random.pxd`."""
    return Integer(name, 0, 2**64 - 1)


Field = Axis | Child | Array | Value
