
from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport RowBlock
from streamlearn._core.state cimport RowState, State
from streamlearn.metric_learning._distance.distance cimport Embedding, Metric
from streamlearn.metric_learning._neighbors.neighbors cimport Neighborhood, Query, Vote


cdef Py_ssize_t longest_plain_run(
    Neighborhood store, y, list keys, Py_ssize_t start, Py_ssize_t stop
) except -1
cdef int learn_rows(
    Neighborhood store, RowBlock rows, Batch batch, y, const double* weights, list keys
) except -1


cdef int pool(Neighborhood new, Neighborhood start, list parts) except -1


cdef object list_neighbors(Neighborhood store, Query query, object question)
cdef tuple described(Neighborhood store, Query query, Py_ssize_t position)


cdef class Lessons:
    cdef Py_ssize_t longest_run(self, Batch batch) except -1
    cdef Neighborhood destination(self)
    cdef int learn_run(self, RowBlock rows, Batch batch) except -1


cdef class MetricState(RowState):
    cdef readonly Metric metric
    cdef Embedding embedding
    cdef Py_ssize_t window_size
    cdef str task
    cdef Neighborhood pairing
    cdef list followers

    cdef Neighborhood new_neighborhood(self, Py_ssize_t size, str task, Vote vote)
    cdef int upkeep(self) except -1
    cdef Embedding current_embedding(self)
    cdef int load_released_metric(self, fields) except -1
    cdef int load_released(self, fields, metric_fields, Neighborhood store) except -1


cdef class NeighborState(State):
    cdef readonly MetricState source
    cdef Neighborhood neighborhood
    cdef bint borrows
