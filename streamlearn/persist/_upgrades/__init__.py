"""All that is known of older formats: conversions from one format's export to the next one's.

A family's module has `from_format_1`, `from_format_2` and so on, and `reading` has the same for
what all families share. Each changes a `Stored` in place. Today's checks then run on the result,
so a conversion checks only what it computes with.
"""

import importlib
from typing import Any

from streamlearn._core.fields import FORMAT_VERSION
from streamlearn.persist._upgrades import ftrl, index, reading
from streamlearn.persist._upgrades.stored import Stored


def upgraded(
    learner: str, parameters: dict[str, Any], state: dict[str, Any], version: int
) -> Stored:
    """What `learner`, named as "family.Class", stored in an older format, as today's export."""
    family, _, name = learner.partition(".")
    conversions = importlib.import_module(f"{__name__}.{family}")
    stored = Stored(family, name, parameters, state)
    try:
        for older in range(version, FORMAT_VERSION):
            for module in (ftrl, conversions, reading, index):
                getattr(module, f"from_format_{older}")(stored)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"damaged model: its state is not one of format {version}") from error
    return stored
