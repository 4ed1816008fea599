"""On a real cluster of worker processes, which addresses nothing but loopback."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from streamlearn import parallel
from streamlearn.linear_model import SparseRegressor
from streamlearn.metric_learning import KNNClassifier
from tests.parallel.shards import dying_once, dying_once_on, read_part, split, with_random_key
from tests.support import loopback
from tests.support.contract import assert_same_state
from tests.support.learners import CASES

bag = pytest.importorskip("dask.bag")
dataframe = pytest.importorskip("dask.dataframe")


@pytest.mark.parametrize("name", ["KNNClassifier", "MedLDAClassifier"])
def test_the_cluster_gives_the_local_result(name, client):
    model, shards = CASES[name].make(), split(CASES[name].stream(200))
    expected = parallel.learn(model, shards, shards_per_round=2)
    for executor in (client, client.get_executor()):
        assert_same_state(parallel.learn(model, shards, executor, shards_per_round=2), expected)


def test_a_shard_given_twice_is_learned_twice(client):
    model, (shard,) = CASES["SAGEClassifier"].make(), split(CASES["SAGEClassifier"].stream(20), 1)
    assert_same_state(
        parallel.learn(model, [shard] * 2, client), parallel.learn(model, [shard] * 2)
    )


def test_a_killed_worker_changes_nothing(client, tmp_path):
    case = CASES["SAGEClassifier"]
    model, shards = case.trained(), split(case.stream(300, seed=1), 6)
    expected = parallel.learn(model, shards, shards_per_round=3)
    shards[5] = dying_once(shards[5], tmp_path / "died")
    assert_same_state(parallel.learn(model, shards, client, shards_per_round=3), expected)
    assert (tmp_path / "died").exists()
    client.restart()  # so that no later test meets the dead worker's address


def test_an_error_comes_back_with_its_shard(client):
    with pytest.raises(TypeError, match=r"(?s)culprit.*shard 1"):
        parallel.learn(KNNClassifier(), split([({"a": 1}, 0), ({"culprit": 1j}, 0)]), client)


def test_partitions_of_a_bag(client):
    model, samples = CASES["LDA"].make(), CASES["LDA"].stream(120)
    expected = parallel.learn(model, split(samples, 3))
    assert_same_state(parallel.learn(model, bag.from_sequence(samples, 40), client), expected)


def test_partitions_of_a_frame(client, processes):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=list("abc"))
    y = np.where(X["a"] > 0, "up", "down")
    model, frame = KNNClassifier(), dataframe.from_pandas(X.assign(y=y), npartitions=3)
    expected = parallel.learn(
        model, split(list(zip(X.to_dict("records"), y.tolist(), strict=True)), 3)
    )
    assert_same_state(parallel.learn(model, frame, processes, target="y"), expected)
    assert_same_state(parallel.learn(model, frame.persist(), target="y"), expected)
    with pytest.raises(ValueError, match="target="):
        parallel.learn(model, frame)
    with pytest.raises(ValueError, match="'z' is not a column"):
        parallel.learn(model, frame, target="z")


def files(log, shuffle=None):
    meta = pd.DataFrame({"a": [1.0], "y": [1]})
    frame = dataframe.from_map(read_part, range(4), log=log, meta=meta)
    if shuffle is None:
        return frame
    keyed = frame.map_partitions(with_random_key, meta=meta.assign(key=0.5))
    return keyed.shuffle("key", shuffle_method=shuffle).drop(columns="key")


def assert_learns_each_row_once(frame, executor, log):
    model = KNNClassifier(n_neighbors=100, metric="euclidean")
    model = parallel.learn(model, frame, executor, target="y", shards_per_round=3)
    assert sorted(neighbor.y for neighbor in model.neighbors({"a": 1.0})) == list(range(40))
    readers = log.read_text().split()
    assert len(readers) == 4
    return set(map(int, readers))


@pytest.mark.parametrize("shuffle", ["tasks", "disk"])
def test_a_shuffled_frame_without_a_cluster(shuffle, processes, tmp_path):
    for number, executor in enumerate((None, processes)):
        log = tmp_path / str(number)
        assert_learns_each_row_once(files(log, shuffle), executor, log)


@pytest.mark.parametrize("shuffle", ["tasks", "p2p"])
def test_a_shuffled_frame_on_a_cluster(shuffle, client, tmp_path):
    assert_learns_each_row_once(files(tmp_path / "log", shuffle), client, tmp_path / "log")


def test_a_worker_that_dies_after_a_shuffle_loses_no_row(client, tmp_path):
    shuffled = files(tmp_path / "log").shuffle("y", shuffle_method="p2p")
    frame = shuffled.map_partitions(dying_once_on, str(tmp_path / "died"), 1, meta=shuffled._meta)
    model = KNNClassifier(n_neighbors=100, metric="euclidean")
    model = parallel.learn(model, frame, client, target="y", shards_per_round=1)
    assert sorted(neighbor.y for neighbor in model.neighbors({"a": 1.0})) == list(range(40))
    assert (tmp_path / "died").exists()
    client.restart()  # so that no later test meets the dead worker's address


def test_partitions_that_share_nothing_are_read_by_the_workers(processes, tmp_path):
    log = tmp_path / "log"
    assert os.getpid() not in assert_learns_each_row_once(files(log), processes, log)


@pytest.mark.parametrize("shuffle", [None, "tasks", "p2p"])
def test_only_the_executors_workers_read(shuffle, client, tmp_path):
    for worker, process in client.run(os.getpid).items():
        executor, log = client.get_executor(workers=[worker]), tmp_path / str(process)
        assert assert_learns_each_row_once(files(log, shuffle), executor, log) == {process}


def with_side_input(frame, kind):
    if kind == "isin":
        return frame[frame["y"].isin(list(range(100)))]
    return frame.merge(pd.DataFrame({"a": [1.0], "b": [0.0]}), on="a")


@pytest.mark.parametrize("kind", ["isin", "merge"])
def test_a_small_shared_input_does_not_force_all_partitions_at_once(kind, tmp_path):
    n_read = []

    class Watching(ThreadPoolExecutor):
        def submit(self, *arguments):
            n_read.append(len(log.read_text().split()))
            return super().submit(*arguments)

    (log := tmp_path / "log").touch()
    with Watching(1) as executor:
        frame = with_side_input(files(log), kind)
        parallel.learn(KNNClassifier(), frame, executor, target="y", shards_per_round=1)
    assert n_read == [1, 2, 3, 4]


@pytest.mark.parametrize("kind", ["isin", "merge"])
def test_a_small_shared_input_reaches_other_processes(kind, client, processes, tmp_path):
    for name, executor in ("cluster", client), ("pool", processes):
        frame = with_side_input(files(tmp_path / name), kind)
        assert_learns_each_row_once(frame, executor, tmp_path / name)


def test_a_shard_ships_only_its_own_partition():
    sizes = []

    class Weighing(ThreadPoolExecutor):
        def submit(self, *arguments):
            sizes.append(len(pickle.dumps(arguments)))
            return super().submit(*arguments)

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(32_000, 4)), columns=list("abcy"))
    with Weighing(1) as executor:
        parallel.learn(SparseRegressor(), dataframe.from_pandas(table, 32), executor, target="y")
    assert len(sizes) == 32
    assert sum(sizes) < 1.5 * table.memory_usage().sum()


def test_a_column_of_weights():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("aby"))
    w = np.arange(60.0) % 4
    model, frame = SparseRegressor(), dataframe.from_pandas(X.assign(w=w), npartitions=2)
    halves = [(X[["a", "b"]][i : i + 30], X["y"][i : i + 30], w[i : i + 30]) for i in (0, 30)]
    for verb in parallel.learn, parallel.minimize:
        assert_same_state(verb(model, frame, target="y", weight="w"), verb(model, split(halves)))
    with pytest.raises(ValueError, match="weight='v' is not a column"):
        parallel.learn(model, frame, target="y", weight="v")


def test_every_process_keeps_to_loopback(client):
    for hosts in (loopback.hosts(), *client.run(loopback.hosts).values()):
        assert set(hosts) == {"127.0.0.1"}
