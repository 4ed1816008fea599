"""C buffers that can grow without the GIL, and that keep their room for the next problem."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport realloc


cdef inline int resize(void* pointer, Py_ssize_t n_bytes) except -1 nogil:
    """Reallocate the buffer whose pointer is at this address. On failure it stays as it was."""
    cdef void* moved = realloc((<void**>pointer)[0], max(n_bytes, 1))
    if moved == NULL:
        with gil:
            raise MemoryError(f"inference could not allocate {n_bytes} bytes")
    (<void**>pointer)[0] = moved
    return 0


cdef inline int ensure(void* pointer, Py_ssize_t* room, Py_ssize_t n_bytes) except -1 nogil:
    """Grow a buffer of `room` bytes, if it holds fewer than `n_bytes`."""
    if n_bytes > room[0]:
        resize(pointer, n_bytes + n_bytes // 2)
        room[0] = n_bytes + n_bytes // 2
    return 0


cdef inline int hear_signals() except -1 nogil:
    with gil:
        PyErr_CheckSignals()
    return 0
