from typing import final

from streamlearn.metric_learning._distance.metric import Metric
from streamlearn.metric_learning._neighbors.search import Query, Search
from streamlearn.metric_learning._neighbors.window import Window

@final
class ScanQuery(Query): ...

@final
class Scan(Search):
    def __init__(self, metric: Metric, window: Window) -> None: ...
