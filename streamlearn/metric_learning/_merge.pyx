"""One metric from several: the mean of their mirror images, and their newest rows."""

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._metric cimport Metric
from streamlearn.metric_learning._neighborhood cimport Neighborhood
from streamlearn.metric_learning._vote cimport Vote

import numpy as np


def merge(Neighborhood target, list parts):
    """Each part began as a copy of the target, and nothing else is using it."""
    cdef Neighborhood part
    if type(target.metric) is not Metric:
        raise NotImplementedError("kernel metrics cannot be merged: each has a basis of its own")
    with target.metric.lock:
        _average(target.metric, [part.metric for part in parts])
        target.embedding.projected_at = -1
        _pool_windows(target, parts)
        _average_votes(target.vote, [part.vote for part in parts])
        if target.host is not None:
            _pool_windows(target.host, [part.host for part in parts])


cdef int _average(Metric metric, list parts) except -1:
    cdef Metric part
    cdef Py_ssize_t n_parts = len(parts)
    metric.admit({name: 0.0 for part in parts for name in part.features.names()})
    directions, amounts, floors, alignments = [], [], [], []
    for part in parts:
        ours = np.array([metric.features.find(name) for name in part.features.names()], np.int32)
        theirs, ours = part.features.slots()[ours >= 0], ours[ours >= 0]
        alignments.append((theirs, ours))
        vectors = np.zeros((part.spectrum.rank, metric.spectrum.n))
        vectors[:, ours] = part.spectrum.eigenvectors()[:, theirs]
        directions.append(vectors)
        floors.append(part.spectrum.floor)
        amounts.append(np.asarray(part.spectrum.values)[:part.spectrum.rank] - part.spectrum.floor)
    metric.spectrum.assign(np.mean(floors), np.vstack(directions), np.hstack(amounts) / n_parts)
    metric.scales.average([part.scales for part in parts], alignments)
    metric.rule.mu = np.mean([part.rule.mu for part in parts])
    metric.rule.unit = np.mean([part.rule.unit for part in parts])
    metric.rule.steps += sum([part.rule.steps - metric.rule.steps for part in parts])
    metric.samples += sum([part.samples - metric.samples for part in parts])
    if metric.weighs_features:
        metric._level()
    return 0


cdef int _average_votes(Vote vote, list parts) except -1:
    cdef Vote part
    vote.trust = np.mean([part.trust for part in parts], axis=0)
    vote.squares = np.mean([part.squares for part in parts], axis=0)
    vote.typical_error = np.mean([part.typical_error for part in parts])
    vote.n_errors += sum([part.n_errors - vote.n_errors for part in parts])
    return 0


cdef int _pool_windows(Neighborhood target, list parts) except -1:
    """Append the rows that the parts have added, taking turns, with the newest last."""
    cdef Neighborhood part
    cdef Py_ssize_t age, theirs, ours, shared = target.window.arrivals
    cdef Row row
    target._reserve(0, 0, 0)
    target._catch_up()
    for part in parts:
        for label in part.classes.names():
            target._target(label)
    for age in range(max([part.window.count for part in parts]) - 1, -1, -1):
        for part in parts:
            if age < min(part.window.arrivals - shared, part.window.count):
                theirs = (part.window.arrivals - 1 - age) % part.window.size
                x, y = part._stored(theirs)
                row = target.metric.read(x)
                target.window.reserve(1, row.nnz)
                target.vote.reserve(0)
                ours = target.window.push(row, target._target(y))
                target.vote.records[ours, :] = part.vote.records[theirs, :]
    target._reserve(0, 0, 0)
    target.scanned_nnz = -1
    target.search.refresh()
    return 0
