"""Every learner in the tools that river's users already have."""

import csv
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import base, compat, compose, drift, ensemble, evaluate, metrics, model_selection, stream
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from streamlearn import linear_model, metric_learning, topics
from tests.support.learners import CASES, answer, learn


def cases(kind):
    chosen = [case for case in CASES.values() if isinstance(case.make(), kind)]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.name)


def accuracy(case, model):
    return evaluate.progressive_val_score(case.stream(400), model, metrics.Accuracy()).get()


def error(case, model):
    """Relative to that of always predicting the mean."""
    samples = case.stream(600)
    spread = np.std([y for _, y in samples])
    return evaluate.progressive_val_score(samples, model, metrics.RMSE()).get() / spread


@cases(base.Classifier)
def test_classifiers_in_ensembles_and_wrappers(case):
    for model in (
        case.make(),
        ensemble.BaggingClassifier(case.make(), n_models=3, seed=0),
        ensemble.VotingClassifier([case.make(), case.make()]),
        drift.DriftRetrainingClassifier(case.make()),
        model_selection.SuccessiveHalvingClassifier(
            [case.make(), case.make()], metrics.Accuracy(), budget=400
        ),
    ):
        assert accuracy(case, model) > 0.6, model  # of three classes


@cases(base.Regressor)
def test_regressors_in_ensembles_and_wrappers(case):
    for model in (
        case.make(),
        ensemble.BaggingRegressor(case.make(), n_models=3, seed=0),
        model_selection.GreedyRegressor([case.make(), case.make()]),
    ):
        assert error(case, model) < 0.85, model


@cases(base.Estimator)
def test_a_notebook_shows_what_was_learned(case):
    assert "Nothing learned yet" in case.make()._repr_html_()
    model = case.trained(37)
    shown = model._repr_html_()
    assert type(model).__name__ in shown
    assert re.search(r"\b(rows|documents|sentences): 37\b", shown)
    assert re.search(r"\b(features|words): [1-9]", shown)
    if isinstance(model, base.Classifier):
        assert re.search(rf"\bclasses: {len({y for _, y in case.stream(37)})}\b", shown)


def counts(n):
    """Two classes, each with its own four of eight words."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, n)
    return rng.poisson(1 + 4 * (np.arange(8) % 2 == y[:, None])), y


def framed_counts(case):
    X, y = counts(200)
    is_numeric = isinstance(case.stream(1)[0][1], float)
    return pd.DataFrame(X, columns=list("abcdefgh")), pd.Series(y * 1.0 if is_numeric else y)


@cases(base.Transformer)
def test_an_untrained_step_passes_a_first_batch_on_or_warns(case):
    """River transforms a batch before a step with a target has learned from it."""
    (X, y), step = framed_counts(case), case.make()
    pipeline = step | metric_learning.KNNClassifier()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pipeline.learn_many(X[:150], y[:150])
    if any(re.search("not learned|learned nothing", str(one.message)) for one in caught):
        assert type(step).__module__.startswith("streamlearn.metric_learning")
        keeps_columns = hasattr(step, "matrix") and step.n_components is None
        assert not keeps_columns or isinstance(step, metric_learning.KernelMDML)
    else:
        assert (pipeline.predict_many(X[150:]) == y[150:]).mean() > 0.8


@cases(base.Transformer)
def test_a_last_step_transforms_batches_too(case):
    (X, y), step = framed_counts(case), case.make()
    pipeline = compose.Select(*X) | step
    pipeline.learn_many(X, y)
    keeps_order = hasattr(step, "search")  # and `Select` gives its columns in any order
    given, expected = pipeline.transform_many(X), step.transform_many(X[sorted(X)])
    pd.testing.assert_frame_equal(given, expected, check_like=keeps_order)


def test_a_step_that_also_predicts_goes_into_scikit_learn_as_a_transformer():
    """`convert_river_to_sklearn` would take it for a classifier, which cannot transform."""
    X, y = counts(300)
    pipeline = make_pipeline(
        compat.River2SKLTransformer(topics.MedLDAClassifier(2, seed=0)),
        compat.convert_river_to_sklearn(linear_model.SparseClassifier()),
    )
    assert pipeline.fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9


@cases(base.Estimator)
def test_cloning_and_memory_reports(case):
    model, (x, _) = case.trained(), case.stream(1, seed=1)[0]
    assert repr(model.clone()) == repr(model)
    assert model._raw_memory_usage > model.clone()._raw_memory_usage
    assert answer(learn(model.clone(), case.stream(120)), x) == answer(model, x)
    before = answer(model, x)
    model.mutate({name: getattr(model, name) for name in model._mutable_attributes})
    assert answer(model, x) == before


@pytest.mark.parametrize(
    "candidates",
    [
        [metric_learning.KNNClassifier(window_size=size) for size in (1, 200)],
        [topics.MedLDAClassifier(n_topics, seed=0) for n_topics in (1, 4)],
        [topics.SAGEClassifier(max_words=1), linear_model.SparseClassifier()],
    ],
    ids=lambda candidates: str(candidates[1]),
)
def test_a_scikit_learn_grid_search_finds_the_better_model(candidates):
    X, y = counts(300)
    wrapped = compat.convert_river_to_sklearn(candidates[0])
    search = GridSearchCV(wrapped, {"river_estimator": candidates}, cv=2).fit(X, y)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("learner", [metric_learning.KNNRegressor, linear_model.SparseRegressor])
def test_a_spreadsheet_gives_one_model_through_every_reader(learner, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {"a": a, "b": None if i % 9 == 4 else b, "c": i % 3}
        for i, (a, b) in enumerate(rng.normal(size=(80, 2)).round(2).tolist())
    ]
    targets = [round(2 * x["a"] + x["c"], 2) for x in rows]
    path = tmp_path / "sheet.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["day", "c", "y", "b", "a"])
        writer.writeheader()
        writer.writerows(
            x | {"y": y, "day": "2024-01-02"} for x, y in zip(rows, targets, strict=True)
        )

    numbers = dict.fromkeys("abcy", lambda cell: float(cell) if cell else None)
    readers = [
        stream.iter_csv(path, target="y", converters=numbers, drop=["day"]),
        stream.iter_frame(pd.read_csv(path)[["c", "b", "a"]], pd.read_csv(path)["y"]),
        stream.iter_frame(pl.read_csv(path)[["c", "b", "a"]], pl.read_csv(path)["y"]),
    ]
    models = [learn(learner(), samples) for samples in readers]
    for frame in pd.read_csv(path), pl.read_csv(path, try_parse_dates=True):
        models.append(learner())
        with pytest.raises(TypeError, match=r"'day'.*Discard"):
            models[-1].learn_many(frame[["day", "c", "b", "a"]], frame["y"])
        models[-1].learn_many(frame[["c", "b", "a"]], frame["y"])
    expected = learn(learner(), zip(rows, targets, strict=True)).predict_one(rows[0])
    assert [model.predict_one(rows[0]) for model in models] == pytest.approx([expected] * 5)


@pytest.mark.parametrize("name", ["KNN", "AdaptiveKNN"])
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
def test_a_stream_may_give_each_row_a_key(name, task):
    model = getattr(metric_learning, name + task)()
    rows = [({"a": float(i % 5)}, i % 5, {"key": i}) for i in range(30)]
    metric = metrics.Accuracy() if task == "Classifier" else metrics.MAE()
    evaluate.progressive_val_score(rows, model, metric)
    assert model.neighbors({"a": 4.0}, 1)[0].key in range(4, 30, 5)
