cimport cython


@cython.final
cdef class Discriminant:
    cdef Py_ssize_t n_classes
    cdef Py_ssize_t n_inputs
    cdef double n_rows  # the weight behind the scatter
    cdef double[:, ::1] whitener
    cdef double[:, ::1] means  # whitened, by class
    cdef double[::1] counts  # the weight behind each mean
    cdef double[:, ::1] scratch

    cdef int reserve(self, Py_ssize_t n_classes, Py_ssize_t n_inputs) except -1
    cdef void whiten(self, const double* inputs, double* whitened) noexcept nogil
    cdef double score(self, const double* whitened, Py_ssize_t label) noexcept nogil
    cdef void step(self, const double* whitened, Py_ssize_t label, double weight) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1
