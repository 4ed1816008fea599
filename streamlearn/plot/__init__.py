"""Pictures of what a model has learned. Needs matplotlib, from the `plot` extra."""

import importlib
from typing import Any

_MODULES = {
    "_metric": ("spectrum", "importances", "embedding"),
    "_linear": ("path", "weights", "curves"),
    "_topics": ("top_words", "topic_shares"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
