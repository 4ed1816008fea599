from typing import Any

from streamlearn._core.batch import Batch
from streamlearn._core.state import RowState
from streamlearn.metric_learning._distance.readout import Floats

class Identity(RowState):
    def __init__(self, nominal: Any) -> None: ...
    def transform_one(self, x: Any) -> dict[Any, float]: ...
    def transform_many(self, batch: Batch) -> list[tuple[Floats, list[Any]]]: ...
