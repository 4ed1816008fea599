from typing_extensions import disjoint_base

@disjoint_base
class Document:
    def __init__(self, n_topics: int, saturation: float) -> None: ...
