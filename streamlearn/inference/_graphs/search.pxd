cimport cython

from streamlearn.inference._graphs.ad3 cimport Graph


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
