"""The partitions of a Dask collection, each with only the tasks that it needs."""

import collections
from collections.abc import Sequence
from typing import Any


class Partitions:
    """Sorts the tasks behind some delayed partitions into those of one, and those that are shared.

    A shared task must run only once. If it is random, as in a shuffle, some rows would otherwise
    come twice and others never.
    """

    def __init__(self, delayed: Sequence[Any]) -> None:
        from dask.core import get_dependencies

        self._graph = dict(delayed[0].__dask_graph__())  # `to_delayed` gives them all the same one
        self._keys = [partition.key for partition in delayed]
        self._needs = collections.defaultdict(
            set, {key: get_dependencies(self._graph, key) for key in self._graph}
        )
        met: set[Any] = set()
        met_again: set[Any] = set()
        for key in self._keys:
            reached = self._reached([key], met)
            met_again |= reached & met
            met |= reached
        self._shared = self._reached(met_again)
        self._tasks = [self._reached([key], self._shared) for key in self._keys]

    def _reached(self, keys: Any, stops: Any = ()) -> set[Any]:
        """These tasks and all that they need, without looking behind the `stops`."""
        reached, waiting = set(), list(keys)
        while waiting:
            if (key := waiting.pop()) not in reached:
                reached.add(key)
                waiting += () if key in stops else self._needs[key]
        return reached

    def shared_inputs(self) -> list[Any]:
        """The shared results that partitions read, delayed."""
        from dask.delayed import Delayed

        graph = self._subgraph(self._shared)
        return [Delayed(key, graph) for key in self._shared & set().union(*self._tasks)]

    def apart(self, computed: dict[Any, Any]) -> list[Any]:
        """Each partition, delayed, with only its own tasks. `computed` stands for shared inputs."""
        from dask.delayed import Delayed

        return [
            Delayed(key, self._subgraph(tasks) | {k: computed[k] for k in tasks & self._shared})
            for key, tasks in zip(self._keys, self._tasks, strict=True)
        ]

    def _subgraph(self, keys: set[Any]) -> dict[Any, Any]:
        return {key: self._graph[key] for key in keys if key in self._graph}
