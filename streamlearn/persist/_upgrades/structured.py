"""Older formats of the taggers, parsers and multi-label models."""

from streamlearn.persist._upgrades.stored import Stored


def from_format_1(stored: Stored) -> None:
    pass


def from_format_2(stored: Stored) -> None:
    pass
