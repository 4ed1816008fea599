from streamlearn.topics._documents.document cimport Document


cdef class Coder:
    cdef Py_ssize_t n_iterations
    cdef float alpha
    cdef Py_ssize_t capacity

    # The answer: each topic's share of the document.
    cdef double[::1] shares
    cdef float[::1] counts
    cdef float[::1] gains
    cdef float[::1] mix
    cdef float[::1] ratios
    cdef float[::1] table
    # The probabilities of the topics in play, which for LDA are all of them.
    cdef const float* packed
    cdef Py_ssize_t packed_width

    cdef Coder twin(self)
    cdef int reserve(self, Document document) except -1
    cdef void temper(self, Document document) noexcept nogil
    cdef void begin(self, Document document, const double* tilt) noexcept nogil
    cdef void iterate(self, Document document, Py_ssize_t n_steps) noexcept nogil
    cdef void code(self, Document document, const double* tilt) noexcept nogil
    cdef const float* split(self, Document document) noexcept nogil
    cdef double likelihood_unit(self) noexcept nogil
    cdef double surprise(self, Document document) noexcept nogil
    cdef dict explain(self, Document document, bint exact)
