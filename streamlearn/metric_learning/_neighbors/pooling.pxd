from streamlearn.metric_learning._neighbors.neighborhood cimport Neighborhood


cdef int pool(Neighborhood new, Neighborhood start, list parts) except -1
