from typing import Any, final

from streamlearn._core.part import Part

@final
class Intervals(Part):
    errors: Any
    def __init__(self) -> None: ...
    def at(self, confidence: float) -> tuple[float, float]: ...
    def pool(self, others: list[Intervals]) -> int: ...
