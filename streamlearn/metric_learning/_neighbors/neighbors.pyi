from typing import final

from typing_extensions import disjoint_base

from streamlearn._core.features import FeatureIndex
from streamlearn.metric_learning._distance.distance import Metric

@final
class Window:
    def __init__(self, size: int) -> None: ...

@final
class Tags:
    def __init__(self) -> None: ...

@final
class Partition: ...

@final
class Snapshot:
    def __init__(self, metric: Metric, window: Window) -> None: ...

@disjoint_base
class Query:
    @property
    def n_searches(self) -> int: ...

@disjoint_base
class Search:
    def __init__(self, metric: Metric, window: Window) -> None: ...

@final
class ScanQuery(Query): ...

@final
class Scan(Search):
    def __init__(self, metric: Metric, window: Window) -> None: ...

@disjoint_base
class Vote: ...

@final
class Neighborhood:
    def __init__(
        self, metric: Metric, features: FeatureIndex, size: int, task: str, vote: Vote
    ) -> None: ...
