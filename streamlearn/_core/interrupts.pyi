from typing import final

@final
class Uninterrupted:
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...

uninterrupted: Uninterrupted
