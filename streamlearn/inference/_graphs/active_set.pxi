"""The working set behind AD3's solver for any factor (Martins et al., 2015, section 6).

It minimises |Mq - a|^2 / 2 - step * own_scores . q over distributions q on the columns of M.
As q sums to 1, adding 11' to M'M changes nothing, and makes it positive definite exactly when the
columns are affinely independent. So one Cholesky factor solves the system and detects dependence.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdlib cimport free
from libc.string cimport memcpy, memmove, memset

from streamlearn.inference._memory cimport ensure, resize


cdef extern from "streamlearn/inference/chain.h" nogil:
    enum: LANES "SL_LANES"
    void mix_rows "sl_mix_rows" (
        Py_ssize_t m, Py_ssize_t width, const double* x, Py_ssize_t step, const double* A,
        double* out,
    ) noexcept

cdef double DEPENDENT = 1e-9


cdef void release(ActiveSet* active) noexcept nogil:
    free(active.weights)
    free(active.starts)
    free(active.members)
    free(active.slopes)


cdef int _grow(ActiveSet* active) except -1 nogil:
    cdef Py_ssize_t j, old = active.capacity, new = max(4, 2 * old)
    cdef double* block = NULL
    resize(&active.starts, (new + 1) * sizeof(Py_ssize_t))
    resize(&block, new * (new + 4) * sizeof(double))
    for j in range(active.count):
        block[j], block[new + j] = active.weights[j], active.own_scores[j]
        memcpy(block + (4 + j) * new, active.cholesky + j * old, (j + 1) * sizeof(double))
    free(active.weights)
    active.weights, active.own_scores = block, block + new
    active.solution, active.spare = block + 2 * new, block + 3 * new
    active.cholesky, active.capacity = block + 4 * new, new
    active.starts[0] = 0
    return 0


cdef inline double _total(const ActiveSet* active, Py_ssize_t j, const double* x) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(active.starts[j], active.starts[j + 1]):
        total += x[active.members[i]]
    return total


cdef inline void _solve_lower(const ActiveSet* active, double* x) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef const double* row
    cdef double rest
    for j in range(active.count):
        row, rest = active.cholesky + j * active.capacity, x[j]
        for k in range(j):
            rest -= row[k] * x[k]
        x[j] = rest / row[j]


cdef inline void _solve_upper(const ActiveSet* active, double* x) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef const double* row
    for j in range(active.count - 1, -1, -1):
        row = active.cholesky + j * active.capacity
        x[j] /= row[j]
        for k in range(j):
            x[k] -= row[k] * x[j]


cdef void _drop(ActiveSet* active, Py_ssize_t gone) noexcept nogil:
    """Remove a configuration, and make the factor triangular again by Givens rotations."""
    cdef Py_ssize_t j, k, stride = active.capacity
    cdef Py_ssize_t start = active.starts[gone], stop = active.starts[gone + 1]
    cdef double* lower = active.cholesky
    cdef double* pair
    cdef double cosine, sine, radius
    memmove(
        active.members + start, active.members + stop,
        (active.starts[active.count] - stop) * sizeof(int),
    )
    active.count, active.age = active.count - 1, 0
    for j in range(gone, active.count):
        active.weights[j], active.own_scores[j] = active.weights[j + 1], active.own_scores[j + 1]
        active.starts[j + 1] = active.starts[j + 2] - (stop - start)
        memcpy(lower + j * stride, lower + (j + 1) * stride, (j + 2) * sizeof(double))
    for j in range(gone, active.count):
        pair = lower + j * stride + j
        radius = sqrt(pair[0] * pair[0] + pair[1] * pair[1])
        cosine, sine = pair[0] / radius, pair[1] / radius
        for k in range(j, active.count):
            pair = lower + k * stride + j
            pair[0], pair[1] = cosine * pair[0] + sine * pair[1], cosine * pair[1] - sine * pair[0]


cdef void _solve(const ActiveSet* active, double* x) noexcept nogil:
    """Turn the scores of the configurations into their best weights, of either sign."""
    cdef double* ones = active.spare
    cdef double excess = -1, norm = 0
    cdef Py_ssize_t j
    for j in range(active.count):
        ones[j] = 1
    _solve_lower(active, x)
    _solve_lower(active, ones)
    for j in range(active.count):
        excess += ones[j] * x[j]
        norm += ones[j] * ones[j]
    for j in range(active.count):
        x[j] -= excess / norm * ones[j]
    _solve_upper(active, x)


cdef int _tabulate(ActiveSet* active, Py_ssize_t width) except -1 nogil:
    """`_solve` is affine. Row 0 is its value at zero, and row j its slope in score j."""
    cdef Py_ssize_t j, k, n_bytes = (active.count + 1) * width * sizeof(double)
    cdef double* row
    ensure(&active.slopes, &active.slopes_room, n_bytes)
    memset(active.slopes, 0, n_bytes)
    for j in range(active.count):
        row = active.slopes + j * width
        row[j] = j > 0
        _solve(active, row)
        for k in range(active.count if j else 0):
            row[k] -= active.slopes[k]
    return 0


cdef inline double* _target(ActiveSet* active, const double* a, double step) except NULL nogil:
    """The best weights of either sign. A set that has lasted gets them by one product."""
    cdef Py_ssize_t j, n = active.count, width = (n + LANES - 1) // LANES * LANES
    cdef double level = _total(active, 0, a) + step * active.own_scores[0]
    cdef double* scores = active.solution
    for j in range(n):
        scores[j] = _total(active, j, a) + step * active.own_scores[j] - level
    active.age += 1
    if n == 1:
        scores[0] = 1
        return scores
    if active.age < n:
        _solve(active, scores)
        return scores
    if active.age == n:
        _tabulate(active, width)
    scores[0] = 1
    mix_rows(n, width, scores, 1, active.slopes, active.slopes + n * width)
    return active.slopes + n * width


cdef int reweigh(ActiveSet* active, const double* a, double step, double* u) except -1 nogil:
    """Find the best weights, dropping configurations that lose theirs, and set u = Mq."""
    cdef Py_ssize_t i, j, blocker
    cdef const double* target
    cdef double reach, least
    memset(u, 0, active.size * sizeof(double))
    while True:
        target, least = _target(active, a, step), 0
        for j in range(active.count):
            least = min(least, target[j])
        if least == 0:
            break
        blocker, reach = 0, INFINITY
        for j in range(active.count):
            if target[j] < 0 and active.weights[j] < reach * (active.weights[j] - target[j]):
                blocker, reach = j, active.weights[j] / (active.weights[j] - target[j])
        for j in range(active.count):
            active.weights[j] = max(0, active.weights[j] + reach * (target[j] - active.weights[j]))
        _drop(active, blocker)
    for j in range(active.count):
        active.weights[j] = target[j]
        for i in range(active.starts[j], active.starts[j + 1]):
            u[active.members[i]] += target[j]
    return 0


cdef double level_of(
    const ActiveSet* active, const double* a, double step, const double* u
) noexcept nogil:
    """(a - u) . y + step * own score, which `reweigh` makes the same for every y in the set."""
    return _total(active, 0, a) - _total(active, 0, u) + step * active.own_scores[0]


cdef int admit(ActiveSet* active, const double* configuration, double own_score) except -1 nogil:
    """Add a configuration. If it depends on the others, it takes the place of one, keeping Mq."""
    cdef Py_ssize_t i, j, end, blocker, n_on = 0
    cdef double* row
    cdef double remainder, reach, weight = 0
    if active.count == active.capacity:
        _grow(active)
    for i in range(active.size):
        n_on += configuration[i] != 0
    end = active.starts[active.count] + n_on + 1
    ensure(&active.members, &active.members_room, end * sizeof(int))
    while True:
        row = active.cholesky + active.count * active.capacity
        for j in range(active.count):
            row[j] = _total(active, j, configuration) + 1
        _solve_lower(active, row)
        remainder = n_on + 1
        for j in range(active.count):
            remainder -= row[j] * row[j]
        if remainder > DEPENDENT * (n_on + 1):
            break
        _solve_upper(active, row)
        blocker, reach = 0, INFINITY
        for j in range(active.count):
            if row[j] > DEPENDENT and active.weights[j] < reach * row[j]:
                blocker, reach = j, active.weights[j] / row[j]
        for j in range(active.count):
            active.weights[j] = max(0, active.weights[j] - reach * row[j])
        weight += reach
        _drop(active, blocker)
    j, end = active.count, active.starts[active.count]
    row[j], active.weights[j], active.own_scores[j] = sqrt(remainder), weight, own_score
    for i in range(active.size):
        active.members[end] = i
        end += configuration[i] != 0
    active.starts[j + 1] = end
    active.count, active.age = active.count + 1, 0
    return 0
