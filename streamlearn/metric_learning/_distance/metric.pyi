from typing_extensions import disjoint_base

from streamlearn.metric_learning._distance.divergences import Divergence
from streamlearn.metric_learning._distance.rules import Rule

@disjoint_base
class Metric:
    def __init__(
        self,
        rule: Rule,
        divergence: Divergence,
        standardize: bool,
        max_rank: int | None,
        n_components: float | None,
        weighs_features: bool = False,
        averages: bool = False,
    ) -> None: ...
