from libc.stdint cimport int64_t

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.odds cimport PairOdds
from streamlearn.metric_learning._distance.rehearsal cimport Rehearsal
from streamlearn.metric_learning._distance.rules cimport Rule
from streamlearn.metric_learning._distance.scales cimport FeatureScales, Kinds
from streamlearn.metric_learning._distance.scatter cimport Scatter
from streamlearn.metric_learning._distance.spectrum cimport Spectrum
from streamlearn.metric_learning._distance.workspace cimport Workspace

# What `write_stand_ins` gives for a slot: a value that is not zero and not within the first two
# is replaced by the third. Zero is replaced by the fourth.
cdef enum:
    LOWEST, HIGHEST, STAND_IN, FOR_ZERO, N_STAND_INS


cdef class Metric:
    cdef Rule rule
    cdef Spectrum iterate  # what the rule moves
    cdef Spectrum spectrum  # what measures: the iterate itself, or the mean of the iterates
    cdef double mean_threshold
    cdef FeatureScales scales
    cdef bint weighs_features
    cdef bint is_cut
    cdef Py_ssize_t width  # the slots that a row may use
    cdef int64_t samples
    cdef double gain
    cdef Workspace work  # for learning
    cdef PairOdds odds
    cdef Rehearsal rehearsal  # None until pairs are given

    # For `n_components`
    cdef object n_components
    cdef Scatter scatter  # None for a metric that is too wide, or was stored in format 1
    cdef object anchor
    cdef object subspace
    cdef int64_t next_renewal

    # Room
    cdef Py_ssize_t n_coordinates(self, Py_ssize_t width) noexcept
    cdef int reserve(self, Py_ssize_t width) except -1
    cdef int reserve_pairs(self, Py_ssize_t longest_row) except -1
    cdef int equip(self, Workspace work) except -1
    cdef int forget(self, slots) except -1

    # Measuring, which changes nothing but the workspace
    cdef Row fill(self, Row row, Workspace work, int buffer) noexcept nogil
    cdef void write_stand_ins(self, double* table) noexcept nogil
    cdef Row place(self, Row row, Workspace work, int buffer) noexcept nogil
    cdef Row difference(self, Row a, Row b, Workspace work, int buffer) noexcept nogil
    cdef double squared_distance(self, Row placed, Row other, Workspace work) noexcept nogil
    cdef double distance(self, Row placed, Row other, Workspace work) noexcept nogil
    cdef double threshold(self) noexcept nogil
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
        self, const Row* differences, int n_near, int n_far, double weight, Kinds kinds
    ) noexcept nogil
    cdef bint wants_survey(self) noexcept nogil
    cdef void weigh_categories(self, Row u, bint similar, double weight) noexcept nogil
    cdef void survey(self, Row u, bint similar, double weight, bint calibrates) noexcept nogil
    cdef void count_sample(self) noexcept nogil
    cdef void level(self) noexcept nogil

    # What is too rare for the kernel, and comes before a step
    cdef Py_ssize_t until_upkeep(self) except -1
    cdef bint moves_rows(self) noexcept
    cdef int move_rows(self) except -1
    cdef bint renew_cut(self, NameIndex features) except -1

    # Reading the result
    cdef tuple coordinate_names(self, NameIndex features)
    cdef object describe(self, NameIndex features)
    cdef object cut(self, NameIndex features)
    cdef dict dump(self)
    cdef int load(self, fields) except -1
