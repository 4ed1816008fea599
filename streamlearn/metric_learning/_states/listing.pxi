"""The nearest stored rows, as the user gave them."""

from libc.math cimport INFINITY

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._neighbors.neighbors cimport Neighborhood, Query

from operator import itemgetter

cdef Py_ssize_t SPARE = 50  # rows looked at beyond twice those needed, since the search lags
cdef Py_ssize_t FIRST_GUESS = 32  # at how many rows lie within a radius


cdef object list_neighbors(Neighborhood store, Query query, object question):
    """The question is (n, radius, where). Each item is (row, target, distance, key)."""
    cdef Py_ssize_t n, reach, n_listed, needed
    cdef double radius
    cdef dict judged = {}
    n, radius, where = question
    n = min(n, store.window.count)
    reach = 2 * (n if radius == INFINITY else min(n, FIRST_GUESS)) + SPARE
    with nogil:
        store.search.ask(query, query.given, store.window.arrivals)
    if query.is_rough:  # a list is exact, and must not become the next vote's
        query.is_rough, query.n_listed, query.version = False, 0, -1
    while True:
        store.search.equip(query, reach)
        with nogil:
            n_listed = store.search.nearest(query, reach)
        needed = _judge(store, query, n_listed, n, radius, where, judged)
        if n_listed < reach or 2 * needed + SPARE <= reach:
            break
        reach = 2 * needed + SPARE if needed < n_listed else 4 * reach
    passed = [item for item in judged.items() if item[1] is not None and item[1] <= radius]
    passed.sort(key=itemgetter(1))
    return [described(store, query, position) for position, _ in passed[:n]]


cdef Py_ssize_t _judge(
    Neighborhood store, Query query, Py_ssize_t n_listed, Py_ssize_t n, double radius, where,
    dict judged,
) except -1:
    """Note each listed row's distance, or None if it is filtered out. Count those that matter."""
    cdef Py_ssize_t i, position, n_passed = 0, needed = 0
    cdef double distance
    for i in range(n_listed):
        position = query.listed[i]
        distance = judged.get(position) or store.search.distance(query, position)
        if position not in judged:
            is_wanted = distance <= radius and (where is None or where(
                store.tags.key(position), store.decode(store.window.targets[position])
            ))
            judged[position] = distance if is_wanted else None
        if n_passed < n and distance <= radius:
            needed = i + 1
        n_passed += judged[position] is not None
    return needed


cdef tuple described(Neighborhood store, Query query, Py_ssize_t position):
    """(row, target, distance, key). A wide, sparse row comes back without its zeros."""
    cdef Row row = store.window.row(position)
    x = query.reader.as_given(row, not store.window.is_sparse(store.features.width))
    x.update(store.tags.cells_left_out(position) or ())
    target = store.decode(store.window.targets[position])
    return x, target, store.search.distance(query, position), store.tags.key(position)
