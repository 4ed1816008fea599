"""The built-in factors of AD3: tables, and linear constraints, of which logic is a case.

A factor sees 0/1 coordinates: one for a variable of two states, and otherwise one for each state.
"""

from libc.math cimport INFINITY, fabs
from libc.stdlib cimport qsort

cdef double SLACK = 1e-12


cdef struct Flip:
    double price
    Py_ssize_t position


cdef inline double _search_row(
    const double* row, int n_states, const double* scores, int* entry
) noexcept nogil:
    cdef int state, winner = 0, binary = n_states == 2
    cdef double total, best = row[0] if binary else row[0] + scores[0]
    for state in range(1, n_states):
        total = row[state] + scores[state - binary]
        winner = state if total > best else winner
        best = max(best, total)
    entry[0] = winner
    return best


cdef double _search_table(
    const double* table, int n_entries, const double* shape, const double* scores, int* entry
) noexcept nogil:
    """The best total over the axes that remain, and its place in this part of the table."""
    cdef int state, inner, n_states = <int>shape[0], winner = 0
    cdef int stride = n_entries // n_states, binary = n_states == 2
    cdef const double* later = scores + n_states - binary
    cdef double total, best = -INFINITY
    if shape[1] == 0:
        return _search_row(table, n_states, scores, entry)
    for state in range(n_states):
        if shape[2] == 0:
            total = _search_row(table + state * stride, stride, later, &inner)
        else:
            total = _search_table(table + state * stride, stride, shape + 1, later, &inner)
        if state >= binary:
            total += scores[state - binary]
        winner = state * stride + inner if total > best else winner
        best = max(best, total)
    entry[0] = winner
    return best


cdef double best_in_table(Factor* factor, const double* scores, double* best) except? -1 nogil:
    """`numbers` is the table, of `tag` entries, then its shape, then a zero."""
    cdef const double* shape = factor.numbers + factor.tag
    cdef int k, entry, state, n_states, binary, rest, stride = factor.tag
    _search_table(factor.numbers, stride, shape, scores, &entry)
    rest = entry
    while shape[0]:
        n_states = <int>shape[0]
        binary = n_states == 2
        stride //= n_states
        state, rest = rest // stride, rest % stride
        for k in range(binary, n_states):
            best[k - binary] = k == state
        best += n_states - binary
        shape += 1
    return factor.numbers[entry]


cdef double best_in_pair(Factor* factor, const double* scores, double* best) except? -1 nogil:
    cdef const double* table = factor.numbers
    cdef int off = table[1] + scores[1] > table[0], on = table[3] + scores[1] > table[2]
    cdef int first = table[2 + on] + scores[0] + on * scores[1] > table[off] + off * scores[1]
    cdef int second = on if first else off
    best[0], best[1] = first, second
    return table[2 * first + second]


cdef int _cheaper(const void* a, const void* b) noexcept nogil:
    cdef const Flip* one = <const Flip*>a
    cdef const Flip* other = <const Flip*>b
    if one.price == other.price:
        return 1 if one.position > other.position else -1
    return 1 if one.price > other.price else -1


cdef double best_in_range(Factor* factor, const double* scores, double* best) except? -1 nogil:
    """Take what scores well, then make the cheapest flips that bring the total into range.

    With unequal costs the last flip may be partial: this is the relaxed knapsack. `numbers` has
    room after the costs for sorting.
    """
    cdef const double* costs = factor.numbers + 2
    cdef Flip* flips = <Flip*>(costs + factor.size)
    cdef Py_ssize_t i, j, n_flips = 0
    cdef double excess, share, total = 0
    for i in range(factor.size):
        best[i] = scores[i] > 0
        total += costs[i] * best[i]
    excess = total - clip(total, factor.numbers[0], factor.numbers[1])
    if fabs(excess) <= SLACK:
        return 0
    for i in range(factor.size):
        if costs[i] * (2 * best[i] - 1) * excess > 0:
            flips[n_flips] = Flip(fabs(scores[i] / costs[i]), i)
            n_flips += 1
    qsort(flips, n_flips, sizeof(Flip), _cheaper)
    excess = fabs(excess)
    for j in range(n_flips):
        i = flips[j].position
        share = min(1, excess / fabs(costs[i]))
        best[i] = fabs(best[i] - share)
        excess -= fabs(costs[i])
        if excess <= SLACK:
            return 0
    return -INFINITY


cdef void project_on_range(const Factor* factor, const double* a, double* u) noexcept nogil:
    """u = clip(a - tau * costs, 0, 1), for the tau nearest zero that puts its total in range.

    The total is piecewise linear in tau, so Newton's method, kept in a bracket, ends exactly.
    """
    cdef const double* costs = factor.numbers + 2
    cdef double tau = 0, low = 0, high = 0, target = 0, total, slope, x
    cdef Py_ssize_t i, attempt
    for attempt in range(200):
        total = slope = 0
        for i in range(factor.size):
            x = a[i] - tau * costs[i]
            u[i] = clip(x, 0, 1)
            total += costs[i] * u[i]
            slope += costs[i] * costs[i] * (u[i] == x)
        if attempt == 0:
            target = clip(total, factor.numbers[0], factor.numbers[1])
            for i in range(factor.size if total != target else 0):
                if costs[i]:
                    high = max(high, (fabs(a[i]) + 1) / fabs(costs[i]))
            low = -high
        if fabs(total - target) <= SLACK:
            return
        if total > target:
            low = tau
        else:
            high = tau
        if slope:
            tau += (total - target) / slope
        if not low < tau < high:
            tau = (low + high) / 2
            if not low < tau < high:
                return
