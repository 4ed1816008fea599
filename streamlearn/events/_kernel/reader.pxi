"""A raw row to its tokens and its plain features. Values and words are known by a 64-bit hash."""

cimport cython
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ
from libc.math cimport NAN, copysign, fabs, floor, log1p, log2, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport qsort

from streamlearn._core.moments cimport Moments, add_recent_value
from streamlearn._core.random cimport mix

from collections.abc import Mapping

import numpy as np

from streamlearn._core.arrays import capacity_for
from streamlearn.events import _cells

cdef uint64_t FNV_START = 0xCBF29CE484222325ULL, FNV_PRIME = 0x100000001B3ULL
cdef double DAY = 86_400
cdef double LARGEST_FEATURE = 1e30  # they are kept in single precision
cdef double NEAR_IN_TIME = 1.5e8  # seconds: a number this near its row's Unix time is a date
cdef double SIZE_MEMORY = 10_000  # rows
cdef Py_ssize_t LONGEST_CAPTION = 80  # characters a cell
cdef Py_UCS4 FIRST_IDEOGRAPH = 0x2E80  # each is a word, as these scripts have no spaces


cdef struct Cell:
    int64_t kind  # 0 if it is missing
    uint64_t key
    double number


@cython.final
cdef class Reader:
    """`read` checks a row and changes nothing. The other methods speak of the row last read."""

    cdef Columns columns
    cdef object moment
    cdef double time
    cdef list unknown  # the names of new columns
    cdef list texts
    cdef Py_ssize_t n_characters, n_tokens
    cdef uint64_t[:, ::1] _cell_memory, _token_memory
    cdef Cell* cells
    cdef Token* tokens

    def __init__(self, Columns columns):
        self.columns = columns
        self._cell_memory = self._token_memory = np.zeros((0, 1), np.uint64)

    cdef int read(self, x) except -1:
        cdef Py_ssize_t column, n = self.columns.size()
        cdef Cell stranger
        cdef dict positions = self.columns.positions
        if type(x) is not dict:
            x = _as_dict(x)
        name = self.columns.names[0]
        if name not in <dict>x:
            raise ValueError(f"the row has no time {name!r}; its columns are {list(x)[:20]}")
        self.moment = (<dict>x)[name]
        self.time = _cells.seconds(self.moment, name)
        if n > self._cell_memory.shape[0]:
            self._cell_memory = np.zeros((capacity_for(n), sizeof(Cell) // 8), np.uint64)
            self.cells = <Cell*>&self._cell_memory[0, 0]
        for column in range(n):
            self.cells[column].kind = 0
        self.unknown, self.texts, self.n_characters = [], [""] * n, 0
        for name, value in (<dict>x).items():
            column = positions.get(name, -1)
            if column < 0:
                self._read_cell(name, value, self.columns.named.get(name, 0), &stranger)
                if stranger.kind:
                    self.unknown.append(name)
            elif column != TIME_COLUMN:
                self.texts[column] = self._read_cell(
                    name, value, self.columns.at(column).held, self.cells + column
                )
        if len(self.columns.names) + len(self.unknown) > MOST_COLUMNS:
            raise ValueError(
                f"the log has over {MOST_COLUMNS} columns: give words as text in one column, and "
                "a category as a column's value"
            )
        return 0

    cdef str _read_cell(self, name, value, int64_t held, Cell* cell):
        """Return the cell's text. The plainest cells need no help from Python."""
        cdef int64_t kind
        cdef bint is_named = held & (NAMED_ENTITY | NAMED_TEXT)
        if value is None or isinstance(value, float) and value != value:
            kind = 0
        elif type(value) is str and held & TEXT and _is_plain_text(value, is_named):
            kind, value = TEXT | held & WORDS, (<str>value).strip()
        elif isinstance(value, (int, float)) and not is_named and -1e15 < value < 1e15:
            kind = NUMBER | TYPED
        else:
            kind, value = _cells.interpret(value, name, held)
        cell.kind = kind
        if kind & TEXT:
            return self._read_text(value, held, cell)
        if not kind:
            return ""
        cell.number = value
        if held & DATE or not held and self._is_unix_time(cell.number):
            cell.kind = DATE
        if cell.kind == DATE or cell.number != floor(cell.number):
            cell.kind |= 0 if cell.kind == DATE else FRACTION
            cell.key = mix((<uint64_t*>&cell.number)[0])
        elif fabs(cell.number) < 2 ** 24:
            cell.key = _hash_whole(<int64_t>cell.number)
        else:  # single precision would blur it in a caption
            value = str(int(value))
            cell.key = _hash_text(value)
            return value
        return ""

    cdef str _read_text(self, str text, int64_t held, Cell* cell):
        if not text:
            cell.kind = 0
        elif not held & NAMED_ENTITY and (" " in text or "|" in text or not text.isascii()):
            cell.kind |= WORDS
        cell.key = _hash_text(text)
        self.n_characters += len(text)
        return text

    cdef bint _is_unix_time(self, double number) except -1:
        is_number = not hasattr(self.moment, "year") and not isinstance(self.moment, str)
        return is_number and self.time > 4 * NEAR_IN_TIME > 4 * fabs(number - self.time)

    cdef uint64_t fingerprint(self) noexcept:
        cdef Py_ssize_t column
        cdef uint64_t total = mix((<uint64_t*>&self.time)[0]) + len(self.unknown)
        for column in range(TIME_COLUMN + 1, self.columns.size()):
            if self.cells[column].kind:
                total += _salted(self.cells[column].key, column)
        return total

    cdef str caption(self):
        return "\0".join([text[:LONGEST_CAPTION].replace("\0", " ") for text in self.texts])

    cdef int admit(self, x) except -1:
        """Note the row's new columns, and what each column holds."""
        cdef Py_ssize_t column
        if self.unknown:
            self.columns.add(sorted(self.unknown, key=repr))
            self.read(x)
        for column in range(TIME_COLUMN + 1, self.columns.size()):
            self.columns.at(column).held |= self.cells[column].kind
        return 0

    cdef void count_cells(self) noexcept:
        cdef Py_ssize_t column
        cdef Column* known
        cdef Moments* sizes
        self.columns.n_rows += 1
        for column in range(TIME_COLUMN + 1, self.columns.size()):
            known, sizes = self.columns.at(column), <Moments*>&self.columns.sizes[column, 0]
            if not self.cells[column].kind:
                continue
            known.n_cells += 1
            if known.n_cells >= 256 and not known.n_cells & (known.n_cells - 1):
                known.is_unique = 2 * known.n_values > known.n_cells
            if self.cells[column].kind & (NUMBER | DATE):
                add_recent_value(sizes, _signed_log(self._amount(column)), 1, SIZE_MEMORY)

    cdef Py_ssize_t reserve_tokens(self) except -1:
        """Return the most tokens that the row can have."""
        cdef Py_ssize_t room = 4 * self.columns.size() + self.n_characters
        if room > self._token_memory.shape[0]:
            self._token_memory = np.empty((capacity_for(room), sizeof(Token) // 8), np.uint64)
            self.tokens = <Token*>&self._token_memory[0, 0]
        return room

    cdef int write_tokens(self) except -1:
        cdef Py_ssize_t column, n = self.columns.size()
        cdef const Cell* cell
        cdef int64_t held
        self.reserve_tokens()
        self.n_tokens = 0
        self._add_combinations()
        self._add_clock(TIME_COLUMN, self.time)
        for column in range(TIME_COLUMN + 1, n):
            cell, held = self.cells + column, self.columns.at(column).held
            if not cell.kind:
                self._add(column, SIZE, 0, 1)
            elif cell.kind & TEXT or not (held | cell.kind) & (FRACTION | DATE):
                self._add(column, VALUE, cell.key, 1)
            if cell.kind & (NUMBER | DATE):
                self._add_number(column)
            if cell.kind & DATE:
                self._add_clock(column, cell.number)
            if cell.kind & TEXT and (held | cell.kind) & WORDS:
                self._add_words(column, self.texts[column])
        return 0

    cdef void write_features(self, double* features) noexcept:
        cdef Py_ssize_t column
        cdef double amount
        self._put_clock(features, TIME_COLUMN, self.time)
        for column in range(TIME_COLUMN + 1, self.columns.size()):
            if self.cells[column].kind & (NUMBER | DATE):
                amount = self._amount(column)
                self.columns.put(features, column, LOG_AMOUNT, 0, _signed_log(amount))
                amount = max(-LARGEST_FEATURE, min(amount, LARGEST_FEATURE))
                self.columns.put(features, column, AMOUNT, 0, amount)
            if self.cells[column].kind & TEXT and self.columns.at(column).n_values <= MANY_VALUES:
                # An arbitrary code tells a few categories apart before they have any history.
                self.columns.put(features, column, CODE, 0, mix(self.cells[column].key) >> 48)
            if self.cells[column].kind & DATE:
                self._put_clock(features, column, self.cells[column].number)

    cdef inline double _amount(self, Py_ssize_t column) noexcept:
        """A date counts as its distance from the row's time, in days."""
        cdef const Cell* cell = self.cells + column
        return (cell.number - self.time) / DAY if cell.kind & DATE else cell.number

    cdef void _put_clock(self, double* features, Py_ssize_t column, double time) noexcept:
        self.columns.put(features, column, HOUR, 0, _hour(time))
        self.columns.put(features, column, WEEKDAY, 0, _weekday(time))

    cdef inline void _add(self, Py_ssize_t column, int kind, uint64_t key, float amount) noexcept:
        cdef int group = column * N_TOKEN_KINDS + kind
        self.tokens[self.n_tokens] = Token(_salted(key, group), group, amount)
        self.n_tokens += 1

    cdef void _add_clock(self, Py_ssize_t column, double time) noexcept:
        self._add(column, HOUR_OF_DAY, <uint64_t>_hour(time), 1)
        self._add(column, DAY_OF_WEEK, <uint64_t>_weekday(time), 1)

    cdef void _add_number(self, Py_ssize_t column) noexcept:
        """Its size, to half an octave, is a category. Its logarithm also gets a slope."""
        cdef double amount = self._amount(column)
        cdef const Moments* sizes = <Moments*>&self.columns.sizes[column, 0]
        cdef double size = copysign(floor(2 * log2(fabs(amount))) + 4096, amount) if amount else 1
        self._add(column, SIZE, <int64_t>size, 1)
        if sizes.variance > 0:
            amount = (_signed_log(amount) - sizes.mean) / sqrt(sizes.variance)
            self._add(column, SLOPE, 0, max(-8, min(amount, 8)))

    cdef void _add_combinations(self) noexcept:
        cdef Py_ssize_t combination, column, n_members, n_before = 1
        cdef uint64_t key
        for combination in range(TIME_COLUMN):
            key = n_members = 0
            for column in range(TIME_COLUMN + 1, self.columns.size()):
                if self.columns.is_member(column, combination):
                    n_members += 1
                    key += _salted(self.cells[column].key, column) if self.cells[column].kind else 0
            if n_members > n_before:
                self._add(combination, VALUE, key, 1)
                n_before = n_members

    cdef void _add_words(self, Py_ssize_t column, str text) noexcept:
        """Each distinct word once, so that the text has length 1."""
        cdef Py_ssize_t i, start = 0, stop = 0, first = self.n_tokens, n = 0
        cdef uint64_t key
        cdef Token* words = self.tokens + first
        while _next_word(text, &start, &stop, &key):
            self._add(column, WORD, key, 1)
        qsort(words, self.n_tokens - first, sizeof(Token), _by_key)
        for i in range(self.n_tokens - first):
            if not n or words[i].key != words[n - 1].key:
                words[n] = words[i]
                n += 1
        for i in range(n):
            words[i].amount = 1 / sqrt(n)
        self.n_tokens = first + n

    cdef dict words(self, Py_ssize_t column):
        """The words of a cell by their tokens' keys."""
        cdef Py_ssize_t start = 0, stop = 0
        cdef uint64_t key
        cdef dict found = {}
        cdef str text = self.texts[column]
        while _next_word(text, &start, &stop, &key):
            found[_salted(key, column * N_TOKEN_KINDS + WORD)] = text[start:stop].lower()
        return found


cdef bint _is_plain_text(str text, bint is_named) except -1:
    """Whether it needs no Unicode normalisation, and cannot be a number."""
    return text.isascii() and (is_named or text[:1].isalpha() or text[len(text) - 1:].isalpha())


cdef dict _as_dict(x):
    if not isinstance(x, Mapping) and not hasattr(x, "to_dict"):
        raise TypeError(f"a row is a dict of cells by column, not a {type(x).__name__}")
    return dict(x.items())


cdef bint _next_word(str text, Py_ssize_t* start, Py_ssize_t* stop, uint64_t* key) noexcept:
    """Find and hash the next run of letters and digits from `stop` on, whatever its case."""
    cdef Py_ssize_t at = stop[0], n = len(text)
    cdef int width = PyUnicode_KIND(text)
    cdef void* data = PyUnicode_DATA(text)
    cdef Py_UCS4 letter
    key[0], start[0] = FNV_START, at
    while at < n:
        letter = PyUnicode_READ(width, data, at)
        if letter.isalnum() or letter >= FIRST_IDEOGRAPH:
            key[0] = (key[0] ^ <uint64_t>_lower(letter)) * FNV_PRIME
            at += 1
            if letter >= FIRST_IDEOGRAPH:
                break
        elif at > start[0]:
            break
        else:
            at = start[0] = at + 1
    stop[0] = at
    return at > start[0]


cdef extern from "Python.h":
    Py_UCS4 _lower "Py_UNICODE_TOLOWER" (Py_UCS4 letter) noexcept


cdef uint64_t _hash_text(str text) noexcept:
    """FNV-1a, which unlike Python's hash is the same in every process."""
    cdef uint64_t key = FNV_START
    cdef Py_UCS4 letter
    for letter in text:
        key = (key ^ <uint64_t>letter) * FNV_PRIME
    return key


cdef uint64_t _hash_whole(int64_t number) noexcept nogil:
    """That of its digits, so that 240, 240.0 and "240" are one id."""
    cdef uint64_t key = (FNV_START ^ c"-") * FNV_PRIME if number < 0 else FNV_START
    cdef int64_t rest = -number if number < 0 else number, place = 1
    while place * 10 <= rest:
        place *= 10
    while place:
        key = (key ^ <uint64_t>(c"0" + rest // place % 10)) * FNV_PRIME
        place //= 10
    return key


cdef inline uint64_t _salted(uint64_t key, uint64_t salt) noexcept nogil:
    return mix(key + mix(salt + 1))


cdef int _by_key(const void* a, const void* b) noexcept nogil:
    return ((<Token*>a).key > (<Token*>b).key) - ((<Token*>a).key < (<Token*>b).key)


cdef inline double _signed_log(double amount) noexcept nogil:
    return copysign(log1p(fabs(amount)), amount)


cdef inline double _hour(double time) noexcept nogil:
    return (time - DAY * floor(time / DAY)) / 3600


cdef inline double _weekday(double time) noexcept nogil:
    cdef double days = floor(time / DAY) + 3  # 1970 began on a Thursday
    return days - 7 * floor(days / 7)
