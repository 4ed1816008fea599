from streamlearn.optim._losses cimport Loss


cdef class Decoder(Loss):
    cdef readonly Py_ssize_t n_classes
    cdef signed char[:, ::1] code, columns  # by class and bit, and by bit and class
    cdef double[::1] counts, priors, scores, errors
    cdef Loss softmax

    cdef void decode(self, const double* bits) noexcept nogil
    cdef void count(self, Py_ssize_t k, double weight) noexcept nogil
