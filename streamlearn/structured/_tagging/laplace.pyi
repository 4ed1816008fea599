from typing import final

from streamlearn.penalties._term import Term

@final
class LaplaceTerm(Term):
    def __init__(self, lam: float) -> None: ...
