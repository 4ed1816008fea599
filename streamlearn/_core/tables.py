"""Frames, arrays, sparse matrices and lists of dicts as one kind of table of floats."""

import collections
import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from river.utils import dataframe
from scipy import sparse

from streamlearn._core import categories, values
from streamlearn._core.features import FeatureIndex
from streamlearn._core.mappings import Cells

Table = tuple[Sequence[Hashable], Any]

_FEW_COLUMNS = 2**16  # of a sparse matrix: past this, only those in use get a name


class _Column(NamedTuple):
    cells: Any  # a list, or an array of numbers with NaN for missing
    is_categorical: bool = False
    rows: NDArray[Any] | None = None  # of the cells, if the others are zero


def to_table(X: Any, kind: str = "feature", features: Any = None) -> Table:
    """The features' names, and a float array or CSR matrix with NaN where a value is missing.

    `features` is the index of the model that will read it, which knows its categories.
    """
    if not isinstance(features, FeatureIndex) or features.nominal is None:
        features = None
    if sparse.issparse(X):
        return _from_sparse(X, features)
    if isinstance(X, list | tuple) and all(isinstance(x, Mapping) for x in X):
        cells = Cells(features, kind)
        parts = cells.from_dicts(X)
        return cells.names(), sparse.csr_array(parts, (len(X), len(cells.names())))
    if isinstance(X, list | tuple):
        is_numeric = all(type(x) is np.ndarray and x.dtype.kind in "biuf" for x in X)
        X = np.array(X, None if is_numeric and len({x.shape for x in X}) == 1 else object)
    if isinstance(X, np.ndarray):
        return _from_array(X, kind, features)
    if hasattr(X, "columns"):
        return _from_frame(X, kind, features)
    raise TypeError(
        "a mini-batch must be a data frame, a NumPy array, a SciPy sparse matrix or a list of "
        f"dicts, not a {type(X).__name__}"
    )


def _nominal(names: Sequence[Hashable], features: FeatureIndex | None) -> list[Hashable]:
    """The columns in which a number is not read as one."""
    if features is None or not (known := _nominal_columns(features)):
        return []
    if isinstance(names, range):
        return [name for name in known if isinstance(name, int | np.integer) and int(name) in names]
    return [name for name in names if name in known]


def _nominal_columns(features: FeatureIndex) -> frozenset[Hashable]:
    return frozenset(features.columns.names()).union(features.nominal or ())


def _names_by_position(width: int, features: FeatureIndex | None) -> Sequence[Hashable]:
    return (features is not None and features.names_by_position(width)) or range(width)


def _from_sparse(X: Any, features: FeatureIndex | None) -> Table:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise TypeError(
            f"a sparse batch must be a matrix of real numbers, not {X.ndim}-D {X.dtype}"
        )
    rows = sparse.csr_array(X, dtype=np.float64, copy=True)
    rows.check_format()
    rows.sum_duplicates()
    names = _names_by_position(X.shape[1], features)
    if nominal := _nominal(names, features):  # there, zero is a category too
        zeros, keys = dict.fromkeys(nominal, 0.0), [names[j] for j in rows.indices.tolist()]
        spans = map(slice, rows.indptr[:-1], rows.indptr[1:])
        given = [zip(keys[at], rows.data[at].tolist(), strict=True) for at in spans]
        return to_table([zeros | dict(x) for x in given], features=features)
    if isinstance(names, list) or X.shape[1] <= max(rows.nnz, _FEW_COLUMNS):
        return names, rows
    used, columns = np.unique(rows.indices, return_inverse=True)
    parts = rows.data, columns, rows.indptr
    return used.tolist(), sparse.csr_array(parts, (X.shape[0], len(used)))


def _from_array(X: NDArray[Any], kind: str, features: FeatureIndex | None) -> Table:
    if X.ndim != 2:
        raise ValueError(
            f"a mini-batch needs rows of equal length, in two dimensions, not shape {X.shape}"
        )
    names, is_numeric = _names_by_position(X.shape[1], features), X.dtype.kind in "biuf"
    if is_numeric and not _nominal(names, features):
        return names, np.asarray(np.ma.filled(X.astype(np.float64, copy=False), np.nan))
    X = X if np.ma.isMaskedArray(X) else np.asarray(X)
    columns = [_Column(list(cells) if X.dtype.kind in "mM" else cells.tolist()) for cells in X.T]
    return _from_columns(names, columns, len(X), kind, features)


def native_frame(X: Any) -> Any:
    """A frame that narwhals can wrap: not one of its own, nor an Arrow record batch."""
    if type(X).__name__ == "RecordBatch":
        return sys.modules["pyarrow"].Table.from_batches([X])
    return nw.to_native(X, pass_through=True)


def _from_frame(X: Any, kind: str, features: FeatureIndex | None) -> Table:
    X = native_frame(X)
    if isinstance(X.columns, Sequence) or hasattr(X.columns, "has_duplicates"):
        counts = collections.Counter(name for name in X.columns if isinstance(name, Hashable))
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"{kind} {repeated[0]!r} names several columns: rename or drop one")
    frame = nw.from_native(X, eager_only=True)
    names = frame.columns
    if not names:
        return names, np.zeros((len(frame), 0))
    nominal = set(_nominal(names, features))
    if frame.implementation.is_pandas():
        dtypes = set(X.dtypes)
        if not nominal and len(dtypes) == 1 and all(map(_is_mostly_zero, dtypes)):
            return names, _in_full_width(X.sparse.to_coo())  # which fails on several dtypes
        if not nominal and all(map(_is_plainly_numeric, dtypes)):
            return names, dataframe.to_numpy(frame)
        columns = [_pandas_column(series, name in nominal) for name, series in X.items()]
    else:
        columns = [_column(series, series.name in nominal) for series in frame.iter_columns()]
    return _from_columns(names, columns, len(frame), kind, features)


def _in_full_width(matrix: Any) -> Any:
    rows = sparse.csr_array(matrix, dtype=np.float64)
    rows.sum_duplicates()
    return rows


def is_sparse(X: Any) -> bool:
    """Whether a frame is a sparse matrix with names, as from river's `BagOfWords`."""
    return hasattr(type(X), "sparse") and all(map(_is_mostly_zero, set(X.dtypes)))


def _is_mostly_zero(dtype: Any) -> bool:
    fill = getattr(dtype, "fill_value", None)
    return dtype.kind in "biuf" and not values.is_null(fill) and bool(fill == 0)


def _is_plainly_numeric(dtype: Any) -> bool:
    return dtype.kind in "biuf" and not hasattr(dtype, "fill_value")


def _pandas_column(series: Any, is_nominal: bool) -> _Column:
    if not is_nominal and _is_mostly_zero(series.dtype):
        return _Column(series.array.sp_values, rows=series.array.sp_index.indices)
    if not is_nominal and _is_plainly_numeric(series.dtype):
        return _Column(series.to_numpy(np.float64, na_value=np.nan))
    if hasattr(series.dtype, "fill_value"):
        return _Column(sparse_cells(series))
    return _Column(series.tolist(), str(series.dtype).startswith(("category", "dictionary")))


def sparse_cells(series: Any) -> list[Any]:
    """The values of a sparse pandas column, whose own `tolist` fails if it is filled with NA."""
    array = getattr(series, "array", series)
    cells = np.full(len(array), array.fill_value, object)
    cells[array.sp_index.indices] = array.sp_values
    return cells.tolist()


def _column(series: Any, is_nominal: bool) -> _Column:
    if not is_nominal and (series.dtype.is_integer() or series.dtype.is_float()):
        return _Column(_as_floats(series))
    return _Column(series.to_list(), series.dtype in (nw.Categorical, nw.Enum))


def _as_floats(series: Any) -> NDArray[Any]:
    """Arrow refuses to cast an integer that a float would round, and NumPy lacks 128 bits."""
    if series.dtype.is_float() or series.implementation.is_polars():
        series = series.cast(nw.Float64)
    return np.asarray(series.to_numpy(), np.float64)


def _from_columns(
    names: Sequence[Hashable],
    columns: list[_Column],
    n_rows: int,
    kind: str,
    features: FeatureIndex | None,
) -> Table:
    """A cell is one entry, so that categories cost no more than numbers."""
    cells = Cells(features, kind)
    parts = [_entries(cells, *named, features) for named in zip(names, columns, strict=True)]
    found = cells.names()
    plain = [name for name in found if type(name) is not categories.Category]
    if len(plain) == len(found) and all(column.rows is None for column in columns):
        matrix = np.array([entries for entries, _ in parts], np.float64)
        return names, matrix.reshape(len(names), n_rows).T
    for name in names:
        if type(name) is tuple and len(name) == 2 and name[0] in names:
            given = columns[names.index(name[0])].cells
            if isinstance(given, list) and name[1] in given:
                raise categories.named_twice(name)
    every = np.arange(n_rows)
    rows = np.concatenate([every if column.rows is None else column.rows for column in columns])
    order = np.argsort(rows, kind="stable")
    entries, positions = (np.concatenate(part)[order] for part in zip(*parts, strict=True))
    starts = np.append(0, np.cumsum(np.bincount(rows, minlength=n_rows)))
    return found, sparse.csr_array((entries, positions, starts), (n_rows, len(found)))


def _entries(
    cells: Cells, name: Hashable, column: _Column, features: FeatureIndex | None
) -> tuple[NDArray[Any], NDArray[Any]]:
    if isinstance(column.cells, np.ndarray):
        return column.cells.astype(np.float64), np.full(len(column.cells), cells.position(name))
    declared = features is not None and (
        features.takes_any_value(name)
        or (column.is_categorical and not features.has_held_numbers(name))
    )
    return cells.from_column(name, column.cells, declared)
