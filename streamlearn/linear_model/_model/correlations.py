"""The correlations from which a penalty learns its tree or its graph."""

from collections.abc import Sequence
from operator import setitem
from typing import Any

import numpy as np

from streamlearn._core import layout
from streamlearn._core.fields import Fields
from streamlearn._core.index import NameIndex
from streamlearn.linear_model._solvers.solver import WaitingRows, commit
from streamlearn.optim import _covariances
from streamlearn.optim._moments import Covariances
from streamlearn.optim._wide import Indices

MOST_NAMES = 1024
FIRST_COUNT = 8
ONLY = np.zeros(1, np.intp)  # the covariances' one column, whose targets are all zero


class Correlations(WaitingRows):
    """Among the names in an index's first `MOST_NAMES` slots. NaN counts as the mean.

    `latest` holds the names and the matrix. It is renewed whenever the rows have doubled, and with
    forgetting at least once in each span of memory.
    """

    FIELDS = (*WaitingRows.FIELDS, layout.Child("settled"), layout.Value("known"))

    def __init__(self, index: NameIndex, forgetting: float) -> None:
        self.index, self.forgetting, self.next_count = index, forgetting, FIRST_COUNT
        self.settled = Covariances(0, [0], True)
        self.latest: tuple[list[Any], Any] = [], np.zeros((0, 0))
        self.allocate()

    @property
    def known(self) -> dict[str, Any]:
        return {"names": list(self.latest[0]), "matrix": self.latest[1].copy()}

    @known.setter
    def known(self, fields: Fields) -> None:
        names = fields.section("known").names("names")
        matrix = fields.section("known").array("matrix", (len(names),) * 2, low=-1, high=1)
        self.latest = names, matrix

    def after_load(self, fields: Fields) -> int:
        settled = self.settled
        fits = settled.n_inputs <= self.n_names <= self.index.width
        fields.require(
            fits and settled.n_columns == settled.has_matrices == 1, "settled", "is wrong"
        )
        return 0

    def refresh(self) -> None:
        if (n_names := min(self.index.width, MOST_NAMES)) > self.n_names:
            self.grow("names", n_names)
            self.n_names = n_names
        if self.is_full:
            self._settle()
        if self.count >= self.next_count:
            self.renew()

    def _settle(self) -> None:
        n, settled = self.n_waiting, self.settled
        settled.widen(self.n_names)
        X = np.asarray(self.X)[:n, : self.n_names]
        weights = np.asarray(self.weights)[:n] * self.forgetting ** np.arange(n)[::-1]
        known = weights @ (X == X)
        means = np.asarray(settled.mean_x)[0, : self.n_names]
        means = np.where(known > 0, weights @ np.nan_to_num(X) / np.maximum(known, 1e-300), means)
        rows = np.where(np.isnan(X), means, X), np.zeros((n, 1)), weights[:, None], np.arange(n)
        commit(
            (settled.fade, self.forgetting**n),
            (settled.add_rows, *rows),
            (setattr, self, "n_waiting", 0),
        )

    def renew(self) -> None:
        self._settle()
        square, means = self.settled.matrices()[0], np.asarray(self.settled.mean_x)[0]
        slots = np.flatnonzero(square.diagonal() > 1e-26 * means[: len(square)] ** 2 + 1e-200)
        deviations = np.sqrt(square.diagonal()[slots])
        matrix = np.clip(square[np.ix_(slots, slots)] / deviations / deviations[:, None], -1, 1)
        wait = self.count if self.forgetting == 1 else min(self.count, 1 / (1 - self.forgetting))
        commit(
            (setattr, self, "latest", ([self.index.name(slot) for slot in slots.tolist()], matrix)),
            (setattr, self, "next_count", min(self.count + max(int(wait), FIRST_COUNT), 2**62)),
        )

    def forget(self, slots: Indices) -> None:
        """Reset these to those of a name that has always been zero."""
        slots = slots[slots < self.n_names]
        self.settled.widen(self.n_names)
        commit(
            *[(self.settled.flatten, slot, 1) for slot in slots.tolist()],
            (setitem, np.asarray(self.settled.mean_x).T, slots, 0),
            (setitem, np.asarray(self.X).T, slots, 0),
        )

    def merge(self, copies: Sequence[tuple["Correlations", Indices]]) -> None:
        """Take in what copies have seen. Each comes with the position here of each of its slots."""
        self.refresh()
        self._settle()
        terms, shared = [], self.count
        for copy, slots in copies:
            copy._settle()
            if ((slots[: copy.n_names] >= 0) & (slots[: copy.n_names] < self.n_names)).all():
                places = slots, self.n_names
                terms.append(_covariances.rearranged(copy.settled, ONLY, ONLY, inputs=places))
                self.count += max(copy.count - shared, 0)
        times = 1 if self.forgetting == 1 else 1 / max(len(terms), 1)
        base = 1 - times * len(terms), self.settled
        self.settled = _covariances.pooled([*[(times, term) for term in terms], base])
        self.renew()
