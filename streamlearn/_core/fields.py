"""Checked access to an exported state, so that no kernel ever sees a damaged one."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# Raised once between two releases, if any export changes. `persist` converts the older formats.
FORMAT_VERSION = 3


class Fields:
    """An exported state. Each getter checks its field, and raises ValueError naming it."""

    def __init__(self, exported: Any, path: str = "state") -> None:
        if not isinstance(exported, dict):
            raise ValueError(f"damaged model: {path} is not a table of fields")
        self._exported = exported
        self._path = path

    def __contains__(self, name: str) -> bool:
        return name in self._exported

    def require(self, condition: Any, name: str, fault: str) -> None:
        if not condition:
            raise ValueError(f"damaged model: {self._path}.{name} {fault}")

    def raw(self, name: str) -> Any:
        self.require(name in self._exported, name, "is missing")
        return self._exported[name]

    def section(self, name: str) -> "Fields":
        return Fields(self.raw(name), f"{self._path}.{name}")

    def flag(self, name: str) -> bool:
        value = self.raw(name)
        self.require(type(value) is bool, name, "is not true or false")
        return bool(value)

    def integer(self, name: str, low: int = 0, high: int = 2**62) -> int:
        value = self.raw(name)
        self.require(
            type(value) is int and low <= value <= high,
            name,
            f"is not an integer from {low} to {high}",
        )
        return int(value)

    def real(self, name: str, low: float = -math.inf, high: float = math.inf) -> float:
        value = self.raw(name)
        self.require(
            type(value) is float and math.isfinite(value) and low <= value <= high,
            name,
            f"is not a finite number from {low:g} to {high:g}",
        )
        return float(value)

    def array(
        self,
        name: str,
        shape: tuple[int | None, ...],
        dtype: DTypeLike = np.float64,
        *,
        low: float = -math.inf,
        high: float = math.inf,
        missing: bool = False,
    ) -> NDArray[Any]:
        """A writable C-ordered copy. None in `shape` is any size; `missing` lets NaN through."""
        value = self.raw(name)
        self.require(
            isinstance(value, np.ndarray) and value.dtype == dtype,
            name,
            f"is not an array of {np.dtype(dtype)}",
        )
        fits = value.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, value.shape, strict=True)
        )
        self.require(fits, name, f"has shape {value.shape}, not {shape}")
        present = value[~np.isnan(value)] if missing else value
        if present.size:
            least, most = present.min().item(), present.max().item()
            self.require(math.isfinite(least) and math.isfinite(most), name, "is not finite")
            self.require(low <= least and most <= high, name, f"leaves the range {low} to {high}")
        return np.array(value, order="C")

    def names(self, name: str) -> list[Hashable]:
        """A list of distinct, hashable names."""
        value = self.raw(name)
        try:
            distinct = type(value) is list and len(set(value)) == len(value)
        except TypeError:
            distinct = False
        self.require(distinct, name, "is not a list of distinct names")
        return list(value)
