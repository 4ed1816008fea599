"""The lock of a model: one writer or many readers, served in order of arrival.

Its own fields are guarded by the GIL, so taking a free lock makes no system call.
"""

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_get_thread_ident,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdlib cimport free, realloc


cdef struct Waiter:
    long thread
    bint writes
    PyThread_type_lock turn  # released by the thread that lets it in
    Waiter* next


@cython.final
cdef class Queue:
    """Who holds the lock, and who waits for it."""

    cdef long* holders
    cdef Py_ssize_t n_holders, n_waiters, room
    cdef bint writing
    cdef Waiter* first
    cdef Waiter* last

    def __dealloc__(self):
        free(self.holders)

    cdef int enter(self, bint writes) except -1:
        cdef Waiter waiter = Waiter(PyThread_get_thread_ident(), writes, NULL, NULL)
        cdef Py_ssize_t i
        cdef long* holders
        for i in range(self.n_holders):
            if self.holders[i] == waiter.thread:
                raise RuntimeError(
                    "this model was called from inside one of its own calls, as by a signal "
                    "handler or a callback: set a flag there, and call the model afterwards"
                )
        if self.n_holders + self.n_waiters == self.room:
            holders = <long*>realloc(self.holders, (2 * self.room + 2) * sizeof(long))
            if holders == NULL:
                raise MemoryError
            self.holders, self.room = holders, 2 * self.room + 2
        if self.first == NULL and self._has_room_for(&waiter):
            self._let_in(&waiter)
            return 0
        return self._wait(&waiter)

    cdef void leave(self) noexcept:
        cdef Py_ssize_t i
        cdef long thread = PyThread_get_thread_ident()
        cdef Waiter* waiter
        for i in range(self.n_holders):
            if self.holders[i] == thread:
                self.n_holders -= 1
                self.holders[i] = self.holders[self.n_holders]
                break
        while self.first != NULL and self._has_room_for(self.first):
            waiter, self.first = self.first, self.first.next
            self.n_waiters -= 1
            self._let_in(waiter)
            PyThread_release_lock(waiter.turn)

    cdef bint _has_room_for(self, const Waiter* waiter) noexcept:
        return self.n_holders == 0 or not (self.writing or waiter.writes)

    cdef void _let_in(self, const Waiter* waiter) noexcept:
        self.holders[self.n_holders] = waiter.thread
        self.n_holders += 1
        self.writing = waiter.writes

    cdef int _wait(self, Waiter* waiter) except -1:
        waiter.turn = PyThread_allocate_lock()
        if waiter.turn == NULL:
            raise MemoryError
        PyThread_acquire_lock(waiter.turn, WAIT_LOCK)
        if self.first == NULL:
            self.first = waiter
        else:
            self.last.next = waiter
        self.last = waiter
        self.n_waiters += 1
        with nogil:
            PyThread_acquire_lock(waiter.turn, WAIT_LOCK)
        PyThread_free_lock(waiter.turn)
        return 0


@cython.final
cdef class Lock:
    """`with lock:` keeps all other threads out, and `with lock.shared:` only those that write."""

    cdef Queue queue
    cdef bint writes
    cdef readonly Lock shared

    def __init__(self):
        self.shared = Lock.__new__(Lock)
        self.queue = self.shared.queue = Queue()
        self.writes = True

    def __enter__(self):
        self.queue.enter(self.writes)

    def __exit__(self, kind, error, traceback, /):
        self.queue.leave()
