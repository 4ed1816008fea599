from typing import final

from typing_extensions import disjoint_base

from streamlearn.metric_learning._distance.divergences import Divergence
from streamlearn.metric_learning._distance.metric import Metric
from streamlearn.metric_learning._distance.readout import Floats
from streamlearn.metric_learning._distance.rules import Rule

@disjoint_base
class Kernel: ...

@disjoint_base
class Polynomial(Kernel):
    def __init__(self, degree: int) -> None: ...

@disjoint_base
class Gaussian(Kernel):
    def __init__(self, width: float) -> None: ...

@final
class Basis:
    def __init__(
        self, kernel: Kernel, frame: Floats, points: Floats, whitening: Floats
    ) -> None: ...

@disjoint_base
class KernelMetric(Metric):
    def __init__(
        self,
        kernel: Kernel,
        budget: int,
        seed: int,
        rule: Rule,
        divergence: Divergence,
        n_components: float | None,
    ) -> None: ...
