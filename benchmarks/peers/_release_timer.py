"""Times the workloads that `releases` sends, with whichever streamlearn is on the path."""

import gc
import importlib
import pickle
import sys
import time
import warnings
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

import streamlearn


def microseconds(learner: str, options: dict[str, Any], samples: list[Any]) -> float | None:
    """To answer and then learn a sample, or None if this release lacks the learner."""
    module, _, name = learner.rpartition(".")
    kind = getattr(importlib.import_module(f"streamlearn.{module}"), name, None)
    if kind is None:
        return None
    model = kind(**options)
    gc.collect()
    with threadpool_limits(1):
        start = time.process_time()
        for x, y in samples:
            if y is None:
                model.transform_one(x)
                model.learn_one(x)
            else:
                model.predict_one(x)
                model.learn_one(x, y)
        return 1e6 * (time.process_time() - start) / len(samples)


def reply(answer: Any) -> None:
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    reply((streamlearn.__version__, Path(streamlearn.__file__).resolve()))
    while sys.stdin.buffer.peek(1):
        reply(microseconds(*pickle.load(sys.stdin.buffer)))
