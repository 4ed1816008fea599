from typing import final

from streamlearn._core.features import FeatureIndex
from streamlearn.metric_learning._distance.metric import Metric
from streamlearn.metric_learning._votes.vote import Vote

@final
class Neighborhood:
    def __init__(
        self, metric: Metric, features: FeatureIndex, size: int, task: str, vote: Vote
    ) -> None: ...
