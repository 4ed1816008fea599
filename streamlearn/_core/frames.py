"""Mini-batches in and out: frames, arrays, sparse matrices and lists of dicts."""

import collections
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from river.utils import dataframe
from scipy import sparse

from streamlearn._core import mappings, values
from streamlearn._core.batch import Batch

Table = tuple[Sequence[Hashable], Any]


def to_batch(X: Any) -> Batch:
    return Batch(*to_table(X))


def to_paired_batch(X: Any, Z: Any) -> Batch:
    """One batch in which each row of X is followed by the same row of Z."""
    (names, left), (other_names, right) = to_table(X), to_table(Z)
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
    return Batch(names, both, group=2)


def _widened(matrix: Any, names: Sequence[Hashable], position: dict[Hashable, int]) -> Any:
    rows = sparse.csr_array(matrix)
    columns = np.array([position[name] for name in names], np.int32)[rows.indices]
    return sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], len(position)))


def to_table(X: Any, kind: str = "feature") -> Table:
    """The column names, and a float array or CSR matrix with NaN where a value is missing."""
    if sparse.issparse(X):
        return _from_sparse(X)
    if isinstance(X, list | tuple) and all(isinstance(x, Mapping) for x in X):
        names, parts = mappings.compress(X, kind)
        return names, sparse.csr_array(parts, (len(X), len(names)))
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)
    if isinstance(X, np.ndarray):
        return _from_array(X, kind)
    if hasattr(X, "columns"):
        return _from_frame(X, kind)
    raise TypeError(
        "a mini-batch must be a data frame, a NumPy array, a SciPy sparse matrix or a list of "
        f"dicts, not a {type(X).__name__}"
    )


def _from_sparse(X: Any) -> Table:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise TypeError(
            f"a sparse batch must be a matrix of real numbers, not {X.ndim}-D {X.dtype}"
        )
    rows = sparse.csr_array(X, dtype=np.float64, copy=True)
    rows.check_format()
    rows.sum_duplicates()
    return range(X.shape[1]), rows


def _from_array(X: NDArray[Any], kind: str) -> Table:
    if X.ndim != 2:
        raise ValueError(
            f"a mini-batch needs rows of equal length, in two dimensions, not shape {X.shape}"
        )
    names = range(X.shape[1])
    if X.dtype.kind in "biuf":
        return names, np.asarray(np.ma.filled(X.astype(np.float64, copy=False), np.nan))
    return names, _by_column([_numbers(X[:, j], kind, j) for j in names], len(X))


def _from_frame(X: Any, kind: str) -> Table:
    if isinstance(X.columns, Sequence) or hasattr(X.columns, "has_duplicates"):
        counts = collections.Counter(name for name in X.columns if isinstance(name, Hashable))
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"{kind} {repeated[0]!r} names several columns: rename or drop one")
    frame = nw.from_native(X, eager_only=True)
    names = frame.columns
    if not names:
        return names, np.zeros((len(frame), 0))
    if frame.implementation.is_pandas():
        dtypes = set(X.dtypes)
        if all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
            return names, _from_sparse(X.sparse.to_coo())[1]
        if all(dtype.kind in "biuf" for dtype in dtypes):
            return names, dataframe.to_numpy(frame)
        columns = [X.iloc[:, j].tolist() for j in range(len(names))]
    elif all(dtype.is_numeric() for dtype in frame.schema.dtypes()):
        return names, dataframe.to_numpy(frame.select(nw.all().cast(nw.Float64)))
    else:
        columns = [column.to_list() for column in frame.iter_columns()]
    numbers = [_numbers(column, kind, name) for name, column in zip(names, columns, strict=True)]
    return names, _by_column(numbers, len(frame))


def _numbers(column: Any, kind: str, name: Hashable) -> list[float]:
    # One bad cell makes a reader leave a whole column as text: blame that cell, not the first.
    for row, value in enumerate(column):
        if isinstance(value, str) and not values.is_plain_number(value):
            values.to_number(value, values.describe(kind, name, row))
    return [
        value if type(value) is float else values.to_number(value, values.describe(kind, name, row))
        for row, value in enumerate(column)
    ]


def _by_column(columns: list[list[float]], n_rows: int) -> NDArray[np.float64]:
    return np.array(columns, np.float64).reshape(len(columns), n_rows).T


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
    series = nw.from_native(y, series_only=True, pass_through=True)
    return series.to_list() if isinstance(series, nw.Series) else list(y)


def to_labels(y: Any, n_rows: int) -> list[Hashable]:
    return [values.to_label(label, row) for row, label in enumerate(to_list(y, n_rows))]


def to_targets(y: Any, n_rows: int) -> NDArray[np.float64]:
    if (ready := _plain_floats(y, n_rows, -values.LARGEST)) is not None:
        return ready
    targets = [values.to_target(value, None, row) for row, value in enumerate(to_list(y, n_rows))]
    return np.array(targets, np.float64)


def to_weights(w: Any, n_rows: int) -> NDArray[np.float64]:
    """Sample weights, from one a row or one for all rows."""
    if not hasattr(w, "__len__"):
        return np.full(n_rows, values.to_weight(w))
    if (ready := _plain_floats(w, n_rows, 0)) is not None:
        return ready
    weights = [values.to_weight(value, row) for row, value in enumerate(to_list(w, n_rows, "w"))]
    return np.array(weights, np.float64)


def _plain_floats(y: Any, n_rows: int, low: float) -> NDArray[np.float64] | None:
    """The short way for a numeric column with nothing to refuse."""
    if getattr(y, "shape", None) != (n_rows,) or np.ma.isMaskedArray(y):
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
    like = dataframe.into_frame(X)
    if not len(columns) and not like.implementation.is_pandas_like():
        return like.select().to_native()
    return dataframe.to_native_frame(result, like=like, columns=columns)


def series_like(X: Any, result: NDArray[Any] | list[Any]) -> Any:
    """A result with one value a sample: a series of X's library and index, or else an array."""
    if hasattr(X, "columns"):
        return dataframe.to_native_series(result, name=None, like=dataframe.into_frame(X))
    if isinstance(result, np.ndarray):
        return result
    kinds = set(map(type, result))
    if len(kinds) == 1 and np.isscalar(result[0]):
        return np.array(result)
    return np.fromiter(result, object, len(result))


def labels_like(X: Any, scores: NDArray[Any], classes: Sequence[Hashable]) -> Any:
    """Each row's best class, as `series_like` gives it; None while there are no classes."""
    if not len(classes):
        return series_like(X, [None] * len(scores))
    return series_like(X, [classes[best] for best in scores.argmax(axis=1).tolist()])
