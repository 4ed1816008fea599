"""The distance before any feedback, which follows from what kind of items are stored."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from streamlearn._core.categories import Category
from streamlearn._core.fields import Fields
from streamlearn._core.numerals import Numeral
from streamlearn.metric_learning._store.groups import drawn

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

DISTANCES = ("euclidean", "cosine", "tfidf", "scaled")
_SAMPLE = 2000  # items
_WIDE = 256  # features: more than a table that someone has typed would have
_MOSTLY_ZERO = 0.05  # the share of cells below which even a full table is sparse
_COMMON_CATEGORY = 0.01  # the share of items from which a category is a dense coordinate
_REACH = 4  # widths of a column's 5% to 95% range, as in `_core.ranges`
_STEPS = 16  # to which a spread and a centre are rounded, so that they give no item's value away


class Scale(NamedTuple):
    """A value counts as (value - centre) * unit, but only by its logarithm beyond `reach`.

    A missing value counts as the centre, and sets a mark worth `gap`: on average, that is as far
    from the other values as they are from each other. The words of a row are given length 1.
    """

    centre: Any = 0
    reach: Any = 0
    unit: Any = 1
    gap: Any = 0
    is_word: Any = False
    is_dense: Any = False


@dataclasses.dataclass(frozen=True)
class Start:
    """`scales` has a `Scale` for each slot. Where its unit is 0, one of the `defaults` holds."""

    scales: Floats
    defaults: Floats  # for a number, and for a category

    @property
    def is_angle(self) -> bool:
        return bool(Scale(*self.defaults[0]).is_word)

    def dense_slots(self) -> NDArray[np.intp]:
        return np.flatnonzero(Scale(*self.scales.T).is_dense)

    def coordinates(self) -> NDArray[np.int32]:
        coordinates, slots = np.full(len(self.scales), -1, np.int32), self.dense_slots()
        coordinates[slots] = np.arange(len(slots))
        return coordinates

    def is_plain(self) -> bool:
        """Whether the dense coordinates are the first slots, and are only shifted."""
        slots = self.dense_slots()
        dense = Scale(*self.scales[slots].T)
        is_first = len(slots) > 0 and slots[-1] == len(slots) - 1
        return bool(is_first and (dense.unit == 1).all() and not dense.reach.any())

    def export(self) -> dict[str, Any]:
        slots = np.flatnonzero(Scale(*self.scales.T).unit).astype(np.int32)
        return {"slots": slots, "scales": self.scales[slots], "defaults": self.defaults.copy()}

    @classmethod
    def restored(cls, fields: Fields, width: int) -> Self:
        n, most = len(Scale._fields), 1e101
        slots = fields.array("slots", (None,), np.int32, low=0, high=width - 1)
        scales = np.zeros((width, n))
        scales[slots] = fields.array("scales", (len(slots), n), low=-most, high=most)
        return cls(scales, fields.array("defaults", (2, n), low=-most, high=most))


class _Survey:
    """What a sample of the items shows of each slot."""

    def __init__(self, rows: Any, names: list[Hashable]) -> None:
        self.rows, self.n = rows, rows.shape[0]
        is_category = np.array([type(name) is Category for name in names], bool)
        named = self._count(~np.isnan(rows.data))
        self.held = self._count(np.abs(rows.data) > 0)
        self.numbers, self.categories = ~is_category & (named > 0), is_category & (named > 0)
        self.common = self.numbers & (self.held > self.n / 2)
        n_numbers = self.numbers.sum()
        self.length = self.held[self.numbers].sum() / max(self.n, 1)  # non-zero numbers an item
        self.is_wide = n_numbers > _WIDE
        self.is_sparse = (named[self.numbers] <= self.n / 2).sum() > n_numbers / 2 or (
            self.is_wide and self.length < _MOSTLY_ZERO * n_numbers
        )
        is_positional = (type(names[at]) in (int, Numeral) for at in np.flatnonzero(self.numbers))
        self.are_vectors = not self.categories.any() and all(is_positional)

    def _count(self, entries: Flags) -> NDArray[np.intp]:
        return np.bincount(self.rows.indices[entries], minlength=self.rows.shape[1])

    def kinds_of_number(self) -> tuple[bool, Flags]:
        """Whether the rare numbers are counts, and which of the common ones cannot be."""
        sizes, rare = np.abs(self.rows.data), self.numbers & ~self.common
        fractions, large = self._count(sizes % 1 > 0), self._count(sizes > max(self.length, 1))
        are_counts = not fractions[rare].any() and large[rare].sum() <= self.held[rare].sum() / 2
        return are_counts, self.common & ((large > self.held / 2) | (are_counts & (fractions > 0)))


def start_for(
    distance: str | None,
    items: list[Any],
    table_of: Callable[[list[Any]], Any],
    names: list[Hashable],
    seed: int,
) -> Start:
    """One of `DISTANCES`, or for None the one that suits the items. `names` are by slot."""

    def rows_of(some: list[Any]) -> Any:
        return sparse.csr_array(table_of(some), (len(some), len(names)))

    survey = _Survey(rows_of(drawn(items, _SAMPLE, np.random.default_rng(seed))), names)
    are_counts, columns = True, np.zeros(len(names), bool)
    if distance is None:
        are_counts, columns = survey.kinds_of_number() if survey.is_sparse else (False, columns)
        if survey.is_sparse and (survey.is_wide or (are_counts and not columns.any())):
            distance = "tfidf"
        else:
            distance = "euclidean" if survey.are_vectors else "scaled"
    if distance != "tfidf":
        columns = survey.common if survey.is_sparse and survey.is_wide else survey.numbers
    scales = np.zeros((len(names), len(Scale._fields)))
    number, category = Scale(), Scale(is_word=distance == "cosine")
    if distance == "cosine":
        number, scales[columns] = category, category._replace(is_dense=True)
    elif columns.any():
        cells = survey.rows[:, columns].toarray().astype(np.float64)
        scales[columns] = _table(_columns(cells, distance != "euclidean"))
    if distance == "scaled":
        number = Scale(reach=1, gap=1)
    elif distance == "tfidf":
        number = Scale(unit=_idf(0, len(items)) if are_counts else 1, is_word=True)
    if distance == "tfidf" and are_counts:
        rows = rows_of(items)
        holders = np.bincount(rows.indices[np.abs(rows.data) > 0], minlength=len(names))
        words = (holders > 0) & ~columns & [type(name) is not Category for name in names]
        scales[words] = _table(number._replace(unit=_idf(holders[words], len(items))))
    is_common = survey.categories & (survey.held >= max(_COMMON_CATEGORY * survey.n, 2))
    scales[is_common] = category._replace(is_dense=True)
    return Start(scales, np.array([number, category], np.float64))


def _table(scale: Scale) -> Floats:
    return np.column_stack(np.broadcast_arrays(*scale))


def _idf(holders: Any, n_items: int) -> Any:
    """Smoothed, as scikit-learn's is."""
    return np.log((1 + n_items) / (1 + holders)) + 1


def _columns(cells: Floats, is_scaled: bool) -> Scale:
    """A column's spread is the deviation of its values within reach.

    It is widened for a column that is mostly zero, so that a rare flag counts as a category does.
    """
    ordered, counts = np.sort(cells, axis=0), (~np.isnan(cells)).sum(axis=0)
    ranks = np.rint(np.outer((0, 0.05, 0.5, 0.95, 1), counts - 1)).astype(int)
    least, low, median, high, most = np.take_along_axis(ordered, ranks, axis=0)
    width = np.where(high > low, high - low, most - least)
    near = np.abs(cells - median) <= _REACH * width
    share = np.count_nonzero(near & (cells != 0), axis=0) / near.sum(axis=0)
    spread = np.std(cells, axis=0, where=near) / np.sqrt(np.clip(2 * share, 1e-9, 1))
    is_constant = (width <= 1e-12 * np.abs(median)) | (spread < 1e-100)  # but for rounding
    spread = _rounded(np.where(is_constant, np.maximum(np.abs(median), 1), spread))
    centre = np.rint(median / spread * _STEPS) * (spread / _STEPS)
    if not is_scaled:
        return Scale(centre, gap=spread, is_dense=True)
    reach = _rounded(_REACH * np.where(is_constant, spread, width))
    return Scale(centre, reach, 1 / spread, gap=1, is_dense=True)


def _rounded(sizes: Floats) -> Floats:
    return np.exp2(np.rint(np.log2(sizes) * _STEPS) / _STEPS)
