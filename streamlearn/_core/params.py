"""Checks of constructor arguments. Each raises a ValueError that names what is allowed."""

import math
import numbers
import secrets
from collections.abc import Collection, Hashable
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


def share(name: str, value: Any) -> float:
    """A number strictly between 0 and 1."""
    if not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must be a number between 0 and 1, such as 0.9, not {value!r}")
    return float(value)


def nominal(value: Any) -> Any:
    """`nominal_attributes`: None, "auto", or the names of features, which become a list."""
    if value is None or (isinstance(value, str) and value == "auto"):
        return value
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        names = [name.item() if isinstance(name, np.integer | np.str_) else name for name in value]
        if all(isinstance(name, Hashable) for name in names):
            return sorted(names, key=repr) if isinstance(value, set | frozenset) else names
    raise ValueError(
        f'nominal_attributes must be None, "auto" or a list of feature names, not {value!r}'
    )


def random_state(seed: Any) -> int:
    """The start of the generator in random.pxd: the seed, or fresh entropy for None."""
    return secrets.randbits(64) if seed is None else integer("seed", seed, 0, 2**64 - 1)
