"""The latest events. A kernel writes their words as slots, which are named when they are read."""

cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn.topics._lifecycle.leaders cimport N_LEADERS

import numpy as np

from streamlearn._core.fields import Fields

KINDS = ("birth", "split", "join", "takeover")


@cython.final
cdef class Journal:
    """An event is (document, topic, kind, other topic or -1, words), with a number for a kind."""

    def __init__(self, NameIndex features, Py_ssize_t n_topics):
        cdef Py_ssize_t room = max(1000, 20 * n_topics)
        self.features = features
        self.n_topics = n_topics
        self.named = []
        self.facts = np.zeros((room, 4), np.longlong)
        self.words = np.zeros((room, N_LEADERS), np.int32)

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

    cdef dict dump(self):
        return exported(self.events(), self.n_documents)

    cdef int load(self, fields) except -1:
        self.n_documents = fields.integer("n_documents")
        self.named, self.n_written = _read(fields, self.n_topics), 0
        return 0


def exported(list events, long long n_documents):
    """The export of a journal that holds these events."""
    cdef dict numbers = {}
    words = [
        [numbers.setdefault(word, len(numbers)) for word in event[4]]
        + [-1] * (N_LEADERS - len(event[4]))
        for event in events
    ]
    return {
        "n_documents": n_documents,
        "facts": np.array([event[:4] for event in events], np.int64).reshape(-1, 4),
        "words": np.array(words, np.int32).reshape(-1, N_LEADERS),
        "names": list(numbers),
    }


def events_of(dict export, Py_ssize_t n_topics):
    return _read(Fields(export), n_topics)


cdef list _read(fields, Py_ssize_t n_topics):
    names, facts = fields.names("names"), fields.array("facts", (None, 4), np.int64, low=-1)
    words = fields.array("words", (len(facts), N_LEADERS), np.int32, low=-1, high=len(names) - 1)
    known = (facts[:, :3] >= 0).all() and (facts[:, 1:] < [n_topics, len(KINDS), n_topics]).all()
    fields.require(known, "facts", "name no topic or no kind of event")
    return [
        (*fact, tuple([names[number] for number in numbers if number >= 0]))
        for fact, numbers in zip(facts.tolist(), words.tolist())
    ]
