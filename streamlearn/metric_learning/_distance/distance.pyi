from typing_extensions import disjoint_base

@disjoint_base
class Divergence: ...

class Frobenius(Divergence): ...

class VonNeumann(Divergence):
    def __init__(self, signed: bool) -> None: ...

class LogDet(Divergence): ...

@disjoint_base
class Rule: ...

@disjoint_base
class MirrorRule(Rule):
    eta: float
    rho: float
    def __init__(self, loss: str, eta: float, rho: float) -> None: ...

@disjoint_base
class AdaptiveRule(MirrorRule):
    def __init__(self, loss: str, eta: float, rho: float, n_pairs: int, seed: int) -> None: ...

@disjoint_base
class LargeMarginRule(AdaptiveRule):
    def __init__(self, eta: float, pull: float) -> None: ...

@disjoint_base
class ProjectionRule(Rule):
    def __init__(self, gamma: float, upper: float, lower: float, relative: bool) -> None: ...

@disjoint_base
class PolaRule(Rule):
    def __init__(self, relaxation: float) -> None: ...

@disjoint_base
class Metric:
    @property
    def standardize(self) -> bool: ...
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

class Euclidean(Metric):
    def __init__(self) -> None: ...

class Cosine(Metric):
    def __init__(self) -> None: ...

class Standardized(Metric):
    def __init__(self) -> None: ...

@disjoint_base
class Kernel: ...

@disjoint_base
class Polynomial(Kernel):
    def __init__(self, degree: int) -> None: ...

@disjoint_base
class Gaussian(Kernel):
    def __init__(self, width: float) -> None: ...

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
