"""The partitions of a Dask collection, each computed once."""

from collections.abc import Sequence
from typing import Any


def share_work(partitions: Sequence[Any]) -> bool:
    """Whether two of these delayed partitions need one task, as they do after a shuffle.

    Such partitions must be computed together. One at a time, each would run the shared tasks
    again, and if those are random, some rows would come twice and others never.
    """
    from dask.core import get_dependencies

    graph = dict(partitions[0].__dask_graph__())  # `to_delayed` gives them all the same one
    needed_by: dict[Any, int] = {}
    for number, partition in enumerate(partitions):
        keys = [partition.key]
        while keys:
            if (key := keys.pop()) not in needed_by:
                needed_by[key] = number
                keys += get_dependencies(graph, key) if key in graph else ()
            elif needed_by[key] != number:
                return True
    return False
