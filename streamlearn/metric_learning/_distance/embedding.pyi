from typing import final

from streamlearn._core.index import NameIndex
from streamlearn.metric_learning._distance.metric import Metric

@final
class Embedding:
    def __init__(self, metric: Metric, features: NameIndex) -> None: ...
