from streamlearn._core.state cimport RowState
from streamlearn.linear_model._sparse.gradient_form cimport GradientForm


cdef int evict_nearby(RowState state, GradientForm form, in_use) except -1
