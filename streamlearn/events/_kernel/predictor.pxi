"""From an event's tokens and features to its answer, and from its label to better answers.

The effects score the tokens. That score is one more feature for the line, which mends it, and for
the trees. A regression's line has a second output: the size of the error, which scales intervals.
"""

cimport cython
from libc.math cimport fabs, log, sqrt
from libc.stdint cimport uint64_t

from streamlearn._core.moments cimport Moments, add_recent_value
from streamlearn._core.part cimport Part
from streamlearn._core.softmax cimport softmax

from streamlearn._core.layout import Array, Axis, Child, Real

cdef double BASE_MEMORY = 5000, NOISE_MEMORY = 500, LINE_MEMORY = 10_000  # labels
cdef double LINE_RIDGE = 60, LINE_THRESHOLD = 0.6
cdef double NARROWEST = 0.2  # of an expected error, over the mean one


@cython.final
cdef class Predictor(Part):
    cdef public double n_learned
    cdef public double[::1] counts  # of the recent labels, by class
    cdef public double[::1] target_moments, error_moments
    cdef public double[::1] means, base, scores, misses
    cdef public Effects effects
    cdef public Line line
    cdef public Trees trees
    cdef public Blend blend
    cdef public ErrorBars error_bars
    cdef Columns columns
    cdef Targets targets

    FIELDS = (
        Axis("inputs", "width"),
        Axis("fits", "n_fits"),
        Real("n_learned", 0),
        Array("counts", ("outputs",), low=0),
        Array("target_moments", (3,)),
        Array("error_moments", (3,), low=0),
        Array("means", ("outputs",), stored=False),
        Array("base", ("outputs",), stored=False),
        Array("scores", ("fits",), stored=False),
        Array("misses", ("fits",), stored=False),
        Child("effects"),
        Child("line"),
        Child("trees"),
        Child("blend"),
        Child("error_bars"),
    )

    def __init__(self, Columns columns, Values values, Targets targets, uint64_t seed):
        self.columns, self.targets = columns, targets
        self.effects, self.blend = Effects(values), Blend()
        self.line = Line(LINE_MEMORY, LINE_RIDGE, LINE_THRESHOLD, reach=1)
        self.trees = Trees(columns.features, targets.classifies, seed)
        self.error_bars = None if targets.classifies else ErrorBars()
        self.allocate()

    @property
    def width(self):
        return self.columns.features.width

    @property
    def n_fits(self):
        return max(self.targets.n_outputs, 2)

    cdef void refresh_base(self) noexcept nogil:
        """Work out `means`, those of the recent labels, and `base`, the same as scores."""
        cdef Py_ssize_t k, n = self.targets.n_outputs
        cdef double total = 1
        if n == 1:
            self.means[0] = self.base[0] = (<Moments*>&self.target_moments[0]).mean
            return
        for k in range(n):
            total += self.counts[k]
        for k in range(n):
            self.means[k] = (self.counts[k] + 1.0 / n) / total
            self.base[k] = log(self.means[k])

    cdef double answer(
        self, Py_ssize_t n_tokens, const Token* tokens, const int* rows, double* features,
        Answer* answers,
    ) noexcept nogil:
        """Fill `answers`, and the features that are scores. Return the size of error expected."""
        cdef Py_ssize_t k, n = self.targets.n_outputs
        cdef double* scores = &self.scores[0]
        cdef double deviation = sqrt((<Moments*>&self.target_moments[0]).variance)
        cdef double typical_error = (<Moments*>&self.error_moments[0]).mean, spread
        self._score_tokens(n_tokens, tokens, rows, features, answers)
        self.line.score(self.columns.features.width, features, max(n, 2), scores)
        for k in range(n):
            answers[k].parts[1] = answers[k].parts[0] + scores[k]
        spread = max(scores[1], NARROWEST * typical_error) or 1
        self.trees.score(features, scores)
        for k in range(n):
            answers[k].base = self.base[k]
            answers[k].parts[2] = scores[k] - self.base[k] if n > 1 else scores[k] * deviation
            answers[k].given = self.blend.score(answers + k)
        return spread

    cdef void _score_tokens(
        self, Py_ssize_t n_tokens, const Token* tokens, const int* rows, double* features,
        Answer* answers,
    ) noexcept nogil:
        """The score of all tokens is a feature, and so is that of each cell's words."""
        cdef Py_ssize_t k, first = 0, last, n = self.targets.n_outputs
        cdef double* scores = &self.scores[0]
        for k in range(n):
            answers[k].parts[0] = self.effects.levels[k]
        while first < n_tokens:
            last = first + 1
            while last < n_tokens and tokens[last].group == tokens[first].group:
                last += 1
            for k in range(n):
                scores[k] = 0
            self.effects.add_scores(last - first, tokens + first, rows + first, n, scores)
            for k in range(n):
                answers[k].parts[0] += scores[k]
            if kind_of(tokens + first) == WORD:
                self._put_scores(features, column_of(tokens + first))
            first = last
        for k in range(n):
            scores[k] = answers[k].parts[0] + self.base[k]
        self._put_scores(features, TIME_COLUMN)

    cdef void _put_scores(self, double* features, Py_ssize_t column) noexcept nogil:
        cdef Py_ssize_t k, shown, n = self.targets.n_outputs
        cdef double centre = 0
        for k in range(n if n > 1 else 0):
            centre += self.scores[k] / n
        for shown in range(self.columns.n_shown):
            k = shown_output(n, shown)
            self.columns.put(features, column, SCORE, shown, self.scores[k] - centre)

    cdef void learn(self, Event event, const int* rows, const double* features) noexcept:
        cdef Py_ssize_t n_tokens = event.n_tokens(), n_answers = event.n_answers()
        cdef const Token* tokens = event.token_array()
        cdef const Answer* answers = event.answer_array()
        cdef Py_ssize_t n = self.targets.n_outputs
        with nogil:
            self.n_learned += 1
            if n == 1 and self.n_learned == 1:
                self._count(event.target, event.weight)
            self.refresh_base()
            self._judge(event, n_answers, answers)
            self.effects.learn(
                n_tokens, tokens, rows, n, &self.base[0], event.target, event.weight, self._noise()
            )
            self._teach_line(event, n_answers, answers, features)
            self._count(event.target, event.weight)
            self.trees.learn(features, event.target, event.weight)

    cdef void _count(self, double target, double weight) noexcept nogil:
        cdef Py_ssize_t k
        cdef Moments* moments = <Moments*>&self.target_moments[0]
        if self.targets.classifies:
            for k in range(self.targets.n_outputs):
                self.counts[k] *= 1 - (self.counts[k] > 1e-9) / BASE_MEMORY
            self.counts[<Py_ssize_t>target] += weight
        else:
            add_recent_value(moments, target, weight, BASE_MEMORY)
            self.trees.rescale(moments.mean, sqrt(moments.variance))

    cdef double _noise(self) noexcept nogil:
        """The mean squared error of a number, which puts its loss on the log loss's scale."""
        cdef const Moments* errors = <Moments*>&self.error_moments[0]
        return 1 if self.targets.classifies else errors.mean ** 2 + errors.variance

    cdef inline double _error(self, Event event, const Answer* answers) noexcept nogil:
        """That of a number. An answer given before any label says nothing of the model."""
        return event.target - (answers.given if event.experience else self.base[0])

    cdef void _judge(self, Event event, Py_ssize_t n_answers, const Answer* answers) noexcept nogil:
        """An answer speaks for today's model as far as it had today's experience."""
        cdef double weight = event.weight * (event.experience / self.n_learned) ** 2, error
        cdef Moments* errors = <Moments*>&self.error_moments[0]
        if self.targets.classifies:
            if event.target < n_answers:
                self.blend.learn(n_answers, answers, event.target, weight)
            return
        error = self._error(event, answers)
        add_recent_value(errors, fabs(error), 1, NOISE_MEMORY)
        if event.experience and errors.mean:
            self.blend.learn(1, answers, event.target, weight / self._noise())
        if event.experience:
            self.error_bars.learn(event, error, self.n_learned - event.experience)

    cdef double _unexplained(self) noexcept nogil:
        """The share of a number's variance that the line misses, which a ridge should go by."""
        cdef double variance = (<Moments*>&self.target_moments[0]).variance
        return min((<Moments*>&self.line.misses[0, 0]).variance / variance, 1) if variance else 1

    cdef void _teach_line(
        self, Event event, Py_ssize_t n_answers, const Answer* answers, const double* features
    ) noexcept nogil:
        """For classes this is a step of reweighted least squares, with one curvature for all."""
        cdef Py_ssize_t k, n = self.targets.n_outputs, width = self.columns.features.width
        cdef double* misses = &self.misses[0]
        cdef double curvature = 1
        self.line.score(width, features, max(n, 2), &self.scores[0])
        for k in range(n):
            misses[k] = self.base[k] + self.scores[k]
            misses[k] += answers[k].parts[0] if k < n_answers else 0
        expect(n, misses)
        if n == 1:
            misses[1] = fabs(self._error(event, answers)) - self.scores[1]
            self.line.ridge = LINE_RIDGE * self._unexplained()
        else:  # the floor bounds the step that a surprise can cause
            curvature -= dot(n, misses, misses)
            curvature = max(curvature, 0.1 * (1 - misses[<Py_ssize_t>event.target]), 1e-3)
        for k in range(n):
            misses[k] = (share_of(n, event.target, k) - misses[k]) / curvature
        curvature *= event.weight
        self.line.learn(width, features, max(n, 2), &self.scores[0], misses, curvature)
