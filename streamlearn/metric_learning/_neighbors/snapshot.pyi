from typing import final

from streamlearn.metric_learning._distance.metric import Metric
from streamlearn.metric_learning._neighbors.window import Window

@final
class Snapshot:
    def __init__(self, metric: Metric, window: Window) -> None: ...
