from typing_extensions import disjoint_base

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
