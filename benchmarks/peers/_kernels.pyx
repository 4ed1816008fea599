# cython: language_level=3, boundscheck=False, wraparound=False
"""Loops over the library's C-level calls and over what could replace them."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.list cimport PyList_GET_ITEM
from scipy.linalg.cython_blas cimport dgemm

from streamlearn._core.blas cimport gemm
from streamlearn._core.index cimport NameIndex

import numpy as np


def our_products(double[:, ::1] A, double[:, ::1] B, double[:, ::1] C, bint turned, int calls):
    """C = A B, or A' B if `turned`. Columns of B beyond those of C are padding."""
    for _ in range(calls):
        gemm(
            turned, False, C.shape[0], C.shape[1], B.shape[0],
            1.0, &A[0, 0], A.shape[1], &B[0, 0], B.shape[1], 0.0, &C[0, 0], C.shape[1],
        )


def blas_products(double[:, ::1] A, double[:, ::1] B, double[:, ::1] C, bint turned, int calls):
    cdef int m = C.shape[0], n = C.shape[1], k = B.shape[0], lda = A.shape[1], ldb = B.shape[1]
    cdef double one = 1, zero = 0
    cdef char plain = b"N", form = b"T" if turned else b"N"
    for _ in range(calls):
        dgemm(
            &plain, &form, &n, &m, &k, &one, &B[0, 0], &ldb, &A[0, 0], &lda, &zero, &C[0, 0], &n
        )


def index_lookups(NameIndex index, list names, int row_size):
    """The slots of the names, found a row at a time, as a row's reader does."""
    cdef int[::1] picks = np.arange(len(names), dtype=np.int32), slots = np.empty_like(picks)
    cdef Py_ssize_t row
    for row in range(len(names) // row_size):
        index.find_all(names, &picks[row * row_size], row_size, &slots[0])
    return slots


def dict_lookups(dict index, list names):
    cdef int[::1] picks = np.arange(len(names), dtype=np.int32), slots = np.empty_like(picks)
    cdef Py_ssize_t i
    for i in range(len(names)):
        slots[i] = <object>PyDict_GetItemWithError(index, <object>PyList_GET_ITEM(names, picks[i]))
    return slots
