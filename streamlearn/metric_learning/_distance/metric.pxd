from libc.stdint cimport int64_t

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.rules cimport Rule
from streamlearn.metric_learning._distance.scales cimport FeatureScales
from streamlearn.metric_learning._distance.spectrum cimport Spectrum
from streamlearn.metric_learning._distance.workspace cimport Workspace

# What `write_stand_ins` gives for a slot: a value that is not zero and not within the first two
# is replaced by the third.
cdef enum:
    LOWEST, HIGHEST, STAND_IN


cdef class Metric:
    cdef Rule rule
    cdef Spectrum spectrum
    cdef FeatureScales scales
    cdef bint weighs_features
    cdef bint is_cut
    cdef Py_ssize_t width  # the slots that a row may use
    cdef int64_t samples
    cdef int64_t upkept_at
    cdef double gain
    cdef Workspace work  # for learning

    cdef object n_components
    cdef object anchor

    # Room
    cdef Py_ssize_t n_coordinates(self, Py_ssize_t width) noexcept
    cdef int reserve(self, Py_ssize_t width) except -1
    cdef int equip(self, Workspace work) except -1
    cdef int forget(self, slots) except -1

    # Measuring, which changes nothing but the workspace
    cdef Row fill(self, Row row, Workspace work, int buffer) noexcept nogil
    cdef void write_stand_ins(self, double* table) noexcept nogil
    cdef Row place(self, Row row, Workspace work, int buffer) noexcept nogil
    cdef Row difference(self, Row a, Row b, Workspace work, int buffer) noexcept nogil
    cdef double squared_distance(self, Row placed, Row other, Workspace work) noexcept nogil
    cdef double distance(self, Row placed, Row other, Workspace work) noexcept nogil
    cdef const double* factors(self) noexcept nogil
    cdef double centre(self, Py_ssize_t j) noexcept nogil
    cdef double spread(self, Py_ssize_t j) noexcept nogil
    cdef double unit(self, Py_ssize_t j) noexcept nogil
    cdef double remoteness(self, Row placed) noexcept nogil
    cdef bint keeps_sparse(self) noexcept nogil

    # Learning
    cdef void observe(self, Row row) noexcept nogil
    cdef bint has_restarted(self) noexcept nogil
    cdef void learn_pair(self, Row x, Row z, double y) noexcept nogil
    cdef void learn_triplet(self, Row anchor, Row positive, Row negative) noexcept nogil
    cdef void contrast(
        self, const Row* differences, int n_near, int n_far, double weight
    ) noexcept nogil
    cdef Py_ssize_t until_upkeep(self) except -1
    cdef bint moves_rows(self) noexcept
    cdef int move_rows(self) except -1
    cdef int upkeep(self, NameIndex features) except -1
    cdef double level(self) except -1

    # Reading the result
    cdef tuple coordinate_names(self, NameIndex features)
    cdef object describe(self, NameIndex features)
    cdef dict dump(self)
    cdef int load(self, fields) except -1
