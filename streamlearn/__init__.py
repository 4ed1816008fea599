"""Learned distances, structured sparsity, topics and sequences for river."""

import importlib
from types import ModuleType

__version__ = "0.1.0"

_SUBMODULES = (
    "checks",
    "inference",
    "linalg",
    "linear_model",
    "metric_learning",
    "optim",
    "parallel",
    "penalties",
    "plot",
    "structured",
    "topics",
)


def __getattr__(name: str) -> ModuleType:
    # On first use, so that kernels load without river and `plot` can stay optional.
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
