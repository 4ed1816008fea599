"""Makes room in a large vocabulary a little at a time, since ranking all of it stalls a stream."""

from libc.stdint cimport uint64_t

from streamlearn._core.state cimport RowState
from streamlearn.linear_model._sparse.gradient_form cimport GradientForm
from streamlearn.optim._ftrl cimport FTRL

import numpy as np

cdef Py_ssize_t STRETCH = 1 << 14  # slots that are ranked together
cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15


cdef int evict_nearby(RowState state, GradientForm form, in_use) except -1:
    """Evict the least useful tenth of a stretch of slots, which the number of rows picks.

    A penalty that ties features together goes over the whole table anyway, so it is left alone.
    """
    cdef Py_ssize_t n_stretches = state.features.width // STRETCH
    if n_stretches < 4 or type(form.table) is not FTRL:
        return 0
    cdef Py_ssize_t turn = (<uint64_t>form.table.clock * GOLDEN >> 32) * n_stretches >> 32
    cdef Py_ssize_t first = turn * state.features.width // n_stretches
    cdef Py_ssize_t size = (turn + 1) * state.features.width // n_stretches - first
    scores = form.table.usefulness(first, size)
    spared = np.append(np.asarray(in_use, np.intp), state.features._free).astype(np.intp) - first
    idle = np.delete(np.arange(size), spared[(spared >= 0) & (spared < size)])
    slots = first + np.sort(idle[np.argsort(scores[idle], kind="stable")[:size // 10]])
    plan = state.features.plan_eviction(slots)
    state.forget(slots)
    state.wild.forget(slots)
    state.features.expel(plan)
    return 0
