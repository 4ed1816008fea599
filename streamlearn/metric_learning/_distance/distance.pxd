cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.standardizer cimport Standardizer
from streamlearn._core.wild cimport WildValues
from streamlearn.linalg._rank_one cimport RankOne


# The buffers, by what they hold. FILLED and PLACED have two each, and GAPS has N_GAPS.
cdef enum:
    FILLED = 0
    PLACED = 2
    STANDARD = 4
    SIMILARITIES = 5
    COORDINATES = 6
    COMPONENTS = 7
    GAPS = 8
    N_GAPS = 6


@cython.final
cdef class Workspace:
    cdef double[:, ::1] numbers
    cdef int[:, ::1] gap_slots
    cdef int[:, ::1] filled_slots
    cdef double unseen  # the sum of squares of a query's features that the metric has never met
    cdef bint keeps_wild  # a query's wild values stay as they are, as an anomaly detector needs
    cdef Row[2] given  # the rows that were last filled

    cdef int reserve(self, Py_ssize_t length) except -1
    cdef void wipe(self) noexcept

    cdef inline double* buffer(self, int which) noexcept nogil:
        return &self.numbers[which, 0]


cdef class Divergence:
    cdef double identity
    cdef double lowest
    cdef double highest

    cdef double weight(self, double value) noexcept nogil
    cdef double shrink(self, double value, double tau) noexcept nogil
    cdef double stride(self, double descent, double form) noexcept nogil
    cdef double length(self, double norm2, double form, double unit, double mu) noexcept nogil
    cdef double moved(self, double threshold, double ascent) noexcept nogil


@cython.final
cdef class Spectrum:
    cdef Divergence divergence
    cdef Py_ssize_t max_rank
    cdef Py_ssize_t n
    cdef Py_ssize_t rank
    cdef Py_ssize_t length
    cdef Py_ssize_t untidy_steps
    cdef bint deferred
    cdef double floor
    cdef double[::1] values
    cdef double[:, ::1] vectors
    cdef double[:, ::1] basis

    # The eigenvalues of M itself.
    cdef double floor_weight
    cdef double[::1] weights

    # What `project` leaves for `add`.
    cdef double norm2
    cdef double[::1] z
    cdef double[::1] coordinates

    cdef double[::1] correction
    cdef double[::1] residual
    cdef double[::1] scratch
    cdef RankOne solver

    cdef int reserve(self, Py_ssize_t n) except -1
    cdef void widen(self, Py_ssize_t n) noexcept
    cdef double form(self, Row u, double* coordinates, double* z, double* norm2) noexcept nogil
    cdef double project(self, Row u) noexcept nogil
    cdef void add(self, Row u, double sigma) noexcept nogil
    cdef void shrink(self, double tau) noexcept nogil
    cdef void blend(self, Spectrum other, double share, const int* axes) noexcept nogil
    cdef double trace_with(self, const double* diagonal) noexcept nogil
    cdef void add_combination(self, const double* amounts, double* out) noexcept nogil
    cdef void write_vectors(self, double* out) noexcept nogil
    cdef object eigenvectors(self)
    cdef Spectrum remade(self, double floor, directions, amounts)
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef int _hold(self, Py_ssize_t most, values, vectors, basis) except -1
    cdef double _extend(self) noexcept nogil
    cdef double _extend_deferred(self, Row u) noexcept nogil
    cdef void _multiply_out(self) noexcept nogil
    cdef void _tidy(self) noexcept nogil
    cdef void _remove(self, Py_ssize_t k) noexcept nogil
    cdef void _weigh(self) noexcept nogil


cdef enum:
    MOST_NEIGHBORS = 3  # of each kind, for one labelled row

ctypedef double (*Slope)(double margin) noexcept nogil


cdef class Rule:
    cdef Py_ssize_t steps
    cdef double mu
    cdef double unit
    cdef double weight  # of the sample in hand, where a typical one has 1
    cdef uint64_t random_state

    cdef void pair(self, Spectrum spectrum, Row u, double y) noexcept nogil
    cdef void contrast(
        self, Spectrum spectrum, const Row* near, int n_near, const Row* far, int n_far
    ) noexcept nogil
    cdef double threshold(self) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1


cdef enum Kinds:  # of feature
    NUMBERS = 1
    CATEGORIES = 2
    ALL_KINDS = 3


cdef struct Evidence:
    double near  # the summed gaps within similar pairs
    double far  # and within dissimilar ones


cdef struct Feature:
    double unit  # one over its spread; zero while it is constant
    double last_seen
    Evidence gaps
    double relevance


@cython.final
cdef class FeatureScales:
    cdef FeatureIndex index
    cdef WildValues wild
    cdef Standardizer moments
    cdef bint standardize
    cdef int64_t rows
    cdef double similar_share
    cdef double[:, ::1] table
    cdef double[:, ::1] column_gaps  # the evidence of each column of categories
    cdef double[::1] factors

    cdef int reserve(self, Py_ssize_t width) except -1
    cdef int forget(self, slots) except -1
    cdef void observe(self, Row row) noexcept nogil
    cdef void weigh(self, Row u, bint similar, double weight, Kinds kinds) noexcept nogil
    cdef void revise(self, Row u) noexcept nogil
    cdef double balance(self, bint similar) noexcept nogil
    cdef int average(self, list others, list alignments) except -1
    cdef dict dump(self, Py_ssize_t width)
    cdef int load(self, fields, Py_ssize_t width) except -1

    cdef inline Feature* feature(self, Py_ssize_t slot) noexcept nogil:
        return <Feature*>&self.table[slot, 0]


cdef enum:
    N_DISTANCES = 256  # of each kind of pair


@cython.final
cdef class PairOdds:
    # Each has dissimilar pairs first, then similar ones.
    cdef double[2][N_DISTANCES] logs  # of the latest squared distances
    cdef int64_t[2] counts
    cdef double[2] frequencies

    # The fit, and what it was made for.
    cdef double[2] line
    cdef int64_t fitted_count
    cdef double fitted_threshold

    cdef void count(self, double similar) noexcept nogil
    cdef void record(self, double square, bint similar) noexcept nogil
    cdef double share(self, bint similar) noexcept nogil
    cdef double probability(self, double square, double threshold) noexcept nogil
    cdef void pool(self, list others) noexcept
    cdef dict dump(self)
    cdef int load(self, fields) except -1


cdef enum:
    N_KEPT = 256  # pairs of each kind


@cython.final
cdef class Rehearsal:
    cdef int64_t[2] counts  # of dissimilar pairs, then of similar ones
    cdef bint run_kind
    cdef int64_t run_length
    cdef uint64_t random_state

    # Kind k's differences are in the N_KEPT rows from k * N_KEPT.
    cdef int[::1] lengths
    cdef int[:, ::1] slots
    cdef double[:, ::1] values

    cdef int reserve(self, Py_ssize_t nnz) except -1
    cdef void keep(self, Row u, bint similar) noexcept nogil
    cdef bint is_due(self, double other_share) noexcept nogil
    cdef Row draw(self) noexcept nogil
    cdef void erase(self, const unsigned char* leaving) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t width) except -1


cdef enum:
    WIDEST_SCATTER = 1024  # coordinates


@cython.final
cdef class Scatter:
    cdef Py_ssize_t n
    cdef double[:, :, ::1] sums  # lower triangles: of dissimilar pairs, then of similar ones
    cdef double[2] totals  # their weights

    cdef int reserve(self, Py_ssize_t n) except -1
    cdef void add(self, Row u, bint similar, double weight) noexcept nogil
    cdef void fade(self, double kept) noexcept nogil
    cdef object means(self)
    cdef int average(self, list others, list alignments) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1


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


@cython.final
cdef class Embedding:
    cdef Metric metric
    cdef int64_t made_at
    cdef list names
    cdef object columns  # where `embed` puts each name
    cdef Py_ssize_t length  # how much it writes
    cdef double[:, ::1] projection

    cdef bint is_current(self) noexcept
    cdef void embed(self, Row row, double* out) noexcept nogil
