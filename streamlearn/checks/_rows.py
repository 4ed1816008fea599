"""The checks of learners whose sample is a row of named numbers."""

import copy
import datetime
import decimal
import fractions
import math
import random
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import base
from scipy import sparse

from streamlearn.checks._asserts import (
    Check,
    learn,
    require,
    require_exact_resume,
    require_refusal,
    same,
    snapshot,
)

_Row = dict[Any, Any]
_NAMES = ("a", 1, ("b", 2), 2.5, "c", frozenset("d"))


def yield_checks(model: Any) -> Iterator[Check]:
    yield from (
        _check_neutral_before_learning,
        _check_key_order_is_irrelevant,
        _check_new_names_are_accepted,
        _check_absent_is_zero,
        _check_missing_values_agree,
        _check_number_types_agree,
        _check_bad_values_are_refused,
        _check_bad_batches_are_refused,
        _check_predicting_changes_nothing,
        _check_batches_match_a_loop,
        _check_extreme_rows_leave_it_finite,
        _check_copies_resume_exactly,
    )
    if model._supervised:
        yield _check_missing_targets_are_refused


def _stream(model: Any, n: int = 80, names: Any = _NAMES, seed: int = 0) -> list[tuple[_Row, Any]]:
    """Rows of small counts, which every learner takes, with targets of the model's kind."""
    rng = random.Random(seed)
    rows = [{name: float(rng.choice((0, 1, 1, 2, 3, 5))) for name in names} for _ in range(n)]
    return [(x, _target(model, list(x.values()))) for x in rows]


def _target(model: Any, values: list[float]) -> Any:
    if isinstance(model, base.MultiLabelClassifier):
        return {"p": values[0] > 1, "q": values[1] > values[2]}
    if isinstance(model, base.MultiTargetRegressor):
        return {"p": values[0] - values[1], "q": 2 * values[2]}
    if isinstance(model, base.Regressor):
        return values[0] - 0.5 * values[1]
    return "xyz"[values[:3].index(max(values[:3]))]


def _learn_many(model: Any, X: Any, y: Any) -> None:
    model.learn_many(*((X, y) if model._supervised else (X,)))


def _answers(model: Any, x: Any) -> dict[str, Any]:
    answers = {}
    if hasattr(model, "search"):
        answers["search"] = {rank: found.distance for rank, found in enumerate(model.search(x))}
    for verb in ("predict_one", "predict_proba_one", "transform_one", "score_one"):
        try:
            answers[verb] = getattr(model, verb)(x)
        except (AttributeError, NotImplementedError):
            if verb == "predict_one" and hasattr(model, verb):
                raise
    return answers


def _require_alike(a: Any, b: Any, promise: str, names: Any = _NAMES) -> None:
    for x, _ in _stream(a, 5, names, seed=1):
        require(same(_answers(a, x), _answers(b, x), 1e-7), promise)


def _check_neutral_before_learning(model: Any) -> None:
    for verb, answer in _answers(model, {"a": 1.0}).items():
        zeros = isinstance(answer, dict) and not any(answer.values())
        is_identity = verb == "transform_one" and answer == {"a": 1.0}
        neutral = not answer or zeros or is_identity
        require(neutral, f"{verb} must be neutral before learning, not {answer!r}")


def _check_key_order_is_irrelevant(model: Any) -> None:
    rng, samples = random.Random(0), _stream(model)
    shuffled = [(dict(rng.sample(list(x.items()), len(x))), y) for x, y in samples]
    twin = learn(copy.deepcopy(model), shuffled)
    _require_alike(learn(model, samples), twin, "the order of the keys must not matter")


def _check_new_names_are_accepted(model: Any) -> None:
    x, y = _stream(model)[0]
    late = "late" if isinstance(y, str) else y | {"late": y["p"]} if isinstance(y, dict) else y
    learn(model, _stream(model) + [(x | {("new", i): 3.0}, late) for i in range(20)])
    answers = _answers(model, x | {("new", 0): 3.0})
    require(same(answers, answers), "answers must be finite after new names")
    if isinstance(y, dict):
        require("late" in answers["predict_one"], "a late target must be predicted")
    elif shares := answers.get("predict_proba_one"):
        require("late" in shares, "a late class must have a probability")
        require(math.isclose(sum(shares.values()), 1), "probabilities must sum to 1")


def _check_absent_is_zero(model: Any) -> None:
    samples = [(dict.fromkeys(_NAMES, 1.0), _stream(model)[0][1]), *_stream(model)]
    twin = learn(copy.deepcopy(model), [({k: v for k, v in x.items() if v}, y) for x, y in samples])
    _require_alike(learn(model, samples), twin, "an absent key must count as zero")


def _check_missing_values_agree(model: Any) -> None:
    def with_gaps(gap: Any) -> list[tuple[_Row, Any]]:
        samples = enumerate(_stream(model))
        return [(x | {_NAMES[i % 6]: gap} if i % 4 == 0 else x, y) for i, (x, y) in samples]

    twin = learn(copy.deepcopy(model), with_gaps(math.nan))
    _require_alike(learn(model, with_gaps(None)), twin, "None and NaN must both be missing")
    one, other = _answers(model, {"a": None, "c": 1}), _answers(model, {"a": math.nan, "c": 1})
    require(same(one, other), "a missing value must give a finite answer")


def _check_number_types_agree(model: Any) -> None:
    kinds = (int, decimal.Decimal, np.float32, np.int8, fractions.Fraction, np.float64)
    samples = _stream(model)
    typed = [
        (types.MappingProxyType({k: v == 1 or kinds[i % 6](v) for k, v in x.items()}), y)
        for i, (x, y) in enumerate(samples)
    ]
    twin = learn(copy.deepcopy(model), typed)
    _require_alike(learn(model, samples), twin, "every kind of number must act as a float")


def _check_bad_values_are_refused(model: Any) -> None:
    x, y = _stream(model)[0]
    learn(model, _stream(model))
    for value, error, cure in (
        ("1.5", TypeError, "converters="),
        (datetime.date(2020, 1, 2), TypeError, "date"),
        ([1.0], TypeError, "list"),
        (math.inf, ValueError, "finite"),
        (-1e200, ValueError, "overflow"),
        (10**400, ValueError, "large"),
    ):
        bad, words = x | {"unseen": 1.0, "culprit": value}, ["culprit", cure]
        label = "unseen" if isinstance(y, str) else y
        require_refusal(model, error, words, lambda x=bad, y=label: learn(model, [(x, y)]))
        require_refusal(model, error, words, lambda x=bad: _answers(model, x))
    text = x | {"unseen": 1.0, "a": "red"}  # in a feature that has held numbers
    require_refusal(model, TypeError, ["'a'", "converters="], lambda: learn(model, [(text, y)]))
    if base.tags.POSITIVE_INPUT in model._tags:
        bad = x | {"culprit": -1}
        require_refusal(model, ValueError, ["culprit"], lambda: learn(model, [(bad, y)]))


def _check_missing_targets_are_refused(model: Any) -> None:
    x, y = _stream(model)[0]
    learn(model, _stream(model))
    # A model that learns from unlabelled rows takes None to mean one.
    gaps = [math.nan] if getattr(model, "_takes_unlabelled", False) else [None, math.nan]
    for gap in gaps[:1] if isinstance(y, dict) else gaps:
        sample = x | {"unseen": 1.0}, gap
        require_refusal(model, ValueError, ["target"], lambda s=sample: learn(model, [s]))


def _arrays(samples: list[tuple[_Row, Any]]) -> tuple[Any, list[Any]]:
    return np.array([list(x.values()) for x, _ in samples]), [y for _, y in samples]


def _check_bad_batches_are_refused(model: Any) -> None:
    learn(model, _stream(model))
    X, y = _arrays(_stream(model, 20, range(9)))
    if model._supervised:
        require_refusal(model, ValueError, ["20", "19"], lambda: _learn_many(model, X, y[1:]))
        gap = [*y[:17], None if isinstance(y[0], dict) else math.nan, *y[18:]]
        require_refusal(model, ValueError, ["row 17"], lambda: _learn_many(model, X, gap))
    X[17, 8] = math.inf
    words = ["feature 8", "row 17"]
    require_refusal(model, ValueError, words, lambda: _learn_many(model, X, y))
    require_refusal(model, ValueError, words, lambda: _learn_many(model, sparse.csr_array(X), y))
    text = X.astype(object)
    text[17, 8] = "red"
    require_refusal(model, TypeError, words, lambda: _learn_many(model, text, y))


def _check_predicting_changes_nothing(model: Any) -> None:
    twin = copy.deepcopy(model)
    for x, y in _stream(model):
        before = snapshot(model)
        questions = [{"a": 7.0, "unseen": 2.0}, x]
        # To score an odd row, and then score and learn another, is how a filter withholds a row.
        for question in questions[::-1] if isinstance(model, base.AnomalyDetector) else questions:
            _answers(model, question)
        require(same(snapshot(model), before), "predicting must change nothing")
        learn(model, [(x, y)])
        learn(twin, [(x, y)])
    require(same(snapshot(model), snapshot(twin)), "predicting must not alter later learning")


def _check_batches_match_a_loop(model: Any) -> None:
    names = range(6)
    samples = _stream(model, 80, names)
    samples[0] = dict.fromkeys(names, 1.0), samples[0][1]
    X, y = _arrays(samples)
    looped = learn(copy.deepcopy(model), samples)
    rows = [x for x, _ in samples]
    for batch in (X, np.asfortranarray(X, np.float32), X.astype(int), sparse.csc_array(X), rows):
        batched = copy.deepcopy(model)
        _learn_many(batched, batch[:0], y[:0])
        _learn_many(batched, batch[:33], y[:33])
        _learn_many(batched, batch[33:], y[33:])
        _require_alike(looped, batched, "learn_many must match a loop of learn_one", names)


def _check_extreme_rows_leave_it_finite(model: Any) -> None:
    samples = _stream(model)
    x, y = samples[0]
    odd = [{}, dict.fromkeys(x, 0.0), x | {"a": 1e9}, x | {"c": 1e-300}, x | {"a": 1e40}, x, x]
    learn(model, [(row, y) for row in odd] + samples + [(row, y) for row in odd] + samples)
    for row in odd:
        answers = _answers(model, row)
        require(same(answers, answers), f"the answer to {row} must be finite")


def _check_copies_resume_exactly(model: Any) -> None:
    require_exact_resume(model, _stream(model, 160), 75)
