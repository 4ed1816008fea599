"""What a learner's batch solver sees of the workers of `parallel.minimize`."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy import sparse

Task = Callable[[Any], Any]
Sample = tuple[Any, Any, Any]  # x, y and w, of a row or of a batch; w is None if not given


class Workers(Protocol):
    """They hold the data of each shard, at first the list of its `(x, y, w)`.

    A task may be sent to another process and run twice, so it must pickle and change nothing.
    """

    def refine(self, step: Task) -> None:
        """Have them keep `step(data)` in place of the data."""

    def ask(self, task: Task) -> list[Any]:
        """`task(data)` for each shard, in their order."""

    def total(self, task: Task) -> Any:
        """The sum of those answers. It counts as one round on the progress bar."""


def unweighted(samples: list[Sample]) -> list[tuple[Any, Any]]:
    """The `(x, y)` of samples, for a solver that has no use for weights."""
    if any(w is not None for _, _, w in samples):
        raise ValueError("this model's batch solver takes no weights: use parallel.learn")
    return [(x, y) for x, y, _ in samples]


def is_batch(x: Any) -> bool:
    """Whether a shard has yielded many rows at once."""
    if type(x) is dict:
        return False
    return isinstance(x, np.ndarray) or sparse.issparse(x) or hasattr(x, "columns")
