"""Learn from four shards on two Dask workers, in one pass and then to the batch optimum."""

import functools
import importlib.util

import numpy as np

from streamlearn import linear_model, parallel, penalties


def shard(seed):
    """Runs on a worker, where a real one would read a file. Three of 50 features matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5000, 50))
    yield X, 2 * X[:, 3] - X[:, 7] + X[:, 20] + rng.logistic(size=len(X)) > 0


def main():
    import distributed

    model = linear_model.SparseClassifier(penalties.L1(0.01))
    shards = [functools.partial(shard, seed) for seed in range(4)]
    ((X, y),) = shard(seed=99)
    with (
        distributed.LocalCluster(  # everything on loopback, and no dashboard
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        for fit in (parallel.learn, parallel.minimize):
            fitted = fit(model, shards, client)
            accuracy = np.mean(fitted.predict_many(X) == y)
            print(f"{fit.__name__}: {accuracy:.1%} right, from {sorted(fitted.weights[True])}")


if __name__ == "__main__":
    if importlib.util.find_spec("distributed"):
        main()
    else:
        print("This example needs Dask: install streamlearn with its dask extra.")
