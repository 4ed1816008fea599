"""Older formats of the metrics and neighbour models."""

from streamlearn.persist._upgrades.metric_learning.format_1 import from_format_1
from streamlearn.persist._upgrades.metric_learning.format_2 import from_format_2

__all__ = ["from_format_1", "from_format_2"]
