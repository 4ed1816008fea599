from streamlearn.inference._chain cimport Chain

# Rows of the weights that link labels: the first label, the last, then what follows each label.
cdef enum:
    FIRST, LAST, AFTER

cdef enum:
    UNKNOWN = -1  # in the truth, a token that has no label

cdef void add_links(Chain chain, const double* links) noexcept nogil
cdef double log_loss(Chain chain, Chain held, const int* truth) noexcept nogil
cdef double margin_loss(Chain chain, Chain held, const int* truth) noexcept nogil
