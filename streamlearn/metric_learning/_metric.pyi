from collections.abc import Hashable, Mapping
from typing import Any

from typing_extensions import disjoint_base

from streamlearn._core.batch import Batch
from streamlearn._core.state import RowState
from streamlearn.metric_learning._divergences import Divergence
from streamlearn.metric_learning._readout import Floats, Readout
from streamlearn.metric_learning._rules import Rule

_Row = Mapping[Any, Any]

@disjoint_base
class Metric(RowState):
    def __init__(
        self,
        rule: Rule,
        divergence: Divergence,
        standardize: bool,
        max_rank: int | None,
        n_components: float | None,
        weighs_features: bool = False,
    ) -> None: ...
    def distance(self, x: _Row, z: _Row) -> tuple[float, float | None]: ...
    def learn_pair(self, x: _Row, z: _Row, y: float) -> None: ...
    def learn_pairs(self, batch: Batch, y: Floats) -> None: ...
    def learn_triplet(self, anchor: _Row, positive: _Row, negative: _Row) -> None: ...
    def readout(self) -> Readout: ...
    def feature_names(self) -> list[Hashable]: ...
    def threshold(self) -> float: ...
