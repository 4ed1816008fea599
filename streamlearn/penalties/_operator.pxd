from streamlearn.penalties._term cimport Block


cdef class Operator:
    cdef readonly tuple terms
    cdef readonly Py_ssize_t n_rows
    cdef readonly Py_ssize_t n_columns
    cdef readonly bint exact
    cdef Py_ssize_t _n_terms
    cdef void** _terms
    cdef double[:, ::1] _strengths
    cdef Py_ssize_t[::1] _dual_starts
    cdef double[::1] _duals
    cdef double[::1] _scratch
    cdef double[::1] _unit_steps
    cdef unsigned char[::1] _zeroed

    cdef void tune(self, double automatic, double scale) noexcept nogil
    cdef double alpha_of(self, const void* kind) noexcept nogil
    cdef void reset(self) noexcept nogil
    cdef double apply(
        self, double* w, const double* steps, Py_ssize_t max_sweeps, double tolerance
    ) noexcept nogil
    cdef double evaluate(self, const double* w) noexcept nogil
    cpdef int check(self) except -1
    cdef Block _block(self, const double* w, const double* steps) noexcept nogil
    cdef int _require(self, const double[:, ::1] w, const double[::1] steps) except -1
