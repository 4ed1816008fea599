"""The demo: adaptive neighbours beside river's random forest, then each other family in brief."""

import argparse
import math
import random
import time
import warnings
from typing import Any

from river import datasets, forest
from tqdm import tqdm

from streamlearn import _tour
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


def _compare(title: str, samples: Samples) -> AdaptiveKNNClassifier:
    print(f"\n{title}: {len(samples)} rows of {len(samples[0][0])} features, test then train")
    their_time = _test_then_train("river: ARFClassifier()", forest.ARFClassifier(seed=0), samples)
    ours = AdaptiveKNNClassifier()
    our_time = _test_then_train("streamlearn: AdaptiveKNNClassifier()", ours, samples)
    print(f"  {their_time / our_time:.0f} times as fast")
    return ours


def main() -> None:
    argparse.ArgumentParser(prog="python -m streamlearn", description=__doc__).parse_args()
    warnings.filterwarnings("ignore", "feature .* wild")  # two of the segments' have long tails
    _compare("ImageSegments", list(datasets.ImageSegments()))
    *sites, (last_site, _) = datasets.Phishing()
    model = _compare("Phishing", sites)
    print(f"\nIs the next site a fraud?\n\n{model.debug_one(last_site, n_cases=3)}")
    rng = random.Random(0)
    _tour.sparse_regression(rng)
    _tour.topic_model(rng)
    _tour.tagger(rng)


if __name__ == "__main__":
    main()
