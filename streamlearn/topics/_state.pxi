"""The state of a topic model: a dictionary, a coder, and for supervision a head."""

cimport cython
from libc.math cimport isnan, sqrt

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport Row
from streamlearn._core.target_guard cimport TargetGuard

import itertools

import numpy as np

from streamlearn._core.layout import Child, Real

# A long document has only one label, so it counts as the geometric mean of its length and this.
cdef double USUAL_LENGTH = 100
# In documents for each topic: how long spare topics wait for documents without seed words, and
# how long it takes before one document can be called more surprising than another.
cdef long long YOUTH = 4
cdef Py_ssize_t MANY_WORDS = 4096
cdef double SHORT = 8  # words, which say too little about their topics to be tempered


@cython.final
cdef class TopicState(CorpusState):
    """With a head, labels are its classes, or its targets if `numeric`. Otherwise, facets."""

    cdef readonly Dictionary dictionary
    cdef Coder coder
    cdef readonly Head head
    cdef readonly WordEffects word_effects
    cdef Reader reader
    cdef readonly Roster roster
    cdef readonly Trials trials
    cdef list topics
    # Weights count as multiples of their mean, so that their unit does not matter.
    cdef public double mean_weight

    FIELDS = (
        *CorpusState.FIELDS,
        Child("dictionary"),
        Child("head"),
        Child("guard"),
        Child("word_effects"),
        Child("roster"),
        Child("trials"),
        Real("mean_weight", 0, 1e200),
    )

    def __init__(
        self, Py_ssize_t max_words, double saturation, Dictionary dictionary, Coder coder,
        Head head=None, bint numeric=False, dict seed_words=None,
    ):
        super().__init__(max_words, Document(dictionary.n_columns, saturation), numeric)
        self.dictionary = dictionary
        self.coder = coder
        self.head = head
        self.guard = TargetGuard() if numeric else None
        self.word_effects = WordEffects(dictionary.horizon) if numeric else None
        self.reader = Reader(dictionary, self.document, coder)
        self.topics = list(range(dictionary.n_topics))
        self.mean_weight = 1
        self.roster = Roster(self.features, dictionary, head, seed_words or {})
        self.trials = Trials(self.roster)
        if seed_words:
            words = list(dict.fromkeys(itertools.chain(*seed_words.values())))
            self.reserve(len(words))
            self.features.add_all(words)
        self.roster.seeds.locate(self.features)
        self.roster.start_seeded()

    cpdef int after_load(self, fields) except -1:
        cdef Py_ssize_t n_labels = self.label_index.width
        if self.head is not None:
            agree = self.head.n_outputs == (1 if self.numeric else n_labels)
            agree &= self.guard is None or self.guard.n_targets == 1
        else:
            agree = getattr(self.dictionary, "n_facets", 1) == n_labels + 1
        fields.require(agree, "labels", "are not those that were learned")
        return 0

    cdef int reserve(self, Py_ssize_t width) except -1:
        """Copying a large table stalls a document, while rows not yet written cost no memory."""
        if width > MANY_WORDS:
            width = max(width, min(self.max_features, 16 * MANY_WORDS))
        return CorpusState.reserve(self, width)

    cdef object usefulness(self):
        return np.asarray(self.dictionary.counts).sum(axis=1)

    cdef int _enrol(self, list names, in_use) except -1:
        """Seed words are never evicted."""
        if self.roster.seeds.seed_words and len(self.features) + len(names) > self.max_features:
            in_use = [*in_use, *np.asarray(self.roster.seeds.pairs)[:, 0]]
        return CorpusState._enrol(self, names, in_use)

    cdef int forget(self, slots) except -1:
        self.roster.event_log.name_words()
        CorpusState.forget(self, slots)
        self.dictionary.recount()
        self.roster.top_words.drop_forgotten(self.features.width)
        self.roster.record_takeovers()
        return 0

    cdef int reserve_labels(self, Py_ssize_t n_labels) except -1:
        if self.head is None:
            return self.dictionary.grow("n_facets", n_labels + 1, n_labels + n_labels // 2 + 1)
        return self.head.grow("n_outputs", n_labels)

    cdef int prepare(self) except -1:
        CorpusState.prepare(self)
        return self.coder.reserve(self.document)

    cdef void step(self, Row row, double y, double w) noexcept nogil:
        cdef bint has_target = self.head is not None and not isnan(y)
        cdef Py_ssize_t facet = 0 if has_target or isnan(y) else <Py_ssize_t>y + 1
        cdef double rate = 1 / min(self.roster.event_log.n_documents + 1, self.dictionary.horizon)
        self.dictionary.meet(facet)
        if has_target and self.guard is not None:
            has_target = self.guard.screen(row, &y)
            if self.guard.has_retracted:
                self.head.restart()
                self.word_effects.restart(row.width)
            y -= self.word_effects.of(row)
        if has_target:
            self.head.meet(y, w)
        if w != self.mean_weight:
            self.mean_weight = max((1 - rate) * self.mean_weight + rate * w, 1e-300)
        if row.nnz:
            self.learn(row, facet, has_target, y, w / self.mean_weight)
            self.roster.record_takeovers()
        self.roster.event_log.n_documents += 1

    cdef void learn(
        self, Row row, Py_ssize_t facet, bint has_target, double y, double w
    ) noexcept nogil:
        cdef bint guided = has_target and self.head.supervision > 0
        cdef bint has_seed_word, started
        cdef double predicted, factor = self.dictionary.advance(row)
        if factor != 1:
            self.roster.rescale(factor)
        self.roster.seeds.top_up(self.roster.top_words)
        self.dictionary.weigh(self.document, row)
        has_seed_word = self.roster.seeds.meet(self.document)
        started = not (has_seed_word and self.is_young()) and self.start_topic(
            facet, has_target, guided and not has_seed_word
        )
        if has_target:
            # The head learns from the plain code, which is all that it will have when predicting.
            self.dictionary.gather(self.document, facet, False)
            self.coder.code(self.document, NULL)
            if self.numeric and not self.is_young():
                self.head.predict(&self.coder.shares[0], &predicted)
                self.word_effects.learn(row, y - predicted, w)
            self.head.learn(&self.coder.shares[0], w)
        if started:
            return
        if guided:
            self.count_guided(w)
        else:
            self.count_unguided(facet, has_seed_word, w)

    cdef bint is_young(self) noexcept nogil:
        return self.dictionary.n_documents <= YOUTH * self.dictionary.n_topics

    cdef bint start_topic(self, Py_ssize_t facet, bint has_target, bint may_take) noexcept nogil:
        """Give the document a spare topic, or one that the head takes for it, if there is one."""
        cdef Py_ssize_t topic = self.roster.spare(), n_words = self.document.row.width
        cdef double mass = SEED_MASS
        if topic < 0 and may_take and (topic := self.roster.free_for_head(n_words)) >= 0:
            mass = self.dictionary.total() / self.dictionary.weight / self.dictionary.n_topics
            mass = max(self.head.head_start * mass, SEED_MASS)
        if topic < 0:
            return False
        self.dictionary.plant(self.document, facet, topic, mass)
        self.roster.announce(topic, -1, n_words)
        if has_target:
            self.head.adopt(topic)
        return True

    cdef void count_guided(self, double w) noexcept nogil:
        """Count the document as the head asks."""
        cdef double emphasis = self.head.emphasis * sqrt(USUAL_LENGTH / self.document.length)
        if not self.roster.seeds.restrict(self.document):
            return
        if self.head.is_tilted or self.roster.seeds.pairs.shape[0]:
            self.coder.code(self.document, &self.head.tilt[0] if self.head.is_tilted else NULL)
        self.count(0, w * emphasis)

    cdef void count_unguided(self, Py_ssize_t facet, bint has_seed_word, double w) noexcept nogil:
        """Count the document as the topics and the trials share it, or start a trial with it."""
        cdef Py_ssize_t n_words = self.document.row.width
        cdef const double* shares = &self.coder.shares[0]
        cdef double surprise
        self.dictionary.gather(self.document, facet, True)
        if self.document.length > SHORT:
            self.coder.temper(self.document)
        if not self.roster.seeds.restrict(self.document):
            return
        self.coder.code(self.document, NULL)
        if not (has_seed_word or self.is_young()):
            surprise = self.trials.judge(self.coder.surprise(self.document), self.document.length)
            if self.trials.start(self.document, facet, shares, surprise):
                return
        self.count(facet, w)
        self.trials.count(shares, n_words)

    cdef void count(self, Py_ssize_t facet, double emphasis) noexcept nogil:
        self.dictionary.add(self.document, facet, self.coder.split(self.document), emphasis)
        self.roster.seeds.charge()
        self.roster.top_words.follow(self.document.row)

    cdef const double* code(self, Row row, facet) except NULL:
        cdef Py_ssize_t number = self.facet_number(facet)
        cdef const double* shares
        self.prepare()
        with nogil:
            shares = self.reader.shares(row, number)
        return shares

    cdef Py_ssize_t facet_number(self, facet) except -1:
        return 0 if facet is None else self.label_index.find(facet) + 1

    def transform_one(self, x, facet=None):
        cdef const double* shares
        cdef Py_ssize_t k
        with self.lock:
            shares = self.code(self.read(x), facet)
            if not self.dictionary.has_topics():
                return {}
            return {self.topics[k]: shares[k] for k in range(self.dictionary.n_topics)}

    def transform_many(self, Batch batch, Py_ssize_t n_threads=1, list facets=None):
        with Readers(self.reader, n_threads) as readers:
            runs = self.answer_runs(batch, (readers, facets, False))
        return np.vstack([np.zeros((0, self.dictionary.n_topics)), *runs])

    def predict_one(self, x):
        """The head's outputs, and the classes if it has them."""
        cdef const double* shares
        cdef double[::1] out
        cdef Row row
        with self.lock:
            row = self.read(x)
            shares = self.code(row, None)
            out = outputs = np.zeros(self.head.n_outputs)
            if self.head.n_outputs:
                self.head.predict(shares, &out[0])
            if self.numeric:
                out[0] += self.word_effects.of(row)
            return outputs.tolist(), self.label_index.names()

    def predict_many(self, Batch batch):
        runs = self.answer_runs(batch, (Readers(self.reader, 1), None, True))
        if self.numeric:
            return np.vstack([np.zeros((0, 1)), *runs]), []
        return self.by_class(runs)

    cdef object answer_run(self, Batch batch, question):
        """The shares, or if `predicting` the head's outputs."""
        cdef Py_ssize_t i
        cdef Py_ssize_t[::1] numbers = np.zeros(self.rows.n_rows, np.intp)
        readers, facets, predicting = question
        for i in range(0 if facets is None else self.rows.n_rows):
            numbers[i] = self.facet_number(facets[batch.start + i])
        shares = readers.shares(self.rows, numbers)
        return self.outputs(shares) if predicting else shares

    cdef object outputs(self, const double[:, ::1] shares):
        cdef Py_ssize_t i
        cdef double[:, ::1] out
        out = outputs = np.zeros((shares.shape[0], self.head.n_outputs))
        with nogil:
            for i in range(out.shape[0] if out.shape[1] else 0):
                self.head.predict(&shares[i, 0], &out[i, 0])
                if self.numeric:
                    out[i, 0] += self.word_effects.of(self.rows.row(i))
        return outputs

    def explain(self, x, bint exact=False):
        """A document's known words, their weights and probabilities, and its codes; or None."""
        cdef Row row
        cdef Py_ssize_t i
        with self.lock:
            row = self.read(x)
            if not (row.nnz and self.dictionary.has_topics()):
                return None
            self.prepare()
            self.dictionary.weigh(self.document, row)
            self.dictionary.gather(self.document, 0, False)
            return self.coder.explain(self.document, exact) | {
                "words": [self.features.name(row.slots[i]) for i in range(row.nnz)],
                "counts": np.array([row.values[i] for i in range(row.nnz)]),
                "weights": np.array(self.document.weights[:row.nnz], np.float64),
                "probabilities": _probabilities(self.document),
                "shares": np.array(self.coder.shares[:self.document.n_topics]),
            }

    def topic_table(self):
        """The words, and their probabilities under each topic up to the last one started."""
        cdef Document document = Document(self.dictionary.n_columns, 1)
        cdef const int[::1] slots
        with self.lock:
            slots = self.features.slots()
            document.n = document.row.n_features = slots.shape[0]
            if document.n:
                document.reserve(document.n)
                document.row.slots = &slots[0]
                with nogil:
                    self.dictionary.gather(document, 0, False)
            return self.features.names(), _probabilities(document)

    def effects_by_word(self):
        with self.lock:
            effects = np.asarray(self.word_effects.effects)[:self.features.width]
            return {self.features.name(i): effects.item(i) for i in np.flatnonzero(effects)}

    def topic_sizes(self):
        with self.lock:
            return np.array(self.dictionary.totals[:self.dictionary.n_topics])

    def events(self):
        with self.lock:
            return self.roster.event_log.events()

    def sizes(self):
        """The numbers of documents, of words and of labels."""
        with self.lock:
            return self.roster.event_log.n_documents, len(self.features), len(self.label_index)


cdef object _probabilities(Document document):
    table = np.asarray(document.probabilities[:document.n * document.width])
    return table.reshape(document.n, document.width)[:, :document.n_topics].astype(np.float64)
