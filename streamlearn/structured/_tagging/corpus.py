"""A fixed set of tagged sentences, for the batch objective of the CRF."""

import dataclasses
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from streamlearn.structured._sequences import to_tags
from streamlearn.structured._tagging.losses import summed_log_loss
from streamlearn.structured._tagging.tokens import flatten

Array = NDArray[np.float64]


@dataclasses.dataclass(frozen=True)
class Corpus:
    """Tokens by features, with names of its own. Empty sentences are left out."""

    features: list[Hashable]
    labels: list[Hashable]
    tokens: Any
    truth: NDArray[np.int32]
    starts: NDArray[np.intp]

    @classmethod
    def of(cls, samples: Iterable[tuple[Any, Any]]) -> Self:
        features: dict[Hashable, int] = {}
        labels: dict[Hashable, int] = {}
        columns: list[int] = []
        entries, truth, token_starts, starts = [], [], [0], [0]
        for row, (x, y) in enumerate(samples):
            offsets, names, values = flatten(x, row)
            if tags := to_tags(y, len(offsets) - 1, row):
                token_starts += [len(columns) + offset for offset in offsets[1:]]
                columns += [features.setdefault(name, len(features)) for name in names]
                entries += values
                truth += [labels.setdefault(tag, len(labels)) for tag in tags]
                starts.append(len(truth))
        tokens = sparse.csr_array((entries, columns, token_starts), (len(truth), len(features)))
        return cls(
            list(features),
            list(labels),
            tokens,
            np.array(truth, np.int32),
            np.array(starts, np.intp),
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
        return type(self)(features, labels, tokens, tags[self.truth], self.starts)

    def loss_and_gradients(self, weights: Array, links: Array) -> tuple[float, Array, Array]:
        """The summed log loss, and its gradients in both arguments.

        `weights` is features by labels. `links` has a column for each label, and rows that score
        it as the first, as the last, and then after each label.
        """
        n = len(self.labels)
        if weights.shape != (len(self.features), n) or links.shape != (n + 2, n):
            raise ValueError(f"the weights do not fit {len(self.features)} features and {n} labels")
        scores, slopes = np.ascontiguousarray(self.tokens @ weights), np.zeros(links.shape)
        loss = summed_log_loss(scores, np.ascontiguousarray(links), slopes, self.starts, self.truth)
        return loss, self.tokens.T @ scores, slopes


def _positions(names: list[Hashable], among: list[Hashable]) -> NDArray[np.int32]:
    position = {name: i for i, name in enumerate(among)}
    return np.array([position[name] for name in names], np.int32)
