"""The way out of EM's usual local optimum: one theme in two topics, and two themes in one."""

from libc.math cimport exp, sqrt
from libc.string cimport memset

from streamlearn._core.simd cimport axpy
from streamlearn.topics._tables.dictionary cimport Dictionary
from streamlearn.topics._documents.document cimport Document

cdef enum:
    # In documents for each topic.
    FIRST_REVIEW = 10
    # How many of the smallest topics are searched for a twin.
    N_CANDIDATES = 3

# A topic is large past this multiple of the mean size.
cdef double LARGE = 1.25
# A document speaks for a topic that has this share of the claims on its words.
cdef double LEAST_CLAIM = 0.35
# A topic is mixed if a document covers less than this share of what a draw from it would.
cdef double MIXED = 0.82
# Topics whose Bhattacharyya coefficient is above this are one topic, learned twice.
cdef double TWINS = 0.6
# How much of each of the document's words a split takes from the mixed topic.
cdef double TAKEN = 0.8


cdef void review(Dictionary dictionary, Document document) noexcept nogil:
    """If the document shows a large topic to be mixed, and a small one has a twin, join the twins
    and split the large topic along the document's words.
    """
    cdef Py_ssize_t large, small, twin, n_topics = dictionary.n_topics
    cdef long long age = dictionary.n_documents
    cdef double claim, floor = 0
    if age < max(dictionary.next_review, FIRST_REVIEW * n_topics):
        return
    large = _home(dictionary, document, &claim)
    if not dictionary.totals[large] > LARGE * dictionary.total() / n_topics:
        return
    dictionary.next_review = age + age // 40
    if not (claim > LEAST_CLAIM and _is_mixed(dictionary, large, document, claim)):
        return
    for _ in range(N_CANDIDATES):
        if (small := _smallest_between(dictionary, floor, large)) == large:
            return
        if (twin := _twin(dictionary, small, document)) == large:
            return
        if twin >= 0:
            _join(dictionary, small, twin, document.row.width)
            _split(dictionary, large, small, document)
            return
        floor = dictionary.totals[small]


cdef double* _zeros(Document document) noexcept nogil:
    """Scratch with a number for each topic."""
    return <double*>memset(&document.scratch[0], 0, document.width * sizeof(double))


cdef Py_ssize_t _home(Dictionary dictionary, Document document, double* claim) noexcept nogil:
    """The topic with the most claim to the words. `claim` receives its share of all claims."""
    cdef Py_ssize_t i, k, word, best = 0
    cdef double holders, total = 0
    cdef double* claims = _zeros(document)
    for i in range(document.n):
        word = document.row.slots[i]
        holders = max(dictionary.presences[word], dictionary.weight)
        axpy(dictionary.stride, document.weights[i] / holders, &dictionary.counts[word, 0], claims)
    for k in range(dictionary.n_topics):
        total += claims[k]
        if claims[k] > claims[best]:
            best = k
    claim[0] = claims[best] / total if total else 0
    return best


cdef bint _is_mixed(
    Dictionary dictionary, Py_ssize_t topic, Document document, double claim
) noexcept nogil:
    cdef Py_ssize_t i, word
    cdef double count, n_draws = 0, covered = 0, expected = 0
    for i in range(document.n):
        n_draws += document.row.values[i]
        covered += dictionary.counts[document.row.slots[i], topic]
    n_draws = max(n_draws, document.n) * claim
    for word in range(document.row.width):
        count = dictionary.counts[word, topic]
        expected += count * (1 - exp(-n_draws * count / dictionary.totals[topic]))
    return covered < MIXED * expected


cdef Py_ssize_t _smallest_between(
    Dictionary dictionary, double floor, Py_ssize_t large
) noexcept nogil:
    """The smallest topic whose size is above `floor`, or `large` if none is smaller than that."""
    cdef Py_ssize_t k, smallest = large
    for k in range(dictionary.n_topics):
        if floor < dictionary.totals[k] < dictionary.totals[smallest]:
            smallest = k
    return smallest


cdef Py_ssize_t _twin(Dictionary dictionary, Py_ssize_t topic, Document document) noexcept nogil:
    """The topic most like this one, if they are twins; or -1."""
    cdef Py_ssize_t word, k, twin = -1
    cdef double count, norm, best = TWINS, size = dictionary.totals[topic]
    cdef double* overlaps = _zeros(document)
    for word in range(document.row.width):
        count = dictionary.counts[word, topic]
        if count > 1e-4 * size:
            for k in range(dictionary.n_topics):
                overlaps[k] += sqrt(count * dictionary.counts[word, k])
    for k in range(dictionary.n_topics):
        norm = sqrt(size * dictionary.totals[k])
        if k != topic and overlaps[k] > best * norm > 0:
            twin, best = k, overlaps[k] / norm
    return twin


cdef void _join(
    Dictionary dictionary, Py_ssize_t source, Py_ssize_t target, Py_ssize_t n_words
) noexcept nogil:
    cdef Py_ssize_t word
    for word in range(n_words):
        dictionary.counts[word, target] += dictionary.counts[word, source]
        dictionary.counts[word, source] = 0
    dictionary.move(source, target, 1)


cdef void _split(
    Dictionary dictionary, Py_ssize_t mixed, Py_ssize_t empty, Document document
) noexcept nogil:
    cdef Py_ssize_t i, word
    cdef double amount, moved = 0
    for i in range(document.n):
        word = document.row.slots[i]
        amount = TAKEN * dictionary.counts[word, mixed]
        dictionary.counts[word, mixed] -= amount
        dictionary.counts[word, empty] = amount
        moved += amount
    dictionary.move(mixed, empty, moved / dictionary.totals[mixed])
