from streamlearn.inference._graphs.active_set cimport ActiveSet

# Writes the 0/1 coordinates of the configuration that maximises its own score plus `scores`, and
# returns that own score: -inf if the factor forbids everything.
ctypedef double (*Oracle)(Factor* factor, const double* scores, double* best) except? -1 nogil

cdef enum Kind:
    GENERIC  # known only by its oracle
    PAIR     # `numbers` is a table of 2 by 2 finite scores
    LINEAR   # `numbers` is low, high, then costs: low <= costs . z <= high


cdef struct Factor:
    Kind kind
    Oracle oracle
    Py_ssize_t size
    Py_ssize_t first  # its links are first, ..., first + size - 1
    double* numbers
    Py_ssize_t room
    void* context
    int tag
    ActiveSet active


cdef double best_in_table(Factor* factor, const double* scores, double* best) except? -1 nogil
cdef double best_in_pair(Factor* factor, const double* scores, double* best) except? -1 nogil
cdef double best_in_range(Factor* factor, const double* scores, double* best) except? -1 nogil
cdef void project_on_range(const Factor* factor, const double* a, double* u) noexcept nogil


cdef extern from "streamlearn/inference/_graphs/pair.h" nogil:
    double clip "sl_clip" (double x, double low, double high) noexcept
    void project_on_pair "sl_project_on_pair" (
        const double* table, double step, double a, double b, double* u
    ) noexcept
