"""A query's pass over a snapshot's points: all of them, or the nearest groups."""

from libc.string cimport memcpy

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._neighbors.kernels cimport (
    BLOCK,
    sl_distances,
    sl_hide_recent,
    sl_mask,
    sl_matches,
    sl_nearest,
)


cdef void _measure(Snapshot snapshot, Query query) noexcept nogil:
    """Fill `all_squares` by position; or if the points are grouped, only the groups' costs."""
    query.remainder = snapshot.embed_query(query.placed, query.work, &query.point[0])
    if snapshot.partition.n_groups:
        snapshot.partition.appraise(&query.point[0], &query.costs[0])
        query.n_measured, query.reach = 0, -1
        return
    query.n_measured = snapshot.window.extent
    sl_distances(
        snapshot.height, query.n_measured, &snapshot.points[0], &snapshot.remoteness[0],
        &query.point[0], &snapshot.signs[0] if snapshot.sparse else NULL,
        &query.all_squares[0],
    )
    _complete(snapshot, query, 0, NULL)


cdef void _probe(Snapshot snapshot, Query query, float reach) noexcept nogil:
    """Go on filling `all_squares`, and their `rows`, with the groups up to this cost."""
    cdef Py_ssize_t group, block, seat, first = query.n_measured
    if reach <= query.reach:
        return
    for group in range(snapshot.partition.n_opened):
        if snapshot.partition.sizes[group] and query.reach < query.costs[group] <= reach:
            block = snapshot.partition.last_blocks[group]
            while block != NOWHERE:
                seat, block = block * BLOCK, snapshot.partition.earlier[block]
                sl_distances(
                    snapshot.height, BLOCK, snapshot.point(seat), &snapshot.remoteness[seat],
                    &query.point[0], NULL, &query.all_squares[query.n_measured],
                )
                memcpy(
                    &query.rows[query.n_measured], &snapshot.partition.occupants[seat],
                    BLOCK * sizeof(int),
                )
                query.n_measured += BLOCK
    query.reach = reach
    _complete(snapshot, query, first, &query.rows[0])


cdef inline void _complete(
    Snapshot snapshot, Query query, Py_ssize_t first, const int* rows
) noexcept nogil:
    """Finish the squares from `first` on. Without `rows`, that is all, and they go by position."""
    cdef Py_ssize_t n = query.n_measured - first
    cdef float* squares = &query.all_squares[0] + first
    rows += first
    if query.remainder.signature:
        _add_remainder(snapshot, query, n, rows, squares)
    if query.horizon < snapshot.window.arrivals:
        sl_hide_recent(n, &snapshot.window.stamps[0], rows, query.horizon, squares)


cdef void _add_remainder(
    Snapshot snapshot, Query query, Py_ssize_t n, const int* rows, float* squares
) noexcept nogil:
    """Add floor |x - z|² over the remainders.

    A row's own |z|² is in its remoteness, which leaves |x|² - 2 x . z. The product is zero unless
    the two signatures share a bit.
    """
    cdef double* pulls = &query.pulls[0]
    cdef Py_ssize_t i, j, at, position
    cdef double total
    cdef Row row = query.placed
    for i in range(row.nnz):
        j = row.slots[i]
        if j < snapshot.n and snapshot.lanes[j] == NOWHERE:
            pulls[j] = -2 * snapshot.standard(j, row.values[i]) * snapshot.scales[j]
    for at in range(sl_matches(
        n, &snapshot.signatures[0], rows, query.remainder.signature,
        snapshot.floor * query.remainder.square, squares, &query.candidates[0],
    )):
        position = rows[query.candidates[at]] if rows else query.candidates[at]
        row, total = snapshot.window.row(position), 0
        if not snapshot.is_plain[position]:
            row = snapshot.place(position, query.work)
        for i in range(row.nnz):
            total += row.values[i] * pulls[row.slots[i]]
        squares[query.candidates[at]] += snapshot.floor * total
    for i in range(query.placed.nnz):
        pulls[query.placed.slots[i]] = 0


cdef Py_ssize_t _select(
    Snapshot snapshot, Query query, Py_ssize_t k, Filter wanted, int* found, double* squares
) noexcept nogil:
    """List up to k rows, nearest first and the newer of two equals first; return how many."""
    cdef const float* distances = &query.all_squares[0]
    cdef const int* rows = NULL
    cdef Py_ssize_t i, n
    if snapshot.partition.n_groups:
        _probe(snapshot, query, snapshot.partition.reach(&query.costs[0], k, query.is_rough))
        rows = &query.rows[0]
    if wanted.kind != ANY_TARGET:
        sl_mask(query.n_measured, distances, &snapshot.window.targets[0], rows, wanted.target,
                wanted.kind == SAME_TARGET, &query.masked[0])
        distances = &query.masked[0]
    n = sl_nearest(query.n_measured, distances, &snapshot.window.stamps[0], rows,
                   snapshot.window.arrivals, k, &query.candidates[0], &query.keys[0], found)
    for i in range(n):
        if squares:
            squares[i] = max(distances[found[i]], 0)
        if rows:
            found[i] = rows[found[i]]
    return n


cdef void _novelty(
    Snapshot snapshot, Query query, Py_ssize_t n, const int* found, double* out
) noexcept nogil:
    cdef Py_ssize_t i, j, height = 0 if snapshot.sparse else snapshot.height
    cdef const float** points = <const float**>&query.keys[0]
    cdef double offset, total, own, squares = 0
    cdef float origin
    for i in range(n):
        points[i], out[i] = snapshot.point(snapshot.seat(found[i])), 0
    for j in range(height):
        origin, total = query.point[j], 0
        for i in range(n):
            total += points[i][j * BLOCK] - origin
        own = 0
        for i in range(n):
            offset = points[i][j * BLOCK] - origin
            out[i] += offset * total
            own += offset * offset
        squares += own
    for i in range(n):
        out[i] = -2 * out[i] / squares if squares > 0 else 0
