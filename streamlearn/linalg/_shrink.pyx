"""Soft-thresholding of whole arrays."""


def soft_in_place(double[::1] x, double tau):
    cdef Py_ssize_t i
    with nogil:
        for i in range(x.shape[0]):
            x[i] = soft(x[i], tau)
