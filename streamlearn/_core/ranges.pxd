cimport cython
from libc.math cimport copysign, fabs, log1p

from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row

cdef enum:
    REACH = 4  # widths of the range, from its median to a cut


cdef struct Cuts:
    # All that an ordinary value needs.
    double median
    double reach  # from the median to either cut; zero while the feature has had only one value
    double due  # the row from which the next value is sampled


@cython.final
cdef class FeatureRanges(Part):
    cdef public long long n_rows
    cdef public bint has_warned
    cdef public double[:, ::1] cuts, records, samples
    cdef public int[::1] far_at_zero  # the features for which zero is far, ascending
    cdef readonly Py_ssize_t n_far_at_zero
    cdef Py_ssize_t filled_slot  # of a feature with a fill value that is yet to be told, or -1

    # What the last `observe` found.
    cdef readonly bint has_moved
    cdef readonly Py_ssize_t n_narrowed
    cdef public int[::1] narrowed

    # What the last `cut` found: the excess of each far value.
    cdef Row excesses
    cdef public int[::1] cut_slots, excess_slots
    cdef public double[::1] cut_values, excess_values

    cdef bint observe(self, Row row) noexcept nogil
    cdef bint has_far(self, Row row) noexcept nogil
    cdef Row cut(self, Row row) noexcept nogil
    cdef Row softened(self, Row row, int* slots, double* values) noexcept nogil

    cdef inline Cuts* cuts_of(self, Py_ssize_t slot) noexcept nogil:
        return <Cuts*>&self.cuts[slot, 0]


cdef inline bint is_far(const Cuts* cuts, double value) noexcept nogil:
    return fabs(value - cuts.median) > cuts.reach > 0


cdef inline double cut_value(const Cuts* cuts, double value) noexcept nogil:
    if not is_far(cuts, value):
        return value
    return cuts.median + copysign(cuts.reach, value - cuts.median)


cdef inline double soft_value(const Cuts* cuts, double value) noexcept nogil:
    """The cut value, and log(1 + excess) in widths of the range. The slope at a cut is 1."""
    if not is_far(cuts, value):
        return value
    cdef double cut = cut_value(cuts, value), width = cuts.reach / REACH
    return cut + copysign(width * log1p(min(fabs(value - cut) / width, 1e300)), value - cut)
