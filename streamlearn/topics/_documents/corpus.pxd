from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState
from streamlearn.topics._documents.document cimport Document


cdef class CorpusState(RowState):
    cdef NameIndex labels
    cdef bint numeric
    cdef Document document

    cdef int reserve_labels(self, Py_ssize_t n_labels) except -1
    cdef int prepare(self) except -1
    cdef void step(self, Row row, double y, double w) noexcept nogil
    cdef tuple by_class(self, list runs)

    cdef bint _is_new(self, label) except -1
    cdef object _plan_for(self, label)
    cdef double _encoded(self, label) except? -1
