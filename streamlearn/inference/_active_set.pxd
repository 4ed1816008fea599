cdef struct ActiveSet:
    # A distribution over `count` affinely independent configurations of `size` coordinates.
    Py_ssize_t size
    Py_ssize_t count
    double* weights
    double* own_scores
    # Configuration j turns on the coordinates members[starts[j]:starts[j + 1]].
    Py_ssize_t* starts
    int* members
    # The lower Cholesky factor of M'M + 11', with rows `capacity` apart, and two spare vectors.
    double* cholesky
    double* solution
    double* spare
    Py_ssize_t capacity
    Py_ssize_t members_room
    bint settled


cdef void release(ActiveSet* active) noexcept nogil
cdef double reweigh(ActiveSet* active, const double* a, double step, double* u) noexcept nogil
cdef int admit(ActiveSet* active, const double* configuration, double own_score) except -1 nogil
