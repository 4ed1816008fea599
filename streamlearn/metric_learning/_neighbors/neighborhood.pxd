cimport cython

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.metric cimport Metric
from streamlearn.metric_learning._neighbors.search cimport Query, Search
from streamlearn.metric_learning._neighbors.tags cimport Tags
from streamlearn.metric_learning._neighbors.window cimport Window
from streamlearn.metric_learning._votes.vote cimport Vote


@cython.final
cdef class Neighborhood:
    cdef object __weakref__
    cdef Metric metric
    cdef FeatureIndex features
    cdef str task
    cdef bint teaches
    cdef NameIndex classes
    cdef Window window
    cdef Tags tags
    cdef Search search
    cdef Vote vote
    cdef double typical_weight
    cdef list idle_queries

    cdef Query borrow_query(self, Py_ssize_t k)
    cdef int return_query(self, Query query) except -1
    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries) except -1
    cdef bint knows(self, y) except -1
    cdef double encode(self, y) except? -1
    cdef object decode(self, double target)

    cdef Py_ssize_t learn(self, Query query, Row row, double target, double weight) noexcept nogil
    cdef int keep_up(self) except -1
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void forget_features(self, const unsigned char* leaving) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1
