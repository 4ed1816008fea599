from streamlearn.topics._tables.dictionary cimport Dictionary
from streamlearn.topics._documents.document cimport Document


cdef void review(Dictionary dictionary, Document document) noexcept nogil
