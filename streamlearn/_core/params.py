"""Checks of constructor arguments. Each raises a ValueError that names what is allowed."""

import math
import numbers
import secrets
from collections.abc import Collection
from typing import Any

import numpy as np


def choice(name: str, value: Any, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def integer(name: str, value: Any, low: int = 1, high: int = 2**31 - 1) -> int:
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_integer or not low <= value <= high:
        raise ValueError(f"{name} must be an integer from {low} to {high}, not {value!r}")
    return int(value)


def real(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, above: bool = False
) -> float:
    """A finite number from `low` to `high`; with `above`, `low` itself is refused."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_real and low <= value <= high and abs(value) < 1e300) or (above and value == low):
        allowed = f"above {low:g}" if above else f"of at least {low:g}"
        if high < math.inf:
            allowed += f" and at most {high:g}"
        raise ValueError(f"{name} must be a finite number {allowed}, not {value!r}")
    return float(value)


def random_state(seed: Any) -> int:
    """The start of the generator in random.pxd: the seed, or fresh entropy for None."""
    return secrets.randbits(64) if seed is None else integer("seed", seed, 0, 2**64 - 1)
