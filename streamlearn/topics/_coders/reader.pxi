"""Codes documents against a dictionary that stays as it is, on one thread or several."""

cimport cython
from libc.string cimport memcpy, memset

from streamlearn._core.rows cimport Row, RowBlock

from concurrent.futures import ThreadPoolExecutor

import numpy as np

# Fewer rows than this are not worth waking a thread for.
cdef Py_ssize_t ROWS_A_THREAD = 16


@cython.final
cdef class Reader:
    """The buffers with which one thread codes."""

    cdef Dictionary dictionary
    cdef Document document
    cdef Coder coder

    def __init__(self, Dictionary dictionary, Document document, Coder coder):
        self.dictionary = dictionary
        self.document = document
        self.coder = coder

    cdef Reader twin(self):
        document = Document(self.dictionary.n_columns, self.document.saturation)
        return Reader(self.dictionary, document, self.coder.twin())

    cdef const double* shares(self, Row row, Py_ssize_t facet) noexcept nogil:
        if row.nnz and self.dictionary.has_topics():
            self.dictionary.weigh(self.document, row)
            self.dictionary.gather(self.document, facet, False)
            self.coder.code(self.document, NULL)
        else:
            memset(&self.coder.shares[0], 0, self.document.widest * sizeof(double))
        return &self.coder.shares[0]

    def fill(
        self, RowBlock rows, const Py_ssize_t[::1] facets, Py_ssize_t first, Py_ssize_t step,
        double[:, ::1] out,
    ):
        """Write the shares of every `step`-th row."""
        cdef Py_ssize_t i
        for i in range(first, rows.n_rows, step):
            self.document.reserve(rows.row(i).nnz)
        self.coder.reserve(self.document)
        with nogil:
            while first < rows.n_rows:
                memcpy(
                    &out[first, 0], self.shares(rows.row(first), facets[first]),
                    out.shape[1] * sizeof(double),
                )
                first += step


@cython.final
cdef class Readers:
    """A reader for each of up to `n_threads` threads, this one included. Use it in `with`."""

    cdef list readers
    cdef Py_ssize_t n_threads
    cdef object pool

    def __init__(self, Reader first, Py_ssize_t n_threads):
        self.readers = [first]
        self.n_threads = n_threads
        self.pool = ThreadPoolExecutor(n_threads - 1) if n_threads > 1 else None

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback, /):
        self.wait()

    cdef int wait(self) except -1:
        if self.pool is not None:
            self.pool.shutdown()
        return 0

    def shares(self, RowBlock rows, facets):
        """A row of topic shares for each row."""
        cdef Reader first = self.readers[0]
        cdef Py_ssize_t i, n = max(min(self.n_threads, rows.n_rows // ROWS_A_THREAD), 1)
        out, jobs = np.zeros((rows.n_rows, first.dictionary.n_topics)), []
        self.readers += [first.twin() for _ in range(len(self.readers), n)]
        try:
            for i in range(1, n):
                jobs.append(self.pool.submit(self.readers[i].fill, rows, facets, i, n, out))
            first.fill(rows, facets, 0, n, out)
            for job in jobs:
                job.result()
        except BaseException:
            self.wait()  # no thread may still be reading once the lock is released
            raise
        return out
