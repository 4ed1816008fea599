from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState
from streamlearn.topics._documents.document cimport Document


cdef class CorpusState(RowState):
    cdef NameIndex labels
    cdef Document document

    cdef double encode(self, y) except? -1
    cdef int prepare(self) except -1
    cdef void step(self, Row row, double y) noexcept nogil
    cdef tuple by_class(self, list runs)
