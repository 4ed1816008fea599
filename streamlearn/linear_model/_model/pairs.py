"""Products of chosen pairs of features, as further features."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from streamlearn._core import frames, values
from streamlearn._core.batch import Batch
from streamlearn._core.categories import Category, other_width
from streamlearn.penalties import L1, Penalty, Sum
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout, Names, is_name
from streamlearn.penalties._simple import row_weighted_lasso
from streamlearn.penalties._term import Term

Pair = tuple[Hashable, Hashable]


def checked_pairs(pairs: Any, nominal: Any) -> list[Pair]:
    if not isinstance(pairs, Iterable):
        raise ValueError(f"pairs must be None or a list of (feature, feature), not {pairs!r}")
    found: dict[frozenset[Hashable], Pair] = {}
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not all(map(is_name, pair)):
            raise ValueError(f"a pair must be (feature, feature), not {pair!r}")
        if frozenset(pair) in found:
            raise ValueError(f"the pair {pair!r} is given twice")
        if isinstance(nominal, list):
            _refuse_categories([(pair[0], pair[1])], nominal)
        found[frozenset(pair)] = pair[0], pair[1]
    return list(found.values())


def _refuse_categories(pairs: list[Pair], columns: Collection[Hashable]) -> None:
    for pair in pairs:
        for name in pair:
            if name in columns:
                raise ValueError(
                    f"the pair {pair!r} multiplies {name!r}, which holds categories: give the "
                    "combination as a column of its own"
                )


def product_name(pair: Pair) -> Hashable:
    return pair[0], "*", pair[1]


class _OnProducts(Penalty):
    """The lasso, on these features alone."""

    def __init__(self, alpha: float | None, names: frozenset[Hashable]) -> None:
        super().__init__(alpha)
        self.names = names

    def _term(self, layout: Layout) -> Term:
        return row_weighted_lasso([float(name in self.names) for name in layout.inputs], layout)


def with_own_strength(penalty: Penalty, pairs: list[Pair], alpha: float) -> Penalty:
    """The penalty, with its lasso on the products replaced by one of this strength."""
    exempt = dict.fromkeys(map(product_name, pairs), 0.0)
    parts = [
        L1(part.alpha, {**(part.weights or {}), **exempt}) if isinstance(part, L1) else part
        for part in protocol.parts(penalty)
    ]
    return Sum([*parts, _OnProducts(alpha, frozenset(exempt))])


def _columns_by_position(width: int, pairs: list[Pair], features: Any) -> Sequence[Hashable]:
    """The names of an array's columns. Those that the model first learned end with the products."""
    products = set(map(product_name, pairs))
    names = [name for name in features.named_columns() if name not in products]
    if names and len(names) != width:
        raise other_width(width, names)
    return names or range(width)


def extended_row(x: Any, pairs: list[Pair], features: Any) -> Any:
    """A product is left out where a factor is, and so counts as zero or missing as that does."""
    if isinstance(x, np.ndarray) and x.ndim == 1:
        x = dict(zip(_columns_by_position(len(x), pairs, features), x.tolist(), strict=True))
    if not hasattr(x, "items"):
        return x  # to be refused in the usual words
    row = dict(x.items())
    for pair in pairs:
        if pair[0] not in row or pair[1] not in row:
            continue
        a, b = (
            value
            if type(value := row[name]) is float
            else values.to_number(value, values.describe("feature", name))
            for name in pair
        )
        row[product_name(pair)] = a * b if a and b else 0.0
    return row


def extended_batch(X: Any, pairs: list[Pair], features: Any) -> Batch:
    """It reads as a loop over its rows would."""
    is_of_dicts = isinstance(X, list | tuple) and all(isinstance(x, Mapping) for x in X)
    if is_of_dicts or (isinstance(X, np.ndarray) and X.ndim == 2 and features.named_columns()):
        return frames.to_batch([extended_row(x, pairs, features) for x in X], features)
    batch = Batch(*extended_table(*frames.to_rows(X, features), pairs))
    if (columns := frames.described(batch, [X], features).frame_columns) is not None:
        batch.frame_columns = [*columns, *map(product_name, pairs)]
    return batch


def extended_table(names: Names, matrix: Any, pairs: list[Pair]) -> frames.Table:
    _refuse_categories(pairs, {name.column for name in names if type(name) is Category})
    position = {name: j for j, name in enumerate(names)}
    pairs = [pair for pair in pairs if pair[0] in position and pair[1] in position]
    left, right = (matrix[:, [position[pair[side]] for pair in pairs]] for side in (0, 1))
    with np.errstate(all="ignore"):  # a product that overflows is refused with the batch
        if isinstance(matrix, np.ndarray):
            whole = np.hstack([matrix, np.where((left == 0) | (right == 0), 0, left * right)])
        else:
            products = left.multiply(right).tocoo()
            if products.nnz:  # zero times a missing value is zero
                cells = products.row, products.col
                products.data[(left[cells] == 0) | (right[cells] == 0)] = 0
            whole = sparse.hstack([matrix, products], format="csr")
    return [*names, *map(product_name, pairs)], whole
