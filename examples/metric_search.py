"""Searching for similar items: the window is the catalogue, and labels say what similar means."""

from river import datasets

from streamlearn.metric_learning import KNNClassifier

*catalogue, (query, kind) = datasets.ImageSegments()
index = KNNClassifier(window_size=len(catalogue))
for x, y in catalogue:
    index.learn_one(x, y)

print(f"Nearest to a patch of {kind}, with hue {query['hue-mean']:.2f}:")
for x, y, distance in index.neighbors(query, n=5):
    print(f"  {y:<10} hue {x['hue-mean']:5.2f}   distance {distance:.2f}")
