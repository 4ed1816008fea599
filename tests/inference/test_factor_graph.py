import itertools
import pickle
import signal

import numpy as np
import pytest

from benchmarks import grids
from streamlearn.inference import FactorGraph, viterbi
from tests.inference.oracles import best_total, relaxed_total, total

DIFFER = np.array([[0.0, 1.0], [1.0, 0.0]])


def build(unaries, tables, custom=False):
    graph = FactorGraph()
    for scores in unaries:
        graph.add_variable(scores)
    for variables, table in tables:
        if custom:
            graph.add_custom_factor(variables, searcher(table))
        else:
            graph.add_factor(variables, table)
    return graph


def searcher(table):
    def best(scores):
        states = np.unravel_index(np.argmax(table + sum(np.ix_(*scores))), table.shape)
        return states, table[states]

    return best


def random_tables(seed):
    """Loopy graphs with plain, tied or forbidden scores."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 2, 3, 4] if seed % 2 else [2], 6)
    unaries = [0.5 * rng.normal(size=size) for size in sizes]
    scopes = [rng.choice(6, rng.choice([1, 2, 2, 2, 3]), replace=False) for _ in range(9)]
    tables = [(scope, rng.normal(size=sizes[scope])) for scope in scopes]
    for scores in unaries + [table for _, table in tables]:
        if seed % 5 == 0:
            scores[:] = scores.round()
        if seed % 3 == 0:
            scores[rng.random(scores.shape) < 0.12] = -np.inf
    return unaries, tables


def random_logic(seed):
    """A graph with logic factors, and the same problem as tables."""
    rng = np.random.default_rng(seed)
    unaries = list(rng.normal(size=(8, 2)))
    tables = [(rng.choice(8, 2, replace=False), rng.normal(size=(2, 2))) for _ in range(3)]
    graph = build(unaries, tables)
    for kind in rng.integers(3, size=rng.integers(2, 9)):
        scope = rng.choice(8, rng.integers(2, 6), replace=False)
        flips, n = rng.random(len(scope)) < 0.3, rng.integers(1, 3)
        true = (np.indices([2] * len(scope)).T ^ flips).sum(axis=-1).T
        if kind == 0:
            graph.add_exactly_one(scope, negated=scope[flips])
        elif kind == 1:
            graph.add_at_least_one(scope, negated=scope[flips])
        else:
            graph.add_at_most(scope, n, negated=scope[flips])
        tables.append((scope, np.where([true == 1, true >= 1, true <= n][kind], 0, -np.inf)))
    return graph, unaries, tables


def assert_solves(graph, unaries, tables):
    best, relaxed = best_total(unaries, tables), relaxed_total(unaries, tables)
    loose, exact = graph.solve(), graph.solve(exact=True)
    if best == -np.inf:
        assert loose.status == exact.status == "infeasible"
        assert exact.states is None
        return
    assert loose.upper_bound == pytest.approx(relaxed, abs=1e-5)
    assert loose.value == pytest.approx(total(unaries, tables, loose.states))
    assert loose.status == ("integral" if loose.value > relaxed - 1e-6 else "fractional")
    assert [shares.sum() for shares in loose.marginals] == pytest.approx([1] * len(unaries))
    assert exact.status == "integral"
    assert exact.value == pytest.approx(best) == total(unaries, tables, exact.states)
    assert exact.upper_bound == pytest.approx(best, abs=1e-6)
    early = graph.solve(exact=True, max_iterations=3, max_nodes=3)
    assert early.value - 1e-9 <= best <= early.upper_bound + 1e-6


@pytest.mark.parametrize("seed", range(150))
def test_tables_match_enumeration_and_the_linear_programme(seed):
    unaries, tables = random_tables(seed)
    assert_solves(build(unaries, tables), unaries, tables)


@pytest.mark.parametrize("seed", range(150))
def test_logic_matches_enumeration_and_the_linear_programme(seed):
    assert_solves(*random_logic(seed))


@pytest.mark.parametrize("seed", range(12))
def test_custom_factors_match_enumeration_and_the_linear_programme(seed):
    unaries, tables = random_tables(seed)
    assert_solves(build(unaries, tables, custom=True), unaries, tables)


@pytest.mark.parametrize(("n_states", "seed"), [(5, 1), (7, 2)])
def test_a_dense_grid_matches_the_linear_programme(n_states, seed):
    """It takes hundreds of rounds, over which large working sets last."""
    unaries, tables = grids.dense(5, n_states, 3.0, seed)
    solution = build(unaries, tables).solve()
    assert solution.status == "fractional"
    assert solution.upper_bound == pytest.approx(relaxed_total(unaries, tables), rel=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_a_budget_is_a_knapsack(seed):
    rng = np.random.default_rng(seed)
    gains, costs = rng.random(10), rng.integers(0, 20, 10)
    graph = build([[0, gain] for gain in gains], [])
    graph.add_budget(range(10), costs, seed)
    subsets = np.array(list(itertools.product([0, 1], repeat=10)))
    assert graph.solve(exact=True).value == pytest.approx(
        (subsets @ gains)[subsets @ costs <= seed].max()
    )
    assert graph.solve().states @ costs <= seed


@pytest.mark.parametrize("seed", range(20))
def test_a_chain_is_solved_exactly_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    m = 2 + seed % 3
    scores, transitions = rng.normal(size=(30, m)), rng.normal(size=(m, m))
    if seed % 2:
        scores, transitions = 0 * scores, -np.eye(m)
    solution = build(scores, [((i, i + 1), transitions) for i in rng.permutation(29)]).solve()
    assert solution.status == "integral"
    assert solution.value == pytest.approx(viterbi(scores, transitions)[1])


@pytest.mark.parametrize("factor", [1e-30, 1e-6, 1e6, 1e30])
def test_the_unit_of_the_scores_is_irrelevant(factor):
    for seed in range(10):
        unaries, tables = random_tables(seed)
        graph = build([factor * u for u in unaries], [(v, factor * t) for v, t in tables])
        assert graph.solve(exact=True).value / factor == pytest.approx(best_total(unaries, tables))


@pytest.mark.parametrize("penalty", [-1e4, -1e9, -1e30])
def test_a_huge_penalty_acts_as_a_ban(penalty):
    for seed in range(0, 90, 3):
        unaries, tables = random_tables(seed)
        if (best := best_total(unaries, tables)) > -np.inf:
            graph = build(
                [u.clip(penalty) for u in unaries], [(v, t.clip(penalty)) for v, t in tables]
            )
            solution = graph.solve(exact=True)
            assert (solution.status, solution.value) == ("integral", pytest.approx(best, abs=1e-5))


def test_a_frustrated_cycle_is_fractional_until_searched():
    graph = build(np.zeros((3, 2)), [(pair, DIFFER) for pair in ((0, 1), (1, 2), (0, 2))])
    loose, exact = graph.solve(), pickle.loads(pickle.dumps(graph)).solve(exact=True)
    assert (loose.status, loose.value, loose.upper_bound) == ("fractional", 2, pytest.approx(3))
    np.testing.assert_allclose(loose.marginals, 0.5)
    assert (exact.status, exact.value, exact.upper_bound) == ("integral", 2, 2)
    assert graph.solve(exact=True, max_nodes=1).status == "unfinished"


@pytest.mark.parametrize("n_states", [2, 3])
def test_no_single_change_improves_a_rounding(n_states):
    unaries, tables = grids.potts(6, n_states, 3.0, seed=1)
    solution = build(unaries, tables).solve()
    assert solution.status == "fractional"
    for v, state in itertools.product(range(36), range(n_states)):
        changed = [*solution.states[:v], state, *solution.states[v + 1 :]]
        assert total(unaries, tables, changed) <= solution.value + 1e-9


def pigeonholes(n):
    """n + 1 pigeons in n holes, with only pairwise clashes, which the relaxation satisfies."""
    graph = build(np.zeros(((n + 1) * n, 2)), [])
    grid = np.arange((n + 1) * n).reshape(n + 1, n)
    for pigeon in grid:
        graph.add_at_least_one(pigeon)
    for hole in grid.T:
        for pair in itertools.combinations(hole, 2):
            graph.add_at_most(pair, 1)
    return graph


def test_infeasible_graphs_say_so_or_stop_at_the_limit():
    assert pigeonholes(3).solve().status == "infeasible"
    hard = pigeonholes(9).solve(max_nodes=20)
    assert (hard.status, hard.states, hard.value, hard.nodes) == ("unfinished", None, -np.inf, 20)
    graph = FactorGraph()
    assert graph.solve().states == []
    graph.add_exactly_one([])
    assert graph.solve().status == "infeasible"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_a_long_search_hears_signals():
    graph = pigeonholes(12)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            graph.solve(max_nodes=10**9)
    finally:
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda g: g.add_variable([]), ValueError, "one score a state"),
        (lambda g: g.add_variable([0, np.nan]), ValueError, "nan"),
        (lambda g: g.add_variable(["0", "1"]), TypeError, "real numbers"),
        (lambda g: g.add_factor([0, 99], DIFFER), ValueError, "no variable 99"),
        (lambda g: g.add_factor([1, 1], DIFFER), ValueError, "once"),
        (lambda g: g.add_factor([0, 1], DIFFER), ValueError, r"shape \(3, 2\)"),
        (lambda g: g.add_factor(range(30), 0), ValueError, "limit is 1048576"),
        (lambda g: g.add_exactly_one([0, 1]), ValueError, "variable 0 has 3 states"),
        (lambda g: g.add_at_most([1, 2], -1), ValueError, "n must be"),
        (lambda g: g.add_at_least_one([1], negated=[2]), ValueError, "negated"),
        (lambda g: g.add_budget([1, 2], [1], 1), ValueError, "2 variables but 1 costs"),
        (lambda g: g.solve(max_nodes=0), ValueError, "max_nodes"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, error, words):
    graph = build([[0, 0, 1]] + [[0, 1]] * 29, [])
    with pytest.raises(error, match=words):
        call(graph)
    assert graph.solve().states == [2] + [1] * 29


@pytest.mark.parametrize("answer", [None, ([2], 0), ([0, 0], 0), ([0], np.nan), ([0.5], 0)])
def test_a_custom_factor_with_a_bad_answer_is_named(answer):
    graph = build([[0, 1]], [])
    graph.add_custom_factor([0], lambda scores: answer)
    with pytest.raises(ValueError, match="custom factor must return"):
        graph.solve()


def test_an_exception_in_a_custom_factor_reaches_the_caller():
    graph = build([[0, 1]], [])
    graph.add_custom_factor([0], lambda scores: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        graph.solve()
