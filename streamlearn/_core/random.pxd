"""SplitMix64 (Steele, Lea and Flood, 2014): its whole state is one integer, easy to export."""

from libc.stdint cimport uint64_t


cdef inline uint64_t mix(uint64_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """A draw from [0, 1)."""
    state[0] += 0x9E3779B97F4A7C15ULL
    return (mix(state[0]) >> 11) / 9007199254740992.0


cdef inline Py_ssize_t below(uint64_t* state, Py_ssize_t n) noexcept nogil:
    """A draw from 0, ..., n - 1."""
    return <Py_ssize_t>(uniform(state) * n)
