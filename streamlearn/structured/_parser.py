"""A graph-based dependency parser."""

import copy
from collections.abc import Sequence
from typing import Any, Self

from streamlearn._core import params, values
from streamlearn._core.learner import Learner
from streamlearn._core.progress import tracked
from streamlearn.structured._parsing.kernels import ParserState
from streamlearn.structured._parsing.trees import Pairs, to_pairs, to_tree
from streamlearn.structured._sequences import numbered, tell_of_spellings, to_samples

Sentence = Sequence[tuple[str, str]]
Arcs = Sequence[int] | Sequence[tuple[int, Any]]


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
    labelled
        Whether arcs have labels, such as "nsubj". Targets and answers are then (head, label)
        pairs. The labels are chosen once the tree is, each by a margin classifier [3]_.

    References
    ----------
    .. [1] McDonald, Pereira, Ribarov and Hajič (2005). Non-projective dependency parsing using
       spanning tree algorithms. HLT/EMNLP.
    .. [2] Martins, Almeida and Smith (2013). Turning on the turbo: fast third-order
       non-projective turbo parsers. ACL.
    .. [3] McDonald, Lerman and Pereira (2006). Multilingual dependency analysis with a two-stage
       discriminative parser. CoNLL.

    Examples
    --------
    >>> from streamlearn.structured import DependencyParser
    >>> parser = DependencyParser(order=2)
    >>> for _ in range(3):
    ...     parser.learn_one([("The", "DET"), ("dog", "NOUN"), ("barks", "VERB")], [2, 3, 0])
    >>> parser.predict_one([("A", "DET"), ("cat", "NOUN"), ("sleeps", "VERB")])
    [2, 3, 0]
    >>> parser = DependencyParser(labelled=True)
    >>> for _ in range(3):
    ...     parser.learn_one([("Dogs", "NOUN"), ("bark", "VERB")], [(2, "nsubj"), (0, "root")])
    >>> parser.predict_one([("Cats", "NOUN"), ("sleep", "VERB")])
    [(2, 'nsubj'), (0, 'root')]
    """

    _state: ParserState
    _input = "tagged words"

    def __init__(
        self,
        order: int = 1,
        learning_rate: float = 0.05,
        max_features: int = 2**22 - 1,
        labelled: bool = False,
    ) -> None:
        self.order = params.integer("order", order, 1, 2)
        self.learning_rate = params.real("learning_rate", learning_rate, 1e-6, 1e6)
        self.max_features = params.integer("max_features", max_features, high=2**30)
        self.labelled = params.flag("labelled", labelled)
        self._state = ParserState(self.order, self.learning_rate, self.max_features)

    def learn_one(self, x: Sentence, y: Arcs, w: float = 1.0) -> None:
        """Learn from (word, tag) pairs and their heads, counted from 1, with 0 for the root.

        With `labelled`, `y` holds (head, label) pairs, and a label that is not known is None.
        `w` is the sentence's weight against the others'.
        """
        tree, w = to_tree(x, y, self.labelled), values.to_weight(w)
        if tree.pairs and w:
            self._state.learn(*tree, w)
        tell_of_spellings(self._label_reader, self.labels)

    def learn_many(self, X: Sequence[Sentence], y: Sequence[Arcs], w: Any = 1.0) -> None:
        """Check all the sentences, then learn from each. `w` is one weight each, or one for all."""
        samples = [
            (to_tree(x, arcs, self.labelled, row), weight)
            for row, (x, arcs, weight) in enumerate(to_samples(X, y, w))
        ]
        labels = (label for tree, weight in samples if weight for label in tree.labels)
        self._state.check_labels(dict.fromkeys(labels))
        for tree, weight in tracked(samples, "row"):
            if tree.pairs and weight:
                self._state.learn(*tree, weight)
        tell_of_spellings(self._label_reader, self.labels)

    def predict_one(self, x: Sentence) -> list[Any] | None:
        """The head of each word, or with `labelled` its (head, label). None before learning."""
        return self._parse(to_pairs(x))

    def predict_many(self, X: Sequence[Sentence]) -> list[list[Any] | None]:
        """`predict_one` for each sentence."""
        return [self._parse(to_pairs(x, row)) for row, x in numbered(X)]

    def score_tree(self, x: Sentence, y: Arcs) -> float:
        """The score of these arcs. Among trees of one sentence, higher is better."""
        return self._state.score(*to_tree(x, y, self.labelled))

    @property
    def labels(self) -> list[str | int]:
        """The labels of arcs seen, in order of arrival."""
        return self._state.label_names()

    def _parse(self, pairs: Pairs) -> list[Any] | None:
        return self._state.parse(pairs, self.labelled) if pairs else []

    def _learned(self) -> dict[str, int]:
        names = ("sentences", "features", "labels")[: 2 + self.labelled]
        return dict(zip(names, self._state.sizes(), strict=False))

    def _merge(self, models: list[Self]) -> None:
        self._state.merge([copy.deepcopy(model)._state for model in models])
