from typing_extensions import disjoint_base

from streamlearn.metric_learning._distance.metric import Metric
from streamlearn.metric_learning._neighbors.window import Window

@disjoint_base
class Query:
    @property
    def n_searches(self) -> int: ...

@disjoint_base
class Search:
    def __init__(self, metric: Metric, window: Window) -> None: ...
