"""The features of the parts of a dependency tree, as fingerprints.

The templates follow McDonald, Crammer and Pereira (2005) and Carreras (2007). A saved parser
holds only fingerprints, so any change to them is a change of format.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from streamlearn._core.random cimport mix
from streamlearn.inference._memory cimport ensure
from streamlearn.structured._hashing cimport hash_text

# Where the numbers of each part's templates begin.
cdef enum:
    ARC = 0
    SIBLING = 1000
    GRANDPARENT = 2000
    RELATION = 3000


cdef enum:
    MAX_KINDS = 64
    MAX_KEYS = 128 + MAX_KINDS


cdef struct Word:
    uint64_t tag
    uint64_t form    # the word in lower case, with its tag
    uint64_t ending  # its last letters, with its tag
    uint64_t stem    # its first letters, with its tag
    int shape        # its capitals, and whether it is all letters
    int kind


cdef inline uint64_t _join(uint64_t a, uint64_t b) noexcept nogil:
    return (a ^ (a >> 29)) * 0x9E3779B97F4A7C15ULL + b


cdef inline int _distance(int a, int b) noexcept nogil:
    cdef int gap = a - b if a > b else b - a
    return gap if gap <= 5 else 6 + (gap > 7) + (gap > 10) + (gap > 15) + (gap > 25)


cdef inline Word _marker(uint64_t number) noexcept nogil:
    return Word(mix(number), mix(number), mix(number), mix(number), 0, 0)


@cython.final
cdef class Parts:
    """A reusable buffer for one sentence."""

    cdef int length
    cdef Word* words  # from -2 to length + 2, with 0 the root

    # The features of the part last asked for.
    cdef uint64_t[MAX_KEYS] keys
    cdef Py_ssize_t n_keys

    cdef uint64_t[MAX_KINDS] _kinds
    cdef int _n_kinds
    cdef short* _counts  # of each kind, up to each word
    cdef Word* _block
    cdef Py_ssize_t _room

    def __dealloc__(self):
        free(self._block)

    cdef int read(self, tuple pairs) except -1:
        """Take checked (word, tag) pairs."""
        cdef int i, n = len(pairs)
        cdef Word* word
        cdef str text, lower
        ensure(&self._block, &self._room, (n + 5) * (sizeof(Word) + MAX_KINDS * sizeof(short)))
        self.length, self._n_kinds = n, 0
        self.words, self._counts = self._block + 2, <short*>(self._block + n + 5)
        self.words[0] = _marker(1)
        self._block[0] = self._block[1] = _marker(2)
        self.words[n + 1] = self.words[n + 2] = _marker(3)
        memset(self._counts, 0, MAX_KINDS * sizeof(short))
        for i in range(1, n + 1):
            text, tag = pairs[i - 1]
            word, lower = self.words + i, text.lower()
            word.tag = hash_text(tag)
            word.form = mix(_join(word.tag, hash_text(lower)))
            word.ending = word.form
            if len(lower) > 3:
                word.ending = mix(_join(word.tag, hash_text(lower[len(lower) - 2:])))
            word.stem = mix(_join(word.tag, hash_text(lower[:4])))
            word.shape = text[:1].isupper() + 2 * text.isupper() + 4 * text.isalpha()
            is_mark = len(text) == 1 and not text.isalnum()
            word.kind = self._kind(word.form if is_mark else word.tag)
            memcpy(
                self._counts + i * MAX_KINDS, self._counts + (i - 1) * MAX_KINDS,
                MAX_KINDS * sizeof(short),
            )
            self._counts[i * MAX_KINDS + word.kind] += 1
        return 0

    cdef int _kind(self, uint64_t key) noexcept:
        """The sentence's own number for a tag or a punctuation mark. The last is for the rest."""
        cdef int kind
        for kind in range(self._n_kinds):
            if self._kinds[kind] == key:
                return kind
        if self._n_kinds == MAX_KINDS - 1:
            return self._n_kinds
        self._kinds[self._n_kinds] = key
        self._n_kinds += 1
        return self._n_kinds - 1

    cdef inline void _emit(self, uint64_t a, uint64_t b, uint64_t c, uint64_t d) noexcept nogil:
        """Add a template, which its place in the list tells from the others."""
        self.keys[self.n_keys] = _join(_join(_join(_join(self.n_keys + 1, a), b), c), d)
        self.n_keys += 1

    cdef inline void _conjoin(self, uint64_t coarse, uint64_t fine) noexcept nogil:
        """Make two features of each template: one with a coarse context, and one with a fine."""
        cdef Py_ssize_t i, n = self.n_keys
        for i in range(n):
            self.keys[n + i] = mix(_join(self.keys[i], mix(fine))) | 1
            self.keys[i] = mix(_join(self.keys[i], coarse)) | 1
        self.n_keys = 2 * n

    cdef void arc(self, int head, int word) noexcept nogil:
        cdef const Word* h = self.words + head
        cdef const Word* m = self.words + word
        cdef const short* before = self._counts + min(head, word) * MAX_KINDS
        cdef const short* after = self._counts + (max(head, word) - 1) * MAX_KINDS
        cdef uint64_t side = ARC + (head < word), pair
        cdef int kind, count, step
        self.n_keys = 0
        self._emit(h.tag, 0, 0, 0)
        self._emit(h.form, 0, 0, 0)
        self._emit(m.form, 0, 0, 0)
        self._emit(h.tag, m.tag, 0, 0)
        self._emit(h.form, m.tag, 0, 0)
        self._emit(h.tag, m.form, 0, 0)
        self._emit(h.form, m.form, 0, 0)
        self._emit(h.ending, m.tag, 0, 0)
        self._emit(h.tag, m.ending, 0, 0)
        self._emit(h.ending, m.ending, 0, 0)
        self._emit(h.stem, m.tag, 0, 0)
        self._emit(h.tag, m.stem, 0, 0)
        self._emit(h.stem, m.stem, 0, 0)
        self._emit(h.tag, m.tag, h.shape, m.shape)
        self._emit(h.tag, m.tag, self.words[1].tag, self.words[self.length].tag)
        for step in range(-1, 2, 2):
            self._emit(h.tag, m.tag, h[step].tag, 0)
            self._emit(h.tag, m.tag, m[step].tag, 0)
            self._emit(h.tag, m.tag, h[step].tag, m[step].tag)
            self._emit(h.tag, m.tag, h[step].tag, m[-step].tag)
            self._emit(h.tag, m.tag, h[step].tag, h[2 * step].tag)
            self._emit(h.tag, m.tag, m[step].tag, m[2 * step].tag)
            self._emit(h.tag, m.tag, h[step].form, 0)
            self._emit(h.tag, m.tag, m[step].form, 0)
        self._emit(h.tag, m.tag, (m - 2).form, 0)
        self._emit(h.form, m.tag, (m - 1).form, 0)
        self._emit(h.tag, m.form, (h - 1).tag, 0)
        self._emit(h.tag, m.form, (m + 1).tag, 0)
        self._emit(h.form, m.tag, (h + 1).tag, 0)
        self._emit(h.tag, m.tag, (m - 1).tag, (m + 1).tag)
        self._emit(h.tag, m.tag, (h - 1).tag, (h + 1).tag)
        self._emit(h.tag, m.tag, min(after[h.kind] - before[h.kind], 3) if head else 0, 0)
        self._emit(h.tag, m.tag, min(after[m.kind] - before[m.kind], 3), 0)
        self._conjoin(side, _join(side + 1, _distance(head, word)))
        pair = _join(_join(h.tag, m.tag), side)
        for kind in range(self._n_kinds):
            count = min(after[kind] - before[kind], 3)
            self.keys[self.n_keys] = mix(_join(_join(pair, self._kinds[kind]), count)) | 1
            self.n_keys += count > 0

    cdef void sibling(self, int head, int previous, int word, bint rightwards) noexcept nogil:
        """Two children in a row, outwards from the head. 0 is the start, or the end, of the row."""
        cdef const Word* h = self.words + head
        cdef const Word* s = self.words + previous
        cdef const Word* m = self.words + word
        cdef uint64_t side = SIBLING + rightwards
        cdef int inner = previous if previous else head
        cdef int outer = word if word else self.length + 1 if rightwards else 0
        self.n_keys = 0
        self._emit(h.tag, s.tag, m.tag, 0)
        self._emit(s.tag, m.tag, 0, 0)
        self._emit(h.form, s.tag, m.tag, 0)
        self._emit(h.tag, s.form, m.tag, 0)
        self._emit(h.tag, s.tag, m.form, 0)
        self._emit(s.form, m.form, 0, 0)
        self._emit(h.ending, s.tag, m.tag, 0)
        self._emit(h.tag, s.ending, m.ending, 0)
        self._emit(h.tag, s.tag, m.tag, self.words[inner + 2 * rightwards - 1].tag)
        self._emit(h.tag, s.tag, m.tag, m[1 - 2 * rightwards].tag)
        self._conjoin(side, _join(side, _distance(inner, outer)))

    cdef void grandparent(self, int above, int head, int word) noexcept nogil:
        cdef const Word* g = self.words + above
        cdef const Word* h = self.words + head
        cdef const Word* m = self.words + word
        cdef uint64_t sides = GRANDPARENT + (above < head) + 2 * (head < word) + 4 * (above < word)
        self.n_keys = 0
        self._emit(g.tag, h.tag, m.tag, 0)
        self._emit(g.tag, m.tag, 0, 0)
        self._emit(g.form, h.tag, m.tag, 0)
        self._emit(g.tag, h.form, m.tag, 0)
        self._emit(g.tag, h.tag, m.form, 0)
        self._emit(g.form, m.form, 0, 0)
        self._emit(g.ending, h.tag, m.ending, 0)
        self._emit(g.tag, h.ending, m.ending, 0)
        self._conjoin(sides, _join(sides, _distance(above, head)))

    cdef void relation(self, const int* heads, int word) noexcept nogil:
        """The arc into a word of a whole tree, with what hangs from either end, for its label."""
        cdef int other, head = heads[word]
        cdef const Word* h = self.words + head
        cdef const Word* m = self.words + word
        cdef const Word* g = self.words + (heads[head] if head else -1)
        cdef const Word* o
        cdef uint64_t side = RELATION + (head < word), pair = _join(_join(h.tag, m.tag), side)
        cdef uint64_t child, family = 0
        self.n_keys = 0
        self._emit(side, m.tag, 0, 0)
        self._emit(side, m.form, 0, 0)
        self._emit(side, h.form, m.tag, 0)
        self._emit(pair, 0, 0, 0)
        self._emit(pair, _distance(head, word), 0, 0)
        self._emit(pair, m.form, 0, 0)
        self._emit(pair, m.form, h.form, 0)
        self._emit(pair, m.ending, 0, 0)
        self._emit(pair, h.ending, 0, 0)
        self._emit(pair, m.stem, 0, 0)
        self._emit(pair, h.stem, 0, 0)
        self._emit(pair, m.form, h.ending, 0)
        self._emit(pair, m.shape, h.shape, 0)
        self._emit(pair, g.tag, head and heads[head] < head, 0)
        for other in range(-1, 2, 2):
            self._emit(pair, m[other].tag, 0, 0)
            self._emit(pair, m[other].form, 0, 0)
            self._emit(pair, h[other].tag, 0, 0)
            self._emit(pair, h[other].form, 0, 0)
        self._emit(pair, (m - 1).tag, (m + 1).tag, 0)
        for other in range(1, self.length + 1):
            o = self.words + other
            if heads[other] == word:
                child = _join(o.tag, other < word)
                family = _join(family, child)
                self._emit_one_of(0, pair, child, 0)
                self._emit_one_of(1, pair, o.form, other < word)
                self._emit_one_of(2, side, o.form, h.form)
                self._emit_one_of(3, side, o.form, m.ending)
            elif heads[other] == head and other != word:
                child = 2 * (other < head) + (other < word)
                self._emit_one_of(4, pair, o.tag, child)
                self._emit_one_of(5, pair, o.form, child)
                self._emit_one_of(6, _join(pair, h.ending), o.form, child)
        self._emit_one_of(7, pair, family, 0)

    cdef inline void _emit_one_of(
        self, int kind, uint64_t a, uint64_t b, uint64_t c
    ) noexcept nogil:
        """Add a feature of a template that may have any number of them, if there is room."""
        if self.n_keys < MAX_KEYS:
            self.keys[self.n_keys] = _join(_join(_join(RELATION + kind, a), b), c)
            self.n_keys += 1
