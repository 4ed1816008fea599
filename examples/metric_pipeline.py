"""A learned metric as a step of a river pipeline: five components for naive Bayes."""

from river import datasets, evaluate, metrics, naive_bayes

from streamlearn.metric_learning import MDML

for model in naive_bayes.GaussianNB(), MDML(n_components=5) | naive_bayes.GaussianNB():
    score = evaluate.progressive_val_score(datasets.ImageSegments(), model, metrics.Accuracy())
    print(f"{model!s:<20}{score}")
