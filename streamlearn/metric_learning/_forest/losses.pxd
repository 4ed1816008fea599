cimport cython

from streamlearn.metric_learning._forest.forest cimport Forest


@cython.final
cdef class ClassForest(Forest):
    pass


@cython.final
cdef class ValueForest(Forest):
    # It fits (target - centre) * unit, and leaves out non-zero targets beyond the bounds.
    cdef double centre
    cdef double unit
    cdef double lowest
    cdef double highest
