"""Labels as the kernels hold them: a class's number, or a number on a scale near 1."""

cimport cython
from libc.math cimport fabs

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn._core.target_guard cimport TargetGuard

import numpy as np

from streamlearn._core.layout import Array, Child, Flag, Integer, Real

cdef enum:
    MOST_CLASSES = 256
    N_RANKED = 64  # targets, among which a number's rank is its outcome
    N_OPENING = 16  # targets, which set the scale and let the guard judge the first of them
    DEFAULT_OUTCOME = 4  # of a number, after the four by rank

cdef double WEIGHT_MEMORY = 1000, LARGEST_TARGET = 1e18


@cython.final
cdef class Targets(Part):
    """A classifier has at least two outputs, even before it knows two classes."""

    cdef readonly bint classifies
    cdef readonly Py_ssize_t n_outputs
    cdef public NameIndex classes
    cdef public TargetGuard guard
    cdef public Py_ssize_t count
    cdef public double origin, unit, typical_weight
    cdef public bint has_negative
    cdef public double[::1] latest

    FIELDS = (
        Child("classes"),
        Child("guard"),
        Integer("count"),
        Real("origin"),
        Real("unit", 0),
        Real("typical_weight", 0),
        Flag("has_negative"),
        Array("latest", (N_RANKED,)),
    )

    def __init__(self, bint classifies):
        self.classifies, self.n_outputs = classifies, 1 + classifies
        self.classes = NameIndex() if classifies else None
        self.guard = None if classifies else TargetGuard()
        self.allocate()

    cpdef int after_load(self, fields) except -1:
        if self.classifies:
            fits = self.classes.width == len(self.classes) <= MOST_CLASSES
            fields.require(fits, "classes", "are too many, or leave gaps")
            self.n_outputs = max(self.classes.width, 2)
        return 0

    cdef Py_ssize_t n_outcomes(self, Py_ssize_t n_outputs) noexcept:
        """The kinds of label whose delays are told apart."""
        return min(n_outputs, MOST_OUTCOMES) if self.classifies else DEFAULT_OUTCOME + 1

    cdef list new_classes(self, y):
        """The classes that a label brings. One truth value implies the other."""
        if not self.classifies or self.classes.find(y) >= 0:
            return None
        self.check_room(len(self.classes) + 1)
        return [False, True] if isinstance(y, bool | np.bool_) and not len(self.classes) else [y]

    cdef int check_room(self, Py_ssize_t n_classes) except -1:
        if n_classes > MOST_CLASSES:
            raise ValueError(
                f"{n_classes} classes are more than the {MOST_CLASSES} that an event model takes. "
                "If the target is a number, use EventRegressor"
            )
        return 0

    cdef object label(self, double target):
        if self.classifies:
            return self.classes.name(<Py_ssize_t>max(0, min(target, self.classes.width - 1)))
        return self.origin + self.unit * target

    cdef int add_classes(self, list classes) except -1:
        self.classes.add_all(classes)
        self.n_outputs = max(self.classes.width, 2)
        return 0

    cdef double relative(self, double weight) noexcept:
        """Count a label, and return its weight over the usual one."""
        self.count += 1
        self.typical_weight += (weight - self.typical_weight) / min(self.count, WEIGHT_MEMORY)
        return weight / self.typical_weight

    cdef bint is_believed(self, double target, Row row) noexcept:
        return self.guard.screen(row, &target)

    cdef int64_t outcome_of_number(self, double target) noexcept:
        """The lower third, the middle one, the top tenth or the rest, of the latest targets."""
        cdef Py_ssize_t i, n = min(self.count - 1, N_RANKED)
        cdef double rank = 0
        for i in range(n):
            rank += (self.latest[i] < target) / (n + 1.0)
        self.latest[(self.count - 1) % N_RANKED] = target
        return (rank > 1 / 3.0) + (rank > 2 / 3.0) + (rank > 0.9)

    cdef int set_scale(self, list targets) except -1:
        cdef double origin = sum(targets) / len(targets) if targets else 0
        self.unit = max([fabs(target - origin) for target in targets], default=0) or 1
        self.origin = origin
        return 0

    cdef inline double scaled(self, double target) noexcept:
        return max(-LARGEST_TARGET, min((target - self.origin) / self.unit, LARGEST_TARGET))

    cdef inline double unscaled(self, double score) noexcept:
        cdef double number = self.origin + self.unit * score
        return number if self.has_negative else max(number, 0)
