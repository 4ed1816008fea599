cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn.topics._heads.head cimport Head
from streamlearn.topics._lifecycle.anchors cimport Anchors
from streamlearn.topics._lifecycle.journal cimport Journal, Kind
from streamlearn.topics._lifecycle.leaders cimport Leaders
from streamlearn.topics._tables.dictionary cimport Dictionary


@cython.final
cdef class Roster:
    cdef NameIndex features
    cdef Dictionary dictionary
    cdef Head head
    cdef Anchors anchors
    cdef Leaders leaders
    cdef Journal journal
    # Each topic's share of the latest documents.
    cdef double[::1] usage
    # Scratch: the topics that may be given up or be heirs, and their overlaps with one column.
    cdef unsigned char[::1] movable
    cdef double[::1] overlaps

    cdef dict dump(self)
    cdef int load(self, fields) except -1
    cdef void start_anchored(self) noexcept nogil
    cdef void rescale(self, double factor) noexcept nogil
    cdef Py_ssize_t spare(self) noexcept nogil
    cdef Py_ssize_t find_movable(self, bint for_head) noexcept nogil
    cdef Py_ssize_t nearest(self, Py_ssize_t column, Py_ssize_t n_words) noexcept nogil
    cdef Py_ssize_t free_for_head(self, Py_ssize_t n_words) noexcept nogil
    cdef void absorb(self, Py_ssize_t column, Py_ssize_t heir, Py_ssize_t n_words) noexcept nogil
    cdef void give_up(self, Py_ssize_t topic, Py_ssize_t heir, Py_ssize_t n_words) noexcept nogil
    cdef void announce(self, Py_ssize_t topic, Py_ssize_t parent, Py_ssize_t n_words) noexcept nogil
    cdef void record(self, Kind kind, Py_ssize_t topic, Py_ssize_t other) noexcept nogil
    cdef void record_takeovers(self) noexcept nogil
