"""The checks of learners whose sample is a sentence.

Such a learner has an `_input` of "tokens" (a tagger) or "tagged words" (a parser).
"""

import copy
import datetime
import decimal
import functools
import math
import pickle
import random
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn.checks._asserts import (
    Check,
    learn,
    require,
    require_exact_resume,
    require_refusal,
    same,
    snapshot,
)

_Samples = list[tuple[list[Any], list[Any]]]


def yield_checks(model: Any) -> Iterator[Check]:
    yield from (
        _check_neutral_before_learning,
        _check_empty_sentences_change_nothing,
        _check_bad_targets_are_refused,
        _check_bad_batches_are_refused,
        _check_predicting_changes_nothing,
        _check_batches_match_a_loop,
        _check_copies_resume_exactly,
    )
    if _is_parser(model):
        yield from (_check_answers_are_trees, _check_heads_must_be_a_tree)
        return
    yield from (
        _check_formats_agree,
        _check_late_labels_are_learned,
        _check_unknown_labels_are_no_label,
        _check_known_labels_are_respected,
        _check_bad_values_are_refused,
        _check_extreme_sentences_leave_it_finite,
    )


def _is_parser(model: Any) -> bool:
    return bool(model._input == "tagged words")


def _label(model: Any, name: Any) -> Any:
    """A label that the model's scheme, if it has a named one, allows anywhere."""
    mark = {"IOB2": "B", "IOBES": "S", "BILOU": "U"}.get(getattr(model, "scheme", ""))
    return name if mark is None else f"{mark}-{name}"


def _arcs(model: Any, heads: list[Any]) -> list[Any]:
    return [(head, "xy"[i % 2]) for i, head in enumerate(heads)] if model.labelled else heads


def _stream(model: Any, n: int = 40, seed: int = 0) -> _Samples:
    rng = random.Random(seed)
    samples: _Samples = []
    for _ in range(n):
        words = rng.choices(range(9), k=rng.randint(3, 7))
        if _is_parser(model):
            heads = [rng.randint(min(i, 1), i) for i in range(len(words))]
            samples.append(([(f"w{w}", "xyz"[w % 3]) for w in words], _arcs(model, heads)))
        else:
            x = [{f"word:{w}": 1.0, "bias": 1.0, ("size", 1): float(w % 4), 7: 2.0} for w in words]
            samples.append((x, [_label(model, "xyz"[w % 3]) for w in words]))
    return samples


def _answers(model: Any, x: Any) -> list[Any]:
    answers = [model.predict_one(x)]
    if hasattr(model, "predict_top"):
        answers += [score for _, score in model.predict_top(x, 3)]
    if hasattr(model, "predict_proba_one"):
        answers += model.predict_proba_one(x)
    return answers


def _require_alike(a: Any, b: Any, promise: str) -> None:
    for x, _ in _stream(a, 5, seed=1):
        one, other = (dict(enumerate(_answers(model, x))) for model in (a, b))
        require(same(one, other, 1e-7), promise)


def _refuses(model: Any, error: type[Exception], words: list[str], x: Any, y: Any) -> None:
    require_refusal(model, error, words, functools.partial(model.learn_one, x, y))


def _check_neutral_before_learning(model: Any) -> None:
    answers = _answers(model, _stream(model)[0][0])
    require(not any(answers), f"answers must be neutral before learning, not {answers!r}")


def _check_empty_sentences_change_nothing(model: Any) -> None:
    before = snapshot(learn(model, _stream(model)))
    model.learn_one([], [])
    require(same(snapshot(model), before), "an empty sentence must change nothing")
    require(model.predict_one([]) == [], "an empty sentence must get an empty answer")


def _check_bad_targets_are_refused(model: Any) -> None:
    x, y = _stream(model, seed=2)[0]
    learn(model, _stream(model, 3))
    _refuses(model, ValueError, [str(len(x)), str(len(x) - 1)], x, y[1:])
    _refuses(model, ValueError, ["target", "missing"], x, None)
    for gap in (None, math.nan) if _is_parser(model) else ():
        _refuses(
            model, ValueError, ["target", "missing"], x, _arcs(model, [*range(len(x) - 1), gap])
        )
    _refuses(model, TypeError, ["str"], "some words", y)
    _refuses(model, TypeError, [], ["word"] * len(y), y)


def _check_bad_batches_are_refused(model: Any) -> None:
    learn(model, _stream(model, 3))
    X, y = map(list, zip(*_stream(model, 20, seed=2), strict=True))
    require_refusal(model, ValueError, ["20", "19"], lambda: model.learn_many(X, y[1:]))
    y[17] = y[17][1:]
    require_refusal(model, ValueError, ["row 17"], lambda: model.learn_many(X, y))
    X[12] = [None] * len(X[12])
    require_refusal(model, TypeError, ["row 12"], lambda: model.learn_many(X, y))


def _check_predicting_changes_nothing(model: Any) -> None:
    twin = copy.deepcopy(model)
    unseen = [("new", "new") if _is_parser(model) else ["new"]] * 9
    for x, y in _stream(model):
        before = snapshot(model)
        _answers(model, x + unseen)
        require(same(snapshot(model), before), "predicting must change nothing")
        model.learn_one(x, y)
        twin.learn_one(x, y)
    require(same(snapshot(model), snapshot(twin)), "predicting must not alter later learning")


def _check_batches_match_a_loop(model: Any) -> None:
    samples = _stream(model)
    X, y = zip(*samples, strict=True)
    looped = learn(copy.deepcopy(model), samples)
    for part in (slice(0), slice(13), slice(13, None)):
        model.learn_many(X[part], y[part])
    require(same(snapshot(model), snapshot(looped)), "learn_many must match a loop")
    answers = [model.predict_one(x) for x in X]
    require(model.predict_many(X) == answers, "predict_many must match a loop")


def _check_copies_resume_exactly(model: Any) -> None:
    require_exact_resume(model, _stream(model, 80), 35)


def _check_answers_are_trees(model: Any) -> None:
    learn(model, _stream(model))
    odd = [[("", "")], [("same", "x")] * 30, [(str(i), str(i)) for i in range(80)]]
    for x in odd + [x for x, _ in _stream(model, seed=1)]:
        heads = ancestors = [arc[0] if model.labelled else arc for arc in model.predict_one(x)]
        for _ in x:
            ancestors = [word and heads[word - 1] for word in ancestors]
        is_tree = len(heads) == len(x) and heads.count(0) == 1 and not any(ancestors)
        require(is_tree, f"{heads} must be a tree with one root")


def _check_heads_must_be_a_tree(model: Any) -> None:
    learn(model, _stream(model, 3))
    for heads in ([0, 1, 3, 1], [0, 1, 4, 3], [0, 1, 0, 1], [0, 1, 5, 1], [0, 1, -1, 1]):
        _refuses(model, ValueError, ["position 3"], [("new", "new")] * 4, _arcs(model, heads))


def _check_formats_agree(model: Any) -> None:
    def rewritten(token: dict[Any, float], style: int) -> Any:
        word, size = next(iter(token)).partition(":")[2], token["size", 1]
        numbers = {7: decimal.Decimal(2), ("size", 1): np.float32(size)}
        if style == 0:
            return types.MappingProxyType(numbers | {"word": word, "bias": True, "off": False})
        if style == 1:
            return numbers | {b"bias": 1, "word": [word], "gap": math.nan}
        return numbers | {"word": {word: 1.0}, np.str_("bias"): np.int8(1), "zero": 0}

    samples = _stream(model)
    others = [([rewritten(t, i % 3) for t in x], y) for i, (x, y) in enumerate(samples)]
    twin = learn(copy.deepcopy(model), others)
    _require_alike(learn(model, samples), twin, "formats and key orders must give one model")


def _check_late_labels_are_learned(model: Any) -> None:
    late = [["bias", "late"]] * 2
    model = pickle.loads(pickle.dumps(learn(model, _stream(model))))
    learn(model, [(late, [_label(model, ("late", 1))] * 2)] * 60)
    require(
        model.predict_one(late) == [_label(model, ("late", 1))] * 2, "a late label must be learned"
    )
    for shares in model.predict_proba_one(late) if hasattr(model, "predict_proba_one") else ():
        require(math.isclose(sum(shares.values()), 1), "probabilities must sum to 1")


def _check_unknown_labels_are_no_label(model: Any) -> None:
    learn(model, [(x, [*y[:-2], None, math.nan]) for x, y in _stream(model)])
    require(
        sorted(model.labels) == [_label(model, name) for name in "xyz"],
        "an unknown label must not become a label",
    )
    before = snapshot(model)
    model.learn_one([["unseen"]], [None])
    require(same(snapshot(model), before), "a sentence with no known label must change nothing")


def _check_known_labels_are_respected(model: Any) -> None:
    learn(model, _stream(model))
    for x, _ in _stream(model, 5, seed=1):
        y, z, unseen = (_label(model, name) for name in ("y", "z", "unseen"))
        labels = model.predict_one(x, known={0: z, 1: {y, z}, 2: unseen})
        kept = labels[:3] in ([z, y, unseen], [z, z, unseen]) and labels.count(unseen) == 1
        require(kept, "decoding must respect known labels")


def _check_bad_values_are_refused(model: Any) -> None:
    learn(model, _stream(model))
    for value, error, cure in (
        (datetime.date(2020, 1, 2), TypeError, "date"),
        (math.inf, ValueError, "finite"),
        (-1e200, ValueError, "overflow"),
        (10**400, ValueError, "large"),
    ):
        x, words = [["unseen"], {"the": {"culprit": value}}], ["the:culprit", "token 1", cure]
        _refuses(model, error, words, x, [_label(model, "new")] * 2)
        require_refusal(model, error, words, functools.partial(model.predict_one, x))


def _check_extreme_sentences_leave_it_finite(model: Any) -> None:
    odd: list[list[Any]] = [[{"bias": size}] * 3 for size in (1e9, 1e-300, -1e100)]
    odd += [[[]], [["bias", "word:1"]] * 10_000]
    for x in odd:
        learn(
            model, [*_stream(model, 5), (x, [_label(model, "xyz"[i % 3]) for i in range(len(x))])]
        )
    for x in odd:
        answers = dict(enumerate(_answers(model, x)))
        require(same(answers, answers), "answers must be finite after extreme sentences")
