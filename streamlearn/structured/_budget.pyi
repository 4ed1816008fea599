from typing import final

@final
class Budget: ...
