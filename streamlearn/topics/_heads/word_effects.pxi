"""Words that move a target far more than any topic can say, such as the name of a promotion."""

cimport cython
from libc.math cimport fabs, sqrt

from streamlearn._core.moments cimport Moments, add_recent_value
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.layout import Array

# A word's mean error must pass this share of the usual error, by this many standard errors. With
# its own variance among them, a few large targets are no proof.
cdef double NOTABLE = 0.5, SURE = 4
cdef double LEAST_WEIGHT = 3  # five documents


@cython.final
cdef class WordEffects(Part):
    """A word gets an effect once the documents that hold it are all missed on one side, and by
    much of the usual error. The effect counts once a document, and the topics learn the rest.
    """

    cdef double horizon
    cdef public double[::1] effects  # by slot, and zero for nearly all
    cdef public double[:, ::1] errors  # `Moments` of each word
    cdef public double[::1] usual  # and of all documents

    FIELDS = (
        Array("effects", ("slots",), low=-1e120, high=1e120),
        Array("errors", ("slots", 3), low=-1e250, high=1e250),
        Array("usual", (3,), low=-1e250, high=1e250),
    )

    def __init__(self, double horizon):
        self.horizon = horizon
        self.allocate()

    cpdef int after_load(self, fields) except -1:
        are_sound = (np.vstack([self.errors, self.usual])[:, ::2] >= 0).all()
        fields.require(are_sound, "errors", "have a negative weight or variance")
        return 0

    cdef inline Moments* _errors(self, int slot) noexcept nogil:
        return <Moments*>&self.errors[slot, 0]

    cdef void restart(self, Py_ssize_t n_words) noexcept nogil:
        self.effects[:n_words] = 0
        self.errors[:n_words, :] = 0
        self.usual[:] = 0

    cdef double of(self, Row row) noexcept nogil:
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(row.nnz):
            total += self.effects[row.slots[i]]
        return total

    cdef void learn(self, Row row, double error, double w) noexcept nogil:
        """`error` is the target less the whole prediction, effects included."""
        cdef Py_ssize_t i, n_effects = 0, surest = -1
        cdef double margin, widest = 0
        cdef Moments* errors = <Moments*>&self.usual[0]
        if not w > 0:
            return
        self._note(errors, error, w)
        cdef double usual = errors.variance + errors.mean * errors.mean
        for i in range(row.nnz):
            n_effects += self.effects[row.slots[i]] != 0
        for i in range(row.nnz):
            errors = self._errors(row.slots[i])
            self._note(errors, error, w)
            if self.effects[row.slots[i]]:
                self.effects[row.slots[i]] += w / errors.weight * error / n_effects
            elif errors.weight >= LEAST_WEIGHT:
                margin = fabs(errors.mean) - NOTABLE * sqrt(usual)
                margin -= SURE * sqrt((errors.variance + usual) / errors.weight)
                if margin > widest:
                    surest, widest = row.slots[i], margin
        if surest >= 0:
            self._single_out(row, surest)

    cdef inline void _note(self, Moments* errors, double error, double w) noexcept nogil:
        """Later errors count for more, as the topics have moved since the first."""
        add_recent_value(errors, error, w, min(max(errors.weight - w / 2, 0), self.horizon))

    cdef void _single_out(self, Row row, Py_ssize_t slot) noexcept nogil:
        """The words beside it may have had the same errors, which it has now explained."""
        cdef Py_ssize_t i
        self.effects[slot] = self._errors(slot).mean
        for i in range(row.nnz):
            if not self.effects[row.slots[i]]:
                self._errors(row.slots[i])[0] = Moments(0, 0, 0)
