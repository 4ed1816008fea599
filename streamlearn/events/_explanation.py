"""Why an event model answers as it does, in the user's columns.

A column's effect is how far the answer moves when that column is hidden.
"""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.events import _cells
from streamlearn.events._columns import TIME_COLUMN, Columns
from streamlearn.events._kernel import kernel

N_WEIGHED = 200  # past events, for the importances
N_SHOWN = 6  # reasons, in the text


@dataclass(frozen=True)
class Reason:
    """`effect` is what the cell adds to the prediction, or to the probability of `label`."""

    column: Hashable
    value: Any
    effect: float
    text: str


@dataclass(frozen=True)
class Case:
    """A past event. In `x`, text is cut to 80 characters, and a date is its distance in days."""

    key: Hashable
    time: Any
    x: dict[Hashable, Any]
    y: Any
    distance: float


@dataclass(frozen=True)
class Explanation:
    """An answer, its reasons from the strongest, and the most similar of the latest past events.

    `label` is the class that the reasons speak of: True or 1 against 0, or else the likeliest.
    """

    answer: Any
    reasons: list[Reason]
    cases: list[Case]
    label: Any = None

    def __str__(self) -> str:
        lines = [_headline(self.answer)]
        shown = self.reasons[:N_SHOWN]
        form = "+.1%" if isinstance(self.answer, dict) else "+.3g"
        if shown:
            lines += [
                "",
                "Reasons:" if self.label is None else f"Reasons for {self.label!r}:",
                *(f"{reason.effect:>{form[0]}9{form[1:]}}  {reason.text}" for reason in shown),
            ]
        if self.cases:
            columns = [reason.column for reason in shown[:3]]
            lines += ["", "Similar past events:", *(_line(case, columns) for case in self.cases)]
        return "\n".join(lines)


def importances(state: kernel.EventState) -> dict[Hashable, float]:
    cases, _ = kernel.past_cases(state)
    columns = Columns(state)
    effects = columns.shared_out(_mean_effects(state, cases, len(columns.held)))
    total = sum(effects.values()) or 1.0
    ranked = sorted(effects, key=effects.__getitem__, reverse=True)
    return {columns.names[column]: effects[column] / total for column in ranked}


def _mean_effects(state: kernel.EventState, cases: list[Any], n: int) -> NDArray[np.float64]:
    total = np.zeros(n)
    for event in cases[:: -(len(cases) // N_WEIGHED or 1)][:N_WEIGHED]:
        answers = kernel.answers_without_each_column(state, event)
        total += np.abs(answers[:n] - answers[-1]).sum(axis=1)
    return total


def explained(state: kernel.EventState, x: Any, n_cases: int) -> Explanation:
    event, answer, histories, words = kernel.examine(state, x)
    answers = kernel.answers_without_each_column(state, event)
    cases, labels = kernel.past_cases(state)
    columns = Columns(state)
    if not cases:
        return Explanation(answer, [], [])
    classes = state.targets.classes.names() if state.targets.classifies else [None]
    likeliest = int(answers[-1, : len(classes)].argmax())
    output = classes.index(1) if set(classes) == {0, 1} else likeliest
    label = classes[output]
    effects = np.zeros(len(columns.held))
    effects[: len(answers) - 1] = answers[-1, output] - answers[:-1, output]
    reasons = []
    for column, effect in columns.shared_out(effects).items():
        name = columns.names[column]
        if column == TIME_COLUMN:
            text = f"{name}: the hour, the weekday and the latest labels"
        elif columns.role(column) == "text" and column in words:
            text = f"{name}: {_of_words(words[column], output, effect)}"
        else:
            history = _of_history(histories[column], label) if column in histories else ""
            is_plain = columns.role(column) == "number"
            text = f"{name} = {_shown(x.get(name))}{'' if is_plain else history}"
        reasons.append(Reason(name, x.get(name), effect, text))
    reasons.sort(key=lambda reason: -abs(reason.effect))
    weights = _mean_effects(state, cases[-20:], len(columns.held)) if n_cases else effects
    similar = _nearest(columns, event, cases, labels, weights, n_cases)
    return Explanation(answer, reasons, similar, label)


def _of_words(scores: dict[str, NDArray[np.float64]], output: int, effect: float) -> str:
    def push(word: str) -> float:
        centre = scores[word].mean() if len(scores[word]) > 1 else 0.0
        return float((scores[word][output] - centre) * np.sign(effect))

    strongest = [word for word in sorted(scores, key=push, reverse=True)[:3] if push(word) > 0]
    return f"the words {', '.join(map(repr, strongest))}" if strongest else "no known word"


def _of_history(history: tuple[int, list[Any]], label: Any) -> str:
    n_events, recent = history
    if not recent:
        return f": no label yet on its {n_events} events" if n_events else ": never seen"
    if label is None:
        return f": a mean of {np.mean(recent):.3g} on its last {len(recent)} events"
    name = repr(label) if isinstance(label, str | bool) else f"label {label!r}"
    return f": {name} on {Counter(recent)[label]} of its last {len(recent)} events"


def _nearest(
    columns: Columns,
    event: Any,
    cases: list[Any],
    labels: list[Any],
    weights: NDArray[np.float64],
    n_cases: int,
) -> list[Case]:
    """By the features' ranks. A column counts as much as it moves answers, and within it a
    feature as much as it goes with the labels."""
    from scipy import stats  # here, since it takes longer to import than the whole package

    table = columns.features([*cases, event])
    ranks = stats.rankdata(np.nan_to_num(table, nan=-np.inf), axis=0) / len(table)
    targets = np.array([case.target for case in cases])
    y = (
        targets[:, None] == np.unique(targets)
        if columns.classifies
        else stats.rankdata(targets)[:, None]
    )
    telling = np.square((ranks[:-1] - 0.5).T @ (y - y.mean(axis=0))).sum(axis=1) + 1e-12
    shares = (
        weights
        / (weights.sum() or 1.0)
        / np.bincount(columns.of_features, telling, len(weights)).clip(1e-12)
    )
    distances = np.abs(ranks[:-1] - ranks[-1]) @ (shares[columns.of_features] * telling)
    return [
        Case(
            cases[row].key,
            cases[row].moment,
            _cells_of(columns, cases[row], table[row]),
            labels[row],
            float(distances[row]),
        )
        for row in np.argsort(distances, kind="stable")[:n_cases]
    ]


def _cells_of(columns: Columns, case: Any, features: NDArray[np.float32]) -> dict[Hashable, Any]:
    cells: dict[int, Any] = {
        column: float(str(features[slot]))  # the shortest decimal, as the user most likely wrote it
        for column, slot in columns.amount_slots().items()
        if not np.isnan(features[slot])
    }
    for column, text in enumerate(case.caption.split("\0")):
        if text:
            cells[column] = text if columns.held[column] & _cells.TEXT else int(text)
    return {columns.names[column]: cells[column] for column in sorted(cells)}


def _headline(answer: Any) -> str:
    if not isinstance(answer, dict):
        return f"Prediction: {answer:.4g}"
    likeliest = sorted(answer, key=answer.__getitem__, reverse=True)[:4]
    shares = ", ".join(f"{label!r} {answer[label]:.1%}" for label in likeliest)
    return f"Probability: {shares}" if shares else "Nothing learned yet"


def _line(case: Case, columns: list[Hashable]) -> str:
    cells = ", ".join(f"{name} = {_shown(case.x[name])}" for name in columns if name in case.x)
    key = "" if case.key is None else f" {case.key!r}"
    return f"  {case.time}{key}: {cells} -> {_shown(case.y)}"


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return "missing" if np.isnan(value) else f"{value:.6g}"
    if isinstance(value, str):
        return repr(value if len(value) <= 40 else value[:37] + "...")
    return "missing" if value is None else str(value)
