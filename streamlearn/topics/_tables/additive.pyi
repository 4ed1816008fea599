from typing import Any, final

from numpy.typing import NDArray

from streamlearn.topics._tables.dictionary import Dictionary

@final
class AdditiveDictionary(Dictionary):
    def __init__(
        self, n_topics: int, horizon: float, by_rarity: bool, random: int, penalty: float
    ) -> None: ...
    def settle(
        self, exported: dict[str, Any], max_sweeps: int
    ) -> tuple[dict[str, Any], NDArray[Any], NDArray[Any]]: ...

def balance(table: NDArray[Any], row_sums: NDArray[Any], column_sums: NDArray[Any]) -> None: ...
