"""64-bit fingerprints of text, the same in every process."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from streamlearn._core.random cimport mix


cdef inline uint64_t hash_bytes(const char* text, Py_ssize_t n) noexcept nogil:
    """Never zero. The last word overlaps the one before, so that no read is of varying length."""
    cdef uint64_t word = 0, bits = (n + 1) * 0x9E3779B97F4A7C15ULL
    cdef uint32_t first, last
    cdef const unsigned char* octets = <const unsigned char*>text
    cdef Py_ssize_t i = 0
    if n >= 8:
        while i + 8 < n:
            memcpy(&word, text + i, 8)
            bits = mix(bits ^ word)
            i += 8
        memcpy(&word, text + n - 8, 8)
    elif n >= 4:
        memcpy(&first, text, 4)
        memcpy(&last, text + n - 4, 4)
        word = <uint64_t>first << 32 | last
    elif n:
        word = octets[0] << 16 | octets[n >> 1] << 8 | octets[n - 1]
    return mix(bits ^ word) | 1


cdef inline uint64_t hash_text(text) except 0:
    cdef Py_ssize_t n
    cdef const char* start
    try:
        start = PyUnicode_AsUTF8AndSize(text, &n)
    except UnicodeEncodeError:
        encoded = str.encode(text, "utf-8", "surrogatepass")
        return hash_bytes(encoded, len(encoded))
    return hash_bytes(start, n)
