from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport RowBlock
from streamlearn.metric_learning._neighbors.neighborhood cimport Neighborhood


cdef Py_ssize_t longest_plain_run(
    Neighborhood store, y, list keys, Py_ssize_t start, Py_ssize_t stop
) except -1
cdef int learn_rows(
    Neighborhood store, RowBlock rows, Batch batch, y, const double* weights, list keys
) except -1
