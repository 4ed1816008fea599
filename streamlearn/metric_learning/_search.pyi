from typing import final

from streamlearn.metric_learning._metric import Metric
from streamlearn.metric_learning._window import Window

@final
class Search:
    def __init__(self, metric: Metric, window: Window) -> None: ...
