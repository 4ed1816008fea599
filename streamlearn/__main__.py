"""The demo: a learned distance beside river's own nearest neighbours, then each family in brief."""

import argparse
import random
import time
from typing import Any

from river import datasets, neighbors, preprocessing
from tqdm import tqdm

from streamlearn import _tour
from streamlearn.metric_learning import KNNClassifier

Samples = list[tuple[dict[Any, float], Any]]


def _test_then_train(name: str, model: Any, samples: Samples) -> float:
    correct, seconds = 0, 0.0
    for x, y in tqdm(samples, desc=f"  {name}", leave=False, unit=" rows"):
        start = time.perf_counter()
        correct += model.predict_one(x) == y
        model.learn_one(x, y)
        seconds += time.perf_counter() - start
    microseconds = 1e6 * seconds / len(samples)
    print(f"  {name:<34}{correct / len(samples):>7.1%} accurate{microseconds:>8.0f} us a sample")
    return seconds


def _compare(title: str, samples: Samples) -> None:
    print(f"\n{title}: {len(samples)} rows of {len(samples[0][0])} features, test then train")
    engine = neighbors.LazySearch(window_size=1000)
    theirs = preprocessing.StandardScaler() | neighbors.KNNClassifier(engine=engine)
    their_time = _test_then_train("river: StandardScaler | KNN", theirs, samples)
    ours = KNNClassifier()
    our_time = _test_then_train("streamlearn: KNNClassifier()", ours, samples)
    assert ours.learned_metric is not None
    shares = ours.learned_metric.feature_importances
    leaders = sorted(shares, key=shares.__getitem__, reverse=True)[:4]
    print(f"  {their_time / our_time:.0f} times as fast. The most important features:")
    print("  " + ", ".join(f"{name} {shares[name]:.0%}" for name in leaders))


def main() -> None:
    argparse.ArgumentParser(prog="python -m streamlearn", description=__doc__).parse_args()
    rng = random.Random(0)
    samples = list(datasets.ImageSegments())
    noisy = [(x | {f"noise-{j}": rng.gauss(0, 1) for j in range(30)}, y) for x, y in samples]
    _compare("ImageSegments", samples)
    _compare("ImageSegments with 30 columns of noise", noisy)
    _tour.sparse_regression(rng)
    _tour.topic_model(rng)
    _tour.tagger(rng)


if __name__ == "__main__":
    main()
