"""One window from the newest rows of others, for a merge or a smaller size."""

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._neighbors.neighbors cimport Neighborhood, Window

import numpy as np


cdef int pool(Neighborhood new, Neighborhood start, list parts) except -1:
    """Fill `new`, which is empty. Each part began as a copy of `start`, or is `start` itself.

    A row that some part has dropped is gone, and of two rows with one key the newer stays.
    """
    cdef Neighborhood part
    cdef Py_ssize_t position
    cdef dict slot_maps = {}
    if new.classes is not None:
        for part in [start, *parts]:
            for label in part.classes.names():
                new.classes.add(label)
    chosen, met = [], set()
    for stamp, part, position in reversed(_in_order(start, parts)):
        key = part.tags.key(position)
        if len(chosen) < new.window.size and (key is None or key not in met):
            chosen.append((stamp, part, position))
            met.add(key)
    chosen.reverse()
    for part in [start, *parts]:
        slot_maps[part] = part.features.slots_in(new.features).astype(np.int32)
    for stamp, part, position in chosen:
        new.window.arrivals = stamp
        _copy_row(new, part, position, slot_maps[part])
    new.window.arrivals = start.window.arrivals + sum(
        [part.window.arrivals - start.window.arrivals for part in parts]
    )
    new.typical_weight = float(np.mean([part.typical_weight for part in parts]))
    new.reserve(0, 0)
    new.search.rebuild()
    new.search.followed = new.metric.samples
    origins = [(part.vote, position) for _, part, position in chosen]
    return new.vote.take_over([part.vote for part in parts], origins)


cdef list _in_order(Neighborhood start, list parts):
    """(stamp, holder, position), oldest first. The parts' own rows take turns, to the last."""
    cdef Neighborhood part
    cdef Py_ssize_t position
    cdef list shared = [], added = []
    common = set(_stamps(start.window))
    for part in parts:
        common &= set(_stamps(part.window))
        for position in part.window.queue():
            if part.window.stamps[position] >= start.window.arrivals:
                added.append((-part.window.age(position), len(added), part, position))
    for position in start.window.queue():
        if start.window.stamps[position] in common:
            shared.append((start.window.stamps[position], start, position))
    end = start.window.arrivals + sum(
        [part.window.arrivals - start.window.arrivals for part in parts]
    )
    return sorted(shared) + [
        (stamp, turn[2], turn[3]) for stamp, turn in enumerate(sorted(added), end - len(added))
    ]


cdef list _stamps(Window window):
    return np.asarray(window.stamps)[window.queue()].tolist()


cdef int _copy_row(Neighborhood new, Neighborhood part, Py_ssize_t theirs, slot_map) except -1:
    cdef Row row = part.window.row(theirs)
    cdef const int[::1] our_slots = slot_map
    cdef Py_ssize_t i
    cdef int ours
    entries = sorted([
        (our_slots[row.slots[i]], row.values[i])
        for i in range(row.nnz)
        if our_slots[row.slots[i]] >= 0
    ])
    cdef const int[::1] slots = np.array([entry[0] for entry in entries] + [0], np.int32)
    cdef const double[::1] values = np.array([entry[1] for entry in entries] + [0.0])
    cdef double target = part.window.targets[theirs]
    if new.classes is not None:
        target = new.classes.find(part.decode(target))
    new.window.reserve(1, row.nnz, new.metric.width)
    ours = new.window.add(
        Row(len(entries), &slots[0], &values[0], 0, 0), target, part.window.weights[theirs]
    )
    if part.tags.keys:
        new.tags.reserve(new.window.capacity())
        new.tags.assign(&ours, [part.tags.key(theirs)], [part.tags.aside(theirs)])
    elif new.tags.keys:
        new.tags.reserve(new.window.capacity())
    return 0
