from typing import final

from streamlearn.metric_learning._votes.vote import Vote

@final
class IsolationVote(Vote):
    def __init__(self, k: int) -> None: ...
