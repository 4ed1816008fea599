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
    double* slopes  # of the weights in the scores, once `age` has reached `count`
    Py_ssize_t slopes_room
    Py_ssize_t age  # how often the weights have been found since the set last changed
    bint settled


cdef void release(ActiveSet* active) noexcept nogil
cdef int reweigh(ActiveSet* active, const double* a, double step, double* u) except -1 nogil
cdef double level_of(
    const ActiveSet* active, const double* a, double step, const double* u
) noexcept nogil
cdef int admit(ActiveSet* active, const double* configuration, double own_score) except -1 nogil
