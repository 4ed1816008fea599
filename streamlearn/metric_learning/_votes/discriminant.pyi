from typing import final

@final
class Discriminant: ...
