from typing import final

from streamlearn.inference._graphs.ad3 import Graph

@final
class Search:
    def __init__(self, graph: Graph) -> None: ...
