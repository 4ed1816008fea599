"""The k nearest of the items that a scan offers, each with bounds on its distance."""

from libc.math cimport INFINITY


cdef struct Found:
    double distance
    Py_ssize_t position


cdef struct Heap:
    # The `room` best, with the worst first.
    Found* entries
    Py_ssize_t count, room


cdef struct Shortlist:
    Heap at_most  # upper bounds
    Heap measured
    Heap at_least  # lower bounds of the items that are yet to be measured, in no order
    double reach  # no item beyond it is wanted


cdef inline bint is_worse(Found a, Found b) noexcept nogil:
    """Of two equals, the newer is better."""
    return a.distance > b.distance or a.distance == b.distance and a.position < b.position


cdef double push(Heap* heap, Found new) noexcept nogil:
    """Keep it if it is among the best. Return the worst distance, if the heap is full."""
    cdef Py_ssize_t at = heap.count
    if heap.count < heap.room:
        heap.count += 1
        while at and is_worse(new, heap.entries[(at - 1) // 2]):
            heap.entries[at] = heap.entries[(at - 1) // 2]
            at = (at - 1) // 2
        heap.entries[at] = new
    elif is_worse(heap.entries[0], new):
        _replace_worst(heap, new)
    return heap.entries[0].distance if heap.count == heap.room else INFINITY


cdef Py_ssize_t sort(Heap* heap) noexcept nogil:
    """Leave the entries with the best first, and the heap empty. Return how many there are."""
    cdef Py_ssize_t count = heap.count
    cdef Found worst
    while heap.count:
        heap.count -= 1
        worst = heap.entries[0]
        _replace_worst(heap, heap.entries[heap.count])
        heap.entries[heap.count] = worst
    return count


cdef void _replace_worst(Heap* heap, Found new) noexcept nogil:
    cdef Py_ssize_t at = 0, child = 1
    while child < heap.count:
        child += child + 1 < heap.count and is_worse(heap.entries[child + 1], heap.entries[child])
        if not is_worse(heap.entries[child], new):
            break
        heap.entries[at] = heap.entries[child]
        at, child = child, 2 * child + 1
    heap.entries[at] = new


cdef Heap new_heap(Py_ssize_t room, Scratch scratch) except *:
    return Heap(<Found*>scratch.take(room, sizeof(Found)), 0, room)
