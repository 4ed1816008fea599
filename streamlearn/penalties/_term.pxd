cdef struct Block:
    # Weights, inputs by outputs, without padding.
    double* w
    Py_ssize_t n_rows
    Py_ssize_t n_columns
    # The step size of each row. Rows that a term ties together have the same one.
    const double* steps
    # As large as `w`: room to work in, and a mark on each entry that a sweep set to zero.
    double* scratch
    unsigned char* zeroed


cpdef enum Stage:
    # Proximal steps compose in this order: from the finest pattern of zeros to the coarsest.
    GENERAL, ENTRY, GROUP, ROW, ROWS, SMOOTH


cdef class Term:
    cdef readonly double alpha
    cdef public object given
    cdef public double noise_level
    cdef readonly Stage stage
    cdef readonly bint by_row
    cdef readonly bint homogeneous
    cdef readonly bint iterative
    cdef readonly bint constraint
    cdef readonly double overlap
    cdef object error

    cdef double value(self, Block block) noexcept nogil
    cdef void prox(self, Block block) noexcept nogil
    cdef Py_ssize_t n_duals(self, Block block) noexcept nogil
    cdef void pull(self, Block block, const double* duals) noexcept nogil
    cdef double sweep(self, Block block, double* duals) noexcept nogil
    cdef void smooth(self, Block block, double* gradient) noexcept nogil
