from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.wild cimport WildValues
from streamlearn.metric_learning._neighbors.search cimport Query, Search
from streamlearn.metric_learning._neighbors.window cimport Window


cdef class Vote:
    cdef Search search
    cdef Window window
    cdef FeatureIndex features
    cdef NameIndex classes  # None unless the targets are classes
    cdef WildValues wild  # of the targets, if it screens them
    cdef Py_ssize_t breadth  # how many neighbours it asks for
    cdef Py_ssize_t delay  # how many of the newest rows a prediction would not have had

    cdef Vote twin(self)
    cdef int configure(self, settings) except -1
    cdef int attach(self, Search search, FeatureIndex features, NameIndex classes) except -1
    cdef int reserve(self, Py_ssize_t n_classes) except -1
    cdef Py_ssize_t ballot_size(self) noexcept

    cdef void answer(self, Query query, double* out) noexcept nogil
    cdef void interval(self, Query query, double* out) noexcept nogil
    cdef object explain(self, Query query)

    cdef void learn(self, Query query, double target, double weight) noexcept nogil
    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef bint keeps(self, Py_ssize_t position) noexcept nogil
    cdef void forget_features(self, const unsigned char* leaving) noexcept nogil
    cdef void forget_classes(self, const unsigned char* leaving) noexcept nogil

    cdef int take_over(self, list parts, list origins) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1
