from typing import Any, final

from streamlearn._core.fields import Fields
from streamlearn._core.index import NameIndex
from streamlearn.linear_model._sparse.settings import Settings

@final
class WarmUp:
    def __init__(
        self, settings: Settings, features: NameIndex, n_bits: int | None, seed: int
    ) -> None: ...
    def dump(self) -> dict[str, Any]: ...
    def load(self, fields: Fields, count: int, n_classes: int) -> None: ...
