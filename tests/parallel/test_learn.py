import copy
import functools
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from river import preprocessing

from streamlearn import parallel
from streamlearn.metric_learning import MDML
from streamlearn.topics import LDA, SAGEClassifier
from tests.parallel.shards import logged, split
from tests.support.contract import assert_same_state
from tests.support.learners import CASES, answer, learn

MERGING = [name for name, case in CASES.items() if case.merges]
WORDS = CASES["SAGEClassifier"]


@pytest.mark.parametrize("name", MERGING)
def test_rounds_are_learning_and_merging_on_any_executor(name, processes):
    case = CASES[name]
    model, shards = case.trained(40), split(case.stream(150, seed=1, start=40), 5)
    before = expected = copy.deepcopy(model)
    for round_ in (shards[:3], shards[3:]):
        parts = [learn(copy.deepcopy(expected), shard()) for shard in round_]
        expected = parallel.merge(parts, start=expected)
    for executor in (None, processes):
        assert_same_state(parallel.learn(model, shards, executor, shards_per_round=3), expected)
    assert_same_state(model, before)


@pytest.mark.parametrize("name", CASES)
def test_one_shard_a_round_is_one_stream(name):
    model, samples = CASES[name].make(), CASES[name].stream(60)
    assert_same_state(
        parallel.learn(model, split(samples), shards_per_round=1), learn(model, samples)
    )


def test_each_sample_counts_once_on_top_of_what_was_known(tmp_path):
    samples = WORDS.stream(400)
    shards = [logged(shard, tmp_path / "log") for shard in split(samples[50:], 7)]
    model = learn(SAGEClassifier(), samples[:50])
    merged = parallel.learn(model, [*shards, list], shards_per_round=3)
    assert (tmp_path / "log").read_text() == "." * 7
    learn(model, samples[50:])
    for x, _ in samples[:20]:
        assert answer(merged, x) == pytest.approx(answer(model, x), rel=1e-9)


def test_shards_may_yield_mini_batches_or_bare_rows():
    counts = np.random.default_rng(0).integers(1, 5, (40, 6))
    rows, model = [dict(enumerate(row)) for row in counts], LDA(2, seed=0)
    expected = parallel.learn(model, split([(x, "ignored") for x in rows], 2))
    assert_same_state(parallel.learn(model, split(rows, 2)), expected)
    batches = [counts[:5], (pd.DataFrame(counts[5:20]), None), counts[20:30], counts[30:]]
    assert_same_state(parallel.learn(model, split(batches, 2)), expected)


def test_no_shards_give_a_copy():
    model = WORDS.trained()
    result = parallel.learn(model, [])
    assert result is not model
    assert_same_state(result, model)


def test_a_bad_row_names_its_shard(processes):
    shards = split([*WORDS.stream(30), ({"culprit": -1}, "x")])
    for executor in (None, processes):
        with pytest.raises(ValueError, match=r"(?s)culprit.*shard 3"):
            parallel.learn(WORDS.make(), shards, executor)


def test_an_error_stops_the_other_threads():
    began = threading.Event()

    def failing():
        began.wait(30)
        raise OSError("no such shard")

    def endless():
        for sample in itertools.cycle(WORDS.stream(5)):
            began.set()
            yield sample

    # Leaving the pool waits for its threads.
    with ThreadPoolExecutor(2) as pool, pytest.raises(OSError, match="no such shard"):
        parallel.learn(WORDS.make(), [failing, endless], pool)


def test_a_model_that_cannot_merge_says_so_before_any_work(tmp_path):
    shards = [logged(list, tmp_path / "log")] * 2
    with pytest.raises(NotImplementedError, match="cannot be merged"):
        parallel.learn(CASES["KernelMDML"].make(), shards)
    assert not (tmp_path / "log").exists()


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"shards": [[({"a": 1}, 0)]]}, TypeError, "shard 0 is a list"),
        ({"shards": list}, TypeError, "list of functions"),
        ({"shards": [functools.partial(iter, [{"a": 1}])]}, TypeError, r"\(x, y\) pairs"),
        ({"executor": 4}, TypeError, "Executor"),
        ({"shards_per_round": 0}, ValueError, "shards_per_round"),
        ({"target": "y"}, ValueError, "Dask DataFrame"),
        ({"model": preprocessing.StandardScaler() | MDML()}, TypeError, "Pipeline"),
    ],
)
def test_bad_arguments(arguments, error, words):
    with pytest.raises(error, match=words):
        parallel.learn(**{"model": MDML(), "shards": [list]} | arguments)
