cdef class Head:
    cdef Py_ssize_t n_topics
    cdef double aggressiveness
    cdef double supervision
    cdef double horizon

    # A row for each output. The averages predict; the latest weights learn.
    cdef Py_ssize_t n_outputs
    cdef double[:, ::1] weights
    cdef double[:, ::1] averages
    cdef long long n_labelled

    # What `learn` asks of the dictionary: how to code the document again, and how much it counts.
    cdef bint is_tilted
    cdef double[::1] tilt
    cdef double emphasis

    cdef int reserve(self, Py_ssize_t n_labels) except -1
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t n_labels) except -1
    cdef void meet(self, double y) noexcept nogil
    cdef void adopt(self, Py_ssize_t topic) noexcept nogil
    cdef void step(self, const double* shares) noexcept nogil
    cdef void learn(self, const double* shares, Py_ssize_t seeded) noexcept nogil
    cdef void predict(self, const double* shares, double* out) noexcept nogil
