from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport RowBlock
from streamlearn._core.state cimport RowState
from streamlearn.metric_learning._distance.embedding cimport Embedding
from streamlearn.metric_learning._distance.metric cimport Metric
from streamlearn.metric_learning._neighbors.neighborhood cimport Neighborhood
from streamlearn.metric_learning._votes.vote cimport Vote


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
