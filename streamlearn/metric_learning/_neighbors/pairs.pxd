from streamlearn.metric_learning._neighbors.search cimport Query, Search

cdef enum:
    TARGET_CANDIDATES = 12  # neighbours among which a number picks its pairs

cdef void teach_metric(
    Search search, Query query, bint by_class, double target, double weight
) noexcept nogil
