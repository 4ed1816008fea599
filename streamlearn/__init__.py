"""Event logs, learned distances, structured sparsity, topics and sequences for river."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamlearn._core.progress import progress
    from streamlearn._sklearn import as_sklearn
    from streamlearn.persist import load, save

__all__ = ["as_sklearn", "load", "progress", "save"]
__version__ = "0.3.0"

_SUBMODULES = (
    "checks",
    "datasets",
    "events",
    "inference",
    "linalg",
    "linear_model",
    "metric_learning",
    "optim",
    "parallel",
    "penalties",
    "persist",
    "plot",
    "structured",
    "topics",
)
_HOMES = {
    "as_sklearn": "_sklearn",
    "load": "persist",
    "save": "persist",
    "progress": "_core.progress",
}


def __getattr__(name: str) -> Any:
    # On first use, so that kernels load without river and `plot` can stay optional.
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
