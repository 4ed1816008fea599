"""A running weighted mean and variance (West, "Updating mean and variance estimates", 1979).

All zeros is the empty state. Three doubles of a stored array serve as one: `<Moments*>&array[0]`.
"""


cdef struct Moments:
    double weight
    double mean
    double variance


cdef inline void add_value(Moments* moments, double value, double weight) noexcept nogil:
    """Take in a value of positive weight. To forget, lower `moments.weight` first."""
    cdef double gap = value - moments.mean, total = moments.weight + weight
    cdef double share = weight / total, kept = moments.weight / total
    # From the heavier side, so that the first value and a constant are kept exactly.
    moments.mean = moments.mean + share * gap if share < kept else value - kept * gap
    moments.variance = kept * (moments.variance + share * gap * gap)
    moments.weight = total


cdef inline void add_recent_value(
    Moments* moments, double value, double weight, double memory
) noexcept nogil:
    """As `add_value`, while the past never weighs more than `memory`."""
    moments.weight = min(moments.weight, memory)
    add_value(moments, value, weight)
