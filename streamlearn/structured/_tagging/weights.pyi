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
        held: Chain,
        by_margin: bool,
        rate: float,
        paced: bool,
        penalty: Penalty | None,
        budget: int | None,
    ) -> None: ...
