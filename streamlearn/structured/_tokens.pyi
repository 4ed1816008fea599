from typing import final

@final
class Tokens: ...
