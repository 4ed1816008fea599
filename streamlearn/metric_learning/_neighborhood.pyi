from collections.abc import Hashable, Mapping
from typing import Any

from typing_extensions import disjoint_base

from streamlearn._core.batch import Batch
from streamlearn._core.state import State
from streamlearn.metric_learning._embedding import Embedding
from streamlearn.metric_learning._metric import Metric
from streamlearn.metric_learning._readout import Floats

_Row = Mapping[Any, Any]

@disjoint_base
class Neighborhood(State):
    def __init__(
        self,
        metric: Metric,
        window_size: int,
        regression: bool = False,
        host: Neighborhood | None = None,
    ) -> None: ...
    @property
    def metric(self) -> Metric: ...
    @property
    def embedding(self) -> Embedding: ...
    @property
    def searches(self) -> int: ...
    def learn_one(self, x: _Row, y: Any, k: int = 0) -> None: ...
    def learn_many(self, batch: Batch, y: Any, k: int = 0) -> None: ...
    def predict_one(self, x: _Row, k: int) -> Any: ...
    def predict_proba_one(self, x: _Row, k: int) -> dict[Any, float]: ...
    def predict_many(self, batch: Batch, k: int) -> tuple[Floats, list[Hashable]]: ...
    def neighbors(self, x: _Row, k: int) -> list[tuple[dict[Hashable, float], Any, float]]: ...
