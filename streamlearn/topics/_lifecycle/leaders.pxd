cimport cython

from streamlearn._core.rows cimport Row
from streamlearn.topics._tables.dictionary cimport Dictionary

cdef enum:
    N_LEADERS = 10
    # Two lists of leaders that share fewer words than this are about different subjects.
    N_SHARED = 3


@cython.final
cdef class Leaders:
    cdef Dictionary dictionary
    # A row a topic, in no order, with -1 for an empty place.
    cdef int[:, ::1] words
    cdef unsigned char[:, ::1] is_founder
    # No word enters a topic's list with this count or less. A bar may lag behind the list.
    cdef double[::1] bars
    # Whether a topic has lost a founder since `is_taken_over` last looked.
    cdef unsigned char[::1] is_shaken

    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t n_words) except -1
    cdef void lower_bars(self) noexcept nogil
    cdef void offer(self, Py_ssize_t word, Py_ssize_t topic) noexcept nogil
    cdef void offer_all(self, Py_ssize_t word) noexcept nogil
    cdef void follow(self, Row row) noexcept nogil
    cdef void scan(self, Py_ssize_t topic, Py_ssize_t n_words) noexcept nogil
    cdef void drop_forgotten(self, Py_ssize_t n_words) noexcept nogil
    cdef void clear(self, Py_ssize_t topic) noexcept nogil
    cdef void found(self, Py_ssize_t topic) noexcept nogil
    cdef bint is_taken_over(self, Py_ssize_t topic) noexcept nogil
    cdef Py_ssize_t n_shared(self, Py_ssize_t topic, Py_ssize_t other) noexcept nogil
    cdef void rank(self, Py_ssize_t topic, int* out) noexcept nogil
