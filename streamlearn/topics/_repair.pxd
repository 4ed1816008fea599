from streamlearn.topics._dictionary cimport Dictionary
from streamlearn.topics._document cimport Document


cdef void review(Dictionary dictionary, Document document) noexcept nogil
