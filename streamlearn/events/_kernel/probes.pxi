"""Questions about a model that change nothing: what its explanations and checks are made from."""

from libc.math cimport NAN

import numpy as np

from streamlearn._core.fields import Fields


def rehearse(EventState state, list rows, list labels):
    """Raise what learning these would raise, naming the row."""
    cdef Columns columns = Columns(state.columns.names[0], (), ())
    cdef Reader reader = Reader(columns)
    columns.named = state.columns.named
    with state.lock:
        columns.load(Fields(state.columns.dump()))
        if state.targets.classifies:
            state.targets.check_room(len(set(labels).union(state.targets.classes.names())))
    for number, x in enumerate(rows):
        try:
            reader.read(x)
        except (TypeError, ValueError) as refusal:
            raise type(refusal)(f"in row {number}, {refusal}") from None
        reader.admit(x)


def describe_columns(EventState state):
    """The names, the table of `Column` structs, and each feature's column and kind."""
    cdef Columns columns = state.columns
    with state.lock:
        return (
            list(columns.names),
            np.array(columns.table[:columns.size()]),
            np.array(columns.feature_columns[:columns.features.width]),
            np.array(columns.feature_kinds[:columns.features.width]),
            [
                [columns.is_member(column, combination) for column in range(columns.size())]
                for combination in range(TIME_COLUMN)
            ],
        )


def past_cases(EventState state):
    """The latest learned events, oldest first, and their labels."""
    with state.lock:
        cases = list(state.ledger.cases)
        return cases, [state.targets.label(case.target) for case in cases]


def open_times(EventState state):
    with state.lock:
        return {key: event.moment for key, event in state.ledger.by_key.items()}


def open_time(EventState state, key):
    with state.lock:
        return state.ledger.by_key[key].moment


def examine(EventState state, x):
    """A row's event and answer, its values' histories by column, and its words' scores."""
    cdef dict histories = {}, words = {}
    cdef Py_ssize_t i, column
    cdef const Token* token
    with state.lock:
        state.reader.read(x)
        event = state._answer()
        for i in range(event.n_tokens()):
            token = event.token_array() + i
            column = column_of(token)
            if kind_of(token) == VALUE:
                histories[column] = _history(state, state.rows[i])
            elif kind_of(token) == WORD:
                if column not in words:
                    words[column], spellings = {}, state.reader.words(column)
                scores = _word_scores(state, token, &state.rows[i])
                words[column][spellings[token.key]] = scores
        return event, state._told(event, False), histories, words


cdef tuple _history(EventState state, Py_ssize_t row):
    """How many events a value has had, and its latest labels."""
    if row == VACANT:
        return 0, []
    cdef const Tally* tally = state.values.tally(row)
    recent = state.values.recent[row, :min(tally.n_labels, N_RECENT)]
    return tally.n_events, [state.targets.label(target) for target in recent]


cdef object _word_scores(EventState state, const Token* token, const int* row):
    cdef double[::1] scores = np.zeros(state.targets.n_outputs)
    state.predictor.effects.add_scores(1, token, row, state.targets.n_outputs, &scores[0])
    return np.asarray(scores)


def answers_without_each_column(EventState state, Event event):
    """Today's expectation of each output with each column hidden in turn, and last with none.

    A value that came only once is hidden in all, since it can only have learned this very event.
    """
    cdef Py_ssize_t column, n_columns
    cdef Event blanked = Event.__new__(Event)
    cdef double[:, ::1] answers
    with state.lock:
        n_columns, blanked.tokens = state.columns.size(), event.tokens
        blanked.experience = state.predictor.n_learned
        answers = np.zeros((n_columns + 1, state.targets.n_outputs))
        state.predictor.refresh_base()
        for column in range(n_columns + 1):
            _hide(state, event, column)
            state._predict(blanked)
            state._expect(blanked)
            answers[column, :] = state.expected[:state.targets.n_outputs]
        return np.asarray(answers) * (1 if state.targets.classifies else state.targets.unit)


cdef int _hide(EventState state, Event event, Py_ssize_t column) except -1:
    cdef Py_ssize_t i
    state._find(event)
    for i in range(event.n_tokens()):
        if state.rows[i] != VACANT and (
            column_of(event.token_array() + i) == column
            or state.values.tally(state.rows[i]).n_events <= (event.weight > 0)
        ):
            state.rows[i] = VACANT
    event.write_features(state.columns.features.width, &state.features[0])
    for i in range(state.columns.features.width):
        if state.columns.feature_columns[i] == column:
            state.features[i] = NAN
    return 0
