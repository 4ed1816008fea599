"""A graph-based dependency parser."""

import copy
import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import params, values
from streamlearn._core.learner import Learner
from streamlearn._core.progress import tracked
from streamlearn.structured._parsing.state import ParserState
from streamlearn.structured._sequences import numbered, to_samples, to_sequence, to_targets

MAX_WORDS = 500

Sentence = Sequence[tuple[str, str]]


class DependencyParser(Learner):
    """Gives each word of a tagged sentence a head, so that they form a tree with one root.

    It minimises the mean of `max_y' [score(y') + wrong heads in y'] - score(y)` by FTRL, and
    predicts with the mean of its weights over time. Arcs may cross. A sentence may have up to 500
    words.

    Parameters
    ----------
    order
        1 scores each arc alone, and finds the best spanning tree [1]_. 2 also scores neighbouring
        siblings and grandparents, among the arcs that a first-order model finds likely, and
        decodes by AD3 [2]_. It is more accurate, and slower.
    learning_rate
        The size of a feature's first steps. They shrink as its gradients add up.
    max_features
        The most features to keep weights for. Beyond it the least useful are forgotten.

    References
    ----------
    .. [1] McDonald, Pereira, Ribarov and Hajič (2005). Non-projective dependency parsing using
       spanning tree algorithms. HLT/EMNLP.
    .. [2] Martins, Almeida and Smith (2013). Turning on the turbo: fast third-order
       non-projective turbo parsers. ACL.

    Examples
    --------
    >>> from streamlearn.structured import DependencyParser
    >>> parser = DependencyParser(order=2)
    >>> for _ in range(3):
    ...     parser.learn_one([("The", "DET"), ("dog", "NOUN"), ("barks", "VERB")], [2, 3, 0])
    >>> parser.predict_one([("A", "DET"), ("cat", "NOUN"), ("sleeps", "VERB")])
    [2, 3, 0]
    """

    _state: ParserState
    _input = "tagged words"

    def __init__(
        self, order: int = 1, learning_rate: float = 0.05, max_features: int = 2**22 - 1
    ) -> None:
        self.order = params.integer("order", order, 1, 2)
        self.learning_rate = params.real("learning_rate", learning_rate, 1e-6, 1e6)
        self.max_features = params.integer("max_features", max_features, high=2**30)
        self._state = ParserState(self.order, self.learning_rate, self.max_features)

    def learn_one(self, x: Sentence, y: Sequence[int]) -> None:
        """Learn from (word, tag) pairs and their heads, counted from 1, with 0 for the root."""
        pairs = _to_pairs(x)
        heads = _to_heads(y, len(pairs))
        if pairs:
            self._state.learn(pairs, heads)

    def learn_many(self, X: Sequence[Sentence], y: Sequence[Sequence[int]]) -> None:
        """Check all the sentences, then learn from each in turn."""
        samples = []
        for row, (x, heads) in enumerate(to_samples(X, y)):
            pairs = _to_pairs(x, row)
            samples.append((pairs, _to_heads(heads, len(pairs), row)))
        for pairs, heads in tracked(samples, "row"):
            if pairs:
                self._state.learn(pairs, heads)

    def predict_one(self, x: Sentence) -> list[int] | None:
        """The head of each word, counted from 1, with 0 for the root. None before learning."""
        return self._parse(_to_pairs(x))

    def predict_many(self, X: Sequence[Sentence]) -> list[list[int] | None]:
        """The heads of each sentence."""
        return [self._parse(_to_pairs(x, row)) for row, x in numbered(X)]

    def score_tree(self, x: Sentence, y: Sequence[int]) -> float:
        """The score of these heads. Among trees of one sentence, higher is better."""
        pairs = _to_pairs(x)
        return self._state.score(pairs, _to_heads(y, len(pairs)))

    def _parse(self, pairs: tuple[tuple[str, str], ...]) -> list[int] | None:
        return self._state.parse(pairs) if pairs else []

    def _merge(self, models: list[Self]) -> None:
        self._state.merge([copy.deepcopy(model)._state for model in models])


def _to_pairs(x: Any, row: int | None = None) -> tuple[tuple[str, str], ...]:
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


def _to_heads(y: Any, n: int, row: int | None = None) -> NDArray[np.int32]:
    """The heads after a 0 for the root itself, if they form a tree with one root."""

    def fault(position: int, problem: str) -> ValueError:
        subject = values.describe("position", position, row)
        return ValueError(f"the heads are not a tree: the word at {subject} {problem}")

    heads, root = [0], 0
    for position, head in enumerate(to_targets(y, n, row), 1):
        if type(head) is not int:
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
