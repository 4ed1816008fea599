"""What other extensions may use of AD3."""

cimport cython


cdef struct ActiveSet:
    # A distribution over `count` affinely independent configurations of `size` coordinates.
    Py_ssize_t size
    Py_ssize_t count
    double* weights
    double* own_scores
    # Configuration j turns on the coordinates members[starts[j]:starts[j + 1]].
    Py_ssize_t* starts
    int* members
    # The lower Cholesky factor of M'M + 11', with rows `capacity` apart, and two spare vectors.
    double* cholesky
    double* solution
    double* spare
    Py_ssize_t capacity
    Py_ssize_t members_room
    double* slopes  # of the weights in the scores, once `age` has reached `count`
    Py_ssize_t slopes_room
    Py_ssize_t age  # how often the weights have been found since the set last changed
    bint settled


# Writes the 0/1 coordinates of the configuration that maximises its own score plus `scores`, and
# returns that own score: -inf if the factor forbids everything.
ctypedef double (*Oracle)(Factor* factor, const double* scores, double* best) except? -1 nogil

cdef enum Kind:
    GENERIC  # known only by its oracle
    PAIR     # `numbers` is a table of 2 by 2 finite scores
    LINEAR   # `numbers` is low, high, then costs: low <= costs . z <= high


cdef struct Factor:
    Kind kind
    Oracle oracle
    Py_ssize_t size
    Py_ssize_t first  # its links are first, ..., first + size - 1
    double* numbers
    Py_ssize_t room
    void* context
    int tag
    ActiveSet active


cdef double best_in_table(Factor* factor, const double* scores, double* best) except? -1 nogil
cdef double best_in_pair(Factor* factor, const double* scores, double* best) except? -1 nogil
cdef double best_in_range(Factor* factor, const double* scores, double* best) except? -1 nogil
cdef void project_on_range(const Factor* factor, const double* a, double* u) noexcept nogil


cdef extern from "streamlearn/inference/_graphs/pair.h" nogil:
    double clip "sl_clip" (double x, double low, double high) noexcept
    void project_on_pair "sl_project_on_pair" (
        const double* table, double step, double a, double b, double* u
    ) noexcept


cdef enum Status:
    INTEGRAL    # `incumbent` meets the bound
    FRACTIONAL  # the relaxation is solved, and no assignment was found to meet its bound
    INFEASIBLE
    UNFINISHED


cdef struct Coordinate:
    double score
    double marginal
    double anchor  # the marginal when the epoch began
    double low   # the marginal's range: 0 to 1 unless it is fixed
    double high
    double pull  # the sum over its links that the consensus step needs
    double share  # one over the number of its links, or 0
    int degree
    signed char rounded
    signed char incumbent


@cython.final
cdef class Graph:
    cdef Py_ssize_t n_coordinates, n_factors, n_links
    cdef Coordinate* coordinates
    cdef Factor* factors
    cdef int* links  # the coordinate at the end of each link

    # For each link: its price, the factor's own marginal and last input, and the epoch's anchor.
    cdef double* prices
    cdef double* local
    cdef double* inputs
    cdef double* anchors
    # Room for any one factor's scores and best configuration.
    cdef double* scores
    cdef double* best

    cdef double eta
    cdef double scale
    cdef double bound
    cdef double value  # of the incumbent
    cdef Py_ssize_t rounds
    cdef Py_ssize_t inner_steps  # of the active-set method, for each factor and round
    cdef bint interruptible

    cdef Py_ssize_t _n_factors_made, _effort
    cdef Py_ssize_t _coordinates_room, _factors_room, _links_room, _prices_room

    cdef void clear(self) noexcept nogil
    cdef Py_ssize_t add_coordinate(self, double score) except -1 nogil
    cdef Factor* add_factor(self, Kind kind, Oracle oracle, Py_ssize_t n_numbers) except NULL nogil
    cdef int link(self, Py_ssize_t coordinate) except -1 nogil

    cdef int start(self, double scale) except -1 nogil
    cdef int relax(self, Py_ssize_t max_rounds, double tolerance) except -1 nogil
    cdef void set_eta(self, double eta) noexcept nogil
    cdef double score_rounded(self, Factor* factor) except? -1 nogil
    cdef int offer_rounded(self) except -1 nogil
    cdef bint meets(self, double bound) noexcept nogil

    cdef int _solve_factors(self, bint is_thorough) except -1 nogil
    cdef int _solve_generic(self, Factor* factor, bint is_thorough) except -1 nogil
    cdef double _disagreement(self) noexcept nogil
    cdef void _agree(self, double stride, double drag) noexcept nogil
    cdef void _drop_anchor(self) noexcept nogil
    cdef void _rebalance(self) noexcept nogil
    cdef double _dual(self) except? -1 nogil
    cdef int _offer_if_clear(self) except -1 nogil
    cdef int _is_refuted(self) except -1 nogil
    cdef int _spend(self, Py_ssize_t effort) except -1 nogil


cdef struct Branch:
    Py_ssize_t coordinate
    double bound  # of the node that was split
    bint is_last  # whether the other value has been tried


@cython.final
cdef class Search:
    cdef Graph graph
    cdef Py_ssize_t nodes
    cdef Branch* _branches
    cdef int* _first_factor
    cdef int* _factors
    cdef int* _queue
    cdef int* _queued
    cdef Py_ssize_t _room

    cdef int prepare(self) except -1 nogil
    cdef int round_off(self) except -1 nogil
    cdef int prove_tie(self, Py_ssize_t max_rounds) except -1 nogil
    cdef int polish(self, const Py_ssize_t[::1] sizes) except -1 nogil
    cdef int branch(
        self, Py_ssize_t max_nodes, Py_ssize_t max_rounds, double tolerance, bint any_will_do
    ) except -1 nogil
    cdef double _try_state(self, Py_ssize_t first, Py_ssize_t size, Py_ssize_t state) \
        except? -1 nogil
    cdef Py_ssize_t _nearest(self, double share) noexcept nogil
