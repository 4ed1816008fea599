"""The forms that learn one model side by side, and the choice of the one that answers."""

cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.linear_model._sparse.contest cimport Contest
from streamlearn.linear_model._sparse.correlations cimport Correlations
from streamlearn.linear_model._sparse.covariance_form cimport CovarianceForm
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.linear_model._sparse.gradient_form cimport GradientForm
from streamlearn.linear_model._sparse.tracker cimport LARGEST_LOSS
from streamlearn.optim._losses cimport Loss

import numpy as np

from streamlearn.linear_model._sparse.pooling import hand_over, pool
from streamlearn.penalties import _protocol as protocol

# The first form answers unless, over about this many rows, it is this many standard errors worse.
cdef double RECENT = 200, ERRORS = 1.5


@cython.final
cdef class Rivals:
    """There is a form for each memory: of the given `kind` while it fits, and then FTRL.

    A classifier that may choose runs both from the start. FTRL follows a drifting stream from row
    to row, where the covariance form gives the best fit to all of its past.

    After an exception the forms may lag behind the indexes, until `follow` is called.
    """

    def __init__(self, settings, kind, NameIndex features, NameIndex outputs):
        self.settings, self.kind, self.features, self.outputs = settings, kind, features, outputs
        if settings.exclusive:
            self.of_classes = settings.new_loss(True)
        if "inputs" in protocol.learned_axes(settings.penalty):
            self.of_inputs = Correlations(features, settings.memories[0])
        if "outputs" in protocol.learned_axes(settings.penalty):
            self.of_outputs = Correlations(outputs, settings.memories[0])
        kinds = [kind or GradientForm]
        if kind and settings.solver == "auto" and not settings.regression:
            kinds.append(GradientForm)
        _reserve_outputs(self, 1)
        _use(self, [_new_form(self, k, memory) for memory in settings.memories for k in kinds])

    def blank(self):
        """New rivals that have learned nothing, with the same room."""
        cdef Rivals blank = Rivals(
            self.settings, self.kind if self.has_covariances else None, self.features, self.outputs
        )
        blank.kind = self.kind
        blank.follow()
        return blank

    def correlations(self):
        both = {"inputs": self.of_inputs, "outputs": self.of_outputs}
        return {axis: kept for axis, kept in both.items() if kept is not None}

    # Growing

    cdef int follow(self) except -1:
        cdef Py_ssize_t i, width = self.features.width, n_outputs = self.outputs.width
        cdef Form form = self.forms[len(self.forms) - 1]
        if form.width == width and form.n_outputs == n_outputs:
            return 0
        if n_outputs > self.scores.shape[0]:
            _reserve_outputs(self, 2 * n_outputs)
        if self.of_inputs is not None:
            self.of_inputs.reserve()
        if self.of_outputs is not None:
            self.of_outputs.reserve()
        for i, form in enumerate(self.forms):
            if form.width < width or form.n_outputs < n_outputs:
                self.forms[i] = form = form.resized(width, n_outputs)
                self.addresses[i], self.form = <Py_ssize_t><void*>form, self.forms[self.chosen]
        return 0

    cdef int make_room(self, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        """Give up the covariances if they may be, and cannot grow to this size."""
        if self.has_covariances and self.settings.solver == "auto":
            if not self.forms[0].fits(width, self.forms[0].n_matrices(n_outputs)):
                self.give_up_covariances()
        return 0

    def give_up_covariances(self):
        forms = [form for form in self.forms if isinstance(form, GradientForm)]
        _use(self, forms or [_as_gradient_form(self, form) for form in self.forms])

    cdef bint is_ready(self, const double* y) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.addresses.shape[0]):
            if not (<Form><void*>self.addresses[i]).is_ready(y):
                return False
        return True

    cdef int prepare(self, const double[::1] y) except -1:
        cdef Form form = self.forms[0]
        if self.settings.solver == "auto" and isinstance(form, CovarianceForm):
            if not form.fits(form.width, form.n_matrices_after(y)):
                self.give_up_covariances()
        for form in self.forms:
            form.prepare(&y[0])
        return 0

    def forget(self, slots):
        slots = np.ascontiguousarray(slots, np.intp)
        for form in self.forms:
            form.forget(slots)
        if self.of_inputs is not None:
            self.of_inputs.moments.forget(slots)

    # Learning

    cdef void restart(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.addresses.shape[0]):
            (<Form><void*>self.addresses[i]).restart(slot)
        if self.of_inputs is not None and slot < self.of_inputs.moments.n_inputs:
            self.of_inputs.moments.restart(slot)

    cdef void learn(self, Row row, const double* y, double weight) noexcept nogil:
        """Leave a regression's `predictions` of before. `choose` must follow."""
        cdef Py_ssize_t i, k, chosen = self.chosen
        cdef void* form
        if self.addresses.shape[0] > 1:
            _judge(self, row, y, weight)
        if self.of_inputs is not None:
            self.of_inputs.add(row, weight)
        if self.of_outputs is not None:
            self.of_outputs.add_targets(y, self.of_classes is not None, weight)
        for i in range(self.addresses.shape[0]):
            form = <void*>self.addresses[i]
            (<Form>form).learn(row, y, weight, &self.scores[0])
            for k in range(self.outputs.width if i == chosen and self.of_classes is None else 0):
                self.predictions[k] = (<Form>form).loss.respond(k, self.scores[k])

    cdef void choose(self) noexcept:
        self.form = self.forms[self.chosen]

    def covariance_form(self):
        """That of the memory in use, or None."""
        if self.has_covariances:
            return self.forms[self.chosen - isinstance(self.form, GradientForm)]

    def prefer_covariances(self):
        """Have the covariance form of the same memory answer, and begin the contest again."""
        if self.has_covariances and isinstance(self.form, GradientForm):
            self.contest = Contest(len(self.forms))
            self.chosen, self.rows_judged = self.chosen - 1, 0
            self.choose()

    cdef bint is_due(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.addresses.shape[0]):
            if (<Form><void*>self.addresses[i]).is_due():
                return True
        return (
            self.unshared
            or self.of_inputs is not None and self.of_inputs.is_due()
            or self.of_outputs is not None and self.of_outputs.is_due()
        )

    cdef int refresh(self) except -1:
        cdef Form form
        if self.unshared:
            _share_correlations(self)
        for form in self.forms:
            if form.is_due():
                form.refresh()
        return _renew_correlations(self, False)

    def renew_correlations(self):
        _renew_correlations(self, True)

    # Copies

    def merged(self, list others):
        """New rivals with all that these copies have added. Each comes with its slots and outputs.

        The indexes have all the names already, and these rivals have yet to follow them.
        """
        cdef Rivals other, whole = Rivals(self.settings, self.kind, self.features, self.outputs)
        everyone = [self] + [entry[0] for entry in others]
        exact = all([other.has_covariances for other in everyone])
        exact = exact and _fit_together(whole, [other.forms[0] for other in everyone])
        for axis, kept in whole.correlations().items():
            at = 1 if axis == "inputs" else 2
            theirs = [(entry[0].correlations()[axis], entry[at]) for entry in others]
            kept.merge(self.correlations()[axis].moments, theirs)
        if not exact:
            for other in [whole, *everyone]:
                other.give_up_covariances()
        forms = []
        for i, base in enumerate(self.forms):
            placed = [(entry[0].forms[i], *entry[1:]) for entry in others]
            forms.append(_merged_form(whole, base, whole.forms[i], placed))
        _use(whole, forms)
        whole.contest = whole.contest.pooled([other.contest for other in everyone[1:]])
        whole.rows_judged = max([other.rows_judged for other in everyone])
        whole.chosen = whole.contest.winner(ERRORS, ERRORS)
        _reserve_outputs(whole, self.outputs.width + 1)
        whole.choose()
        return whole

    def dump(self):
        forms = [
            form.dump() | {
                "covariance": not isinstance(form, GradientForm),
                "forgetting": form.settings.forgetting,
                "width": form.width,
                "n_outputs": form.n_outputs,
            }
            for form in self.forms
        ]
        return {
            "forms": {str(i): form for i, form in enumerate(forms)},
            "contest": self.contest.dump() | {"chosen": self.chosen, "rows": self.rows_judged},
            "correlations": {axis: kept.dump() for axis, kept in self.correlations().items()},
        }

    def load(self, fields):
        for axis, kept in self.correlations().items():
            kept.load(fields.section("correlations").section(axis))
        _reserve_outputs(self, self.outputs.width + 1)
        if fields.version == 1:
            form = _loaded_form(
                self, fields, fields.section("form"), self.settings.memories[0],
                self.features.width, self.outputs.width,
            )
            _use(self, [form])
            return
        forms, stored = [], fields.section("forms")
        for i in range(max(len(fields.raw("forms")), 1)):
            own = stored.section(str(i))
            width = own.integer("width", 0, self.features.width)
            n_outputs = own.integer("n_outputs", 0, self.outputs.width)
            memory = own.real("forgetting", 1e-300, 1)
            if len(self.settings.memories) == 1:
                memory = self.settings.memories[0]
            forms.append(_loaded_form(self, own, own, memory, width, n_outputs))
        last = forms[len(forms) - 1]
        in_turn = all([f.width >= last.width and f.n_outputs >= last.n_outputs for f in forms])
        fields.require(in_turn, "forms", "differ in size")
        _use(self, forms)
        self.contest.load(fields.section("contest"))
        self.chosen = fields.section("contest").integer("chosen", 0, len(forms) - 1)
        self.rows_judged = fields.section("contest").real("rows", 0)
        self.choose()


cdef int _reserve_outputs(Rivals self, Py_ssize_t n) except -1:
    self.scores, self.gradient, self.predictions = np.zeros((3, n))
    return 0


cdef Form _new_form(Rivals self, kind, double forgetting):
    settings = self.settings._replace(forgetting=forgetting)
    cdef Form form = kind(settings, self.features, self.outputs)
    if kept := self.correlations():
        form.set_correlations({axis: kept[axis].latest for axis in kept})
    return form


cdef Form _loaded_form(
    Rivals self, header, fields, double forgetting, Py_ssize_t width, Py_ssize_t n_outputs
):
    if header.flag("covariance"):
        fits = self.kind is not None and len(self.features) == self.features.width
    else:
        fits = self.settings.solver in ("auto", "ftrl")
    header.require(fits, "covariance", "does not fit the solver")
    cdef Form form = _new_form(
        self, self.kind if header.flag("covariance") else GradientForm, forgetting
    )
    form.load(fields, width, n_outputs)
    return form


cdef int _use(Rivals self, list forms) except -1:
    """The contest begins again if the number of forms has changed."""
    cdef Py_ssize_t[::1] addresses = np.array([<Py_ssize_t><void*>form for form in forms], np.intp)
    cdef double[::1] losses = np.zeros(len(forms))
    if self.forms is None or len(forms) != len(self.forms):
        self.contest, self.chosen, self.rows_judged = Contest(len(forms)), 0, 0
    self.forms, self.addresses, self.losses = forms, addresses, losses
    self.has_covariances = not isinstance(forms[0], GradientForm)
    self.choose()
    return 0


cdef Form _as_gradient_form(Rivals self, old):
    cdef Form form = _new_form(self, GradientForm, old.settings.forgetting)
    form = form.resized(old.width, old.n_outputs)
    if old.has_weights:
        hand_over(old, form)
    return form


cdef void _judge(Rivals self, Row row, const double* y, double weight) noexcept nogil:
    cdef Py_ssize_t i, n = self.outputs.width
    cdef void* first = <void*>self.addresses[0]
    cdef void* loss = <void*>(<Form>first).loss
    cdef double most = 1e100
    if self.of_classes is not None:
        loss, most = <void*>self.of_classes, LARGEST_LOSS
    if not (<Form>first).weight_seen > 0:
        return
    for i in range(self.addresses.shape[0]):
        (<Form><void*>self.addresses[i]).score(row, &self.scores[0])
        self.losses[i] = (<Loss>loss).evaluate(n, &self.scores[0], y, &self.gradient[0], True)
        self.losses[i] = max(self.losses[i], 0) if self.losses[i] < most else most
    weight *= ((<Form>first).rows_seen + 1) / ((<Form>first).weight_seen + weight)
    self.rows_judged += 1
    self.contest.record(&self.losses[0], weight, 1 - max(4 / (self.rows_judged + 4), 1 / RECENT))
    self.chosen = self.contest.winner(ERRORS, ERRORS)


cdef int _renew_correlations(Rivals self, bint even_if_recent) except -1:
    cdef Correlations kept
    for kept in self.correlations().values():
        if even_if_recent or kept.is_due():
            kept.renew()
            self.unshared = True
    return _share_correlations(self) if self.unshared else 0


cdef int _share_correlations(Rivals self) except -1:
    latest = {axis: kept.latest for axis, kept in self.correlations().items()}
    for form in self.forms:
        form.set_correlations(latest)
    self.unshared = False
    return 0


cdef bint _fit_together(Rivals whole, list forms) except -1:
    """Whether the merged covariances of a base and its copies, or their kept rows, have room."""
    first, width = whole.forms[0], whole.features.width
    if not isinstance(first, CovarianceForm):
        return True
    n = max([form.n_matrices(form.n_outputs) for form in forms])
    n = max(n, first.n_matrices(whole.outputs.width))
    n_rows = forms[0].count + sum([form.count - forms[0].count for form in forms])
    if all([form.room_for_rows() for form in forms]):
        return first.fits(width, n, n_rows)
    return width <= min(first.widest_covariances(n), whole.settings.max_features)


cdef Form _merged_form(Rivals whole, Form base, Form blank, list placed):
    cdef Py_ssize_t width = whole.features.width, n_outputs = whole.outputs.width
    cdef Form form = base if isinstance(base, GradientForm) else blank
    if kept := whole.correlations():
        form.set_correlations({axis: kept[axis].latest for axis in kept})
    form = form.resized(width, n_outputs)
    if n_outputs and isinstance(form, GradientForm):
        pool(form, [entry for entry in placed if entry[0].n_outputs])
    elif n_outputs:
        form.merge(base, placed)
    return form
