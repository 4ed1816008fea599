from streamlearn.inference._chain cimport Chain

# Rows of the weights that link labels: the first label, the last, then what follows each label.
cdef enum:
    FIRST, LAST, AFTER

cdef double log_loss(Chain chain, const int* truth) noexcept nogil
cdef double margin_loss(Chain chain, const int* truth) noexcept nogil
