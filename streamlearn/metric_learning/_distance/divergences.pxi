"""Bregman divergences, each as the map between M's eigenvalues and their mirror images.

Mirror values saturate at `lowest` and `highest`, so that a step which is far too long for the
data leaves a finite metric.
"""

from libc.math cimport exp

from streamlearn.linalg._shrink cimport soft

cdef double HEAVIEST = 1e100


cdef class Divergence:
    cdef double weight(self, double value) noexcept nogil:
        """The eigenvalue of M that a mirror value stands for."""
        return value

    cdef double shrink(self, double value, double tau) noexcept nogil:
        """A mirror value after the trace norm's proximal step."""
        return min(max(value - tau, self.lowest), self.highest)

    cdef double stride(self, double descent, double form) noexcept nogil:
        """The multiple of uu' that takes the mirror down the gradient `descent` uu'."""
        return -descent

    cdef double length(self, double norm2, double form, double unit, double mu) noexcept nogil:
        """The size of uu' in this geometry, but at least that of a typical pair."""
        return max(norm2, unit)

    cdef double moved(self, double threshold, double ascent) noexcept nogil:
        """The threshold after its own mirror step."""
        return threshold + ascent


cdef class Frobenius(Divergence):
    """The mirror is M itself, and shrinking also projects it onto the cone."""

    def __cinit__(self):
        self.identity, self.lowest, self.highest = 1, 0, HEAVIEST


cdef class VonNeumann(Divergence):
    """The mirror is log M. Unless `signed`, no eigenvalue of M falls below 1, as published."""

    def __init__(self, bint signed):
        self.identity, self.lowest, self.highest = 0, -230 if signed else 0, 230

    cdef double weight(self, double value) noexcept nogil:
        return exp(value)

    cdef double shrink(self, double value, double tau) noexcept nogil:
        return min(max(soft(value, tau), self.lowest), self.highest)

    cdef double moved(self, double threshold, double ascent) noexcept nogil:
        return threshold * exp(min(ascent, self.highest))


cdef class LogDet(Divergence):
    """The mirror is the inverse of M. A step may at most double u'Mu, so M stays definite."""

    def __cinit__(self):
        self.identity, self.lowest, self.highest = 1, 1e-12, HEAVIEST

    cdef double weight(self, double value) noexcept nogil:
        return 1 / value

    cdef double shrink(self, double value, double tau) noexcept nogil:
        return min(max(value + tau, self.lowest), self.highest)

    cdef double stride(self, double descent, double form) noexcept nogil:
        return -0.5 / form if descent * form < -0.5 else descent

    cdef double length(self, double norm2, double form, double unit, double mu) noexcept nogil:
        return 2 * max(form, unit * mu)

    cdef double moved(self, double threshold, double ascent) noexcept nogil:
        return threshold / max(1 - ascent * threshold, 0.5)
