from typing import final

from streamlearn.topics._lifecycle.roster import Roster

@final
class Trials:
    def __init__(self, roster: Roster) -> None: ...
