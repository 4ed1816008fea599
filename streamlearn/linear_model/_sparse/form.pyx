"""What a linear model asks of its solver."""

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row


cdef class Form:
    """The weights of a linear model and the means to learn them. Its owner holds the lock."""

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        self.settings = settings
        self.features = features
        self.outputs = outputs
        self.correlations = {}

    cpdef int reserve(self, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        """Follow the indexes, after they have gained names."""
        raise NotImplementedError

    cdef void score(self, Row row, double* scores) noexcept nogil:
        """Write one score for each output."""

    cdef bint learn(self, Row row, const double* y, double weight) noexcept nogil:
        """Learn a row of positive weight. If the answer is True, `refresh` is due."""
        return False

    cpdef int refresh(self) except -1:
        raise NotImplementedError

    cpdef dict dump(self):
        raise NotImplementedError

    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        raise NotImplementedError

    def set_correlations(self, dict correlations):
        """Give the penalty what it learns its tree or graph from."""
        self.correlations = correlations

    def coefficients(self):
        """In raw units: the weights, slots by outputs, and the intercepts."""
        raise NotImplementedError

    def set_coefficients(self, weights, intercepts, gradient):
        """Move to an optimum found elsewhere, at which the mean loss has this gradient."""
        raise NotImplementedError

    def units(self):
        """Each feature's mean and deviation, and what the penalty multiplies its raw weight by."""
        raise NotImplementedError

    def fixed_penalty(self):
        """The penalty, with the strengths now in force."""
        raise NotImplementedError
