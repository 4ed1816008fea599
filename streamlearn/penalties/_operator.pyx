"""The value and the proximal step of any sum of terms."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from libc.string cimport memset

from streamlearn.penalties._norms cimport Ridge
from streamlearn.penalties._term cimport ENTRY, GENERAL, GROUP, ROW, ROWS, SMOOTH, Block, Term

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph


cdef class Operator:
    """Terms on weights of one shape.

    Where their proximal steps compose, the operator is `exact` and takes one pass. Otherwise it
    runs block coordinate ascent on the dual (Dykstra's method), from the duals of the last call.
    A sweep ends with the terms that may be constraints, so they hold before it has converged.
    """

    def __init__(self, terms, Py_ssize_t n_rows, Py_ssize_t n_columns):
        cdef Term term
        cdef Py_ssize_t i, size = n_rows * n_columns
        self.terms = tuple(sorted(terms, key=lambda term: term.stage)) if size else ()
        self.n_rows, self.n_columns = n_rows, n_columns
        self.exact = _compose(self.terms)
        if not self.exact:
            self.terms = tuple(sorted(self.terms, key=_strictness))
        self._n_terms = len(self.terms)
        self._terms = <void**>PyMem_Malloc((self._n_terms + 1) * sizeof(void*))
        if self._terms == NULL:
            raise MemoryError
        self._scratch = np.empty(size + 1)
        self._zeroed = np.empty(size + 1, np.uint8)
        self._unit_steps = np.ones(n_rows + 1)
        self._strengths = np.zeros((self._n_terms, 2))
        self._dual_starts = np.zeros(self._n_terms + 1, np.intp)
        for i, term in enumerate(self.terms):
            self._terms[i] = <void*>term
            self._strengths[i, 0] = term.given or 0
            self._strengths[i, 1] = term.noise_level if term.given is None else 0
            self._dual_starts[i + 1] = self._dual_starts[i] + (
                0 if self.exact else term.n_duals(self._block(NULL, NULL))
            )
        self._duals = np.zeros(self._dual_starts[self._n_terms] + 1)
        self.tune(0, 1)

    def __dealloc__(self):
        PyMem_Free(self._terms)

    cdef Block _block(self, const double* w, const double* steps) noexcept nogil:
        return Block(
            <double*>w, self.n_rows, self.n_columns, steps, &self._scratch[0], &self._zeroed[0]
        )

    cdef void tune(self, double automatic, double scale) noexcept nogil:
        """Set each alpha to `scale` times the given one, or else `automatic` noise levels."""
        cdef Py_ssize_t i
        for i in range(self._n_terms):
            (<Term>self._terms[i]).alpha = scale * (
                self._strengths[i, 0] + automatic * self._strengths[i, 1]
            )

    cdef double alpha_of(self, const void* kind) noexcept nogil:
        """The summed alphas of the terms of exactly this class."""
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self._n_terms):
            if <void*>(<PyObject*>self._terms[i]).ob_type == kind:
                total += (<Term>self._terms[i]).alpha
        return total

    cdef void reset(self) noexcept nogil:
        """Forget the duals, so that the next result does not depend on earlier calls."""
        memset(&self._duals[0], 0, self._duals.shape[0] * sizeof(double))

    cdef double apply(
        self, double* w, const double* steps, Py_ssize_t max_sweeps, double tolerance
    ) noexcept nogil:
        """Take the proximal step in place. Return the last change in a dual: 0 if it is exact."""
        cdef Block block = self._block(w, steps)
        cdef Py_ssize_t i, _, size = self.n_rows * self.n_columns
        cdef double change = 0, moved
        if self.exact:
            for i in range(self._n_terms):
                (<Term>self._terms[i]).prox(block)
            return 0
        for i in range(self._n_terms):
            (<Term>self._terms[i]).pull(block, &self._duals[self._dual_starts[i]])
        for _ in range(max_sweeps):
            memset(block.zeroed, 0, size)
            change = 0
            for i in range(self._n_terms):
                moved = (<Term>self._terms[i]).sweep(block, &self._duals[self._dual_starts[i]])
                change = max(change, moved)
            if change <= tolerance:
                break
        for i in range(size):
            if block.zeroed[i]:
                w[i] = 0
        return change

    cdef double evaluate(self, const double* w) noexcept nogil:
        cdef Block block = self._block(w, &self._unit_steps[0])
        cdef Py_ssize_t i
        cdef double alpha, total = 0
        for i in range(self._n_terms):
            alpha = 1 if (<Term>self._terms[i]).constraint else (<Term>self._terms[i]).alpha
            total += alpha * (<Term>self._terms[i]).value(block)
        return total

    cpdef int check(self) except -1:
        """Raise any error that a term noted while the GIL was released."""
        cdef Term term
        for term in self.terms:
            if term.error is not None:
                error, term.error = term.error, None
                raise error
        return 0

    cdef int _require(self, const double[:, ::1] w, const double[::1] steps) except -1:
        if (w.shape[0], w.shape[1], steps.shape[0]) != (self.n_rows, self.n_columns, self.n_rows):
            raise ValueError(f"expected {self.n_rows} rows of {self.n_columns} weights")
        return 0

    def set_strengths(self, double automatic, double scale):
        """`tune`, from Python."""
        self.tune(automatic, scale)

    def reset_duals(self):
        """`reset`, from Python."""
        self.reset()

    def value(self, const double[:, ::1] w):
        cdef double total = 0
        self._require(w, self._unit_steps[:self.n_rows])
        if self._n_terms:
            with nogil:
                total = self.evaluate(&w[0, 0])
        self.check()
        return total

    def prox(
        self, double[:, ::1] w, const double[::1] steps, Py_ssize_t max_sweeps, double tolerance
    ):
        """`apply` on an array."""
        cdef double change = 0
        self._require(w, steps)
        if self._n_terms:
            with nogil:
                change = self.apply(&w[0, 0], &steps[0], max_sweeps, tolerance)
        self.check()
        return change

    def screen(self, double[:, ::1] w):
        """One sweep from no duals. What it takes off `w` is a subgradient of the sum at zero."""
        self.reset()
        self.prox(w, self._unit_steps[:self.n_rows], 1, 0)

    @property
    def n_duals(self):
        return self._duals.shape[0] - 1

    def smoothed_gradient(self, const double[:, ::1] w, const double[::1] widths):
        """The gradient after each norm and each edge is rounded off over a row's width."""
        cdef double[:, ::1] gradient = np.zeros((self.n_rows, self.n_columns))
        cdef Py_ssize_t i
        self._require(w, widths)
        with nogil:
            for i in range(self._n_terms):
                (<Term>self._terms[i]).smooth(self._block(&w[0, 0], &widths[0]), &gradient[0, 0])
        self.check()
        return np.asarray(gradient)

    def partition(self, int axis):
        """A label for each row (axis 0) or column (1), such that no term crosses two labels."""
        size = self.n_columns if axis else self.n_rows
        ties = [pair for term in self.terms if len((pair := term.ties(axis, size))[0])]
        if not ties:
            return np.arange(size)
        a, b = np.concatenate(ties, axis=1)
        graph = sparse.csr_array((np.ones(len(a)), (a, b)), (size, size))
        return csgraph.connected_components(graph, directed=False)[1].astype(np.intp)


def _strictness(Term term):
    return term.constraint, term.stage == GENERAL


cdef bint _compose(tuple terms) except -1:
    """Whether the terms' own steps, in order of stage, make up the step of their sum."""
    if any([term.iterative for term in terms]):
        return False
    stages = [term.stage for term in terms]
    if len(terms) == 1 or stages == [ENTRY, SMOOTH]:
        return True
    if GENERAL in stages or not all([t.homogeneous or isinstance(t, Ridge) for t in terms]):
        return False
    if stages.count(GROUP) > 1 or stages.count(ROWS) > 1:
        return False
    across = any([term.stage == GROUP and not term.by_row for term in terms])
    return not (across and (ROW in stages or ROWS in stages))
