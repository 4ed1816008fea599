"""The forest under each of its two losses."""

cimport cython

from streamlearn.metric_learning._forest.trees cimport sl_log_loss


@cython.final
cdef class ClassForest(Forest):
    """The log loss, with one output for each class."""

    cdef void differentiate(self, Py_ssize_t start, Py_ssize_t n, float* weights) noexcept nogil:
        sl_log_loss(
            n, self.n_outputs, &self.scores[0, 0] + start, _pitch(self.scores),
            &self.window.targets[0] + start, weights, &self.slopes[0, 0], &self.curvatures[0, 0],
        )


@cython.final
cdef class ValueForest(Forest):
    """The squared loss, with one output."""

    cdef void differentiate(self, Py_ssize_t start, Py_ssize_t n, float* weights) noexcept nogil:
        cdef const double* targets = &self.window.targets[0] + start
        cdef const float* scores = &self.scores[0, 0] + start
        cdef float* slopes = &self.slopes[0, 0]
        cdef float* curvatures = &self.curvatures[0, 0]
        cdef double centre = self.centre, unit = self.unit
        cdef double lowest = self.lowest, highest = self.highest
        cdef Py_ssize_t i
        for i in range(n):
            curvatures[i] = weights[i] * ((lowest <= targets[i]) & (targets[i] <= highest))
            slopes[i] = curvatures[i] * (
                (max(lowest, min(targets[i], highest)) - centre) * unit - scores[i]
            )
