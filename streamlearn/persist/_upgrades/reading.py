"""Older formats of the features and far values that all learners of rows keep."""

from streamlearn.persist._upgrades.stored import Stored


def from_format_1(stored: Stored) -> None:
    pass


def from_format_2(stored: Stored) -> None:
    pass
