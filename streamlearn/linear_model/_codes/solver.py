"""Sparse models of a code's bits, trained together through its decoder, and the code's learning."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from streamlearn._core import layout
from streamlearn._core.fields import Fields
from streamlearn._core.index import NameIndex
from streamlearn.linear_model._codes import codebook
from streamlearn.linear_model._codes.code_steps import (
    MOST_ENTRIES,
    CodeSteps,
    Decoder,
    learn_columns,
)
from streamlearn.linear_model._codes.codebook import Code, Taxonomy
from streamlearn.linear_model._solvers.gradient import GradientSolver, summed
from streamlearn.linear_model._solvers.interface import BaseSolver, Copy
from streamlearn.linear_model._solvers.settings import Settings
from streamlearn.linear_model._solvers.solver import RowStore, Solver, commit
from streamlearn.optim._batch import Array

# Every bit moves a class's score, so longer codes take shorter steps.
PACE, CURVATURE = 0.6, 0.003
LEVEL = 0.1  # of the automatic strength; a classifier's own costs a point of accuracy on text
REHEARSALS = 2  # of recent rows, after each new one: a point or two of accuracy in one pass
MORE_BITS = 8  # the fewest that are added when the classes have outgrown the code
MOST_BITS = 10_000
# Without a taxonomy, a code is learned from so many first rows, and afresh as they grow fourfold.
FIRST_CODE, LAST_CODE = 16, 4096


class BitModels(GradientSolver):
    """FTRL with a column for each bit, whose loss is the decoder."""

    FIELDS = (*GradientSolver.FIELDS, layout.Flag("weighs_as_words"))

    loss: Decoder
    most_outputs = MOST_BITS

    def __init__(self, settings: Settings, features: NameIndex, code: Code | None = None) -> None:
        super().__init__(settings._replace(exclusive=False), features, None)
        self.weighs_as_words, self.learns_rate, self.level = True, False, LEVEL
        self.loss = Decoder(np.zeros((0, 0), np.int8), ())
        if code is not None:
            self.use(Decoder(code, np.zeros(len(code))))

    def use(self, decoder: Decoder) -> None:
        """Go on with this code, which may have more bits."""
        n = decoder.n_bits
        self.make_room(n)
        commit((self.widen, n, n), (setattr, self, "loss", decoder), *self._pacing(n))

    def _pacing(self, n_bits: int) -> list[tuple[Any, ...]]:
        pace = PACE / math.sqrt(max(n_bits, 1))
        return [(setattr, self, "pace", pace), (setattr, self, "curvature", CURVATURE * n_bits)]

    def after_load(self, fields: Fields) -> int:
        fields.require(self.loss.n_bits == self.n_columns, "loss", "has the wrong length")
        commit(*self._pacing(self.n_columns))
        return super().after_load(fields)

    def add_classes(self, n_classes: int) -> None:
        """They have no codewords yet."""
        self.loss.grow("classes", n_classes)
        self.loss.n_classes = max(n_classes, self.loss.n_classes)

    def invent(self, k: int, scores: Array, n_bits: int, rng: np.random.Generator) -> None:
        """Give a class a codeword near that of the best score. The code may grow to `n_bits`."""
        n, width = self.loss.n_classes, self.n_columns
        code = np.asarray(self.loss.code)[:n, :width]
        is_coded = np.count_nonzero(code, axis=1) > 0
        if lengthens := n_bits - width >= MORE_BITS:
            more = codebook.random_entries((n, n_bits - width), rng)
            code = np.hstack([code, more * is_coded[:, None]])
        word = codebook.codeword_near(
            code[np.argmax(np.where(is_coded, scores, -np.inf))], code, rng
        )
        word[0] = word[0] if word.any() else 1
        if lengthens:
            code[k] = word
            self.use(Decoder(code, self.loss.parts()[1]))
        else:
            self.loss.set_codeword(k, word)


class CodeSolver(BaseSolver, CodeSteps):
    """The work on a new code is spread over the last eighth of the rows before it is `due`.

    In the first half of those, the `draft` is learned from the rows before them. In the second,
    its bit models, the `successor`, learn all the first rows. How far each has come depends on the
    count of rows alone, and what is drawn depends on the seed and that count.
    """

    FIELDS = (
        *Solver.FIELDS,
        layout.Seed("seed"),
        layout.Integer("due", 3, 4 * LAST_CODE),
        layout.Integer("n_drafted"),
        layout.Value("stages"),
        *map(layout.Child, ("bits", "first_rows", "successor")),
    )

    bits: BitModels

    def __init__(
        self,
        settings: Settings,
        features: NameIndex,
        outputs: NameIndex,
        *,
        n_bits: int | None,
        taxonomy: Taxonomy | None,
        seed: int,
    ) -> None:
        super().__init__(settings, features, outputs)
        self.set_layout(0)
        self.n_bits, self.taxonomy, self.seed = n_bits, taxonomy, seed
        self.listed = {label: i for i, label in enumerate(taxonomy or ())}
        self.book: Code | None = None  # the taxonomy's code, which is learned at the first row
        self.draft: Code | None = None
        self.successor: BitModels | None = None
        self._profiles: Any = None
        self.due, self.n_drafted, self.correlations = FIRST_CODE, 0, {}
        self.next_work = self._start + 1
        self.first_rows = None if taxonomy else RowStore()
        code = np.zeros((0, self._bits_for(len(self.listed))), np.int8)
        self.bits = BitModels(settings, features, code)

    @property
    def table(self) -> Any:
        return self.bits.table

    @property
    def _start(self) -> int:
        return self.due - max(self.due // 8, 2)

    def _bits_for(self, n_classes: int) -> int:
        return self.n_bits or codebook.default_bits(n_classes)

    def _rng(self, *moment: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *moment])

    def layout_for(self, n_outputs: int) -> tuple[bool, int, int]:
        return False, 0, n_outputs

    @property
    def stages(self) -> dict[str, Any]:
        """Which of the parts that come and go are there, and the two codes among them."""
        codes = {"book": self.book, "draft": self.draft}
        return {name: code.copy() for name, code in codes.items() if code is not None} | {
            "has_first_rows": self.first_rows is not None,
            "has_successor": self.successor is not None,
        }

    @stages.setter
    def stages(self, fields: Fields) -> None:
        stages = fields.section("stages")
        self.book, self.draft = (
            stages.array(name, (None, self.n_bits), np.int8, low=-1, high=1)
            if name in stages
            else None
            for name in ("book", "draft")
        )
        self.first_rows = RowStore() if stages.flag("has_first_rows") else None
        self.bits = BitModels(self.settings, self.features)
        if stages.flag("has_successor"):
            self.successor = BitModels(self.settings, self.features)

    def after_load(self, fields: Fields) -> int:
        n_bits, n, successor = self.bits.n_columns, self.n_outputs, self.successor
        fits = self.bits.loss.n_classes == n and 0 < n_bits == (self.n_bits or n_bits)
        fields.require(fits, "bits", "do not fit the classes")
        fits = self.book is None or self.book.shape == (len(self.listed), n_bits)
        fields.require(fits, "book", "does not fit the taxonomy")
        if self.first_rows is not None:
            self.first_rows.check(fields, self.width, n)
        count = -1 if self.first_rows is None else self.first_rows.count
        if successor is not None:
            fits = successor.n_rows <= count and successor.loss.n_classes <= n
            fields.require(fits and successor.n_columns, "successor", "does not fit")
        if self.draft is not None:
            fits = count > self._start and self.draft.shape == self._blank_draft().shape
            fields.require(fits and self.n_drafted <= self.draft.shape[1], "draft", "does not fit")
        self.next_work = 0
        return super().after_load(fields)

    # Classes

    def with_outputs(self, n_outputs: int) -> Self:
        if self.taxonomy and self.book is None:
            profiles, rng = codebook.taxonomy_profiles(self.taxonomy), self._rng(0, 0)
            code = codebook.learn_code(profiles, self.bits.n_columns, rng)
            self.book = codebook.distinct(code, rng)
        decoder = self.bits.loss
        decoder.grow("classes", n_outputs)
        places = {
            k: self.listed.get(self.outputs.name(k)) for k in range(self.n_outputs, n_outputs)
        }
        book: Any = self.book  # which is there if any class has a place
        commit(
            *[(decoder.set_codeword, k, book[i]) for k, i in places.items() if i is not None],
            (setattr, decoder, "n_classes", n_outputs),
            (setattr, self, "n_outputs", n_outputs),
            (setattr, self, "n_columns", n_outputs),
        )
        return self

    def prepare(self, y: Array, n_entries: int, scores: Array) -> None:
        if self.first_rows is not None:
            self.first_rows.make_room(n_entries)
        if not self.bits.loss.has_codeword(k := int(y[0])):
            n_bits = 0 if self.taxonomy else self._bits_for(self.n_outputs)
            self.bits.invent(k, scores, n_bits, self._rng(self.n_rows, k))

    def codewords(self) -> dict[Any, Code]:
        return dict(
            zip(self.outputs.names(), self.bits.loss.parts()[0][self.outputs.slots()], strict=True)
        )

    def forget(self, slots: Any) -> None:
        self._keep_code()  # the first rows speak of the slots
        self.bits.forget(slots)

    # Learning the code

    def refresh(self) -> None:
        self.bits.refresh()
        if (rows := self.first_rows) is None:
            return
        if rows.n_entries > MOST_ENTRIES and rows.count <= self._start:
            self.due = min(self.due, rows.count * 8 // 7 + 3)
        span, done = self.due - self._start, rows.count - self._start
        if done > 0 and self.successor is None:
            self._draft_code(min(2 * done / span, 1))
        if self.successor is not None:
            self._teach(self.successor, min(rows.count * (2 * done - span) // span, rows.count))
        if rows.count >= self.due:
            self._switch()
        self.next_work = max(rows.count, self._start) + 1

    def _blank_draft(self) -> Code:
        n = int(np.max(self.first_rows.classes[: self._start])) + 1
        return np.zeros((n, self._bits_for(n)), np.int8)

    def _draft_code(self, share: float) -> None:
        """Up to this share of its columns."""
        code = self._blank_draft() if self.draft is None else self.draft.copy()
        stop = math.ceil(share * code.shape[1])
        if stop > self.n_drafted:
            rng = self._rng(self.due, 1, stop)
            learn_columns(self._class_profiles(len(code)), code, self.n_drafted, stop, rng)
            commit((setattr, self, "draft", code), (setattr, self, "n_drafted", stop))
        if stop == code.shape[1]:
            code = codebook.distinct(code, self._rng(self.due, 1, 0))
            successor = BitModels(self.settings, self.features, code)
            self.forget_room()
            self.successor = successor

    def _class_profiles(self, n_classes: int) -> Any:
        """They are kept until more values count as missing."""
        store, n = self.first_rows, self._start
        ends = np.append(0, store.ends[:n])
        values = np.array(store.values[: ends[-1]])
        key = self.due, int(np.isnan(values).sum())
        if self._profiles is None or self._profiles[0] != key:
            slots = np.array(store.slots[: ends[-1]])
            rows = sparse.csr_array((values, slots, ends), (n, slots.max(initial=0) + 1))
            classes = np.asarray(store.classes)[:n].astype(np.intp)
            self._profiles = key, codebook.sample_profiles(rows, classes, n_classes)
        return self._profiles[1]

    def _teach(self, successor: BitModels, stop: int) -> None:
        while successor.n_rows < stop:
            successor.refresh()
            k = int(self.first_rows.classes[successor.n_rows])
            successor.add_classes(self.n_outputs)
            if not successor.loss.has_codeword(k):  # it came too late for the draft
                scores = self.scores_of_first_row(successor, successor.n_rows)
                successor.invent(k, scores, 0, self._rng(self.due, 0, k))
            self.replay(successor, stop)

    def _switch(self) -> None:
        """Go on with the successor, and turn to the next code if there is one."""
        rows, successor = self.first_rows, self.successor
        assert successor is not None
        successor.add_classes(self.n_outputs)
        successor.refresh()
        is_last = rows.count >= LAST_CODE or rows.n_entries > MOST_ENTRIES
        self._keep_code(
            (setattr, self, "bits", successor),
            (setattr, self, "due", min(4 * self.due, 4 * LAST_CODE)),
            (setattr, self, "first_rows", None if is_last else rows),
        )

    def _keep_code(self, *then: tuple[Any, ...]) -> None:
        """Drop all work on another code."""
        gone = ("first_rows", "successor", "draft", "_profiles")
        commit(
            *[(setattr, self, name, None) for name in gone], (setattr, self, "n_drafted", 0), *then
        )

    # Copies

    def check_mergeable(self, others: Sequence[Self]) -> None:
        words = self.codewords()
        for other in others:
            for label, word in other.codewords().items():
                agreed = np.array_equal(words.setdefault(label, word), word)
                if not agreed or other.first_rows is not None or not (self.taxonomy or self.n_rows):
                    raise NotImplementedError(
                        "these OutputCodeClassifier models cannot be merged, because their "
                        "codes differ: give a taxonomy, or copy one that is past its warm-up"
                    )

    def merged(self, copies: Sequence[Copy], n_outputs: int) -> Self:
        if not (copies := [copy for copy in copies if copy.solver.n_rows]):
            return self.with_outputs(n_outputs)
        self.book = copies[0].solver.book
        self.with_outputs(n_outputs)._keep_code()
        code, before = self.bits.loss.parts()
        counts = before.copy()
        for own, _, classes in copies:
            code[classes], theirs = own.bits.loss.parts()
            counts[classes] += theirs - before[classes]
        self.bits.use(Decoder(code, np.maximum(counts, 0)))
        bits = np.arange(code.shape[1])
        self.bits.pool([Copy(own.bits, slots, bits) for own, slots, _ in copies])
        for name in ("n_rows", "rows_seen", "weight_seen"):
            setattr(self, name, summed(self, [copy.solver for copy in copies], name))
        return self
