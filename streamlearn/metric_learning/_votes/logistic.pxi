"""Multinomial logistic regression on standardised inputs, by AdaGrad with one rate a class.

See Ward, Wu and Bottou, "AdaGrad stepsizes: sharp convergence over nonconvex landscapes", 2019.
"""

cimport cython
from libc.math cimport fabs, sqrt

from streamlearn._core.part cimport Part
from streamlearn._core.simd cimport axpy, dot, matvec
from streamlearn._core.softmax cimport softmax
from streamlearn.metric_learning._forest.forest cimport MOST_OUTPUTS

from streamlearn._core.layout import Array, Integer

cdef Py_ssize_t MOST_LOGISTIC_INPUTS = 1025  # later ones are left to the neighbours
cdef double LOGISTIC_RATE = 1
cdef double LOGISTIC_MEMORY = 10_000  # steps; the rate stops falling, so the model follows drift
cdef double NEGLIGIBLE = 1e-3  # an error in a probability


@cython.final
cdef class Logistic(Part):
    """The first input is the constant 1. The caller keeps `n_classes` up to date."""

    cdef public Py_ssize_t n_classes, n_inputs
    cdef public double[:, ::1] weights
    cdef public double[::1] squares  # of each class's gradients

    FIELDS = (
        Integer("n_classes", high=MOST_OUTPUTS),
        Integer("n_inputs", 1, MOST_LOGISTIC_INPUTS),
        Array("weights", ("n_classes", "n_inputs"), low=-1e50, high=1e50),
        Array("squares", ("n_classes",), low=0),
    )

    def __init__(self):
        self.n_inputs = 1
        self.allocate()

    cdef int reserve(self, Py_ssize_t n_classes, Py_ssize_t n_inputs) except -1:
        n_inputs = min(n_inputs, MOST_LOGISTIC_INPUTS)
        self.grow("n_classes", n_classes)
        self.grow("n_inputs", n_inputs)
        self.n_inputs = n_inputs
        return 0

    cdef void score(self, const double* inputs, double* scores) noexcept nogil:
        matvec(
            self.n_classes, self.n_inputs, &self.weights[0, 0], self.weights.shape[1], inputs,
            scores,
        )

    cdef void step(
        self, const double* inputs, double* scores, Py_ssize_t label, double weight
    ) noexcept nogil:
        """The scores are used up."""
        cdef Py_ssize_t k
        cdef double error, norm2 = dot(self.n_inputs, inputs, inputs)
        softmax(self.n_classes, scores, scores)
        for k in range(self.n_classes):
            error = (k == label) - scores[k]
            self.squares[k] -= self.squares[k] / LOGISTIC_MEMORY
            if fabs(error) > NEGLIGIBLE:
                error *= weight
                self.squares[k] += error * error * norm2
                axpy(
                    self.n_inputs, LOGISTIC_RATE * error / sqrt(norm2 + self.squares[k]),
                    inputs, &self.weights[k, 0],
                )
