"""What an index holds: its items, and the log of its feedback. All else is made from those."""

from libc.stdint cimport int64_t

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState

import numpy as np

from streamlearn._core.layout import Array, Integer, Value
from streamlearn.metric_learning._store import packing
from streamlearn.metric_learning._store.feedback import Verdict
from streamlearn.metric_learning._store.start import Start, start_for

MOST_ITEMS = MOST_FEATURES = 10**9  # so that a seat and a slot fit 32 bits
MOST_VERDICTS = 50_000
cdef Py_ssize_t RENEWAL = 16  # items, or verdicts, for each new one that may wait to be counted


cdef class Contents(RowState):
    """Items in a queue, oldest first, where one that has left is None.

    The starting distance is that of the items before `horizon`, and the lesson is that of the first
    `n_settled` verdicts. Both are worked out when a search needs them. The start is stored only
    once one of its items has left, since it can then no longer be worked out.
    """

    cdef object distance, seed
    cdef Py_ssize_t capacity

    cdef list queue
    cdef Py_ssize_t first, extent, longest
    cdef readonly Py_ssize_t count
    cdef dict keyed  # it may still list an item that has left
    cdef public int64_t[::1] holders, logged  # how many items have each slot, and how many log rows
    cdef public int64_t arrivals
    cdef public Py_ssize_t n_changes
    cdef Py_ssize_t horizon
    cdef object start
    cdef bint stores_start

    cdef readonly list log
    cdef Py_ssize_t n_settled

    cdef Space space  # of the start and the lesson, or None if either has changed

    FIELDS = (
        *RowState.FIELDS,
        Array("holders", ("slots",), np.int64, stored=False),
        Array("logged", ("slots",), np.int64, stored=False),
        Integer("arrivals"),
        Value("stored_items"),
        Integer("n_changes"),
        Value("stored_start"),
        Value("stored_log"),
    )

    def __init__(self, distance, capacity, seed, nominal):
        RowState.__init__(self, MOST_FEATURES, None, nominal, keeps_missing=True, names_zeros=True)
        self.rows.index.keeps_ids = True
        self.distance, self.capacity, self.seed = distance, capacity or 0, seed
        self.queue, self.keyed, self.log = [], {}, []
        self.allocate()

    # Reading

    def items(self):
        with self.lock.reentrant:
            return self._items(self.extent)

    def find(self, key):
        """The item under a key, or None."""
        with self.lock.reentrant:
            return self._find(key)

    def check(self, x):
        with self.lock:
            read_checked(self.rows, x)

    def match(self, Item item not None, double distance):
        return match_of(item, distance, self.rows.index.first_columns)

    cdef list _items(self, Py_ssize_t stop):
        return [item for item in self.queue[:stop] if item is not None]

    cdef Item _find(self, key):
        cdef Item item = self.keyed.get(key)
        return None if item is None or item.position == NOWHERE else item

    cdef list _names(self):
        return [self.features.name(slot) for slot in range(self.features.width)]

    cdef object _current_start(self):
        if self.start is None:
            items = self._items(self.horizon)
            self.start = start_for(self.distance, items, table_of, self._names(), self.seed)
        return self.start

    # Adding and removing

    def add(self, x, key, y):
        with self.lock:
            self._check_limit(self._find(key) is None)
            read_checked(self.rows, x)
            self._add(self.admit(x), self.rows._n_known, key, y)
        self.announce()

    def add_many(self, Batch batch, list keys, list payloads):
        with self.lock.shared:
            if self.count + batch.n_rows > MOST_ITEMS:
                new = {key for key in keys if key is not None and self._find(key) is None}
                self._check_limit(len(new) + keys.count(None))
        self.learn_runs(batch.labelled((keys, payloads)))

    cdef Py_ssize_t longest_run(self, Batch batch) except -1:
        """Any row may free slots, which the next would then be read with."""
        return 1

    cdef int learn_run(self, Batch batch) except -1:
        cdef Py_ssize_t at = batch.start, n_named = batch.starts[at + 1] - batch.starts[at]
        keys, payloads = batch.targets
        return self._add(self.rows.row(0), n_named, keys[at], payloads[at])

    def remove(self, key):
        with self.lock:
            if (item := self._find(key)) is None:
                raise KeyError(key)
            self._change(None, [item], item)

    def discard(self, Item item not None):
        with self.lock:
            self._change(None, [item], item)

    def set_capacity(self, capacity):
        with self.lock:
            self._fit_into(capacity or 0)

    def take_names(self, list others):
        """Learn what other stores know of their columns, before their items are added here."""
        with self.lock:
            names = {name: None for other in others for name in other.features.names()}
            self._enrol([name for name in names if self.features.find(name) < 0], ())
            self.merge_reading(others)

    cpdef int before_change(self, Item new, list leaving) except -1:
        """For a subclass that keeps the items elsewhere too."""
        return 0

    cdef int _check_limit(self, Py_ssize_t n_new) except -1:
        if not self.capacity and self.count + n_new > MOST_ITEMS:
            raise ValueError(
                f"an index holds at most {MOST_ITEMS:,} items: remove some, or set a capacity to "
                "have the oldest leave"
            )
        return 0

    cdef int _check_room(self, Py_ssize_t n_new) except -1:
        if len(self.features) + n_new > MOST_FEATURES:
            raise ValueError(f"an index holds at most {MOST_FEATURES:,} features: hash them")
        return 0

    cdef int _fit_into(self, Py_ssize_t capacity) except -1:
        if 0 < capacity < self.count:
            self._change(None, self._items(self.extent)[:self.count - capacity], None)
        self.capacity = capacity
        return 0

    cdef Item _item_of(self, Row row, Py_ssize_t n_named):
        """The row that was just admitted."""
        scratch, previous = Scratch(), self.queue[self.extent - 1] if self.extent else None
        cdef Cells cells = with_zeros(row, &self.rows._key_order[0], n_named, scratch)
        return new_item(cells, self.features, previous)

    cdef int _add(self, Row row, Py_ssize_t n_named, key, y) except -1:
        cdef Item new = self._item_of(row, n_named), old = self._find(key)
        new.key, new.y, new.serial = key, y, self.arrivals
        if self.extent == len(self.queue):
            self.queue.append(None)
        leaving = [] if old is None else [old]
        if old is None and 0 < self.capacity == self.count:
            leaving = [self.queue[self.first]]
        erased = None if old is None or old.has_content_of(new) else old
        if key is not None:
            self.keyed[key] = new
        try:
            return self._change(new, leaving, erased)
        except BaseException:
            if old is not None and old.position != NOWHERE:
                self.keyed[key] = old
            raise
        finally:
            if new.position != NOWHERE:
                self.count_row(row)

    cdef int _change(self, Item new, list leaving, Item erased) except -1:
        """Add an item or None, and drop others. Of one that is `erased`, no trace may stay."""
        cdef Item item
        cdef Py_ssize_t n_changes = self.n_changes + len(leaving) + (new is not None)
        cdef bint renews = n_changes * RENEWAL > self.count - len(leaving) + (new is not None)
        cdef list log = self.log, dropped = []
        cdef Py_ssize_t n_settled = self.n_settled
        if leaving and not renews:
            self._current_start()
        if erased is not None and any(marks := self._tells_of(erased, new)):
            dropped = _rows_of([verdict for verdict, mark in zip(log, marks) if mark])
            log = [verdict for verdict, mark in zip(log, marks) if not mark]
            n_settled -= sum(marks[:n_settled])
        self.before_change(new, leaving)
        if erased is not None or leaving and not self.n_changes:
            unused = self._unused_slots(new, leaving + dropped)
            renews = renews or np.isin(unused, self.start.dense_slots()).any()
            if len(unused):
                self.evict(unused)
        # From here on nothing can fail.
        for item in dropped:
            item.count_into(&self.logged[0], -1)
        for item in leaving:
            item.count_into(&self.holders[0], -1)
            self.queue[item.position], item.position = None, NOWHERE
            self.count -= 1
            self.stores_start = True
        if new is not None:
            self._enqueue(new)
            self.arrivals += 1
        while self.first < self.extent and self.queue[self.first] is None:
            self.first += 1
        if dropped:
            self.log, self.n_settled, self.space = log, n_settled, None
        self.n_changes = n_changes
        if renews:
            self._renew()
        # An entry that stays is ignored.
        for item in leaving:
            if self.keyed.get(item.key) is item:
                del self.keyed[item.key]
        return 0

    cdef list _tells_of(self, Item erased, Item new):
        """For each verdict, whether it could give an item away.

        It could if it has the item's row, or a feature that no other item has, or a query that the
        item suited.
        """
        cdef Py_ssize_t i
        cdef Item query, item
        cdef set own = set(), suited = set()
        for i in range(erased.cells.n):
            if self.holders[erased.cells.slots[i]] == 1 and self.logged[erased.cells.slots[i]]:
                own.add(erased.names[i])
        own.difference_update(() if new is None else new.names)
        for verdict in self.log:
            if erased.has_content_of(verdict[1]) and verdict[2] > 0:
                suited.add(verdict[0].content)
        return [
            erased.has_content_of(query) or erased.has_content_of(item)
            or len(suited) > 0 and query.content in suited
            or len(own) > 0 and not own.isdisjoint(query.names + item.names)
            for query, item, _ in self.log
        ]

    cdef object _unused_slots(self, Item new, list released):
        cdef Item item
        cdef int64_t[::1] holders = np.add(self.holders, self.logged)
        for item in released:
            item.count_into(&holders[0], -1)
        if new is not None:
            new.count_into(&holders[0], 1)
        slots = self.features.slots()
        return np.sort(slots[np.asarray(holders)[slots] == 0])

    cdef int forget(self, slots) except -1:
        if self.start is not None:
            self.start.scales[slots[slots < len(self.start.scales)]] = 0
        return 0

    cdef void _enqueue(self, Item item) noexcept:
        self.queue[self.extent], item.position = item, self.extent
        self.extent, self.count = self.extent + 1, self.count + 1
        self.longest = max(self.longest, item.cells.n)
        item.count_into(&self.holders[0], 1)

    cdef void _renew(self) noexcept:
        """Close the queue's gaps, and have the start follow the items as they now are."""
        cdef Py_ssize_t at, kept = 0
        for at in range(self.extent if self.count < self.extent else 0):
            if (item := self.queue[at]) is not None:
                self.queue[at] = None
                self.queue[kept], (<Item>item).position = item, kept
                kept += 1
        self.extent = self.horizon = self.count
        self.first = self.n_changes = self.stores_start = 0
        self.start = self.space = None

    # Feedback

    def learn(self, query, list rows, list weights):
        """Log a verdict on each row, which is a sample or one of our items."""
        cdef Item item
        cdef list held, released
        with self.lock:
            for row in [query] + [row for row in rows if type(row) is not Item]:
                read_checked(self.rows, row)
            if any([type(row) is Item and (<Item>row).position == NOWHERE for row in rows]):
                return  # another thread has just removed it
            asked = self._logged(query)
            new = [Verdict(asked, self._logged(row), w) for row, w in zip(rows, weights)]
            held, released, total = _rows_of(new), [], len(self.log) + len(new)
            if (total - self.n_settled) * RENEWAL > total:
                log, n_oldest = self.log + new, max(total - MOST_VERDICTS, 0)
                released, log = _rows_of(log[:n_oldest]), log[n_oldest:]
                self.log, self.n_settled, self.space = log, len(log), None
            else:
                self.log.extend(new)
            for item in held:
                item.count_into(&self.logged[0], 1)
            for item in released:
                item.count_into(&self.logged[0], -1)
        self.announce()

    cdef Item _logged(self, row):
        return row if type(row) is Item else self._item_of(self.admit(row), self.rows._n_known)

    # Exporting

    @property
    def stored_items(self):
        cdef list items = self._items(self.extent)
        return packing.packed_items(items, table_of(items))

    @stored_items.setter
    def stored_items(self, fields):
        cdef Item item
        fields = fields.section("stored_items")
        items = self._unpacked(fields)
        self.queue = [None] * len(items)
        for item, (serial, key, y) in zip(items, packing.tags(fields, len(items), self.arrivals)):
            item.serial, item.key, item.y = serial, key, y
            self._enqueue(item)
        self.keyed = {item.key: item for item in items if item.key is not None}

    @property
    def stored_start(self):
        if not self.stores_start:
            return {"horizon": self.horizon}
        return self.start.export() | {"distance": self.distance}

    @stored_start.setter
    def stored_start(self, fields):
        fields = fields.section("stored_start")
        if "horizon" in fields:
            self.horizon = fields.integer("horizon", 0, self.count)
        elif fields.raw("distance") != self.distance:  # a clone that starts from another
            self.horizon = self.count
        else:
            self.start, self.stores_start = Start.restored(fields, self.features.width), True

    @property
    def stored_log(self):
        return packing.packed_log(self.log, table_of) | {"n_settled": self.n_settled}

    @stored_log.setter
    def stored_log(self, fields):
        cdef Item item
        fields = fields.section("stored_log")
        self.log = packing.unpacked_log(fields, self._unpacked(fields))
        self.n_settled = fields.integer("n_settled", 0, len(self.log))
        for item in _rows_of(self.log):
            item.count_into(&self.logged[0], 1)

    cpdef int after_load(self, fields) except -1:
        return self._fit_into(self.capacity)

    cdef list _unpacked(self, fields):
        values, all_slots, all_starts, is_uniform = packing.unpacked(fields, self.features.slots())
        cdef const unsigned char[::1] memory = values.view(np.uint8)
        cdef const int[::1] slots = all_slots
        cdef const int64_t[::1] starts = all_starts
        cdef Py_ssize_t i, size = values.itemsize
        cdef list items = []
        cdef Item item = None
        for i in range(starts.shape[0] - 1):
            item = new_item(Cells(
                starts[i + 1] - starts[i], &slots[0 if is_uniform else starts[i]],
                &memory[starts[i] * size], size == sizeof(float),
            ), self.features, item)
            items.append(item)
        return items


cdef list _rows_of(list verdicts):
    return [row for verdict in verdicts for row in verdict[:2]]
