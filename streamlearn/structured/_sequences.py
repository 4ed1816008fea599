"""Checks on sentences, their labels, and batches of them."""

import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from typing import Any

import narwhals.stable.v2 as nw

from streamlearn._core import frames, values
from streamlearn._core.labels import LabelReader
from streamlearn._core.progress import tracked


def to_sequence(items: Any, name: str, row: int | None = None) -> tuple[Any, ...]:
    """The items of anything with an order, such as one sentence or its labels."""
    if type(items) in (list, tuple):
        return tuple(items)
    subject = values.describe(name, None, row)
    if type(items).__name__ == "ItemSequence":  # python-crfsuite's
        return tuple(items.items())
    if hasattr(items, "columns"):
        return tuple(nw.from_native(items, eager_only=True).iter_rows(named=True))
    if isinstance(items, Iterator):
        return tuple(items)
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
    """One hashable label a token, or None where it is unknown."""
    tags = to_targets(y, n_tokens, row)
    for tag in tags:
        if tag is not None and not (type(tag) is str and _is_tidy(tag)):
            return tuple(_to_tag_at(tag, position, row) for position, tag in enumerate(tags))
    return tags


@functools.lru_cache(maxsize=2**12)
def _is_tidy(tag: str) -> bool:
    return tag == to_tag(tag)


def to_tag(tag: Any) -> Hashable:
    """A label as the models spell it, or None if it is missing or blank."""
    return None if values.is_empty(tag) else values.to_label(tag)


def tell_of_spellings(reader: LabelReader, labels: Iterable[Hashable]) -> None:
    """Warn, once, if two of a model's labels differ only in case or in being text."""
    for label in labels:
        if type(label) is not str or _is_tidy(label):  # an older model may hold others
            reader.one(label)


def _to_tag_at(tag: Any, position: int, row: int | None) -> Hashable:
    try:
        return to_tag(tag)
    except (TypeError, ValueError) as error:
        raise type(error)(f"at {values.describe('token', position, row)}, {error}") from None


def numbered(X: Any) -> Iterator[tuple[int, Any]]:
    """The sentences of a batch with their rows, on a progress bar if one is wanted."""
    return enumerate(tracked(to_sequence(X, "X"), "row"))


def to_samples(X: Any, y: Any, w: Any) -> list[tuple[Any, Any, float]]:
    """The sentences of a batch, each with its target and its checked weight."""
    sentences, targets = to_sequence(X, "X"), to_sequence(y, "y")
    frames.check_length(len(targets), len(sentences))
    weights = frames.to_weights(w, len(sentences)).tolist()
    return list(zip(map(_kept, sentences), map(_kept, targets), weights, strict=True))


def _kept(items: Any) -> Any:
    """A batch is read twice, to check it and to learn it, which a generator does not allow."""
    return list(items) if type(items) is not list and isinstance(items, Iterator) else items
