from streamlearn.penalties._term cimport Term


cdef class Lasso(Term):
    cdef const double[:, :] weights
    cdef bint weighted


cdef class Ridge(Term):
    pass


cdef class RowNorm(Term):
    pass
