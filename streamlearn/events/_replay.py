"""A past log, run through a model as it would have happened."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from streamlearn._core import frames
from streamlearn._core.progress import counter
from streamlearn.events import _cells, _tables
from streamlearn.events._kernel import kernel
from streamlearn.events._models import EventClassifier, EventRegressor
from streamlearn.events._order import HonestOrder
from streamlearn.events._scorecard import Scorecard


@dataclass(frozen=True)
class Replay:
    """What `replay` found. A loss is the log loss, or the root mean squared error.

    Attributes
    ----------
    rows
        How many rows were asked.
    loss, baseline
        The loss of the model, and that of the running mean of the labels known at the time. Both
        leave out rows that have no label, and those asked before the first label came.
    answers
        The answers in the table's order: a column for each class, or the columns "prediction",
        "lower" and "upper". For a list of dicts it is an array.
    over_time
        The columns "time", "rows", "loss" and "baseline", for up to 100 periods. For a list of
        dicts it is a dict of lists.
    """

    rows: int
    loss: float
    baseline: float
    answers: Any = field(repr=False)
    over_time: Any = field(repr=False)


class Replayer:
    """A replay one row at a time, in the order of their times, for `replay` and for the command."""

    def __init__(self, model: Any, with_interval: bool) -> None:
        self._model, self._with_interval = model, with_interval
        self._honest, self.card = HonestOrder(model), Scorecard(model._classifies)

    def step(
        self, x: Any, y: Any, known_at: float | None, key: Hashable = None
    ) -> tuple[Any, tuple[float, float] | None]:
        """The answer, and its interval if that is wanted. `y` is a checked label, or None."""
        answer, serial = self._honest.ask(x, y, known_at, key=key)
        if y is not None and self._honest.running_mean.count:
            self.card.add(x[self._model.time], y, answer, self._honest.running_mean.answer())
        return answer, self._model._state.interval(serial) if self._with_interval else None

    def finish(self) -> None:
        self._honest.finish()
        if n := self._honest.n_too_late:
            message = f"{n:,} labels came after their rows' wait, and were not learned"
            warnings.warn(message, stacklevel=3)


def replay(
    model: EventClassifier | EventRegressor,
    table: Any,
    target: Hashable,
    label_time: Hashable = None,
    *,
    key: Hashable = None,
    progress: bool = True,
) -> Replay:
    """Ask each row of a past log, and give each label only when it became known.

    Rows go in the order of their times. Before each, the model gets the labels whose times are
    strictly earlier, and at the end the rest. It learns in place, and never sees the two columns.

    Parameters
    ----------
    model
        An event model, new or trained.
    table
        A pandas, polars or Arrow frame, or a list of dicts, in any order.
    target
        The column of labels. A row whose label is missing is asked, and stays open.
    label_time
        The column that says when each label became known. Without it, that is the row's own time.
    key
        A column that names each event, and is no input. Rows that stay open are then in `pending`,
        and take their labels by `learn_key`.
    progress
        Whether to draw a progress bar.

    Examples
    --------
    >>> from streamlearn import events
    >>> log = [
    ...     {"at": i, "shop": "abc"[i % 3], "minutes": 10 * (i % 3) + i % 5, "done": i + 9}
    ...     for i in range(500)
    ... ]
    >>> result = events.replay(events.EventRegressor("at"), log, "minutes", "done", progress=False)
    >>> result.loss < result.baseline / 2
    True
    """
    if not isinstance(model, EventClassifier | EventRegressor):
        raise TypeError(f"replay takes an event model, not a {type(model).__name__}")
    rows = _tables.rows_of(table)
    _check_columns(rows, time=model.time, target=target, label_time=label_time, key=key)
    labels, known_at = _take_labels(model, rows, target, label_time)
    keys = [x.pop(key, None) for x in rows] if key is not None else None
    keys = _tables.new_keys(keys, model.pending) if keys else [None] * len(rows)
    kernel.rehearse(model._state, rows, [y for y in labels if y is not None])
    replayer = Replayer(model, with_interval=not model._classifies)
    answers: list[Any] = [None] * len(rows)
    with counter(len(rows), "rows", progress) as count:
        for row in _tables.in_time_order(rows, model.time):
            answer, bounds = replayer.step(rows[row], labels[row], known_at[row], keys[row])
            answers[row] = answer if bounds is None else (answer, *bounds)
            count()
    replayer.finish()
    card = replayer.card
    over_time = card.over_time()
    if hasattr(table, "columns"):
        backend = nw.from_native(table, eager_only=True).implementation
        over_time = nw.from_dict(over_time, backend=backend).to_native()
    return Replay(len(rows), card.loss, card.baseline, _as_table(model, table, answers), over_time)


def _check_columns(rows: list[dict[Any, Any]], **named: Hashable) -> None:
    names = list(dict.fromkeys(name for x in rows for name in x))
    for option, name in named.items():
        if rows and name not in names and (name is not None or option == "target"):
            raise ValueError(f"the {option} {name!r} is none of the table's columns: {names[:40]}")


def _take_labels(
    model: Any, rows: list[dict[Any, Any]], target: Hashable, label_time: Hashable
) -> tuple[list[Any], list[float | None]]:
    """Remove the labels and their times from the rows, and return them checked."""
    if target in (model.time, label_time):
        raise ValueError(f"{target!r} cannot be both the target and a time")
    labels = model._labels_or_none([x.pop(target, None) for x in rows])
    if label_time is None or label_time == model.time:
        return labels, [-_cells.LATEST] * len(rows)
    return labels, _tables.label_times([x.pop(label_time, None) for x in rows], label_time)


def _as_table(model: Any, table: Any, answers: list[Any]) -> Any:
    if model._classifies:
        classes = model._state.targets.classes.names()
        return frames.frame_like(table, _tables.by_class(answers, classes), classes)
    return frames.frame_like(table, np.reshape(answers, (-1, 3)), ["prediction", "lower", "upper"])
