cimport cython

from streamlearn.structured._tagging.vocabulary cimport Spelling, Vocabulary


cdef struct Entry:
    double value
    int slot  # negative for a feature that the model does not have


cdef struct Span:
    Py_ssize_t start
    Py_ssize_t stop


cdef bint is_all_names(x) noexcept


@cython.final
cdef class Tokens:
    cdef Vocabulary vocabulary
    cdef bint reads_vectors  # or takes the numbers in a list for names, as format 1 did

    # The tokens read since `clear`. Token i has entries[starts[i]:starts[i + 1]].
    cdef Py_ssize_t length
    cdef Py_ssize_t n_entries
    cdef Py_ssize_t* starts
    cdef Entry* entries
    cdef dict others  # by entry, the names that are not text and had no slot when they were read

    cdef Spelling* _spellings  # by entry; a name that is not text has a negative size
    cdef Spelling* _new
    cdef char* _text
    cdef char* _path
    cdef object _row
    cdef Py_ssize_t _first, _n_bytes
    cdef Py_ssize_t _starts_room, _entries_room, _spellings_room, _new_room, _text_room, _path_room

    cdef void clear(self) noexcept
    cdef Span read(self, x, row) except *
    cdef int unread(self, Span sentence) except -1
    cdef Py_ssize_t resolve(self, Span sentence) noexcept nogil
    cdef list unknown_names(self)
    cdef int find_others(self) except -1
    cdef int reserve(self) except -1
    cdef void enrol(self, Span sentence) noexcept nogil
    cdef void sort(self, Span sentence) noexcept nogil

    cdef bint _read_names(self, list token) except -1
    cdef int _read_token(self, token) except -1
    cdef int _read_group(self, group, Py_ssize_t prefix, tuple parents, int depth) except -1
    cdef int _read_item(self, key, value, Py_ssize_t prefix, tuple parents, int depth) except -1
    cdef int _read_list(
        self, items, bint may_be_vector, Py_ssize_t prefix, tuple parents, int depth
    ) except -1
    cdef Py_ssize_t _extend(self, Py_ssize_t prefix, text) except -1
    cdef int _add_other(self, name, double value) except -1
    cdef int _add(self, const char* text, Py_ssize_t size, double value) except -1
    cdef object _name(self, Py_ssize_t prefix, tuple parents)
    cdef object _entry_name(self, Py_ssize_t entry)
    cdef str _where(self)
