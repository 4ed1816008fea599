from libc.stdint cimport uint64_t

from streamlearn._core.rows cimport Row
from streamlearn.topics._documents.document cimport Document

cdef enum:
    N_TRIALS = 4

cdef double LARGEST_COUNT
cdef double LEAST_PROBABILITY
cdef double SEED_MASS


cdef inline double smoothing(
    double total, double weight, Py_ssize_t n_words, double* offset
) noexcept nogil:
    """The scale, and the offset, that turn the counts of a topic into probabilities.

    The prior is 400 words for the whole topic: a fixed amount for each word would grow with the
    vocabulary, and starve small topics. The floor keeps single precision from underflow.
    """
    cdef double prior = 400 * weight
    offset[0] = max(prior / n_words / (total + prior), LEAST_PROBABILITY)
    return 1 / (total + prior)


cdef class Dictionary:
    cdef Py_ssize_t n_topics
    cdef Py_ssize_t n_columns
    cdef Py_ssize_t stride
    cdef double horizon
    cdef uint64_t random

    cdef double[:, ::1] counts
    cdef double[::1] totals
    cdef unsigned char[::1] in_use
    # The weight of all documents, and of those that hold each word.
    cdef bint by_rarity
    cdef double presence
    cdef double[::1] presences
    cdef double weight
    cdef long long n_documents
    cdef double[::1] added

    cdef int reserve(self, Py_ssize_t n_words) except -1
    cdef int reserve_facets(self, Py_ssize_t n_facets) except -1
    cdef void forget(self, const Py_ssize_t[::1] words) noexcept nogil
    cdef dict dump(self, Py_ssize_t n_words)
    cdef int load(self, fields, Py_ssize_t n_words, Py_ssize_t n_facets) except -1
    cdef object columns(self, fields, str name, tuple leading, double low, double fill)

    cdef bint has_topics(self) noexcept nogil
    cdef double total(self) noexcept nogil
    cdef void meet(self, Py_ssize_t facet) noexcept nogil
    cdef double advance(self, Row row) noexcept nogil
    cdef void weigh(self, Document document, Row row) noexcept nogil
    cdef void rescale(self, Py_ssize_t n_words, double factor) noexcept nogil
    cdef void plant(
        self, Document document, Py_ssize_t facet, Py_ssize_t column, double mass
    ) noexcept nogil
    cdef void deposit(self, Py_ssize_t word, Py_ssize_t column, double amount) noexcept nogil
    cdef void move(self, Py_ssize_t source, Py_ssize_t target, Py_ssize_t n_words) noexcept nogil
    cdef void lay_out(self, Document document, bint with_trials) noexcept nogil
    cdef void gather(self, Document document, Py_ssize_t facet, bint with_trials) noexcept nogil
    cdef void add(
        self, Document document, Py_ssize_t facet, const float* split, double emphasis
    ) noexcept nogil
    cdef void record(self, Document document, Py_ssize_t facet) noexcept nogil
