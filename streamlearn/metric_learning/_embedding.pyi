from collections.abc import Hashable, Mapping
from typing import Any, final

from streamlearn._core.batch import Batch
from streamlearn.metric_learning._metric import Metric
from streamlearn.metric_learning._readout import Floats

@final
class Embedding:
    def __init__(self, metric: Metric) -> None: ...
    def transform_one(self, x: Mapping[Any, Any]) -> dict[Any, float]: ...
    def transform_many(self, batch: Batch) -> tuple[Floats, list[Hashable]]: ...
