from streamlearn._core.state cimport State
from streamlearn.metric_learning._metric_state cimport MetricState
from streamlearn.metric_learning._neighbors.neighborhood cimport Neighborhood


cdef class NeighborState(State):
    cdef readonly MetricState source
    cdef Neighborhood neighborhood
    cdef bint borrows
