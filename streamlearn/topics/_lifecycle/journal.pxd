cimport cython

from streamlearn._core.index cimport NameIndex

cdef enum Kind:  # as in KINDS
    BIRTH, SPLIT, JOIN, TAKEOVER


@cython.final
cdef class Journal:
    cdef NameIndex features
    cdef Py_ssize_t n_topics
    cdef long long n_documents
    # The older events, as tuples that hold the words themselves.
    cdef list named
    # The newer ones, in a ring: the document, topic, kind and other topic; and the words' slots.
    cdef long long[:, ::1] facts
    cdef int[:, ::1] words
    cdef long long n_written

    cdef int* write(self, Kind kind, Py_ssize_t topic, Py_ssize_t other) noexcept nogil
    cdef list events(self)
    cdef int name_words(self) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1
