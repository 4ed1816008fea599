"""Features 0, 1, ... in frames whose column names must be text, as in polars and Arrow.

A step whose outputs are 0 and 1 in a dict calls them "0" and "1" in such a frame. The next step
must take both for the same features, and yet keep the word "1" apart from the feature 1.
"""

from collections.abc import Hashable, Sequence

from streamlearn._core.index import NameIndex


class Numeral(str):
    """The name of such a column. It equals its text, and also answers for its integer."""

    __slots__ = ()


def from_text(names: Sequence[Hashable], features: NameIndex) -> list[Hashable]:
    """The names of such a frame, as the model with these features knows them or should."""
    return [_from_text(name, features) if _is_numeral(name) else name for name in names]


def _is_numeral(name: Hashable) -> bool:
    is_digits = type(name) is str and name.isascii() and name.isdigit() and len(name) < 10
    return is_digits and str(int(str(name))) == name


def _from_text(name: Hashable, features: NameIndex) -> Hashable:
    number = int(str(name))
    return number if features.find(name) < 0 <= features.find(number) else Numeral(name)


def from_integers(names: Sequence[Hashable], features: NameIndex) -> Sequence[Hashable]:
    """The names of any other batch, with text for the integers that the model knows as such."""
    # Of a wide matrix, the first columns are enough to tell.
    if not any(type(name) is int and stands_for(name, features) for name in names[:256]):
        return names
    given = set(names)
    return [
        str(name)
        if type(name) is int and str(name) not in given and stands_for(name, features)
        else name
        for name in names
    ]


def stands_for(number: int, features: NameIndex) -> bool:
    slot = features.find(str(number))
    return slot >= 0 and type(features.name(slot)) is Numeral and features.find(number) < 0
