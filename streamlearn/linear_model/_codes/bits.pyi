from typing import Any, final

from streamlearn._core.fields import Fields
from streamlearn.linear_model._codes.decoder import Decoder
from streamlearn.linear_model._sparse.gradient_form import GradientForm

@final
class BitModels:
    def __init__(self, form: GradientForm, decoder: Decoder) -> None: ...
    @property
    def form(self) -> GradientForm: ...
    @property
    def decoder(self) -> Decoder: ...
    def dump(self) -> dict[str, Any]: ...
    @staticmethod
    def load(
        fields: Fields, form: GradientForm, n_classes: int | None, n_bits: int | None
    ) -> BitModels: ...
