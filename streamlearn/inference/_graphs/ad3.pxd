cimport cython

from streamlearn.inference._graphs.factors cimport Factor, Kind, Oracle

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
