from typing import final

@final
class Graph: ...
