"""Older formats of the FTRL tables, wherever in a state they are."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn.persist._upgrades.stored import Stored

SQUARES, FACTOR, Z = 0, 1, 3  # columns of a table


def _tables(fields: dict[str, Any], rate: Any) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each with its learning rate, which the nearest of its owners has."""
    rate = fields.get("rate", rate)
    if "table" in fields and "refreshed_at" in fields:
        yield fields, rate
    for child in list(fields.values()):
        if isinstance(child, dict):
            yield from _tables(child, rate)


def from_format_1(stored: Stored) -> None:
    """Under a constraint, answers came from the penalty's tangent."""
    for fields, rate in _tables(stored.state, stored.parameters.get("learning_rate")):
        if "slopes" in fields:
            table = fields["table"]
            factors, curvatures = table[:, FACTOR, None], 1 + np.sqrt(table[:, SQUARES, None])
            pull = table[:, Z:] + fields["total"] * factors * fields["slopes"]
            fields["settled"] = np.where(fields["dropped"], 0, -pull * factors * rate / curvatures)


def from_format_2(stored: Stored) -> None:
    for fields, _ in _tables(stored.state, None):
        n_rows, length = fields["table"].shape
        fields |= {"n_rows": n_rows, "n_outputs": length - Z}
