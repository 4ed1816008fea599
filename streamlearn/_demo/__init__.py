"""The demo: an event log, the adaptive neighbours beside river's forest, and the other families."""

import random

from streamlearn._demo import log, tables, tour


def main() -> None:
    rng = random.Random(0)
    log.replay_flights(rng)
    tables.compare_with_river()
    tour.sparse_regression(rng)
    tour.topic_model(rng)
    tour.tagger(rng)
