"""The latest events. A kernel writes their words as slots, which are named when they are read."""

cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part

import numpy as np

from streamlearn._core.layout import Integer, Value
from streamlearn.topics._lifecycle.events import packed, unpacked


cdef enum Kind:  # as in events.KINDS
    BIRTH, SPLIT, JOIN, TAKEOVER


@cython.final
cdef class EventLog(Part):
    """An event is (document, topic, kind, other topic or -1, words), with a number for a kind."""

    cdef NameIndex features
    cdef Py_ssize_t n_topics
    cdef public long long n_documents
    # The older events, as tuples that hold the words themselves.
    cdef list named
    # The newer ones, in a ring: the document, topic, kind and other topic; and the words' slots.
    cdef long long[:, ::1] facts
    cdef int[:, ::1] words
    cdef long long n_written

    FIELDS = (Integer("n_documents"), Value("entries"))

    def __init__(self, NameIndex features, Py_ssize_t n_topics):
        cdef Py_ssize_t room = max(1000, 20 * n_topics)
        self.features = features
        self.n_topics = n_topics
        self.named = []
        self.facts = np.zeros((room, 4), np.longlong)
        self.words = np.zeros((room, N_TOP), np.int32)

    cdef int* write(self, Kind kind, Py_ssize_t topic, Py_ssize_t other) noexcept nogil:
        """Record an event of the document at hand. Returns the place for its words."""
        cdef Py_ssize_t at = self.n_written % self.facts.shape[0]
        self.facts[at, 0], self.facts[at, 1] = self.n_documents, topic
        self.facts[at, 2], self.facts[at, 3] = kind, other
        self.n_written += 1
        return &self.words[at, 0]

    cdef list events(self):
        cdef Py_ssize_t room = self.facts.shape[0]
        places = np.arange(max(self.n_written - room, 0), self.n_written) % room
        facts = np.asarray(self.facts)[places].tolist()
        newer = [
            (*fact, tuple([self.features.name(slot) for slot in slots if slot >= 0]))
            for fact, slots in zip(facts, np.asarray(self.words)[places].tolist())
        ]
        return (self.named + newer)[-room:]

    cdef int name_words(self) except -1:
        """To be called before any word loses its slot."""
        if self.n_written:
            self.named = self.events()
            self.n_written = 0
        return 0

    @property
    def entries(self):
        return packed(self.events())

    @entries.setter
    def entries(self, fields):
        self.named, self.n_written = unpacked(fields.section("entries"), self.n_topics), 0
