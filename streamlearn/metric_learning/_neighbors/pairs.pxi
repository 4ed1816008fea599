"""The similar and dissimilar rows that a labelled row is paired with."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint64_t

from streamlearn._core.random cimport below, mix
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport (
    MOST_NEIGHBORS,
    NUMBERS,
    Metric,
    Workspace,
)

cdef enum:
    TARGET_CANDIDATES = 12  # neighbours among which a number picks its pairs

cdef int FEWEST_DRAWS = 32  # of stored rows, for a survey
cdef int MOST_DRAWS = 512  # in search of a rare class
cdef long long YOUNG_SAMPLES = 200


cdef void teach_metric(
    Search search, Query query, bint by_class, double target, double weight
) noexcept nogil:
    """Move the metric by the query's pairs with its neighbours."""
    cdef Row[2 * MOST_NEIGHBORS] differences
    cdef int[2 * MOST_NEIGHBORS] found
    cdef int i, n_near, n_far
    if search.metric.wants_survey() and search.window.count:
        _survey(search.metric, search.window, query, by_class, target, weight)
    if by_class:
        n_near = _classmates(search, query, target, found)
        n_far = search.nearest_where(
            query, MOST_NEIGHBORS, Filter(OTHER_TARGET, target), found + n_near
        )
    else:
        n_near = n_far = _split_by_target(search, query, target, found)
    if n_near and n_far and not _straddles_a_cut(search, query, found, n_near + n_far):
        for i in range(n_near + n_far):
            differences[i] = _difference(
                search.metric, query.placed, search.window.row(found[i]), query.work, i
            )
        search.metric.contrast(differences, n_near, n_far, weight, NUMBERS)


cdef bint _straddles_a_cut(Search search, Query query, const int* rows, int n) noexcept nogil:
    """Whether a young metric's pair has a far value on one side only.

    Any metric keeps such a pair apart, and its length would swamp the typical one for good.
    """
    cdef int i
    if search.metric.samples > YOUNG_SAMPLES or not search.metric.scales.standardize:
        return False
    cdef bint is_far = search.metric.scales.ranges.has_far(query.given)
    for i in range(n):
        if search.metric.scales.ranges.has_far(search.window.row(rows[i])) != is_far:
            return True
    return False


cdef inline Row _difference(
    Metric metric, Row placed, Row stored, Workspace work, int buffer
) noexcept nogil:
    return metric.difference(placed, metric.placed(stored, work, 1), work, buffer)


cdef int _classmates(Search search, Query query, double target, int* found) noexcept nogil:
    """List the nearest rows of a class, but for copies of the query, as from an earlier pass.

    A copy has no gap, so every feature would seem to tell the classes apart.
    """
    cdef int[TARGET_CANDIDATES] rows
    cdef Filter same = Filter(SAME_TARGET, target)
    cdef int i, n = search.nearest_where(query, MOST_NEIGHBORS, same, found), n_others = 0
    if n == 0 or not _is_copy(search, query, found[0]):
        return n
    for i in range(search.nearest_where(query, TARGET_CANDIDATES, same, rows)):
        if n_others < MOST_NEIGHBORS and not _is_copy(search, query, rows[i]):
            found[n_others] = rows[i]
            n_others += 1
    return n_others if n_others else n


cdef bint _is_copy(Search search, Query query, int position) noexcept nogil:
    cdef Row given = query.given, stored = search.window.row(position)
    cdef Py_ssize_t i
    if given.nnz != stored.nnz:
        return False
    for i in range(given.nnz):
        if given.slots[i] != stored.slots[i] or fabs(given.values[i] - stored.values[i]) > 0:
            return False
    return True


cdef void _survey(
    Metric metric, Window window, Query query, bint by_class, double target, double weight
) noexcept nogil:
    """Pair the query with a random row of its own target, or the closest drawn, and of another."""
    cdef uint64_t random_state = mix(metric.samples)
    cdef Py_ssize_t position, far = NOWHERE, near = NOWHERE
    cdef int similar, draws = 0, n_drawn = 0, n_equal = 0
    cdef double gap, closest = 0.5 if by_class else INFINITY
    cdef Row u
    while draws < (MOST_DRAWS if min(far, near) == NOWHERE else FEWEST_DRAWS):
        position, draws = below(&random_state, window.extent), draws + 1
        if window.holds(position):
            gap = fabs(window.targets[position] - target)
            if draws <= FEWEST_DRAWS:
                n_drawn, n_equal = n_drawn + 1, n_equal + (gap == 0)
            far = position if far == NOWHERE and gap > 0 else far
            near = position if gap < closest else near
            closest = min(gap, closest)
    if by_class and n_drawn:
        metric.odds.count(<double>n_equal / n_drawn)
    for similar in range(2):
        position = near if similar else far
        if position != NOWHERE:
            u = _difference(metric, query.placed, window.row(position), query.work, 0)
            metric.survey(u, similar, weight, by_class)
            if min(far, near) != NOWHERE:
                metric.weigh_categories(u, similar, weight)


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
