"""From rows that have been read, with their labels and keys, to steps that need no Python."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport RowBlock
from streamlearn.metric_learning._neighbors.neighbors cimport NOWHERE, Neighborhood, Query


cdef Py_ssize_t longest_plain_run(
    Neighborhood store, y, list keys, Py_ssize_t start, Py_ssize_t stop
) except -1:
    """How many rows may go together: only the first may bring a class, or replace a stored row."""
    cdef Py_ssize_t i
    cdef set met = set()
    for i in range(start, stop):
        if keys is not None and keys[i] is not None:
            if i > start and (keys[i] in met or store.tags.find(keys[i]) != NOWHERE):
                return i - start
            met.add(keys[i])
        if i > start and not store.knows(y[i]):
            return i - start
    return stop - start


cdef int learn_rows(
    Neighborhood store, RowBlock rows, Batch batch, y, const double* weights, list keys
) except -1:
    """Learn such a run. A row of weight zero is passed over."""
    cdef Py_ssize_t i, n = 0, replaced = NOWHERE
    cdef bint has_unseen = False
    cdef Query query
    cdef double* targets = <double*>PyMem_Malloc(rows.n_rows * (sizeof(double) + sizeof(int)))
    cdef int* positions = <int*>(targets + rows.n_rows)  # in `rows`, and then in the window
    if targets == NULL:
        raise MemoryError
    try:
        for i in range(rows.n_rows):
            positions[n], has_unseen = i, has_unseen or rows.unseen[i] != 0
            n += weights[i] > 0
        if n == 0:
            return 0
        store.reserve(n, rows.starts[rows.n_rows])
        if has_unseen or keys is not None or store.tags.keys:
            left_out = [_pairs(rows.left_out(positions[i], batch)) for i in range(n)]
            if keys is not None or store.tags.keys or any(left_out):
                store.tags.reserve()
                keys = [None if keys is None else keys[positions[i]] for i in range(n)]
                replaced = NOWHERE if keys[0] is None else store.tags.find(keys[0])
        query = store.borrow_query(0)
        query.has_evidence = query.has_evidence and store.knows(y[positions[0]])
        for i in range(n):
            targets[i] = store.encode(y[positions[i]])
        with nogil:
            if replaced != NOWHERE:
                store.remove(replaced)  # and the new row takes its position
            for i in range(n):
                query.work.unseen = rows.unseen[positions[i]]
                positions[i] = store.learn(
                    query, rows.row(positions[i]), targets[i], weights[positions[i]]
                )
        if keys is not None:
            store.tags.assign(positions, keys, left_out)
    finally:
        PyMem_Free(targets)
    return store.return_query(query)


cdef tuple _pairs(dict cells):
    return tuple(cells.items()) if cells else None
