"""A service that learns, answers from several threads, checkpoints, and stops cleanly on SIGTERM.

python examples/service.py [checkpoint] [--passes N]. Started again, it goes on from the checkpoint.
"""

import argparse
import itertools
import random
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from river import datasets

import streamlearn

CHECKPOINT_SECONDS = 0.5
SAMPLES = list(datasets.ImageSegments())


class Service:
    def __init__(self, path):
        self.path, self.stopping = path, False
        if path.exists():
            self.model = streamlearn.load(path)
            print("Resumed from the checkpoint", flush=True)
        else:
            self.model = streamlearn.metric_learning.KNNClassifier(seed=0)

    def stop(self, *_):
        self.stopping = True

    def answer(self):
        """Stands in for a web server's thread. The model needs no lock of ours."""
        n_answers = 0
        while not self.stopping:
            self.model.predict_one(random.choice(SAMPLES)[0])
            n_answers += 1
            time.sleep(0.001)
        return n_answers

    def learn(self, feed):
        saved_at = time.monotonic()
        for x, y in feed:
            if self.stopping:
                break
            self.model.learn_one(x, y)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                streamlearn.save(self.model, self.path)
                saved_at = time.monotonic()
                print("Checkpoint", flush=True)

    def run(self, feed):
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, self.stop)
        with ThreadPoolExecutor() as pool:
            try:
                answering = [pool.submit(self.answer) for _ in range(3)]
                self.learn(feed)
            finally:
                self.stop()
                streamlearn.save(self.model, self.path)
        print(f"Saved and stopped, after {sum(future.result() for future in answering)} answers")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", nargs="?", type=Path, help="a temporary file by default")
    parser.add_argument("--passes", type=int, default=1, help="over the data, before it stops")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        service = Service(options.checkpoint or Path(folder, "segments.model"))
        service.run(itertools.chain.from_iterable(itertools.repeat(SAMPLES, options.passes)))
