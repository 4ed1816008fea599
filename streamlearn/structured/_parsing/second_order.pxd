cimport cython

from streamlearn.inference._graphs.ad3 cimport Graph
from streamlearn.inference._graphs.factors cimport Factor
from streamlearn.inference._tree cimport SpanningTree
from streamlearn.structured._parsing.weights cimport HashedWeights
from streamlearn.structured._parsing.parts cimport Parts


cdef struct Arc:
    int head
    int word


@cython.final
cdef class SecondOrder:
    cdef Parts parts
    cdef HashedWeights weights
    cdef SpanningTree tree
    cdef Graph graph
    cdef Arc* arcs  # by coordinate
    cdef int* places  # the coordinate of [word, head], or -1
    cdef bint is_integral
    cdef Py_ssize_t _arcs_room, _places_room

    cdef int begin(self) except -1 nogil
    cdef int allow(self, int head, int word, double score) except -1 nogil
    cdef int relax(self, Py_ssize_t max_rounds) except -1 nogil
    cdef int round_to_tree(self) except -1 nogil
    cdef int add_slopes(self, const int* truth) except -1 nogil

    cdef int _add_automaton(self, int head, int step) except -1 nogil
    cdef int _visit(self, Factor* factor, bint scoring) except -1 nogil
    cdef int _visit_part(self, double* number, bint scoring) except -1 nogil
    cdef double _share(self, Py_ssize_t arc) noexcept nogil
