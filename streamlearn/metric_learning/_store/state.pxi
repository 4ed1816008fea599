"""The state of an index: its contents, and the segments in which they are searched."""

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport RowBlock

from streamlearn.metric_learning._store import feedback


cdef class Store(Contents):
    """A search first lays out the items that have come since the last, or all for a new space."""

    cdef list segments

    def search(self, x, Py_ssize_t n, double radius, where, list keys):
        """Many threads may be here at once, unless one must first bring the segments up to date."""
        with self.lock.shared:
            if self._is_ready():
                return self._search_one(x, n, radius, where, keys)
        with self.lock:
            self._prepare()
            return self._search_one(x, n, radius, where, keys)

    def search_many(self, Batch batch, Py_ssize_t n, double radius, where, list keys):
        def search(RowBlock rows):
            self._prepare()
            return self._search(rows, n, radius, where, keys)

        return [matches for run in self.answer_runs(batch, search) for matches in run]

    def read_many(self, Batch batch):
        """The rows as dicts, without the features that no item has."""

        def read(RowBlock rows):
            return [rows.as_given(rows.row(i), False) for i in range(rows.n_rows)]

        return [x for run in self.answer_runs(batch, read) for x in run]

    def embed_many(self, Batch batch):
        """The dense parts of each run's rows."""

        def embed(RowBlock rows):
            return self._current_space().embed([
                new_item(cells_of(rows.row(i)), self.features, None) for i in range(rows.n_rows)
            ])[0]

        return self.answer_runs(batch, embed)

    def described(self):
        """The start, the lesson, and the names by slot, with None where a slot is free."""
        with self.lock:
            return self._current_space().start, self.space.lesson, self._names()

    cdef Py_ssize_t read_run(self, Batch batch) except -1:
        """Queries share the cost of a scan, so a run is never short."""
        batch.stop = min(batch.start + TOGETHER, batch.n_rows)
        return self.rows.read_run(batch)

    cdef object answer_run(self, Batch batch, question):
        return question(self.rows)

    cdef list _search_one(self, x, Py_ssize_t n, double radius, where, list keys):
        cdef RowBlock rows = self.borrow_reader()
        try:
            read_checked(rows, x)
            return self._search(rows, n, radius, where, keys)[0]
        finally:
            self.return_reader(rows)

    cdef list _search(self, RowBlock rows, Py_ssize_t n, double radius, where, list keys):
        cdef Search search = Search(
            self.space, self.queue, self.segments, self.longest, rows.n_rows, n, radius,
            None if keys is None else self._positions(keys), where, self.count < self.extent,
        )
        return search.answer(rows, self.rows.index.first_columns)

    cdef list _positions(self, list keys):
        cdef Item item
        found = [self._find(key) for key in keys]
        return list({item.position for item in found if item is not None})

    cdef Space _current_space(self):
        if self.space is None:
            space = Space(self.features, self._current_start())
            if self.n_settled:
                lesson = feedback.lesson_of(self.log[:self.n_settled], space.embed)
                space = Space(self.features, self.start, lesson)
            self.segments, self.space = [], space
        return self.space

    cdef inline Py_ssize_t _n_covered(self) noexcept:
        return (<Segment>self.segments[len(self.segments) - 1]).stop if self.segments else 0

    cdef inline bint _is_ready(self) noexcept:
        return self.space is not None and self._n_covered() == self.extent

    cdef int _prepare(self) except -1:
        """Each segment is over twice as long as the next, so an item is laid out few times."""
        cdef Segment last
        self._current_space()
        if self._is_ready():
            return 0
        while self.segments:
            last = self.segments[len(self.segments) - 1]
            if last.stop - last.start > 2 * (self.extent - last.stop):
                break
            self.segments.pop()
        self.segments.append(new_segment(
            self.space, self.queue, self._n_covered(), self.extent, self.longest, self.seed
        ))
        return 0
