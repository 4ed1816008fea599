from libc.stdint cimport int64_t

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState
from streamlearn.metric_learning._rules cimport Rule
from streamlearn.metric_learning._scales cimport Scales
from streamlearn.metric_learning._spectrum cimport Spectrum


cdef class Metric(RowState):
    cdef Rule rule
    cdef Spectrum spectrum
    cdef Scales scales
    cdef bint weighs_features
    cdef int64_t samples
    cdef double gain

    # The epoch rises when stored rows change their meaning; `reborn` is each slot's last eviction.
    cdef int64_t epoch
    cdef int64_t[::1] reborn

    cdef object n_components
    cdef object anchor

    cdef int[:, ::1] difference_slots
    cdef double[:, ::1] differences
    cdef double[:, ::1] filled

    cdef int widen(self, Py_ssize_t n) except -1
    cdef int drop_coordinates(self, slots) except -1
    cdef Row fill(self, Row row, int buffer) noexcept nogil
    cdef void observe(self, Row row) noexcept nogil
    cdef Row place(self, Row row, int buffer) noexcept nogil
    cdef const double* factors(self) noexcept nogil
    cdef double centre(self, Py_ssize_t j) noexcept nogil
    cdef double spread(self, Py_ssize_t j) noexcept nogil
    cdef bint keeps_sparse(self) noexcept nogil
    cdef Row difference(self, Row a, Row b, int buffer) noexcept nogil
    cdef double squared_distance(self, Row placed, Row other) noexcept nogil
    cdef void contrast(self, const Row* differences, int n_near, int n_far) noexcept nogil
    cdef Py_ssize_t admit_samples(self, Batch batch) except -1
    cdef Py_ssize_t until_upkeep(self) except -1
    cdef int upkeep(self) except -1
    cdef tuple coordinate_names(self)
    cdef object describe(self)

    cdef void _learn_pair(self, Py_ssize_t first, double y) noexcept nogil
    cdef int _level(self) except -1
