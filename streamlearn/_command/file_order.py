"""Test, then train, for a model that has no time. It is used as the events' `Replayer` is."""

import inspect
from collections.abc import Callable
from typing import Any

from streamlearn._command import recipe
from streamlearn._command.feed import Row
from streamlearn.events._running_mean import RunningMean
from streamlearn.events._scorecard import Scorecard


class FileOrder:
    def __init__(self, model: Any, prepared: Callable[[Row], Row], with_interval: bool) -> None:
        self._model, self._prepared, self._n_rows = model, prepared, 0
        classifies = recipe.classifies(model)
        self._ask = model.predict_proba_one if classifies else model.predict_one
        self._with_interval = (
            with_interval and "with_interval" in inspect.signature(self._ask).parameters
        )
        self._running_mean, self.card = RunningMean(classifies), Scorecard(classifies)

    def step(self, x: Row, y: Any, known_at: None) -> tuple[Any, tuple[float, float] | None]:
        x, bounds = self._prepared(x), None
        self._n_rows += 1
        answer = self._ask(x)
        if self._with_interval:
            interval = self._ask(x, with_interval=True)
            bounds = interval.lower, interval.upper
        if self._running_mean.count:
            self.card.add(self._n_rows, y, answer, self._running_mean.answer())
        self._model.learn_one(x, y)
        self._running_mean.add(y)
        return answer, bounds

    def finish(self) -> None:
        """Every label has been learned already."""
