cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn.topics._documents.document cimport Document
from streamlearn.topics._lifecycle.leaders cimport Leaders
from streamlearn.topics._tables.dictionary cimport Dictionary


@cython.final
cdef class Anchors:
    cdef Dictionary dictionary
    cdef dict seed_words
    # A row for each pair of a seed word's slot and its topic, sorted.
    cdef Py_ssize_t[:, ::1] pairs
    # For each topic: its number of seed words, the counts that it may yet take from documents
    # that hold none of them, and whether the document at hand holds one.
    cdef Py_ssize_t[::1] n_seeds
    cdef double[::1] allowances
    cdef unsigned char[::1] is_named

    cdef int locate(self, NameIndex features) except -1
    cdef void top_up(self, Leaders leaders) noexcept nogil
    cdef bint leads(self, Leaders leaders, Py_ssize_t topic) noexcept nogil
    cdef bint meet(self, Document document) noexcept nogil
    cdef bint restrict(self, Document document) noexcept nogil
    cdef void charge(self) noexcept nogil
