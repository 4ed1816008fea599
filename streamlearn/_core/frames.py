"""Mini-batches in and out: frames, arrays, sparse matrices and lists of dicts."""

import enum
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from river.utils import dataframe
from scipy import sparse

from streamlearn._core import enums, numerals, tables, values
from streamlearn._core.batch import Batch
from streamlearn._core.features import FeatureIndex
from streamlearn._core.tables import Table as Table
from streamlearn._core.tables import to_table as to_table


def to_batch(X: Any, features: Any = None) -> Batch:
    """`features` is the index of the model that will read it, which knows its categories."""
    names, matrix = to_rows(X, features)
    batch = described(Batch(names, matrix), [X], features)
    if isinstance(X, np.ndarray) and not (
        isinstance(features, FeatureIndex) and features.names_by_position(X.shape[1])
    ):
        batch.array_width = X.shape[1]
    return batch


def described(batch: Batch, sources: list[Any], features: Any) -> Batch:
    """The batch, knowing what a feature's absence from it can mean."""
    batch.is_of_dicts = all(
        isinstance(X, list | tuple) and len(X) and isinstance(X[0], Mapping) for X in sources
    )
    frames = [tables.native_frame(X) for X in sources if hasattr(X, "columns")]
    if features is None or not frames:
        return batch
    if batch.is_dense:  # its names are the columns, which saves asking the frame again
        batch.frame_columns = list(batch.names)
    elif not any(map(tables.is_sparse, frames)):
        first, *others = (_as_known(_wrapped(X).columns, X, features) for X in frames)
        batch.frame_columns = [name for name in first if all(name in other for other in others)]
    return batch


def to_rows(X: Any, features: Any = None) -> Table:
    """`to_table` for a model's input."""
    names, matrix = to_table(X, features=features)
    if hasattr(X, "columns") and matrix.shape[0] and not len(X.columns):
        raise ValueError(
            "X has rows but no columns. If it comes from a file, look at how its header was "
            "split: a file with semicolons or tabs, read with commas, has only one column"
        )
    return names if features is None else _as_known(names, X, features), matrix


def _as_known(names: Sequence[Hashable], X: Any, features: Any) -> Sequence[Hashable]:
    if hasattr(X, "columns") and not _wrapped(X).implementation.is_pandas_like():
        return numerals.from_text(names, features)
    return numerals.from_integers(names, features)


def _wrapped(X: Any) -> Any:
    return dataframe.into_frame(tables.native_frame(X))


def to_paired_batch(X: Any, Z: Any, features: Any = None) -> Batch:
    """One batch in which each row of X is followed by the same row of Z."""
    (names, left), (other_names, right) = to_rows(X, features), to_rows(Z, features)
    n = left.shape[0]
    check_length(right.shape[0], n, "Z")
    if list(names) != list(other_names) or sparse.issparse(left) != sparse.issparse(right):
        position = {name: i for i, name in enumerate(dict.fromkeys([*names, *other_names]))}
        left, right = _widened(left, names, position), _widened(right, other_names, position)
        names = list(position)
    if sparse.issparse(left):
        both = sparse.vstack([left, right], format="csr")[np.arange(2 * n).reshape(2, n).T.ravel()]
    else:
        both = np.stack([left, right], axis=1).reshape(2 * n, len(names))
    return described(Batch(names, both, group=2), [X, Z], features)


def _widened(matrix: Any, names: Sequence[Hashable], position: dict[Hashable, int]) -> Any:
    rows = matrix
    if not sparse.issparse(matrix):  # a zero stays an entry, as it is in a dict
        n, width = matrix.shape
        parts = matrix.ravel(), np.tile(np.arange(width), n), np.arange(n + 1) * width
        rows = sparse.csr_array(parts, matrix.shape)
    columns = np.array([position[name] for name in names], np.int32)[rows.indices]
    return sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(position)))


def check_length(length: int, n_rows: int, name: str = "y") -> None:
    if length != n_rows:
        raise ValueError(f"X has {n_rows} rows but {name} has {length}: the lengths must agree")


def to_list(y: Any, n_rows: int, name: str = "y") -> list[Any]:
    """A series, array or sequence as a list of `n_rows` Python values."""
    if y is None:
        raise ValueError(f"{name} is missing: give one value a row")
    if isinstance(y, str | Mapping) or not hasattr(y, "__len__"):
        raise TypeError(f"{name} must hold one value a row, not be a {type(y).__name__}")
    if len(getattr(y, "shape", (0,))) != 1:
        raise ValueError(f"{name} must have one dimension, not shape {y.shape}")
    check_length(len(y), n_rows, name)
    if isinstance(y, np.ndarray):
        return list(y) if y.dtype.kind in "mM" else y.tolist()
    if hasattr(y, "to_pylist"):  # Arrow
        return y.to_pylist()
    if hasattr(getattr(y, "dtype", None), "fill_value"):  # a sparse series
        return tables.sparse_cells(y)
    series = nw.from_native(y, series_only=True, pass_through=True)
    return series.to_list() if isinstance(series, nw.Series) else list(y)


def to_labels(y: Any, n_rows: int) -> list[Hashable]:
    return [values.to_label(label, row) for row, label in enumerate(to_list(y, n_rows))]


def to_targets(y: Any, n_rows: int) -> NDArray[np.float64]:
    if (ready := _plain_floats(y, n_rows, -values.LARGEST)) is not None:
        return ready
    return _each_checked(to_list(y, n_rows), lambda y, row: values.to_target(y, None, row))


def to_weights(w: Any, n_rows: int) -> NDArray[np.float64]:
    """Sample weights, from one a row or one for all rows."""
    if not hasattr(w, "__len__"):
        return np.full(n_rows, values.to_weight(w))
    if (ready := _plain_floats(w, n_rows, 0)) is not None:
        return ready
    return _each_checked(to_list(w, n_rows, "w"), values.to_weight, "the sample weight")


def _each_checked(
    cells: list[Any], check: Callable[[Any, int], float], kind: str = "the target"
) -> NDArray[np.float64]:
    try:
        return np.array([check(value, row) for row, value in enumerate(cells)], np.float64)
    except TypeError as refusal:
        raise values.bad_cell(cells, kind, None) or refusal from None


def _plain_floats(y: Any, n_rows: int, low: float) -> NDArray[np.float64] | None:
    """The short way for a numeric column with nothing to refuse."""
    if getattr(y, "shape", None) != (n_rows,) or np.ma.isMaskedArray(y):
        return None
    if hasattr(getattr(y, "dtype", None), "fill_value"):
        return None
    column = np.asarray(y)
    if column.dtype.kind not in "biuf":
        return None
    column = column.astype(np.float64)
    return column if ((low <= column) & (column <= values.LARGEST)).all() else None


def frame_like(X: Any, result: NDArray[Any], columns: Sequence[Hashable]) -> Any:
    """A result with one row a sample: a frame of X's library and index, or else the array."""
    if not hasattr(X, "columns"):
        return result
    like = _wrapped(X)
    if not len(columns) and not like.implementation.is_pandas_like():
        return like.select().to_native()
    return dataframe.to_native_frame(result, like=like, columns=columns)


def series_like(X: Any, result: NDArray[Any] | list[Any]) -> Any:
    """A result with one value a sample: a series of X's library and index, or else an array."""
    if hasattr(X, "columns"):
        like = _wrapped(X)
        if isinstance(result, list) and not like.implementation.is_pandas_like():
            if any(isinstance(label, enum.Enum) for label in result):
                return enums.column_of_members(result, like)
            result = _of_one_type(result, like.implementation.name.lower())
        return dataframe.to_native_series(result, name=None, like=like)
    if isinstance(result, np.ndarray):
        return result
    kinds = set(map(type, result))
    if len(kinds) == 1 and np.isscalar(result[0]):
        return np.array(result)
    return np.fromiter(result, object, len(result))


def _of_one_type(labels: list[Any], library: str) -> list[Any]:
    """For a library whose columns have one type. Numbers of several types become floats."""
    kinds = set(map(type, labels)) - {type(None)}
    if len(kinds) < 2 or all(issubclass(kind, str) for kind in kinds):
        return labels
    if all(issubclass(kind, numbers.Integral | np.bool_) for kind in kinds):
        return [None if label is None else int(label) for label in labels]
    if all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
        return [None if label is None else float(label) for label in labels]
    raise TypeError(
        f"the classes are of several types ({', '.join(sorted(k.__name__ for k in kinds))}), which "
        f"a {library} column cannot hold: use labels of one type, or pass a pandas frame"
    )


def labels_like(X: Any, scores: NDArray[Any], classes: Sequence[Hashable]) -> Any:
    """Each row's best class, as `series_like` gives it; None while there are no classes."""
    if not len(classes):
        return series_like(X, [None] * len(scores))
    return series_like(X, [classes[best] for best in scores.argmax(axis=1).tolist()])
