from typing import final

from streamlearn.metric_learning._search import Search
from streamlearn.metric_learning._window import Window

@final
class Vote:
    def __init__(self, window: Window, search: Search, regression: bool, learns: bool) -> None: ...
