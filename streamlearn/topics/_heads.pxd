cdef class Head:
    cdef Py_ssize_t n_topics
    cdef double aggressiveness
    cdef double supervision

    # A row for each output. The averages predict; the latest weights learn.
    cdef Py_ssize_t n_outputs
    cdef double[:, ::1] weights
    cdef double[:, ::1] averages
    cdef long long n_labelled
    cdef double[::1] tilt

    cdef int reserve(self, Py_ssize_t n_labels) except -1
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t n_labels) except -1
    cdef void meet(self, double y) noexcept nogil
    cdef bint step(self, const double* shares, double y) noexcept nogil
    cdef bint learn(self, const double* shares, double y) noexcept nogil
    cdef void predict(self, const double* shares, double* out) noexcept nogil
