"""Learning from "same or different" feedback on pairs, with no class ever named."""

import random

from river import datasets

from streamlearn.metric_learning import MDML

rng = random.Random(0)
segments = list(datasets.ImageSegments())
metric = MDML()
for round_number in range(1, 6):
    right = 0
    for _ in range(1000):
        # The data's classes stand in for the person who answers; half of the pairs are alike.
        same = rng.random() < 0.5
        (x, kind), (z, other) = rng.sample(segments, 2)
        while (other == kind) != same:
            z, other = rng.choice(segments)
        right += metric.predict_pair(x, z) == same
        metric.learn_pair(x, z, same)
    print(f"after {round_number},000 answers: {right / 1000:.0%} of the last thousand foreseen")
