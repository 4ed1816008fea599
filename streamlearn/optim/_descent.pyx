"""Accelerated proximal gradient (Beck and Teboulle, 2009), and the gradient of least squares."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from streamlearn._core.blas cimport gemm
from streamlearn._core.simd cimport axpy
from streamlearn.penalties._operator cimport Operator

import functools

import numpy as np

cdef enum:
    # The iterate, the point where the gradient is wanted and that gradient; then the last ones.
    X, POINT, GRADIENT, LAST_X, LAST_POINT, LAST_GRADIENT, N_BUFFERS

cdef Py_ssize_t MOST_SWEEPS = 10


cdef class Quadratic:
    """The loss sum over outputs k of (variances[k] + w_k' S w_k) / 2 - cross[:, k] . w_k.

    Output k has S = grams[gram_of[k]], since outputs seen on different rows differ in it.
    """

    cdef readonly list grams
    cdef readonly object gram_of, cross, variances
    cdef Py_ssize_t[::1] _addresses
    cdef const double[:, ::1] _cross
    cdef double[:, ::1] _transposed

    def __init__(self, list grams, gram_of, cross, variances):
        cdef const double[:, ::1] gram
        cdef Py_ssize_t k
        self.grams, self.gram_of, self.variances = grams, gram_of, variances
        self._cross = self.cross = np.ascontiguousarray(cross)
        n, n_outputs = cross.shape
        self._transposed = np.empty((n_outputs, n))
        self._addresses = np.empty(n_outputs, np.intp)
        for k in range(n_outputs if n else 0):
            gram = grams[gram_of[k]]
            if gram.shape[0] != n or gram.shape[1] != n:
                raise ValueError("the covariances do not fit each other")
            self._addresses[k] = <Py_ssize_t>&gram[0, 0]

    cdef void evaluate(self, const double* w, double* gradient) noexcept nogil:
        cdef Py_ssize_t j, k, nnz = 0, n = self._cross.shape[0], m = self._cross.shape[1]
        cdef bint shared = True
        for j in range(n * m if m >= 8 else 0):
            nnz += w[j] != 0
        for k in range(m):
            shared &= self._addresses[k] == self._addresses[0]
        if shared and 6 * nnz > n * m:
            memcpy(gradient, &self._cross[0, 0], n * m * sizeof(double))
            gemm(False, False, n, m, n, 1.0, <double*>self._addresses[0], n, w, m, -1, gradient, m)
            return
        memset(&self._transposed[0, 0], 0, n * m * sizeof(double))
        for j in range(n):
            for k in range(m):
                if w[j * m + k] != 0:
                    axpy(
                        n, w[j * m + k], <double*>self._addresses[k] + j * n,
                        &self._transposed[k, 0],
                    )
        for k in range(m):
            for j in range(n):
                gradient[j * m + k] = self._transposed[k, j] - self._cross[j, k]

    def retargeted(self, cross, variances):
        """The loss of other outputs on the same rows."""
        return Quadratic(self.grams, self.gram_of, cross, variances)

    def restricted(self, rows, columns):
        """The loss of these weights, while the others are zero."""
        used, gram_of = np.unique(self.gram_of[columns], return_inverse=True)
        grams = [self.grams[i][np.ix_(rows, rows)] for i in used]
        return Quadratic(grams, gram_of, self.cross[np.ix_(rows, columns)], self.variances[columns])

    def diagonal(self):
        """For each input, the largest of its variances."""
        return functools.reduce(np.maximum, [gram.diagonal() for gram in self.grams])

    def gradient(self, const double[:, ::1] w):
        cdef double[:, ::1] out = np.empty(self.cross.shape)
        if (w.shape[0], w.shape[1]) != self.cross.shape:
            raise ValueError(f"expected weights of shape {self.cross.shape}")
        if self.cross.size:
            with nogil:
                self.evaluate(&w[0, 0], &out[0, 0])
        return np.asarray(out)

    def __call__(self, w):
        """The loss and its gradient."""
        gradient = self.gradient(w)
        return max(float(self.variances.sum() + np.vdot(w, gradient - self.cross)) / 2, 0), gradient


cdef class Descent:
    """One run of the method. It asks for one gradient a step, and never for a value.

    Row j steps by 1 / (lipschitz * curvatures[j]); rows that the penalty ties must agree. When two
    gradients show that `lipschitz` is too small, it is raised and the step is taken back. Momentum
    restarts when it points uphill (O'Donoghue and Candes, 2015). Rows beyond the operator's go
    unpenalised.
    """

    cdef Operator operator
    cdef const double[::1] curvatures
    cdef double[::1] steps, roots, inverses  # the last two of the curvatures
    cdef double[:, :, ::1] buffers
    cdef double momentum, steepest, dual_unit
    cdef readonly double lipschitz
    # The largest violation of optimality, with each row's gradient over the root of its curvature.
    cdef readonly double residual
    cdef readonly Py_ssize_t iterations

    def __init__(self, Operator operator, start, const double[::1] curvatures, double lipschitz=1):
        cdef Py_ssize_t j
        if not operator.n_columns or curvatures.shape[0] < max(operator.n_rows, 1):
            raise ValueError("there must be weights, and one curvature for each of their rows")
        buffers = np.empty((N_BUFFERS, curvatures.shape[0], operator.n_columns))
        buffers[LAST_X] = start
        self.buffers = buffers
        self.operator = operator
        self.curvatures = curvatures
        self.steps = np.empty(curvatures.shape[0])
        self.roots, self.inverses = np.sqrt(curvatures), np.reciprocal(curvatures)
        for j in range(curvatures.shape[0]):
            self.dual_unit = max(self.dual_unit, self.roots[j])
        self.restart(&self.buffers[LAST_X, 0, 0], lipschitz)

    cdef void restart(self, const double* start, double lipschitz) noexcept nogil:
        memcpy(&self.buffers[X, 0, 0], start, _bytes(self))
        self._copy(X, POINT)
        self.lipschitz, self.momentum, self.residual = lipschitz, 1, INFINITY
        self.steepest = self.iterations = 0
        self.operator.reset()

    @property
    def weights(self):
        return np.array(self.buffers[X])

    @property
    def point(self):
        return np.array(self.buffers[POINT])

    cdef void _copy(self, int source, int target) noexcept nogil:
        memcpy(&self.buffers[target, 0, 0], &self.buffers[source, 0, 0], _bytes(self))

    cdef bint _verify(self) noexcept nogil:
        """Whether the last step stands, now that the new gradient is in."""
        cdef Py_ssize_t i, j, m = self.buffers.shape[2]
        cdef double moved = 0, turned = 0, size = 0, slope
        cdef const double* point = &self.buffers[POINT, 0, 0]
        cdef const double* last_point = &self.buffers[LAST_POINT, 0, 0]
        cdef const double* gradient = &self.buffers[GRADIENT, 0, 0]
        cdef const double* last_gradient = &self.buffers[LAST_GRADIENT, 0, 0]
        for j in range(self.buffers.shape[1] if self.iterations else 0):
            for i in range(j * m, (j + 1) * m):
                size += self.curvatures[j] * point[i] * point[i]
                moved += self.curvatures[j] * (point[i] - last_point[i]) ** 2
                slope = gradient[i] - last_gradient[i]
                turned += slope * (slope * self.inverses[j])
        if not moved > 1e-24 * size:  # lost in rounding
            return True
        slope = sqrt(turned / moved)
        self.steepest = max(self.steepest, slope)
        if slope <= self.lipschitz:
            return True
        self.lipschitz = 1.3 * slope
        self.momentum = 1
        self._copy(LAST_X, X)
        self._copy(LAST_POINT, POINT)
        self._copy(LAST_GRADIENT, GRADIENT)
        return False

    cdef void _step(self) noexcept nogil:
        cdef Py_ssize_t j, k, m = self.buffers.shape[2]
        cdef double uphill = 0, largest = 0, gap, following, lead, unsettled, step
        cdef double stride = 1 / self.lipschitz
        cdef double* x = &self.buffers[X, 0, 0]
        cdef double* point = &self.buffers[POINT, 0, 0]
        cdef const double* last = &self.buffers[LAST_X, 0, 0]
        cdef const double* gradient = &self.buffers[GRADIENT, 0, 0]
        self._copy(X, LAST_X)
        self._copy(POINT, LAST_POINT)
        self._copy(GRADIENT, LAST_GRADIENT)
        for j in range(self.buffers.shape[1]):
            step = self.steps[j] = stride * self.inverses[j]
            for k in range(j * m, (j + 1) * m):
                x[k] = point[k] - step * gradient[k]
        unsettled = self.operator.apply(
            x, &self.steps[0], MOST_SWEEPS,
            0.1 * self.residual * self.dual_unit if self.iterations else 0,
        )
        for j in range(self.buffers.shape[1]):
            for k in range(j * m, (j + 1) * m):
                gap = point[k] - x[k]
                largest = max(largest, fabs(gap) * self.roots[j])
                uphill += self.curvatures[j] * gap * (x[k] - last[k])
        self.residual = max(unsettled / self.dual_unit, largest * self.lipschitz)
        if uphill > 0:
            self.momentum = 1
            if self.steepest > 0:
                self.lipschitz = min(max(self.lipschitz / 2, 1.3 * self.steepest), self.lipschitz)
            self.steepest = 0
        following = (1 + sqrt(1 + 4 * self.momentum * self.momentum)) / 2
        lead = (self.momentum - 1) / following
        for k in range(self.buffers.shape[1] * m):
            point[k] = x[k] + lead * (x[k] - last[k])
        self.momentum = following
        self.iterations += 1

    def feed(self, const double[:, :] gradient, double tolerance):
        """Take the gradient at `point`. Say whether `weights` is within tolerance, or else step."""
        cdef bint done
        self.buffers[GRADIENT, :, :] = gradient
        with nogil:
            done = self._verify() and self.residual <= tolerance
            if not done:
                self._step()
        self.operator.check()
        return done

    def run(self, Quadratic loss, Py_ssize_t n_steps, double tolerance):
        """`feed` for at most this many steps, of which the last is verified."""
        cdef bint done
        if loss.cross.shape != (self.buffers.shape[1], self.buffers.shape[2]):
            raise ValueError("the loss does not fit the penalty")
        with nogil:
            done = self.iterate(loss, n_steps, tolerance)
        self.operator.check()
        return done

    def improve(
        self, Quadratic loss, double[:, ::1] weights, double lipschitz, Py_ssize_t n_steps,
        double tolerance,
    ):
        """Begin again at these weights, `run`, and write the result over them."""
        if (weights.shape[0], weights.shape[1]) != (self.buffers.shape[1], self.buffers.shape[2]):
            raise ValueError("the weights do not fit the penalty")
        self.restart(&weights[0, 0], lipschitz)
        self.run(loss, n_steps, tolerance)
        memcpy(&weights[0, 0], &self.buffers[X, 0, 0], _bytes(self))

    cdef bint iterate(self, Quadratic loss, Py_ssize_t n_steps, double tolerance) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n_steps + 1):
            loss.evaluate(&self.buffers[POINT, 0, 0], &self.buffers[GRADIENT, 0, 0])
            if self._verify() and self.residual <= tolerance:
                return True
            if i < n_steps:
                self._step()
        return False


cdef inline size_t _bytes(Descent descent) noexcept nogil:
    """Of one buffer."""
    return descent.buffers.shape[1] * descent.buffers.shape[2] * sizeof(double)
