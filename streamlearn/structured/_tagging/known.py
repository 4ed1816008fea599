"""The `known` argument of a tagger's predictions."""

from collections.abc import Hashable, Set
from typing import Any

from streamlearn._core import params, values


def to_choices(known: Any, length: int, labels: list[Hashable]) -> list[tuple[int, list[int]]]:
    """Each known position, with the numbers of the labels that it may take.

    Where none of them was learned, they are appended to `labels`.
    """
    if not hasattr(known, "items"):
        raise TypeError(f"known must be {{position: label}}, not a {type(known).__name__}")
    learned, choices = set(labels), []
    for position, given in known.items():
        position = params.integer("a known position", position, 0, length - 1)
        is_label = not isinstance(given, Set | list) or (
            isinstance(given, frozenset) and given in learned
        )
        if is_label and values.is_empty(given):
            continue
        options = {values.to_label(label) for label in ([given] if is_label else given)}
        if not options:
            raise ValueError(f"known leaves no label for position {position}")
        options = options & learned or options
        labels += sorted(options.difference(labels), key=repr)
        choices.append((position, [labels.index(label) for label in options]))
    return choices
