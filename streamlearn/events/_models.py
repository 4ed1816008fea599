"""The two event models."""

import datetime as dt
import functools
import math
import warnings
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any, Literal, overload

import numpy as np
from river import base
from river.conf import Interval

from streamlearn._core import frames, params, values
from streamlearn._core.labels import LabelReader
from streamlearn._core.learner import Learner
from streamlearn._core.progress import tracked
from streamlearn.events import _explanation, _notices, _tables
from streamlearn.events._columns import Columns
from streamlearn.events._kernel import kernel
from streamlearn.events._order import HonestOrder

Row = Mapping[Any, Any]


class _EventModel(Learner):
    _classifies: bool

    def _take(
        self,
        time: Hashable,
        entities: Collection[Hashable] | str | None,
        text: Collection[Hashable] | str | None,
        wait: dt.timedelta | None,
        default: Any,
        seed: int | None,
    ) -> None:
        if time is None or not isinstance(time, Hashable):
            raise ValueError(f"time must be the name of a column, not {time!r}")
        self.time, self.wait, self.default, self.seed = time, _checked_wait(wait), default, seed
        self.entities, self.text = _names("entities", entities), _names("text", text)
        named = [time, *(self.entities or ()), *(self.text or ())]
        if twice := [name for name in named if named.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is named twice among time, entities and text")
        if default is not None and wait is None:
            raise ValueError("default is the label of a row whose wait is over, so give wait too")
        check = values.to_label if self._classifies else values.to_target
        self._state = kernel.EventState(
            time,
            self.entities or (),
            self.text or (),
            self._classifies,
            math.inf if self.wait is None else self.wait.total_seconds(),
            None if default is None else check(default),
            params.random_state(0 if seed is None else seed),
        )

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"time": "time"}

    def _label(self, y: Any, row: int | None = None) -> Any:
        return (
            self._label_reader.one(y, row) if self._classifies else values.to_target(y, None, row)
        )

    def _labels_or_none(self, cells: list[Any]) -> list[Any]:
        return [None if _tables.is_blank(y) else self._label(y, row) for row, y in enumerate(cells)]

    @functools.cached_property
    def _label_reader(self) -> LabelReader:
        return LabelReader(self._state.targets.classes.names())

    def _learned(self) -> dict[str, int]:
        state = self._state
        learned = {"rows": state.targets.count, "open rows": len(state.ledger.open)}
        learned["features"] = state.columns.features.width
        return learned | {"classes": len(state.targets.classes)} if self._classifies else learned

    def _ask(self, x: Row, key: Hashable, record: bool, with_interval: bool = False) -> Any:
        answer, _ = self._state.ask(x, key, record, with_interval)
        if record and self._state.has_news():
            _notices.announce(self._state)
        return answer

    def learn_key(self, key: Hashable, y: Any, w: float = 1.0) -> None:
        """Give the label of the open event with this key. With `w=0` it is closed unlearned.

        Raises
        ------
        UnknownKeyError
            If no open event has the key. It is a `KeyError` and a `ValueError`.
        """
        self._state.learn_key(key, self._label(y), values.to_weight(w))
        if self._state.has_news():
            _notices.announce(self._state)

    def learn_one(self, x: Row, y: Any, w: float = 1.0, *, key: Hashable = None) -> None:
        """Give the label of the open event with this key, or else of the oldest one equal to x.

        A row that was never asked is learned as of its own time.
        """
        if not self._state.learn_row(x, self._label(y), values.to_weight(w), key):
            warnings.warn(_notices.TOO_LATE, stacklevel=2)
        if self._state.has_news():
            _notices.announce(self._state)

    def learn_many(
        self, X: Any, y: Any, w: Any = 1.0, *, label_time: Any = None, keys: Any = None
    ) -> None:
        """Learn a table in the order of its time column.

        With `label_time`, one time a row, each row is asked first, and its label comes at that
        time, as in `replay`. A row whose label is missing then stays open, under its key if there
        are `keys`. Without `label_time`, this is a loop of `learn_one`.
        """
        rows = _tables.rows_of(X)
        weights = frames.to_weights(w, len(rows)).tolist()
        labels = self._labels_or_none(frames.to_list(y, len(rows)))
        named = [None] * len(rows) if keys is None else frames.to_list(keys, len(rows), "keys")
        if label_time is None and None in labels:
            raise ValueError(
                f"the target in row {labels.index(None)} is missing. If it is still to come, give "
                "label_time: the row then stays open, and slow outcomes are not left out"
            )
        kernel.rehearse(self._state, rows, [label for label in labels if label is not None])
        order = _tables.in_time_order(rows, self.time)
        if label_time is None:
            for row in tracked(order, "rows"):
                self.learn_one(rows[row], labels[row], weights[row], key=named[row])
            return
        known_at = _tables.label_times(frames.to_list(label_time, len(rows), "label_time"))
        named = named if keys is None else _tables.new_keys(named, self.pending)
        honest = HonestOrder(self)
        for row in tracked(order, "rows"):
            honest.ask(rows[row], labels[row], known_at[row], weights[row], named[row])
        honest.finish()

    def _ask_many(self, X: Any, with_interval: bool = False) -> list[Any]:
        if hasattr(X, "columns"):
            Columns(self._state).check_frame(_tables.names_of(X))
        rows = _tables.rows_of(X)
        return [self._ask(x, None, False, with_interval) for x in tracked(rows, "rows")]

    @property
    def pending(self) -> Mapping[Hashable, Any]:
        """The keys that await a label, with their rows' times as they were given."""
        return _Pending(self._state)

    @property
    def column_roles(self) -> dict[Hashable, str]:
        """What each column is taken for so far.

        A role is "time", "date", "number", "category", "entity", "text" or "unique id". Whole
        numbers that repeat are read both ways: "number and category", or "number and entity".
        """
        return Columns(self._state).roles()

    @property
    def feature_importances(self) -> dict[Hashable, float]:
        """How far recent answers move when each column is hidden, as shares, largest first."""
        return _explanation.importances(self._state)

    def explain_one(self, x: Row, n_cases: int = 5) -> _explanation.Explanation:
        """The reasons for x's answer, and the most similar past events. Nothing is recorded."""
        return _explanation.explained(self._state, x, params.integer("n_cases", n_cases, 0))

    def debug_one(self, x: Row, n_cases: int = 5) -> str:
        """`explain_one`, as text to print."""
        return str(self.explain_one(x, n_cases))


class EventClassifier(_EventModel, base.MiniBatchClassifier):
    """Class probabilities for the rows of a raw event log, whose labels may come late.

    Name the time column, and give rows as they are. Each id becomes the history of its earlier
    events, and text becomes words. Three parts score a row: a random effect for each id, category
    and word; a sparse line on the histories and numbers; and boosted trees. The answer is

        p = softmax(base + sum of w[j] * part[j]),  with the w >= 0 that minimise the log loss

    of the answers that the parts gave *when each row was asked*. A label of a quick outcome is
    learned only when that of a slow one would have come, so outcomes of different speeds cause no
    bias (the problem of Chapelle, "Modeling delayed feedback in display advertising", 2014).

    Asking records an event, which stays open until its label comes.

    Parameters
    ----------
    time
        The column with each row's time: a datetime, a date, a pandas or NumPy time, ISO text or
        Unix seconds. A time without a zone is read as UTC.
    entities
        Columns that hold ids, whatever they look like. Those not named are worked out.
    text
        Columns that hold free text. Those not named are worked out.
    wait
        How long a row waits for its label, by the times of later rows. None is for ever.
    default
        The label of a row whose wait is over. With None, such a row is dropped.
    seed
        For the trees' random choices. With None they are still the same on every run.

    Examples
    --------
    >>> from streamlearn.events import EventClassifier
    >>> model = EventClassifier("booked_at")
    >>> for day in range(1, 29):
    ...     for agent in "north", "south":
    ...         row = {"booked_at": f"2024-02-{day:02}", "agent": agent}
    ...         _ = model.predict_proba_one(row, key=(agent, day))
    ...         if day > 3:
    ...             model.learn_key((agent, day - 3), agent == "north")
    >>> model.predict_one({"booked_at": "2024-03-01", "agent": "north"}, record=False)
    True
    >>> model.pending["south", 28]
    '2024-02-28'
    """

    _classifies = True

    def __init__(
        self,
        time: Hashable,
        *,
        entities: Collection[Hashable] | str | None = None,
        text: Collection[Hashable] | str | None = None,
        wait: dt.timedelta | None = None,
        default: Any = None,
        seed: int | None = None,
    ) -> None:
        self._take(time, entities, text, wait, default, seed)

    @property
    def _multiclass(self) -> bool:
        return True

    def predict_proba_one(  # type: ignore[override]
        self, x: Row, *, key: Hashable = None, record: bool = True
    ) -> dict[Any, float]:
        """The probability of each class. With `record=False` this is a "what if", and no event.

        A key that is still open is not recorded again.
        """
        return self._ask(x, key, record)

    def predict_one(self, x: Row, *, key: Hashable = None, record: bool = True) -> Any:  # type: ignore[override]
        """The likeliest class, as `predict_proba_one` gives it."""
        return _likeliest(self._ask(x, key, record))

    def predict_proba_many(self, X: Any) -> Any:
        """The probabilities for each row, as a "what if": nothing is recorded."""
        classes = self._state.targets.classes.names()
        return frames.frame_like(X, _tables.by_class(self._ask_many(X), classes), classes)

    def predict_many(self, X: Any) -> Any:
        """The likeliest class of each row, as a "what if": nothing is recorded."""
        return frames.series_like(X, list(map(_likeliest, self._ask_many(X))))


class EventRegressor(_EventModel, base.MiniBatchRegressor):
    """A number and its interval for the rows of a raw event log, whose labels may come late.

    It is `EventClassifier` under the squared loss, and takes the same parameters. The interval is
    conformal: the quantiles of the recent answers' errors, each over the error that was expected
    of its row (Lei, G'Sell, Rinaldo, Tibshirani and Wasserman, "Distribution-free predictive
    inference for regression", 2018).

    Parameters
    ----------
    confidence_level
        The share of targets that the intervals are to hold. It can be changed later.

    Examples
    --------
    >>> from streamlearn.events import EventRegressor
    >>> model = EventRegressor("at", confidence_level=0.9)
    >>> for i in range(600):
    ...     model.learn_one({"at": 60 * i, "courier": f"c{i % 3}"}, 10 * (i % 3) + i % 7 / 7)
    >>> 20.5 in model.predict_one({"at": 36_000, "courier": "c2"}, with_interval=True)
    True
    """

    _classifies = False

    def __init__(
        self,
        time: Hashable,
        *,
        entities: Collection[Hashable] | str | None = None,
        text: Collection[Hashable] | str | None = None,
        wait: dt.timedelta | None = None,
        default: float | None = None,
        seed: int | None = None,
        confidence_level: float = 0.95,
    ) -> None:
        self.confidence_level = params.share("confidence_level", confidence_level)
        self._take(time, entities, text, wait, default, seed)
        self._configure()

    def _configure(self) -> None:
        self._state.configure(self.confidence_level)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"confidence_level"}

    @overload
    def predict_one(
        self,
        x: Row,
        with_interval: Literal[False] = ...,
        *,
        key: Hashable = ...,
        record: bool = ...,
    ) -> float: ...
    @overload
    def predict_one(
        self, x: Row, with_interval: Literal[True], *, key: Hashable = ..., record: bool = ...
    ) -> Interval: ...
    def predict_one(
        self, x: Row, with_interval: bool = False, *, key: Hashable = None, record: bool = True
    ) -> float | Interval:
        """The prediction, or river's `Interval`. With `record=False` this is a "what if".

        A key that is still open is not recorded again, so with a key one may ask for both.
        """
        if with_interval:
            return Interval(*self._ask(x, key, record, True))
        return self._ask(x, key, record)

    def predict_many(self, X: Any, with_interval: bool = False) -> Any:
        """Each row's prediction, or its "lower" and "upper" bound. Nothing is recorded."""
        if with_interval:
            bounds = np.reshape(self._ask_many(X, True), (-1, 2))
            return frames.frame_like(X, bounds, ["lower", "upper"])
        return frames.series_like(X, np.array(self._ask_many(X), np.float64))


class _Pending(Mapping[Hashable, Any]):
    """A live view, so that a look-up does not copy a million keys."""

    def __init__(self, state: kernel.EventState) -> None:
        self._state = state

    def __getitem__(self, key: Hashable) -> Any:
        return kernel.open_time(self._state, key)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(kernel.open_times(self._state))

    def __len__(self) -> int:
        return len(self._state.ledger.by_key)

    def items(self) -> Any:
        return kernel.open_times(self._state).items()

    def values(self) -> Any:
        return kernel.open_times(self._state).values()

    def __repr__(self) -> str:
        return repr(kernel.open_times(self._state))


def _likeliest(probabilities: dict[Any, float]) -> Any:
    return max(probabilities, key=probabilities.__getitem__, default=None)


def _names(option: str, value: Any) -> list[Hashable] | None:
    if value is None:
        return None
    try:
        return params.nominal([value] if isinstance(value, str) else value)
    except ValueError:
        raise ValueError(f"{option} must be a list of columns' names, not {value!r}") from None


def _checked_wait(wait: Any) -> dt.timedelta | None:
    if isinstance(wait, np.timedelta64):
        wait = wait.astype("timedelta64[us]").item()
    if wait is None:
        return None
    if not isinstance(wait, dt.timedelta) or wait <= dt.timedelta(0):
        raise ValueError(
            f"wait must be a positive timedelta, such as timedelta(days=7), not {wait!r}"
        )
    return wait if type(wait) is dt.timedelta else dt.timedelta(seconds=wait.total_seconds())
