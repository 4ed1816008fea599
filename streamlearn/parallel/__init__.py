"""Learning from shards at the same time: on threads, on any executor, or on a Dask cluster."""

from streamlearn.parallel._learn import learn
from streamlearn.parallel._merge import merge
from streamlearn.parallel._minimize import minimize

__all__ = ["learn", "merge", "minimize"]
