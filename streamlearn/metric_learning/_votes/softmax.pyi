from typing import final

@final
class Softmax: ...
