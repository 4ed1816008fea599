"""Older formats of the sparse, additive and output-code models."""

from streamlearn.persist._upgrades.stored import Stored


def from_format_1(stored: Stored) -> None:
    pass


def from_format_2(stored: Stored) -> None:
    pass
