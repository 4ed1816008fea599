cimport cython

from streamlearn.metric_learning._distance.metric cimport Metric
from streamlearn.metric_learning._neighbors.search cimport Query
from streamlearn.metric_learning._neighbors.window cimport Window
from streamlearn.metric_learning._votes.newton cimport Newton


@cython.final
cdef class Slope:
    cdef Metric metric
    cdef Window window
    cdef Newton fit

    cdef int reserve(self) except -1
    cdef void rises(self, Query query, Py_ssize_t n, double* scratch, double* out) noexcept nogil
    cdef void learn(
        self, Query query, Py_ssize_t n, const double* shares, double rise, double weight,
        double* scratch,
    ) noexcept nogil
