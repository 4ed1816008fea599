"""A store that is searched under a metric learner of the user's."""

from collections.abc import Hashable
from typing import Any

from streamlearn._core.batch import Batch
from streamlearn._core.fields import Fields
from streamlearn._core.layout import Value
from streamlearn.metric_learning._base import Sample, _MetricLearner
from streamlearn.metric_learning._neighbor_models import EVERY_ROW, Where
from streamlearn.metric_learning._neighbors.neighbors import Vote
from streamlearn.metric_learning._states.states import NeighborState
from streamlearn.metric_learning._store.store import Item, Match, Store


class LentStore(Store):
    """The learner may be taught from elsewhere, and a neighbour model's window follows that.

    So such a window holds the items too, under their serial numbers, and does the searching.
    """

    FIELDS = (*Store.FIELDS, Value("stored_window"))

    def __init__(self, learner: _MetricLearner, capacity: int | None, nominal: Any) -> None:
        self.window = NeighborState(learner._lend_state(nominal), EVERY_ROW, "retrieval", Vote())
        self.by_serial: dict[int, Item] = {}
        super().__init__("euclidean", capacity, 0, learner.nominal_attributes)

    def before_change(self, new: Item | None, leaving: list[Item]) -> int:
        if new is not None:
            self.window.learn_one(new.x, None, 1.0, new.serial)
            self.by_serial[new.serial] = new
        for item in leaving:
            if self.window.holds(item.serial):
                self.window.remove(item.serial)
            self.by_serial.pop(item.serial, None)
        return 0

    @property
    def stored_window(self) -> Any:
        return self.window.export()

    @stored_window.setter
    def stored_window(self, fields: Fields) -> None:
        self.window.restore(fields.raw("stored_window"))
        self.by_serial = {item.serial: item for item in self.items()}

    def search(
        self, x: Sample, n: int, radius: float, where: Where | None, keys: list[Hashable] | None
    ) -> list[Match]:
        self.check(x)
        allowed = None if keys is None else set(keys) - {None}
        wanted: dict[Any, Any] = {}

        def is_wanted(serial: int, _: None) -> bool:
            item = wanted[serial] = self.by_serial.get(serial)
            if item is None or (allowed is not None and item.key not in allowed):
                return False
            return where is None or where(item.key, item.y)

        found = self.window.neighbors(x, n, radius, is_wanted)
        return [self.match(wanted[serial], distance) for _, _, distance, serial in found]

    def search_many(self, batch: Batch, *question: Any) -> list[list[Match]]:
        return [self.search(x, *question) for x in self.read_many(batch)]
