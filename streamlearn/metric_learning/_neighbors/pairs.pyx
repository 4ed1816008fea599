"""The similar and dissimilar rows that a labelled row is paired with."""

from libc.math cimport fabs

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.metric cimport Metric
from streamlearn.metric_learning._distance.rules cimport MOST_NEIGHBORS
from streamlearn.metric_learning._distance.workspace cimport Workspace
from streamlearn.metric_learning._neighbors.search cimport (
    OTHER_TARGET,
    SAME_TARGET,
    Filter,
    Query,
    Search,
)


cdef void teach_metric(
    Search search, Query query, bint by_class, double target, double weight
) noexcept nogil:
    """Move the metric by the query's pairs with its neighbours."""
    cdef Row[2 * MOST_NEIGHBORS] differences
    cdef int[2 * MOST_NEIGHBORS] found
    cdef int i, n_near, n_far
    if by_class:
        n_near = search.nearest_where(query, MOST_NEIGHBORS, Filter(SAME_TARGET, target), found)
        n_far = search.nearest_where(
            query, MOST_NEIGHBORS, Filter(OTHER_TARGET, target), found + n_near
        )
    else:
        n_near = n_far = _split_by_target(search, query, target, found)
    if n_near and n_far:
        for i in range(n_near + n_far):
            differences[i] = _difference(
                search.metric, query.placed, search.window.row(found[i]), query.work, i
            )
        search.metric.contrast(differences, n_near, n_far, weight)


cdef inline Row _difference(
    Metric metric, Row placed, Row stored, Workspace work, int buffer
) noexcept nogil:
    stored = metric.place(metric.fill(stored, work, 1), work, 1)
    return metric.difference(placed, stored, work, buffer)


cdef int _split_by_target(Search search, Query query, double target, int* found) noexcept nogil:
    """Of the nearest rows, list those closest in target, then as many of the farthest."""
    cdef int[TARGET_CANDIDATES] rows
    cdef double[TARGET_CANDIDATES] gaps
    cdef int i, j, n = search.nearest(query, TARGET_CANDIDATES), half = 0
    cdef double gap
    for i in range(n):
        gap, j = fabs(search.window.targets[query.listed[i]] - target), i
        while j and gaps[j - 1] > gap:
            rows[j], gaps[j] = rows[j - 1], gaps[j - 1]
            j -= 1
        rows[j], gaps[j] = query.listed[i], gap
    while half < min(n // 2, MOST_NEIGHBORS) and gaps[half] < gaps[n - 1 - half]:
        half += 1
    for i in range(half):
        found[i], found[half + i] = rows[i], rows[n - 1 - i]
    return half
