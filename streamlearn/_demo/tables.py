"""The adaptive neighbours beside river's random forest."""

import math
import time
from typing import Any

from river import datasets, forest
from tqdm import tqdm

from streamlearn.metric_learning import AdaptiveKNNClassifier

Samples = list[tuple[dict[Any, float], Any]]
LEAST_PROBABILITY = 1e-6  # in the log loss


def _test_then_train(name: str, model: Any, samples: Samples) -> float:
    correct, loss, seconds = 0, 0.0, 0.0
    for x, y in tqdm(samples, desc=f"  {name}", leave=False, unit=" rows"):
        start = time.perf_counter()
        shares = model.predict_proba_one(x)
        model.learn_one(x, y)
        seconds += time.perf_counter() - start
        correct += max(shares, key=shares.get, default=None) == y
        loss -= math.log(max(shares.get(y, 0), LEAST_PROBABILITY))
    n = len(samples)
    print(
        f"  {name:<38}{correct / n:>6.1%} accurate   log loss {loss / n:.3f}"
        f"{1e6 * seconds / n:>7.0f} us a sample"
    )
    return seconds


def _compare(title: str, samples: Samples) -> None:
    print(f"\n{title}: {len(samples)} rows of {len(samples[0][0])} features, test then train")
    their_time = _test_then_train("river: ARFClassifier()", forest.ARFClassifier(seed=0), samples)
    ours = AdaptiveKNNClassifier()
    our_time = _test_then_train("streamlearn: AdaptiveKNNClassifier()", ours, samples)
    print(f"  {their_time / our_time:.0f} times as fast")


def compare_with_river() -> None:
    _compare("ImageSegments", list(datasets.ImageSegments()))
    _compare("Phishing", list(datasets.Phishing()))
