"""Where the work runs. Tasks change nothing that they are given, so any can be run again."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import os
import sys
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from streamlearn.parallel._partitions import Partitions
from streamlearn.parallel._shards import Shard

Task = Callable[[Any], Any]

# What this process holds: {engine's name: {shard's number: (steps of its recipe done, data)}}.
_held: dict[str, dict[int, tuple[int, Any]]] = {}
# The engines that this process has opened, and the process's id, which a fork does not share.
_open: dict[str, int] = {}


class Engine:
    """Runs tasks on shards through an executor, which may put any task on any worker."""

    def __init__(self, executor: Any) -> None:
        self._executor = executor
        self._name = uuid.uuid4().hex
        self._pending: list[Any] = []
        self._recipes: list[list[Task]] = []
        self._shares_inputs = False
        _open[self._name] = os.getpid()

    def prepared(self, shards: list[Shard]) -> list[Shard]:
        """These shards, with what their Dask partitions share computed now."""
        delayed = [partition for shard in shards for partition in shard.partitions]
        if not delayed:
            return shards
        partitions = Partitions(delayed)
        inputs = partitions.shared_inputs()
        self._shares_inputs = bool(inputs)
        apart = partitions.apart(self._computed_inputs(inputs))
        return [
            dataclasses.replace(shard, partitions=(partition,))
            for shard, partition in zip(shards, apart, strict=True)
        ]

    def _computed_inputs(self, inputs: list[Any]) -> dict[Any, Any]:
        """By key, what stands in a graph for each of these results."""
        from dask.task_spec import DataNode

        results = zip(inputs, sys.modules["dask"].compute(*inputs), strict=True)
        return {delayed.key: DataNode(delayed.key, result) for delayed, result in results}

    def _sendable(self, shards: Sequence[Shard]) -> Sequence[Shard]:
        """Shared inputs may be large, so partitions that read them are computed here."""
        if not self._shares_inputs:
            return shards
        parts = sys.modules["dask"].compute(*(shard.partitions[0] for shard in shards))
        return [
            Shard(shard.number, functools.partial(shard.read, part))
            for shard, part in zip(shards, parts, strict=True)
        ]

    def read(self, task: Task, shards: Sequence[Shard]) -> Iterator[Any]:
        """`task(samples)` for each shard, in their order."""
        self._pending = [self._start(task, shard) for shard in self._sendable(shards)]
        for future in self._pending:
            yield future.result()

    def hold(self, shards: Sequence[Shard]) -> None:
        """Have workers keep the list of each shard's samples."""
        self._recipes = [
            [functools.partial(_read_here, self._name, shard)] for shard in self._sendable(shards)
        ]

    def refine(self, step: Task) -> None:
        """Have them keep `step(data)` in place of the data."""
        self._recipes = [[*recipe, step] for recipe in self._recipes]

    def ask(self, task: Task) -> list[Any]:
        """`task(data)` for what is held of each shard, in their order."""

        def submit(number: int, recipe: list[Task] | None) -> Future[Any]:
            stage = len(self._recipes[number])
            return self._executor.submit(_ask, self._name, number, stage, task, recipe)

        # A recipe may carry its data, so it is sent only after a worker has turned out to lack it.
        self._pending = [submit(number, None) for number in range(len(self._recipes))]
        for number, future in enumerate(self._pending):
            if future.result() is None:
                self._pending[number] = submit(number, self._recipes[number])
        return [future.result() for future in self._pending]

    def close(self) -> None:
        del _open[self._name]
        _release(self._name)
        for future in self._pending:
            future.cancel()
        with contextlib.suppress(RuntimeError):  # the executor is broken, or was shut down
            for _ in self._recipes:
                self._executor.submit(_release, self._name)

    def _start(self, task: Task, shard: Shard) -> Any:
        return self._executor.submit(_read_here, self._name, shard, task)


class DaskEngine(Engine):
    """What is held is a future. Dask sends tasks to it, and makes it again if its worker dies."""

    def __init__(self, client: Any, options: dict[str, Any]) -> None:
        super().__init__(client)
        self._options = options | {"pure": False}
        self._placement = {name: value for name, value in options.items() if name != "pure"}
        self._futures: list[Any] = []
        self._inputs: list[Any] = []  # futures that the partitions share

    def _computed_inputs(self, inputs: list[Any]) -> dict[Any, Any]:
        self._inputs = self._executor.compute(inputs, **self._placement) if inputs else []
        return {future.key: future for future in self._inputs}

    def _sendable(self, shards: Sequence[Shard]) -> Sequence[Shard]:
        return shards

    def hold(self, shards: Sequence[Shard]) -> None:
        self._futures = [self._start(list, shard) for shard in shards]

    def refine(self, step: Task) -> None:
        self._futures = [self._submit(step, future) for future in self._futures]

    def ask(self, task: Task) -> list[Any]:
        self._pending = [self._submit(task, future) for future in self._futures]
        return self._executor.gather(self._pending)

    def close(self) -> None:
        del _open[self._name]
        for future in (*self._pending, *self._futures, *self._inputs):
            future.release()

    def _start(self, task: Task, shard: Shard) -> Any:
        partitions = [self._executor.compute(p, **self._placement) for p in shard.partitions]
        return self._submit(
            functools.partial(_read, None, task, shard.number, shard.read), *partitions
        )

    def _submit(self, task: Callable[..., Any], *futures: Any) -> Any:
        with warnings.catch_warnings():
            # Dask advises scattering a large argument, but scattered data dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._executor.submit(task, *futures, **self._options)


@contextlib.contextmanager
def engine_for(executor: Any, shards: Sequence[Shard]) -> Iterator[Engine]:
    with contextlib.ExitStack() as stack:
        distributed = sys.modules.get("distributed")
        if executor is None and distributed and any(shard.partitions for shard in shards):
            with contextlib.suppress(ValueError):  # there is no client
                executor = distributed.default_client()
        if executor is None:
            executor = ThreadPoolExecutor(_n_cores(), "streamlearn")
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
        if distributed and isinstance(executor, distributed.Client):
            engine: Engine = DaskEngine(executor, {})
        elif distributed and isinstance(executor, distributed.cfexecutor.ClientExecutor):
            # Dask has no public way from an executor to its client, or to its choice of workers.
            engine = DaskEngine(executor._client, executor._kwargs)
        elif hasattr(executor, "submit"):
            engine = Engine(executor)
        else:
            raise TypeError(
                "executor must be None, a concurrent.futures.Executor or a Dask Client, not a "
                f"{type(executor).__name__}"
            )
        stack.callback(engine.close)
        yield engine


def _n_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _read(
    watched: str | None, task: Task, number: int, read: Callable[..., Any], *parts: Any
) -> Any:
    try:
        return task(read(*parts) if watched is None else _while_open(watched, read(*parts)))
    except Exception as error:
        error.add_note(f"This happened in shard {number}.")
        raise


def _read_here(name: str, shard: Shard, task: Task) -> Any:
    parts = [partition.compute(scheduler="synchronous") for partition in shard.partitions]
    watched = name if _open.get(name) == os.getpid() else None
    return _read(watched, task, shard.number, shard.read, *parts)


def _while_open(name: str, samples: Iterable[Any]) -> Iterator[Any]:
    """Lets the caller's own threads stop after Ctrl-C, or after an error in another shard."""
    for sample in samples:
        if name not in _open:
            raise concurrent.futures.CancelledError
        yield sample


def _ask(name: str, number: int, stage: int, task: Task, recipe: list[Task] | None) -> Any:
    """None if the data is not ready here, and there is no recipe for it."""
    done, data = _held.get(name, {}).get(number, (0, list))  # the first step reads into a list
    if done < stage:
        if recipe is None:
            return None
        for other in list(_held):
            if other != name and _open.get(other) != os.getpid():
                _release(other)  # an earlier call's, whose release went to another worker
        for step in recipe[done:]:
            data = step(data)
        _held.setdefault(name, {})[number] = stage, data
    return task(data)


def _release(name: str) -> None:
    _held.pop(name, None)
