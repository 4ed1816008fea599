"""Checks on the sentences and the trees that a parser is given."""

import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import values
from streamlearn._core.spelling import tidy
from streamlearn.structured._sequences import to_sequence, to_targets

MAX_WORDS = 500

Pairs = tuple[tuple[str, str], ...]
Label = str | int | None


class Tree(NamedTuple):
    """`heads` begins with a 0 for the root itself. An unlabelled tree has no `labels`."""

    pairs: Pairs
    heads: NDArray[np.int32]
    labels: tuple[Label, ...]


def to_tree(x: Any, y: Any, labelled: bool, row: int | None = None) -> Tree:
    pairs = to_pairs(x, row)
    targets = to_targets(y, len(pairs), row)
    if not labelled:
        return Tree(pairs, _to_heads(targets, row), ())
    arcs = [_to_arc(target, position, row) for position, target in enumerate(targets, 1)]
    heads, labels = tuple(head for head, _ in arcs), tuple(label for _, label in arcs)
    return Tree(pairs, _to_heads(heads, row), labels)


def _to_arc(target: Any, position: int, row: int | None) -> tuple[Any, Label]:
    cells = target.tolist() if isinstance(target, np.ndarray) else target
    if isinstance(cells, tuple | list) and len(cells) == 2:
        head, label = cells
        if isinstance(label, str):
            return head, tidy("".join(label)) or None  # a plain str, whatever its subclass
        if isinstance(label, numbers.Integral):
            return head, int(label)
        if values.is_null(label):
            return head, None
    raise TypeError(
        f"the target at {values.describe('position', position, row)} is {target!r}: a labelled "
        "parser takes (head, label) pairs, whose labels are text or integers"
    )


def to_pairs(x: Any, row: int | None = None) -> Pairs:
    tokens = to_sequence(x, "x", row)
    if len(tokens) > MAX_WORDS:
        raise ValueError(
            f"{values.describe('the sentence', None, row)} has {len(tokens)} words, and the "
            f"parser's limit is {MAX_WORDS}: split it"
        )
    pairs = []
    for position, token in enumerate(tokens, 1):
        cells = token.tolist() if isinstance(token, np.ndarray) else token
        if not isinstance(cells, tuple | list) or len(cells) != 2:
            raise TypeError(
                f"{values.describe('word', position, row)} is {token!r}, not a (word, tag) pair"
            )
        word, tag = cells
        if type(word) is not str or type(tag) is not str:
            word, tag = (_to_text(cell, values.describe("word", position, row)) for cell in cells)
        pairs.append((word, tag))
    return tuple(pairs)


def _to_text(cell: Any, subject: str) -> str:
    """Numbers may stand for words and tags, and all that are missing count as one."""
    if isinstance(cell, str | numbers.Integral):
        return "".join(str(cell))  # a plain str, whatever its subclass
    if values.is_null(cell):
        return ""
    raise TypeError(f"{subject} holds a {type(cell).__name__}: words and tags are text or integers")


def _to_heads(targets: tuple[Any, ...], row: int | None) -> NDArray[np.int32]:
    """The heads after a 0 for the root itself, if they form a tree with one root."""

    def fault(position: int, problem: str) -> ValueError:
        subject = values.describe("position", position, row)
        return ValueError(f"the heads are not a tree: the word at {subject} {problem}")

    heads, root, n = [0], 0, len(targets)
    for position, head in enumerate(targets, 1):
        if type(head) is not int:
            if isinstance(head, tuple | list):
                subject = values.describe("position", position, row)
                raise TypeError(f"the head at {subject} is {head!r}: for pairs, set labelled=True")
            if values.is_null(head):
                raise fault(position, "is missing its target")
            head = values.to_number(
                head, f"the head at {values.describe('position', position, row)}"
            )
        if not 0 <= head <= n or head != int(head):
            raise fault(position, f"has head {head}, which is not an integer from 0 to {n}")
        if head == 0 and root:
            raise fault(position, f"is a second root, after the word at {root}")
        root = position if head == 0 else root
        heads.append(int(head))
    visitor = [-1] + [0] * n
    for start in range(1, n + 1):
        word = start
        while not visitor[word]:
            visitor[word], word = start, heads[word]
        if visitor[word] == start:
            raise fault(word, "is its own head" if heads[word] == word else "is in a cycle")
    return np.array(heads, np.int32)
