"""One chain model under three losses."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from streamlearn._core import params
from streamlearn._core.learner import Learner
from streamlearn._core.progress import current as current_bars
from streamlearn._core.workers import Workers
from streamlearn.optim import Report
from streamlearn.penalties import L1, L2, GroupLasso, MultiTask, Penalty
from streamlearn.penalties._base import Layout, Sum
from streamlearn.structured._penalty import resolved
from streamlearn.structured._sequences import numbered, to_samples
from streamlearn.structured._tagging.laplace import LaplaceTerm
from streamlearn.structured._tagging.optimum import minimize_chain
from streamlearn.structured._tagging.state import ChainState

Sentence = Sequence[Any]
Known = Mapping[int, Any] | None

_ALPHA = 3e-5  # for a penalty that is given none
_FAINT = 1e-9  # the same where a budget will find the strength


class _Tagger(Learner):
    """Scores labels by a weight for each (feature, label) and for each pair of neighbours."""

    _state: ChainState
    _input = "tokens"

    def _build(
        self,
        by_margin: bool,
        penalty: Penalty | None,
        learning_rate: float,
        budget: int | None,
        max_features: int,
        prior: Sequence[Penalty] = (),
    ) -> None:
        self.penalty = penalty
        self.learning_rate = params.real("learning_rate", learning_rate, 1e-6, 1e6)
        self.budget = None if budget is None else params.integer("budget", budget)
        self.max_features = params.integer("max_features", max_features)
        terms = resolved(penalty, _ALPHA if budget is None else _FAINT)._parts
        if budget is not None:
            terms = terms or [MultiTask(_FAINT)]
            if len(terms) > 1 or not _can_drop_everything(terms[0]):
                raise ValueError(
                    "a budget needs the penalty to be None, or one MultiTask, unweighted L1 or "
                    f"GroupLasso on disjoint inputs, of strength above zero, not {penalty!r}"
                )
            terms = [_weighing_alike(term) if type(term) is GroupLasso else term for term in terms]
        self._penalty = Sum([*terms, *prior])
        self._state = ChainState(
            by_margin, self._penalty, self.learning_rate, self.budget, self.max_features
        )

    def learn_one(self, x: Sentence, y: Sequence[Hashable]) -> None:
        """Learn from a sentence and its labels.

        `x` has one item a token, in any of python-crfsuite's formats: a list of feature names, or
        a dict whose values are numbers, booleans, text, or more such lists and dicts.
        """
        self._state.learn([(x, y)], 0)

    def learn_many(self, X: Sequence[Sentence], y: Sequence[Sequence[Hashable]]) -> None:
        """Check all the sentences, then learn from each in turn."""
        samples = to_samples(X, y)
        self._state.check(samples)
        done, bars = 0, current_bars()
        while True:
            if bars is not None:
                bars.show(done, len(samples), "row")
            if done == len(samples):
                return
            done = self._state.learn(samples, done)

    def predict_one(self, x: Sentence, known: Known = None) -> list[Any] | None:
        """The best labels that agree with `known`, `{position: label}`. None before learning."""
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
        pairs: list[tuple[Hashable, Hashable]] = [(None, label) for label in labels]
        pairs += [(label, None) for label in labels]
        pairs += [(label, following) for label in labels for following in labels]
        return dict(zip(pairs, matrix.ravel().tolist(), strict=True))

    @property
    def selected_features(self) -> list[Hashable]:
        """The features that have a weight."""
        features, _, matrix = self._state.feature_weights()
        return [features[j] for j in np.flatnonzero(matrix.any(axis=1))]

    def _merge(self, models: list[Self]) -> None:
        self._state.merge([copy.deepcopy(model)._state for model in models])


def _can_drop_everything(term: Penalty) -> bool:
    if not term.alpha or term.alpha < 1e-15:
        return False
    if type(term) is GroupLasso:
        return term.over == "inputs" and term._disjoint and all((term.weights or {}).values())
    return type(term) is MultiTask or (type(term) is L1 and not term.weights)


def _weighing_alike(term: GroupLasso) -> Penalty:
    """A budget counts each group as one, so a large group must not weigh more by default."""
    alike: Any = copy.copy(term)
    alike._fixed_weight = lambda group: (term.weights or {}).get(group, 1.0)
    return alike


class CRF(_Tagger):
    """A linear-chain conditional random field [1]_, learned online by FTRL.

    It minimises the mean of `log Σ_y' exp score(y') - score(y)`, plus the penalty on the weights
    of features. Transitions are not penalised.

    Parameters
    ----------
    penalty
        None for no penalty. `MultiTask(alpha)` drops whole features, `GroupLasso(alpha, template)`
        whole templates, and `L1(alpha)` single weights. An alpha of None is 3e-5.
    learning_rate
        The size of a feature's first steps. They shrink as its gradients add up.
    budget
        The most features that may have weights, or with a `GroupLasso` the most groups. The
        penalty is strengthened as far as that takes [2]_. Groups weigh 1 unless they are given
        weights, and those that are kept are learned without the penalty.
    max_features
        The most features to keep track of. Beyond it the least useful are forgotten.

    References
    ----------
    .. [1] Lafferty, McCallum and Pereira (2001). Conditional random fields. ICML.
    .. [2] Martins, Smith, Aguiar and Figueiredo (2011). Structured sparsity in structured
       prediction. EMNLP.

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
        learning_rate: float = 0.2,
        budget: int | None = None,
        max_features: int = 2**20,
    ) -> None:
        self._build(False, penalty, learning_rate, budget, max_features)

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
        return minimize_chain(self._state, self._penalty, self.max_features, workers, tol, max_iter)


class M3N(_Tagger):
    """A max-margin Markov network [1]_ on a chain, learned online by FTRL.

    It minimises the mean of `max_y' [score(y') + Hamming(y', y)] - score(y)`, plus the penalty.
    It learns faster than `CRF` and gives fewer features weights, but has no probabilities.
    The parameters are those of `CRF`.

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
        learning_rate: float = 0.1,
        budget: int | None = None,
        max_features: int = 2**20,
    ) -> None:
        self._build(True, penalty, learning_rate, budget, max_features)


class MaxEnDNet(_Tagger):
    """A maximum entropy discrimination Markov network [1]_ on a chain, learned online by FTRL.

    It finds the distribution over weights that is closest to a prior and meets M3N's margins on
    average. Only its mean matters, which minimises M3N's loss plus `alpha * Σ φ(w)`. A Gaussian
    prior has `φ = w² / 2`. A Laplace prior has `φ = q - 1 - log((1 + q) / 2)`, where
    `q = sqrt(1 + sharpness * w²)`: it shrinks small weights hard and large ones little, but makes
    no exact zeros, for which add a `penalty`.

    Parameters
    ----------
    penalty, learning_rate, max_features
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
        learning_rate: float = 0.1,
        max_features: int = 2**20,
    ) -> None:
        self.prior = params.choice("prior", prior, ("laplace", "gaussian"))
        self.alpha = params.real("alpha", alpha, 0, 1e6)
        self.sharpness = params.real("sharpness", sharpness, 0, 1e12, above=True)
        term = _Laplace(self.alpha, self.sharpness) if prior == "laplace" else L2(self.alpha)
        self._build(True, penalty, learning_rate, None, max_features, [term])


class _Laplace(Penalty):
    def __init__(self, alpha: float, sharpness: float) -> None:
        super().__init__(alpha)
        self.sharpness = sharpness

    def _term(self, layout: Layout) -> LaplaceTerm:
        return LaplaceTerm(self.sharpness)
