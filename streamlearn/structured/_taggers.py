"""One chain model under three losses."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from streamlearn._core import params, values
from streamlearn._core.learner import Learner
from streamlearn._core.progress import current as current_bars
from streamlearn._core.workers import Workers
from streamlearn.optim import Report
from streamlearn.penalties import L1, L2, GroupLasso, MultiTask, Penalty
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout, Sum
from streamlearn.structured._penalty import resolved
from streamlearn.structured._schemes import Rule, Scheme
from streamlearn.structured._sequences import numbered, tell_of_spellings, to_samples
from streamlearn.structured._tagging.kernels import ChainState, LaplaceTerm
from streamlearn.structured._tagging.optimum import minimize_chain

Sentence = Sequence[Any]
Known = Mapping[int, Any] | None

_ALPHA = 3e-5  # for a penalty that is given none
_FAINT = 1e-9  # the same where a budget will find the strength
# The default learning rate for tokens of one feature, under the log loss and under margins.
_LOG_RATE, _MARGIN_RATE = 1.5, 0.45


class _Tagger(Learner):
    """Scores labels by a weight for each (feature, label) and for each pair of neighbours."""

    _state: ChainState
    _input = "tokens"

    def _build(
        self,
        by_margin: bool,
        penalty: Penalty | None,
        learning_rate: float | None,
        budget: int | None,
        max_features: int,
        scheme: str | Rule | None,
        prior: Sequence[Penalty] = (),
    ) -> None:
        self.penalty = penalty
        if learning_rate is not None:
            learning_rate = params.real("learning_rate", learning_rate, 1e-6, 1e6)
        self.learning_rate, self.scheme = learning_rate, scheme
        self.budget = None if budget is None else params.integer("budget", budget)
        self.max_features = params.integer("max_features", max_features)
        terms = protocol.parts(resolved(penalty, _ALPHA if budget is None else _FAINT))
        if budget is not None:
            terms = terms or [MultiTask(_FAINT)]
            if len(terms) > 1 or not _can_drop_everything(terms[0]):
                raise ValueError(
                    "a budget needs the penalty to be None, or one MultiTask, unweighted L1 or "
                    f"GroupLasso on disjoint inputs, of strength above zero, not {penalty!r}"
                )
            if type(terms[0]) is GroupLasso:  # a budget counts each group as one, however large
                terms = [protocol.weighing_alike(terms[0])]
        self._penalty = Sum([*terms, *prior])
        self._state = ChainState(
            by_margin,
            self._penalty,
            learning_rate or (_MARGIN_RATE if by_margin else _LOG_RATE),
            learning_rate is None,
            self.budget,
            self.max_features,
            None if scheme is None else Scheme(scheme),
        )

    def learn_one(self, x: Sentence, y: Sequence[Hashable], w: float = 1.0) -> None:
        """Learn from a sentence and its labels, among which None or a blank is unknown.

        `x` has one item a token, in any of python-crfsuite's formats: a list of feature names, or
        a dict whose values are numbers, booleans, text, or more such lists and dicts. A list or
        array of numbers there is a vector. `w` is the sentence's weight against the others'.
        """
        known = self.labels
        self._state.learn([(x, y, values.to_weight(w))], 0)
        if len(labels := self.labels) > len(known):
            tell_of_spellings(self._label_reader, labels)

    def learn_many(
        self, X: Sequence[Sentence], y: Sequence[Sequence[Hashable]], w: Any = 1.0
    ) -> None:
        """Check all the sentences, then learn from each. `w` is one weight each, or one for all."""
        samples = to_samples(X, y, w)
        self._state.check(samples)
        done, bars = 0, current_bars()
        while True:
            if bars is not None:
                bars.show(done, len(samples), "row")
            if done == len(samples):
                break
            done = self._state.learn(samples, done)
        tell_of_spellings(self._label_reader, self.labels)

    def predict_one(self, x: Sentence, known: Known = None) -> list[Any] | None:
        """The best labels, or None before learning.

        They agree with `known`, which gives some positions a label, or a set of labels to choose
        from.
        """
        return self._state.best(x, known)

    def predict_many(self, X: Sequence[Sentence]) -> list[list[Any] | None]:
        """The best labels of each sentence."""
        return [self._state.best(x, None, row) for row, x in numbered(X)]

    def predict_top(
        self, x: Sentence, n: int, known: Known = None
    ) -> list[tuple[list[Any], float]]:
        """Up to `n` (labels, score) pairs, best first. A CRF's scores are log probabilities."""
        return self._state.top(x, params.integer("n", n), known)

    @property
    def labels(self) -> list[Hashable]:
        """The labels seen, in order of arrival."""
        return self._state.label_names()

    @property
    def weights(self) -> dict[Hashable, dict[Hashable, float]]:
        """`{label: {feature: weight}}`, without the zeros."""
        features, labels, matrix = self._state.feature_weights()
        return {
            label: {features[j]: float(column[j]) for j in np.flatnonzero(column)}
            for label, column in zip(labels, matrix.T, strict=True)
        }

    @property
    def transitions(self) -> dict[tuple[Hashable, Hashable], float]:
        """`{(label, next label): weight}`, with None for the start and the end of the sentence."""
        labels, matrix = self._state.link_weights()
        if centres := self._state.centres():  # every token gains the intercept of its label, once
            features, _, weights = self._state.feature_weights()
            intercepts = -np.array([centres.get(name, 0.0) for name in features]) @ weights
            matrix[[0, *range(2, len(matrix))]] += intercepts[: len(labels)]
        pairs: list[tuple[Hashable, Hashable]] = [(None, label) for label in labels]
        pairs += [(label, None) for label in labels]
        pairs += [(label, following) for label in labels for following in labels]
        return dict(zip(pairs, matrix.ravel().tolist(), strict=True))

    @property
    def selected_features(self) -> list[Hashable]:
        """The features that have a weight."""
        features, _, matrix = self._state.feature_weights()
        return [features[j] for j in np.flatnonzero(matrix.any(axis=1))]

    def _learned(self) -> dict[str, int]:
        return dict(zip(("sentences", "features", "labels"), self._state.sizes(), strict=True))

    def _merge(self, models: list[Self]) -> None:
        self._state.merge([copy.deepcopy(model)._state for model in models])


def _can_drop_everything(term: Penalty) -> bool:
    if not term.alpha or term.alpha < 1e-15:
        return False
    if type(term) is GroupLasso:
        return (
            term.over == "inputs"
            and protocol.is_disjoint(term)
            and all((term.weights or {}).values())
        )
    return type(term) is MultiTask or (type(term) is L1 and not term.weights)


class CRF(_Tagger):
    """A linear-chain conditional random field [1]_, learned online by FTRL.

    It minimises the mean of `log Σ_y' exp score(y') - score(y)`, plus the penalty on the weights
    of features. Transitions are not penalised. Where labels are unknown, `score(y)` is the log of
    the sum of `exp score` over the ways to fill them in [4]_.

    Parameters
    ----------
    penalty
        None for no penalty. `MultiTask(alpha)` drops whole features, `GroupLasso(alpha, template)`
        whole templates, and `L1(alpha)` single weights. An alpha of None is 3e-5.
    learning_rate
        The size of a feature's first steps. They shrink as its gradients add up. None suits it to
        the number of features in a token, and to the unit and level of each [3]_. A number is
        used as it is, on the values as they are.
    budget
        The most features that may have weights, or with a `GroupLasso` the most groups. The
        penalty is strengthened as far as that takes [2]_. Groups weigh 1 unless they are given
        weights, and those that are kept are learned without the penalty.
    max_features
        The most features to keep track of. Beyond it the least useful are forgotten.
    scheme
        "IOB2", "IOBES" or "BILOU", or a function `(previous, label)` that says whether one label
        may follow another, with None for the start and the end of the sentence. No answer breaks
        it, and a sentence whose labels do is refused.

    References
    ----------
    .. [1] Lafferty, McCallum and Pereira (2001). Conditional random fields. ICML.
    .. [2] Martins, Smith, Aguiar and Figueiredo (2011). Structured sparsity in structured
       prediction. EMNLP.
    .. [3] Ross, Mineiro and Langford (2013). Normalized online learning. UAI.
    .. [4] Tsuboi, Kashima, Mori, Oda and Matsumoto (2008). Training conditional random fields
       using incomplete annotations. COLING.

    Examples
    --------
    >>> from streamlearn.structured import CRF, token_features
    >>> model = CRF()
    >>> model.learn_one(token_features(["Ada", "lives", "in", "London"]), ["PER", "O", "O", "LOC"])
    >>> model.learn_one(token_features(["Alan", "works", "in", "Leeds"]), ["PER", "O", "O", "LOC"])
    >>> x = token_features(["Grace", "sleeps", "in", "Paris"])
    >>> model.predict_one(x)
    ['PER', 'O', 'O', 'LOC']
    >>> model.predict_proba_one(x)[3]["LOC"] > 0.5
    True
    """

    def __init__(
        self,
        penalty: Penalty | None = None,
        learning_rate: float | None = None,
        budget: int | None = None,
        max_features: int = 2**20,
        scheme: str | Rule | None = None,
    ) -> None:
        self._build(False, penalty, learning_rate, budget, max_features, scheme)

    def predict_proba_one(self, x: Sentence, known: Known = None) -> list[dict[Any, float]]:
        """One `{label: probability}` a token, given the `known` labels."""
        return self._state.probabilities(x, known)

    def predict_proba_many(self, X: Sequence[Sentence]) -> list[list[dict[Any, float]]]:
        """`predict_proba_one` for each sentence."""
        return [self._state.probabilities(x, None, row) for row, x in numbered(X)]

    def _check_has_optimum(self) -> None:
        if self.budget is not None:
            raise ValueError(
                f"with budget={self.budget!r} there is no smooth batch loss to minimise: use "
                "budget=None, or parallel.learn"
            )

    def _minimize(self, workers: Workers, tol: float, max_iter: int) -> Report | None:
        scheme = None if self.scheme is None else Scheme(self.scheme)
        return minimize_chain(
            self._state, self._penalty, scheme, self.max_features, workers, tol, max_iter
        )


class M3N(_Tagger):
    """A max-margin Markov network [1]_ on a chain, learned online by FTRL.

    It minimises the mean of `max_y' [score(y') + Hamming(y', y)] - score(y)`, plus the penalty.
    Where labels are unknown, `y` is the best way to fill them in, and they cost nothing. It learns
    faster than `CRF` and gives fewer features weights, but has no probabilities. The parameters
    are those of `CRF`.

    References
    ----------
    .. [1] Taskar, Guestrin and Koller (2003). Max-margin Markov networks. NeurIPS.

    Examples
    --------
    >>> from streamlearn.structured import M3N
    >>> model = M3N()
    >>> x = [{"word": "time"}, {"word": "flies", "suffix": ["s", "es"]}]
    >>> for _ in range(3):
    ...     model.learn_one(x, ["NOUN", "VERB"])
    >>> model.predict_one(x), model.predict_one(x, known={0: "VERB"})
    (['NOUN', 'VERB'], ['VERB', 'VERB'])
    """

    def __init__(
        self,
        penalty: Penalty | None = None,
        learning_rate: float | None = None,
        budget: int | None = None,
        max_features: int = 2**20,
        scheme: str | Rule | None = None,
    ) -> None:
        self._build(True, penalty, learning_rate, budget, max_features, scheme)


class MaxEnDNet(_Tagger):
    """A maximum entropy discrimination Markov network [1]_ on a chain, learned online by FTRL.

    It finds the distribution over weights that is closest to a prior and meets M3N's margins on
    average. Only its mean matters, which minimises M3N's loss plus `alpha * Σ φ(w)`. A Gaussian
    prior has `φ = w² / 2`. A Laplace prior has `φ = q - 1 - log((1 + q) / 2)`, where
    `q = sqrt(1 + sharpness * w²)`: it shrinks small weights hard and large ones little, but makes
    no exact zeros, for which add a `penalty`.

    Parameters
    ----------
    penalty, learning_rate, max_features, scheme
        As for `CRF`.
    prior
        "laplace" or "gaussian".
    alpha
        The weight of the prior against the mean loss.
    sharpness
        The Laplace prior's density is proportional to `exp(-sqrt(sharpness) * |w|)`.

    References
    ----------
    .. [1] Zhu and Xing (2009). Maximum entropy discrimination Markov networks. JMLR 10.

    Examples
    --------
    >>> from streamlearn.structured import MaxEnDNet
    >>> model = MaxEnDNet(prior="laplace")
    >>> model.learn_one([["the"], ["dog"]], ["DET", "NOUN"])
    >>> model.learn_one([["a"], ["cat"]], ["DET", "NOUN"])
    >>> model.predict_one([["the"], ["cat"]])
    ['DET', 'NOUN']
    """

    def __init__(
        self,
        penalty: Penalty | None = None,
        prior: str = "laplace",
        alpha: float = 1e-5,
        sharpness: float = 36.0,
        learning_rate: float | None = None,
        max_features: int = 2**20,
        scheme: str | Rule | None = None,
    ) -> None:
        self.prior = params.choice("prior", prior, ("laplace", "gaussian"))
        self.alpha = params.real("alpha", alpha, 0, 1e6)
        self.sharpness = params.real("sharpness", sharpness, 0, 1e12, above=True)
        term = _Laplace(self.alpha, self.sharpness) if prior == "laplace" else L2(self.alpha)
        self._build(True, penalty, learning_rate, None, max_features, scheme, [term])


class _Laplace(Penalty):
    def __init__(self, alpha: float, sharpness: float) -> None:
        super().__init__(alpha)
        self.sharpness = sharpness

    def _term(self, layout: Layout) -> LaplaceTerm:
        return LaplaceTerm(self.sharpness)
