"""A fixed set of tagged sentences, for the batch objective of the CRF."""

import dataclasses
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from streamlearn._core import values
from streamlearn.structured._sequences import to_tags
from streamlearn.structured._tagging.kernels import flatten, summed_log_loss

Array = NDArray[np.float64]


@dataclasses.dataclass(frozen=True)
class Corpus:
    """Tokens by features, with names of its own. Sentences that teach nothing are left out.

    `truth` is -1 where the label is unknown. `tokens` holds NaN where a value is missing, until it
    is `centred`.
    """

    features: list[Hashable]
    labels: list[Hashable]
    tokens: Any
    truth: NDArray[np.int32]
    starts: NDArray[np.intp]
    sample_weights: Array

    @classmethod
    def of(cls, samples: Iterable[tuple[Any, Any, Any]]) -> Self:
        """From each `(x, y, w)`. A weight of None is 1."""
        features: dict[Hashable, int] = {}
        labels: dict[Hashable, int] = {}
        columns: list[int] = []
        entries, truth, token_starts, starts, weights = [], [], [0], [0], []
        for row, (x, y, w) in enumerate(samples):
            offsets, names, numbers = flatten(x, row)
            tags = to_tags(y, len(offsets) - 1, row)
            weight = 1.0 if w is None else values.to_weight(w, row)
            if weight and any(tag is not None for tag in tags):
                token_starts += [len(columns) + offset for offset in offsets[1:]]
                columns += [features.setdefault(name, len(features)) for name in names]
                entries += numbers
                truth += [-1 if t is None else labels.setdefault(t, len(labels)) for t in tags]
                starts.append(len(truth))
                weights.append(weight)
        tokens = sparse.csr_array((entries, columns, token_starts), (len(truth), len(features)))
        return cls(
            list(features),
            list(labels),
            tokens,
            np.array(truth, np.int32),
            np.array(starts, np.intp),
            np.array(weights),
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def aligned(self, features: list[Hashable], labels: list[Hashable]) -> Self:
        """The same sentences over these names, which must include its own."""
        columns, tags = _positions(self.features, features), _positions(self.labels, labels)
        tokens = sparse.csr_array(
            (self.tokens.data, columns[self.tokens.indices], self.tokens.indptr),
            (len(self.truth), len(features)),
        )
        truth = np.where(self.truth < 0, self.truth, tags[self.truth])
        return type(self)(features, labels, tokens, truth, self.starts, self.sample_weights)

    def centred(self, centres: dict[Hashable, float]) -> Self:
        """With each of these features less its centre, and with zero for a missing value."""
        shifts = np.array([centres.get(name, 0.0) for name in self.features])
        tokens = self.tokens.copy()
        tokens.data = np.nan_to_num(tokens.data - shifts[tokens.indices])
        return dataclasses.replace(self, tokens=tokens)

    def loss_and_gradients(self, weights: Array, links: Array) -> tuple[float, Array, Array]:
        """The weighted sum of log losses, and its gradients in both arguments.

        `weights` is features by labels. `links` has a column for each label, and rows that score
        it as the first, as the last, and then after each label. -inf forbids a link.
        """
        n = len(self.labels)
        if weights.shape != (len(self.features), n) or links.shape != (n + 2, n):
            raise ValueError(f"the weights do not fit {len(self.features)} features and {n} labels")
        scores, slopes = np.ascontiguousarray(self.tokens @ weights), np.zeros(links.shape)
        loss = summed_log_loss(
            scores,
            np.ascontiguousarray(links),
            slopes,
            self.starts,
            self.truth,
            self.sample_weights,
        )
        return loss, self.tokens.T @ scores, slopes


def _positions(names: list[Hashable], among: list[Hashable]) -> NDArray[np.int32]:
    position = {name: i for i, name in enumerate(among)}
    return np.array([position[name] for name in names], np.int32)
