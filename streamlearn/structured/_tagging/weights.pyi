from typing import final

from streamlearn._core.index import NameIndex
from streamlearn.inference._chain import Chain
from streamlearn.penalties import Penalty
from streamlearn.structured._tagging.tokens import Tokens

@final
class ChainWeights:
    def __init__(
        self,
        tokens: Tokens,
        labels: NameIndex,
        chain: Chain,
        by_margin: bool,
        penalty: Penalty | None,
        rate: float,
        budget: int | None,
    ) -> None: ...
