"""How well a topic's words go together in documents."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from streamlearn._core import frames, values
from streamlearn._core.batch import Batch


def coherence(topics: Sequence[Sequence[Hashable]], documents: Any) -> NDArray[np.float64]:
    """Each topic's mean NPMI over pairs of its words; 0 for a topic of fewer than two."""
    names, matrix = frames.to_table(documents)
    Batch(names, matrix).check(values.LARGEST, True)
    if not matrix.shape[0]:
        raise ValueError("coherence needs at least one document")
    absent, nowhere = len(names), sparse.csc_array((matrix.shape[0], 1))
    holds = sparse.hstack([sparse.csc_array(matrix > 0), nowhere], format="csc", dtype=np.float64)
    column = {name: j for j, name in enumerate(names)}
    return np.array([_npmi(holds[:, [column.get(w, absent) for w in words]]) for words in topics])


def _npmi(holds: Any) -> float:
    if holds.shape[1] < 2:
        return 0.0
    joint = (holds.T @ holds).toarray() / holds.shape[0]
    i, j = np.triu_indices(len(joint), 1)
    both, apart = joint[i, j], joint[i, i] * joint[j, j]
    scores = np.where(both == 0, -1.0, 1.0)
    some = (both > 0) & (both < 1)
    scores[some] = np.log(both[some] / apart[some]) / -np.log(both[some])
    return float(scores.mean())
