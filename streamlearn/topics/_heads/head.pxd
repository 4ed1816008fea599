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
    cdef double head_start  # of a topic that it starts afresh, as a share of the mean size

    cdef int reserve(self, Py_ssize_t n_labels) except -1
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t n_labels) except -1
    cdef void meet(self, double y, double w) noexcept nogil
    cdef void step(self, const double* shares, double w) noexcept nogil
    cdef void learn(self, const double* shares, double w) noexcept nogil
    cdef void predict(self, const double* shares, double* out) noexcept nogil

    cdef bint keeps(self, Py_ssize_t topic) noexcept nogil
    cdef Py_ssize_t vacancy(self, const double* sizes, unsigned char* movable) noexcept nogil
    cdef void adopt(self, Py_ssize_t topic) noexcept nogil
    cdef void blend(self, Py_ssize_t source, Py_ssize_t target, double share) noexcept nogil
