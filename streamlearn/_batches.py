"""A table given to any river estimator: whole to our own learners, and row by row to the others.

River's own `learn_many` takes one step for a whole batch, and many estimators have none.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from streamlearn._core import frames, values
from streamlearn._core.learner import Learner


def is_learner(model: Any) -> bool:
    """`isinstance` would also be true of a pipeline that ends in one of our learners."""
    return issubclass(type(model), Learner)


def learn_table(model: Any, X: Any, y: Any, **columns: Any) -> None:
    """Learn the rows in their order. `columns`, such as `w`, have a value a row, or are None."""
    columns = {name: column for name, column in columns.items() if column is not None}
    if model._supervised and y is None and not getattr(model, "_takes_unlabelled", False):
        raise ValueError(f"a {type(model).__name__} needs a target to learn")
    if is_learner(model):
        model.learn_many(*((X, y) if model._supervised else (X,)), **columns)
        return
    if unknown := columns.keys() - {"w"}:
        raise TypeError(f"a {type(model).__name__} takes no {unknown.pop()}")
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    given = {name: frames.to_list(column, n_rows, name) for name, column in columns.items()}
    if y is not None:
        is_table = hasattr(y, "columns")
        given["y"] = list(rows(y)) if is_table else frames.to_list(y, n_rows)
        if missing := [row for row, target in enumerate(given["y"]) if values.is_null(target)]:
            raise ValueError(f"{values.describe('the target', None, missing[0])} is missing")
    if not model._supervised and not hasattr(model, "steps"):
        given.pop("y", None)  # in a pipeline, an earlier step may learn from it
    for row, x in enumerate(rows(X)):
        model.learn_one(x, **{name: column[row] for name, column in given.items()})


def rows(X: Any, names: Any = None) -> Iterator[Any]:
    """Each row as river takes it: a dict without the missing cells, or a text.

    `names` are those of an array's columns, which are otherwise numbered.
    """
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        for entries in map(slice, X.indptr[:-1], X.indptr[1:]):
            yield dict(zip(X.indices[entries].tolist(), X.data[entries].tolist(), strict=True))
        return
    if hasattr(X, "columns"):
        X = nw.from_native(X, eager_only=True).iter_rows(named=True)
    for x in X.tolist() if isinstance(X, np.ndarray) else X:
        if isinstance(x, str):
            yield x
            continue
        if not isinstance(x, Mapping):
            x = dict(zip(range(len(x)) if names is None else names, x, strict=True))
        yield {name: cell for name, cell in x.items() if not values.is_null(cell)}
