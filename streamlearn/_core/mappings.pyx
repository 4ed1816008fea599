"""A list of dicts as the parts of a CSR matrix."""

import numpy as np

from streamlearn._core import values


def compress(rows, str kind):
    """The names in order of arrival, and (entries, columns, starts), with NaN for missing."""
    cdef Py_ssize_t row, at = 0
    cdef dict position = {}
    cdef list dicts = [x if type(x) is dict else dict(x.items()) for x in rows]
    starts = np.cumsum([0] + [len(x) for x in dicts])
    cdef double[::1] entries = np.empty(starts[len(dicts)])
    cdef int[::1] columns = np.empty(entries.shape[0], np.int32)
    for row in range(len(dicts)):
        for name, value in (<dict>dicts[row]).items():
            if at == entries.shape[0]:
                raise RuntimeError("a row changed size while it was read")
            column = position.get(name)
            if column is None:
                column = position[name] = len(position)
            if type(value) is not float and not (type(value) is int and abs(value) < 2**63):
                value = values.to_number(value, values.describe(kind, name, row))
            columns[at], entries[at] = column, value
            at += 1
    if at != entries.shape[0]:
        raise RuntimeError("a row changed size while it was read")
    return list(position), (np.asarray(entries), np.asarray(columns), starts)
