from streamlearn.metric_learning._neighbors.neighborhood cimport Neighborhood
from streamlearn.metric_learning._neighbors.search cimport Query


cdef object list_neighbors(Neighborhood store, Query query, object question)
cdef tuple described(Neighborhood store, Query query, Py_ssize_t position)
