cimport cython

from streamlearn._core.rows cimport Row
from streamlearn.linear_model._codes.decoder cimport Decoder
from streamlearn.linear_model._sparse.gradient_form cimport GradientForm


@cython.final
cdef class BitModels:
    cdef readonly GradientForm form
    cdef readonly Decoder decoder
    cdef double[::1] bits

    cdef int use(self, Decoder decoder) except -1
    cdef int catch_up(self) except -1
    cdef void decode(self, Row row) noexcept nogil
    cdef void learn(self, Row row, double k, double weight) noexcept nogil
    cdef tuple invent(self, Row row, Py_ssize_t n_bits, rng)
