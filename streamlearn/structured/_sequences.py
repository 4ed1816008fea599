"""Checks on sentences, their labels, and batches of them."""

from collections.abc import Hashable, Iterator, Mapping, Set
from typing import Any

import narwhals.stable.v2 as nw

from streamlearn._core import frames, values
from streamlearn._core.progress import tracked


def to_sequence(items: Any, name: str, row: int | None = None) -> tuple[Any, ...]:
    """The items of anything with an order and a length, such as one sentence or its labels."""
    if type(items) in (list, tuple):
        return tuple(items)
    subject = values.describe(name, None, row)
    if type(items).__name__ == "ItemSequence":  # python-crfsuite's
        return tuple(items.items())
    if hasattr(items, "columns"):
        return tuple(nw.from_native(items, eager_only=True).iter_rows(named=True))
    if not hasattr(items, "__len__") and values.is_null(items):
        raise ValueError(f"{subject} is missing: give one item a token")
    if isinstance(items, str | bytes | Mapping | Set) or not hasattr(items, "__len__"):
        raise TypeError(f"{subject} must be a list of items, not a {type(items).__name__}")
    if hasattr(items, "to_list"):
        return tuple(items.to_list())
    return tuple(items.tolist() if getattr(items, "ndim", 0) == 1 else items)


def to_targets(y: Any, n_tokens: int, row: int | None = None) -> tuple[Any, ...]:
    targets = to_sequence(y, "the target", row)
    if len(targets) != n_tokens:
        raise ValueError(
            f"{values.describe('the sentence', None, row)} has {n_tokens} tokens but its target "
            f"has {len(targets)}: the lengths must agree"
        )
    return targets


def to_tags(y: Any, n_tokens: int, row: int | None = None) -> tuple[Hashable, ...]:
    """One present, hashable label a token."""
    tags = to_targets(y, n_tokens, row)
    for position, tag in enumerate(tags):
        if type(tag) is not str:
            try:
                values.to_label(tag)
            except (TypeError, ValueError) as error:
                raise type(error)(
                    f"at {values.describe('token', position, row)}, {error}"
                ) from None
    return tags


def numbered(X: Any) -> Iterator[tuple[int, Any]]:
    """The sentences of a batch with their rows, on a progress bar if one is wanted."""
    return enumerate(tracked(to_sequence(X, "X"), "row"))


def to_samples(X: Any, y: Any) -> list[tuple[Any, Any]]:
    """A batch of sentences and a batch of their targets, in pairs."""
    sentences, targets = to_sequence(X, "X"), to_sequence(y, "y")
    frames.check_length(len(targets), len(sentences))
    return list(zip(sentences, targets, strict=True))
