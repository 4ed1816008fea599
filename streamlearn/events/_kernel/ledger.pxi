"""Where events are kept: open until their labels come, held until they are due, then as cases."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.part cimport Part

from collections import OrderedDict, deque
from heapq import heapify, heappop, heappush

import numpy as np

from streamlearn._core.layout import Integer, Value
from streamlearn.events import _packing

MOST_OPEN = 1_000_000
MOST_EXPIRED = 100_000  # rows that are still known to have expired
N_CASES = 2000


@cython.final
cdef class Ledger(Part):
    cdef public int64_t n_asked, n_expired
    cdef readonly dict open  # by serial
    cdef readonly dict by_key
    cdef dict by_row  # lists, oldest first, by fingerprint
    cdef list by_time  # a heap of (time, serial), some of which have been closed
    cdef readonly list held  # a heap of (due, serial, event)
    cdef readonly list opening  # a regression's first labels
    cdef readonly object cases
    cdef object expired  # fingerprints, oldest first
    cdef Columns columns
    cdef Targets targets

    FIELDS = (Integer("n_asked"), Integer("n_expired"), Value("events"))

    def __init__(self, Columns columns, Targets targets):
        self.columns, self.targets = columns, targets
        self.open, self.by_key, self.by_row = {}, {}, {}
        self.by_time, self.held, self.opening = [], [], []
        self.cases, self.expired = deque(maxlen=N_CASES), OrderedDict()

    @property
    def events(self):
        return {
            "open": _packing.packed(list(self.open.values())),
            "held": _packing.packed([entry[2] for entry in sorted(self.held)]),
            "opening": _packing.packed(self.opening),
            "cases": _packing.packed(list(self.cases)),
            "expired": np.array(list(self.expired), np.uint64),
        }

    @events.setter
    def events(self, fields):
        cdef Event event
        fields = fields.section("events")
        bounds = _packing.Bounds(
            self.columns.size() * N_TOKEN_KINDS, self.columns.features.width,
            self.targets.n_outputs, self.targets.n_outcomes(self.targets.n_outputs),
        )
        for event in _packing.unpacked(fields.section("open"), bounds, Event):
            is_new = event.serial not in self.open and event.key not in self.by_key
            fields.require(is_new and event.serial < self.n_asked, "open", "holds an event twice")
            self.add(event)
        for event in _packing.unpacked(fields.section("held"), bounds, Event):
            self.hold(event)
        self.opening = _packing.unpacked(fields.section("opening"), bounds, Event)
        self.cases.extend(_packing.unpacked(fields.section("cases"), bounds, Event))
        self.expired.update(dict.fromkeys(fields.array("expired", (None,), np.uint64).tolist()))

    cdef int add(self, Event event) except -1:
        if len(self.by_time) > 2 * len(self.open) + 64:
            self.by_time = [entry for entry in self.by_time if entry[1] in self.open]
            heapify(self.by_time)
        serial = event.serial
        try:
            heappush(self.by_time, (event.time, serial))
            self.by_row.setdefault(event.fingerprint, []).append(event)
            if event.key is not None:
                self.by_key[event.key] = event
            self.open[serial] = event
        except BaseException:
            self.remove(event)
            raise
        return 0

    cdef int remove(self, Event event) except -1:
        serial, fingerprint = event.serial, event.fingerprint
        cdef list equals = self.by_row.get(fingerprint, [])
        self.by_key.pop(event.key, None)
        self.open.pop(serial, None)
        if event in equals:
            equals.remove(event)
        if not equals:
            self.by_row.pop(fingerprint, None)
        return 0

    cdef Event first_equal(self, uint64_t fingerprint):
        equals = self.by_row.get(fingerprint)
        return equals[0] if equals else None

    cdef Event oldest(self):
        while self.by_time and self.by_time[0][1] not in self.open:
            heappop(self.by_time)
        return self.open[self.by_time[0][1]] if self.by_time else None

    cdef int note_expired(self, Event event) except -1:
        self.expired[event.fingerprint] = None
        self.n_expired += 1
        if len(self.expired) > MOST_EXPIRED:
            self.expired.popitem(last=False)
        return 0

    cdef int hold(self, Event event) except -1:
        heappush(self.held, (event.due, event.serial, event))
        return 0
