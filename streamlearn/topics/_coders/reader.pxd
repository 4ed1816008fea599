cimport cython

from streamlearn._core.rows cimport Row
from streamlearn.topics._coders.coder cimport Coder
from streamlearn.topics._documents.document cimport Document
from streamlearn.topics._tables.dictionary cimport Dictionary


@cython.final
cdef class Reader:
    cdef Dictionary dictionary
    cdef Document document
    cdef Coder coder

    cdef Reader twin(self)
    cdef const double* shares(self, Row row, Py_ssize_t facet) noexcept nogil
