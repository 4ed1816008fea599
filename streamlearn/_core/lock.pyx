"""The lock of a model: one writer or many readers, served in order of arrival.

Its own fields are guarded by the GIL, so taking a free lock makes no system call. All of it is
compiled, so no signal handler runs between taking a lock and entering its block.

A fork copies memory but only one thread. So every call passes through one `gate` as a reader, and
a fork takes the gate as its writer: the child then finds every model between two steps.

A thread that gets a signal while it waits leaves the queue, runs the handler, and queues again.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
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

import os


cdef extern from "pythread.h" nogil:
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int hears)


cdef enum:
    FOREVER = -1
    FORK_PATIENCE = 10_000  # microseconds, at first: about one run of a batch


cdef struct Holder:
    long thread
    long long ticket  # how many had entered before it


cdef struct Waiter:
    long thread
    bint writes
    PyThread_type_lock turn  # released by the thread that lets it in
    Waiter* next


cdef Py_ssize_t n_forks = 0  # between the first process and this one
cdef long forker = 0  # the one thread that came through the last of them


@cython.final
cdef class Queue:
    """Who holds the lock, and who waits for it. A thread is listed once each time it enters."""

    cdef Holder* holders
    cdef long long n_entered
    cdef Py_ssize_t n_holders, n_waiters, room, n_forks
    cdef bint writing, torn
    cdef Waiter* first
    cdef Waiter* last

    def __dealloc__(self):
        free(self.holders)

    cdef bint enter(
        self, long thread, bint writes, bint reenters, long long patience=FOREVER
    ) except -1:
        """Says whether it is in. If not, a signal has come or the patience has run out."""
        cdef Waiter waiter = Waiter(thread, writes, NULL, NULL)
        self._drop_lost_threads()
        if self.torn:
            raise RuntimeError(
                "this process was forked from inside a model's call, as by a signal handler, while "
                "another thread was changing this model: fork between calls, or load it again"
            )
        self._make_room()
        if self._place_of(thread) >= 0:
            if not reenters:
                raise RuntimeError(
                    "this model was called from inside one of its own calls, as by a signal "
                    "handler or a callback: set a flag there, and call the model afterwards"
                )
            waiter.writes = self.writing
        elif self.first != NULL or not self._admits(&waiter):
            return self._wait(&waiter, patience)
        self._let_in(&waiter)
        return True

    cdef void leave(self, long thread) noexcept:
        self._drop_lost_threads()
        cdef Py_ssize_t place = self._place_of(thread)
        if place >= 0:
            self.n_holders -= 1
            self.holders[place] = self.holders[self.n_holders]
        self._serve()

    cdef void _serve(self) noexcept:
        cdef Waiter* waiter
        while self.first != NULL and self._admits(self.first):
            waiter, self.first = self.first, self.first.next
            self.n_waiters -= 1
            self._let_in(waiter)
            PyThread_release_lock(waiter.turn)

    cdef Py_ssize_t _place_of(self, long thread) noexcept:
        cdef Py_ssize_t i
        for i in range(self.n_holders):
            if self.holders[i].thread == thread:
                return i
        return -1

    cdef int _make_room(self) except -1:
        """For one more, ahead of time: `leave` lets waiters in, and must not fail."""
        if self.n_holders + self.n_waiters < self.room:
            return 0
        cdef Holder* holders = <Holder*>realloc(self.holders, (2 * self.room + 2) * sizeof(Holder))
        if holders == NULL:
            raise MemoryError
        self.holders, self.room = holders, 2 * self.room + 2
        return 0

    cdef bint _admits(self, const Waiter* waiter) noexcept:
        return self.n_holders == 0 or not (self.writing or waiter.writes)

    cdef void _let_in(self, const Waiter* waiter) noexcept:
        self.holders[self.n_holders] = Holder(waiter.thread, self.n_entered)
        self.n_entered += 1
        self.n_holders += 1
        self.writing = waiter.writes

    cdef bint _wait(self, Waiter* waiter, long long patience) except -1:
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
            PyThread_acquire_lock_timed(waiter.turn, patience, True)
        cdef bint is_in = not self._withdraw(waiter)
        PyThread_free_lock(waiter.turn)
        return is_in

    cdef bint _withdraw(self, Waiter* waiter) noexcept:
        """Take a waiter out of the queue, and say whether it was still there."""
        cdef Waiter* before = NULL
        cdef Waiter** link = &self.first
        while link[0] != NULL and link[0] != waiter:
            before, link = link[0], &link[0].next
        if link[0] == NULL:
            return False
        link[0] = waiter.next
        if self.last == waiter:
            self.last = before
        self.n_waiters -= 1
        self._serve()
        return True

    cdef bint is_held_since(self, long long ticket) noexcept:
        cdef Py_ssize_t i
        for i in range(self.n_holders):
            if self.holders[i].ticket < ticket:
                return True
        return False

    cdef inline void _drop_lost_threads(self) noexcept:
        """On first use after a fork, forget the threads that stayed in the parent."""
        if self.n_forks == n_forks:
            return
        cdef Py_ssize_t i, n_kept = 0
        for i in range(self.n_holders):
            if self.holders[i].thread == forker:
                self.holders[n_kept] = self.holders[i]
                n_kept += 1
        self.torn |= self.writing and n_kept < self.n_holders
        self.n_holders, self.n_waiters, self.first, self.n_forks = n_kept, 0, NULL, n_forks


cdef Queue gate = Queue()
cdef PyThread_type_lock never_free = PyThread_allocate_lock()
PyThread_acquire_lock(never_free, WAIT_LOCK)


@cython.final
cdef class Lock:
    """`with lock:` keeps all other threads out, and `with lock.shared:` only those that write.

    A thread that holds the lock and asks again, as a signal handler may, gets a RuntimeError.
    `with lock.reentrant:` lets it in. That is for code that changes nothing, not even scratch.
    """

    # Methods that are bound once: binding them for each block would cost as much as the locking.
    cdef readonly object __enter__, __exit__
    cdef readonly Lock shared, reentrant

    def __init__(self):
        queue = Queue()
        _attach(self, queue, writes=True, reenters=False)
        self.shared = _attach(Lock.__new__(Lock), queue, writes=False, reenters=False)
        self.reentrant = _attach(Lock.__new__(Lock), queue, writes=False, reenters=True)


@cython.final
cdef class Door:
    """One way into a queue."""

    cdef Queue queue
    cdef bint writes, reenters

    @cython.binding(False)  # a plain C method, which is called faster
    def enter(self):
        cdef long thread = PyThread_get_thread_ident()
        cdef bint is_in = False
        while True:
            if gate.enter(thread, writes=False, reenters=True):
                try:
                    is_in = self.queue.enter(thread, self.writes, self.reenters)
                finally:
                    if not is_in:
                        gate.leave(thread)
            if is_in:
                return
            PyErr_CheckSignals()

    @cython.binding(False)
    def leave(self, kind, error, traceback, /):
        cdef long thread = PyThread_get_thread_ident()
        self.queue.leave(thread)
        gate.leave(thread)


cdef Lock _attach(Lock lock, Queue queue, bint writes, bint reenters):
    cdef Door door = Door()
    door.queue, door.writes, door.reenters = queue, writes, reenters
    lock.__enter__, lock.__exit__ = door.enter, door.leave
    return lock


def _before_fork():
    """While it waits at the gate, no call can begin. So it waits out a long call away from it."""
    cdef long long ticket = gate.n_entered, patience = FORK_PATIENCE
    # A fork from inside a call cannot wait for the others, which may be waiting for that call.
    while not gate.enter(PyThread_get_thread_ident(), True, True, patience):
        while gate.is_held_since(ticket):
            with nogil:  # no signal's handler may run here, as what it raised would be lost
                PyThread_acquire_lock_timed(never_free, 1000, False)
        ticket, patience = gate.n_entered, min(2 * patience, 2**40)


def _after_fork_in_parent():
    gate.leave(PyThread_get_thread_ident())


def _after_fork_in_child():
    global n_forks, forker
    n_forks, forker = n_forks + 1, PyThread_get_thread_ident()
    gate.leave(forker)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
