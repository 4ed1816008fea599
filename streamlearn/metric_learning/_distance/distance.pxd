cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.part cimport Part
from streamlearn._core.ranges cimport FeatureRanges
from streamlearn._core.rows cimport Row
from streamlearn._core.standardizer cimport Standardizer
from streamlearn.linalg._rank_one cimport RankOne

# A workspace's buffers, by what they hold. FILLED and PLACED have two each, and GAPS has N_GAPS.
cdef enum:
    FILLED = 0
    PLACED = 2
    STANDARD = 4
    SIMILARITIES = 5
    COORDINATES = 6
    COMPONENTS = 7
    GAPS = 8
    N_GAPS = 6

cdef enum:
    UNCOUPLED = -1
    LANES = 8  # rows that are measured together; they take the buffers from COORDINATES on
    MOST_NEIGHBORS = 3  # of each kind, for one labelled row

cdef enum Kinds:  # of feature
    NUMBERS = 1
    CATEGORIES = 2
    ALL_KINDS = 3


@cython.final
cdef class Workspace:
    cdef double[:, ::1] numbers
    cdef int[:, ::1] gap_slots
    cdef int[:, ::1] filled_slots
    cdef double unseen  # the sum of squares of a query's features that the metric has never met
    cdef Row[2] given  # the rows that were last filled

    cdef int reserve(self, Py_ssize_t length) except -1
    cdef void wipe(self) noexcept

    cdef inline double* buffer(self, int which) noexcept nogil:
        return &self.numbers[which, 0]


cdef class Divergence:
    cdef double identity
    cdef readonly double lowest, highest

    cdef double weight(self, double value) noexcept nogil
    cdef double shrink(self, double value, double tau) noexcept nogil
    cdef double stride(self, double descent, double form) noexcept nogil
    cdef double length(self, double norm2, double form, double unit, double mu) noexcept nogil
    cdef double moved(self, double threshold, double ascent) noexcept nogil


@cython.final
cdef class Coupling(Part):
    cdef public Py_ssize_t count
    cdef public int[::1] members  # the dimension in each place
    cdef public int[::1] places  # of each dimension, or UNCOUPLED
    cdef bint is_complete  # whether it is known that no other dimension deserves a place


@cython.final
cdef class Spectrum(Part):
    cdef readonly Divergence divergence
    cdef readonly Coupling coupling
    cdef readonly Py_ssize_t max_rank
    cdef Py_ssize_t n
    cdef public Py_ssize_t rank, length, untidy_steps
    cdef public bint deferred
    cdef public double floor
    cdef public double[::1] values
    cdef public double[:, ::1] vectors, basis

    # The eigenvalues of M itself.
    cdef double floor_weight
    cdef double[::1] weights

    # What `project` leaves for `add`: u'u, and the same over the coupled dimensions alone.
    cdef double norm2, coupled_norm2
    cdef double[::1] z
    cdef double[::1] coordinates

    cdef double[::1] correction
    cdef double[::1] residual
    cdef double[::1] scratch
    cdef RankOne solver

    cdef int reserve(self, Py_ssize_t n) except -1
    cdef void widen(self) noexcept
    cdef double form(self, Row u, double* coordinates, double* z, double* norms) noexcept nogil
    cdef double completed(
        self, double form, double inside, double coupled, double others
    ) noexcept nogil
    cdef double project(self, Row u) noexcept nogil
    cdef void add(self, Row u, double sigma) noexcept nogil
    cdef void shrink(self, double tau) noexcept nogil
    cdef void blend(self, Spectrum other, double share) noexcept nogil
    cdef double trace_with(self, const double* diagonal) noexcept nogil
    cdef const double* combination(self, const double* amounts) noexcept nogil
    cdef void write_vectors(self, double* out) noexcept nogil

    cdef int _hold(self, Py_ssize_t most, values, vectors, basis) except -1
    cdef double _extend(self) noexcept nogil
    cdef double _extend_deferred(self, Row u) noexcept nogil
    cdef void _multiply_out(self) noexcept nogil
    cdef void _tidy(self) noexcept nogil
    cdef void _remove(self, Py_ssize_t k) noexcept nogil
    cdef void _weigh(self) noexcept nogil


cdef class Rule(Part):
    cdef public Py_ssize_t steps
    cdef public double mu, unit
    cdef public uint64_t random
    cdef double weight  # of the sample in hand, where a typical one has 1

    cdef void pair(self, Spectrum spectrum, Row u, double y) noexcept nogil
    cdef void contrast(
        self, Spectrum spectrum, const Row* near, int n_near, const Row* far, int n_far
    ) noexcept nogil
    cdef double threshold(self) noexcept nogil


@cython.final
cdef class FeatureScales(Part):
    cdef readonly FeatureIndex features
    cdef readonly FeatureRanges ranges
    cdef readonly Standardizer moments
    cdef bint standardize
    cdef public int64_t rows
    cdef public double similar_share
    cdef public double[::1] units  # one over the spread; zero while a feature is constant
    cdef public double[::1] relevance, factors, last_seen
    # The summed gaps within similar and within dissimilar pairs, by slot and by nominal column.
    cdef public double[:, ::1] gaps, column_gaps

    cdef void observe(self, Row row, Workspace work) noexcept nogil
    cdef void weigh(self, Row u, bint similar, double weight, Kinds kinds) noexcept nogil
    cdef void revise(self, Row u) noexcept nogil
    cdef double balance(self, bint similar) noexcept nogil


@cython.final
cdef class PairOdds(Part):
    # Each has dissimilar pairs first, then similar ones.
    cdef public double[:, ::1] logs  # of the latest squared distances
    cdef public int64_t[::1] counts
    cdef public double[::1] frequencies

    # The fit, and what it was made for.
    cdef double[2] line
    cdef public int64_t fitted_count
    cdef double fitted_threshold

    cdef void count(self, double similar) noexcept nogil
    cdef void record(self, double square, bint similar) noexcept nogil
    cdef double share(self, bint similar) noexcept nogil
    cdef double probability(self, double square, double threshold) noexcept nogil


@cython.final
cdef class Rehearsal(Part):
    cdef public int64_t[::1] counts  # of dissimilar pairs, then of similar ones
    cdef public bint run_kind
    cdef public int64_t run_length
    cdef public uint64_t random
    cdef public int[::1] lengths
    cdef public int[:, ::1] slots
    cdef public double[:, ::1] values

    cdef void keep(self, Row u, bint similar) noexcept nogil
    cdef bint is_due(self, double other_share) noexcept nogil
    cdef Row draw(self) noexcept nogil
    cdef void erase(self, const unsigned char* leaving) noexcept nogil


@cython.final
cdef class Scatter(Part):
    cdef readonly Py_ssize_t n
    cdef public double[:, :, ::1] sums  # lower triangles: of dissimilar pairs, then of similar ones
    cdef public double[::1] totals  # their weights

    cdef void add(self, Row u, bint similar, double weight) noexcept nogil
    cdef void fade(self, double kept) noexcept nogil
    cdef object means(self)


cdef class Metric(Part):
    cdef readonly FeatureIndex features
    cdef readonly Rule rule
    cdef readonly Coupling coupling
    cdef public Spectrum iterate  # what the rule moves
    cdef public Spectrum spectrum  # what measures: the iterate itself, or the mean of the iterates
    cdef public double mean_threshold, gain
    cdef public int64_t samples
    cdef readonly FeatureScales scales
    cdef readonly bint standardize, is_cut
    cdef bint weighs_features, couples_all
    cdef bint is_plain  # whether it is no subclass, which would measure in its own way
    cdef bint places_as_given  # whether a row's dimensions are its features, with their values
    cdef Workspace work  # for learning
    cdef readonly PairOdds odds
    cdef readonly Rehearsal rehearsal  # None for the published rules, on raw values

    # For `n_components`
    cdef object n_components
    cdef public Scatter scatter  # None for a metric that is too wide
    cdef object _anchor, _subspace
    cdef public int64_t next_renewal

    # Room
    cpdef int attach(self, FeatureIndex features) except -1
    cdef Py_ssize_t dimensions_for(self, Py_ssize_t width) noexcept nogil
    cdef int reserve(self, Py_ssize_t width) except -1
    cdef int reserve_pairs(self, Py_ssize_t longest_row) except -1
    cdef int equip(self, Workspace work) except -1
    cdef int forget(self, slots) except -1

    # Measuring, which changes nothing but the workspace
    cdef Row fill(self, Row row, Workspace work, int buffer) noexcept nogil
    cdef double stand_in(self, Py_ssize_t slot) noexcept nogil
    cdef Row place(self, Row row, Workspace work, int buffer) noexcept nogil
    cdef Row difference(self, Row a, Row b, Workspace work, int buffer) noexcept nogil
    cdef double squared_distance(self, Row placed, Row other, Workspace work) noexcept nogil
    cdef double distance(self, Row placed, Row other, Workspace work) noexcept nogil
    cdef void distances(
        self, Row placed, Py_ssize_t n, const Row* given, Workspace work, double* out
    ) noexcept nogil
    cdef double threshold(self) noexcept nogil
    cdef const double* factors(self) noexcept nogil
    cdef double centre(self, Py_ssize_t j) noexcept nogil
    cdef double spread(self, Py_ssize_t j) noexcept nogil
    cdef double unit(self, Py_ssize_t j) noexcept nogil
    cdef double remoteness(self, Row placed) noexcept nogil
    cdef bint keeps_sparse(self) noexcept nogil

    # Learning
    cdef void observe(self, Row row) noexcept nogil
    cdef void learn_pair(self, Row x, Row z, double y) noexcept nogil
    cdef void learn_triplet(self, Row anchor, Row positive, Row negative) noexcept nogil
    cdef void contrast(
        self, const Row* differences, int n_near, int n_far, double weight, Kinds kinds
    ) noexcept nogil
    cdef bint wants_survey(self) noexcept nogil
    cdef void weigh_categories(self, Row u, bint similar, double weight) noexcept nogil
    cdef void survey(self, Row u, bint similar, double weight, bint calibrates) noexcept nogil
    cdef void count_sample(self) noexcept nogil

    # What is too rare for the kernel, and comes before a step
    cdef Py_ssize_t until_upkeep(self) except -1
    cdef int couple_due(self) except -1
    cdef bint moves_rows(self) noexcept
    cdef int move_rows(self) except -1
    cdef bint renew_cut(self) except -1

    # Reading the result
    cdef tuple dimension_names(self)
    cdef object describe(self)
    cdef object cut(self)

    cdef inline Py_ssize_t dimensions(self) noexcept nogil:
        return self.dimensions_for(self.features.width)

    cdef inline Row placed(self, Row given, Workspace work, int buffer) noexcept nogil:
        if self.places_as_given:
            return self.fill(given, work, buffer)
        return self.place(self.fill(given, work, buffer), work, buffer)


@cython.final
cdef class Embedding:
    cdef Metric metric
    cdef int64_t made_at
    cdef Py_ssize_t n_dimensions
    cdef list names
    cdef object columns  # where `embed` puts each name
    cdef Py_ssize_t length  # how much it writes
    cdef double[:, ::1] projection

    cdef bint is_current(self) noexcept
    cdef void embed(self, Row row, double* out) noexcept nogil
