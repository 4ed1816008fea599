cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.standardizer cimport Standardizer
from streamlearn._core.wild cimport WildValues


cdef enum Kinds:  # of feature
    NUMBERS = 1
    CATEGORIES = 2
    ALL_KINDS = 3


cdef struct Evidence:
    double near  # the summed gaps within similar pairs
    double far  # and within dissimilar ones


cdef struct Feature:
    double unit  # one over its spread; zero while it is constant
    double last_seen
    Evidence gaps
    double relevance


@cython.final
cdef class FeatureScales:
    cdef FeatureIndex index
    cdef WildValues wild
    cdef Standardizer moments
    cdef bint standardize
    cdef int64_t rows
    cdef double similar_share
    cdef double[:, ::1] table
    cdef double[:, ::1] column_gaps  # the evidence of each column of categories
    cdef double[::1] factors

    cdef int reserve(self, Py_ssize_t width) except -1
    cdef int forget(self, slots) except -1
    cdef void observe(self, Row row) noexcept nogil
    cdef void weigh(self, Row u, bint similar, double weight, Kinds kinds) noexcept nogil
    cdef void revise(self, Row u) noexcept nogil
    cdef double balance(self, bint similar) noexcept nogil
    cdef int average(self, list others, list alignments) except -1
    cdef dict dump(self, Py_ssize_t width)
    cdef int load(self, fields, Py_ssize_t width) except -1

    cdef inline Feature* feature(self, Py_ssize_t slot) noexcept nogil:
        return <Feature*>&self.table[slot, 0]
