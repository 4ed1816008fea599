"""Keeps Ctrl-C waiting while a model is half changed.

Python raises KeyboardInterrupt in whatever Python code runs next, which may be a helper in the
middle of an update. Compiled code is never interrupted, so a step that is too cheap for the two
system calls needs `with uninterrupted:` only around its rare calls into Python.
"""

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident

import threading


cdef extern from *:
    """
    #include <signal.h>

    #ifdef _WIN32
    static PyOS_sighandler_t sl_usual;
    static void sl_divert(void (*handler)(int)) { sl_usual = signal(SIGINT, handler); }
    static void sl_restore(void) { signal(SIGINT, sl_usual); }
    #else
    static struct sigaction sl_usual;
    static void sl_divert(void (*handler)(int))
    {
        struct sigaction diverted = {.sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESTART};
        sigaction(SIGINT, &diverted, &sl_usual);
    }
    static void sl_restore(void) { sigaction(SIGINT, &sl_usual, NULL); }
    #endif

    static volatile sig_atomic_t sl_waiting;

    static void sl_wait(int number)
    {
        sl_waiting = !sl_waiting;
        if (sl_waiting) return;
        sl_restore(); /* a second Ctrl-C gets through, in case a user's function hangs */
        raise(number);
    }

    static void sl_hold(void)
    {
        sl_waiting = 0;
        sl_divert(sl_wait);
        if (PyOS_InterruptOccurred()) sl_waiting = 1; /* it came, and Python has yet to raise it */
    }

    static void sl_release(void)
    {
        sl_restore();
        if (sl_waiting) raise(SIGINT);
    }
    """
    void sl_hold() noexcept
    void sl_release() noexcept


@cython.final
cdef class Uninterrupted:
    """Only the main thread hears signals. Blocks may nest."""

    cdef unsigned long main_thread
    cdef int depth

    def __cinit__(self):
        self.main_thread = threading.main_thread().ident

    def __enter__(self):
        if <unsigned long>PyThread_get_thread_ident() == self.main_thread:
            self.depth += 1
            if self.depth == 1:
                sl_hold()

    def __exit__(self, kind, error, traceback, /):
        if <unsigned long>PyThread_get_thread_ident() == self.main_thread:
            self.depth -= 1
            if self.depth == 0:
                sl_release()


uninterrupted = Uninterrupted()
