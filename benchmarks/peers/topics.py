"""The topic models against gensim, scikit-learn, tomotopy and river, at 50 topics."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tomotopy
from gensim import matutils, models
from river import preprocessing
from sklearn.decomposition import LatentDirichletAllocation, MiniBatchNMF
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from benchmarks.corpora import Corpus, movie_ratings, newsgroups, queries
from benchmarks.peers._measure import show, timed
from streamlearn import parallel, topics
from streamlearn.topics._describe.coherence import coherence

K = 50
SEEDS = (0, 1, 2)
SWEEPS = 100
N_SINGLE = 30


class Fit(NamedTuple):
    """A trained model: its seconds, its coder, its top words, and its one-document update."""

    seconds: float
    code: Callable[[Any], Any]
    top_words: Any
    update: Callable[[], Any] | None


def best_words(components: Any) -> Any:
    return np.argsort(-components, axis=1)[:, :10].tolist()


def in_turn(call: Callable[[Any], Any], items: list[Any]) -> Callable[[], Any]:
    return lambda: [call(item) for item in items]


def ours(kind: type, corpus: Corpus, seed: int, **settings: Any) -> Fit:
    model, documents = kind(K, seed, **settings), corpus.documents()
    seconds = timed(in_turn(model.learn_one, documents))[1]
    column = {word: j for j, word in enumerate(corpus.words)}
    return Fit(
        seconds,
        lambda X: model.transform_many(corpus._replace(X=X).documents()),
        [[column[word] for word in words] for words in model.top_words()],
        in_turn(model.learn_one, documents[:N_SINGLE]),
    )


def scikit_learn(model: Any, corpus: Corpus, prepare: Any = lambda X: X) -> Fit:
    X = prepare(corpus.X.astype(float))
    batches = [X[start : start + 256] for start in range(0, X.shape[0], 256)]
    seconds = timed(in_turn(model.partial_fit, batches))[1]
    singles = in_turn(model.partial_fit, [X[[i]] for i in range(N_SINGLE)])
    return Fit(
        seconds, lambda X: model.transform(prepare(X)), best_words(model.components_), singles
    )


def sklearn_lda(corpus: Corpus, seed: int) -> Fit:
    model = LatentDirichletAllocation(K, total_samples=len(corpus.y), random_state=seed)
    return scikit_learn(model, corpus)


def sklearn_nmf(corpus: Corpus, seed: int) -> Fit:
    model = MiniBatchNMF(K, init="nndsvda", transform_max_iter=50, random_state=seed)
    return scikit_learn(model, corpus, TfidfTransformer().fit(corpus.X).transform)


def gensim(model: Any, corpus: Corpus, prepare: Any = lambda X: X) -> Fit:
    def bags(X: Any) -> list[Any]:
        return list(matutils.Sparse2Corpus(prepare(X), documents_columns=False))

    def code(X: Any) -> Any:
        if isinstance(model, models.LdaModel):
            return model.inference(bags(X))[0]
        return model._solveproj(prepare(X).T.tocsc(), model._W).T

    documents = bags(corpus.X)
    seconds = timed(model.update, documents)[1]
    singles = in_turn(model.update, [[document] for document in documents[:N_SINGLE]])
    return Fit(seconds, code, best_words(model.get_topics()), singles)


def gensim_lda(corpus: Corpus, seed: int) -> Fit:
    words = dict(enumerate(corpus.words))
    model = models.LdaModel(None, K, words, chunksize=500, eval_every=None, random_state=seed)
    return gensim(model, corpus)


def gensim_nmf(corpus: Corpus, seed: int) -> Fit:
    model = models.Nmf(None, K, dict(enumerate(corpus.words)), eval_every=None, random_state=seed)
    return gensim(model, corpus, TfidfTransformer().fit(corpus.X).transform)


def tokens(X: Any) -> list[list[str]]:
    return [np.repeat(row.indices, row.data).astype(str).tolist() or ["0"] for row in X]


def gibbs_codes(model: Any, X: Any) -> list[Any]:
    documents = [model.make_doc(words) for words in tokens(X)]
    model.infer(documents, iterations=20, workers=1, together=True)
    return documents


def tomotopy_lda(corpus: Corpus, seed: int) -> Fit:
    model = tomotopy.LDAModel(k=K, seed=seed)
    for words in tokens(corpus.X):
        model.add_doc(words)
    seconds = timed(lambda: model.train(SWEEPS, workers=1))[1]

    def code(X: Any) -> Any:
        return np.array(
            [np.bincount(d.topics[d.topics >= 0], None, K) for d in gibbs_codes(model, X)]
        )

    top = [[int(word) for word, _ in model.get_topic_words(k)] for k in range(K)]
    return Fit(seconds, code, top, None)


def measure(fit: Fit, corpus: Corpus) -> list[float]:
    """Accuracy, NPMI, zeros, documents a second, and microseconds for a one-document update."""
    codes, test_codes = (normalize(fit.code(X), "l1") for X in (corpus.X, corpus.X_test))
    return [
        LinearSVC(dual=True, tol=0.01).fit(codes, corpus.y).score(test_codes, corpus.y_test),
        coherence(fit.top_words, corpus.X).mean(),
        100 * (test_codes == 0).mean(),
        len(corpus.y) / fit.seconds,
        1e6 * timed(fit.update)[1] / N_SINGLE if fit.update else np.nan,
    ]


def unsupervised() -> Iterator[list[Any]]:
    contenders = {
        "STC": (functools.partial(ours, topics.STC), SEEDS),
        "LDA": (functools.partial(ours, topics.LDA), SEEDS),
        "SAGE": (functools.partial(ours, topics.SAGE), SEEDS),
        "scikit-learn LDA": (sklearn_lda, SEEDS[:1]),
        "scikit-learn MiniBatchNMF, TF-IDF": (sklearn_nmf, SEEDS[:1]),
        "gensim LDA": (gensim_lda, SEEDS[:1]),
        "gensim NMF, TF-IDF": (gensim_nmf, SEEDS[:1]),
        f"tomotopy LDA, {SWEEPS} sweeps": (tomotopy_lda, SEEDS[:1]),
    }
    reference = None
    for name, (learn, seeds) in contenders.items():
        corpora = [newsgroups().shuffled(seed) for seed in seeds]
        row = np.mean([measure(learn(c, s), c) for c, s in zip(corpora, seeds, strict=True)], 0)
        reference = row if reference is None else reference
        cells = [*row[:4], reference[3] / row[3], row[4], row[4] / reference[4]]
        yield [name, len(seeds), *("" if np.isnan(cell) else float(cell) for cell in cells)]
    model = preprocessing.LDA(K, number_of_documents=len(newsgroups().y), seed=0)
    seconds = timed(in_turn(model.learn_one, newsgroups().documents()[:N_SINGLE]))[1] / N_SINGLE
    speeds = [1 / seconds, reference[3] * seconds, 1e6 * seconds, 1e6 * seconds / reference[4]]
    yield [f"river LDA, first {N_SINGLE} documents", 1, "", "", "", *map(float, speeds)]


def score(predictions: Any, y: Any) -> float:
    """Accuracy, or R squared for real targets."""
    if y.dtype.kind == "f":
        return float(1 - np.square(predictions - y).mean() / y.var())
    return float((predictions == y).mean())


def streamed(model: Any, corpus: Corpus) -> tuple[float, float]:
    samples = list(zip(corpus.documents(), corpus.y.tolist(), strict=True))
    seconds = timed(lambda: list(itertools.starmap(model.learn_one, samples)))[1]
    predictions = model.predict_many(corpus._replace(X=corpus.X_test).documents())
    return score(predictions, corpus.y_test), len(samples) / seconds


def linear(model: Any, corpus: Corpus) -> list[float]:
    weigh = TfidfTransformer().fit(corpus.X).transform
    seconds = timed(model.fit, weigh(corpus.X), corpus.y)[1]
    return [score(model.predict(weigh(corpus.X_test)), corpus.y_test), len(corpus.y) / seconds]


def tomotopy_slda(corpus: Corpus) -> list[float]:
    model = tomotopy.SLDAModel(k=20, vars="l", nu_sq=[1.0], seed=0)
    mean, deviation = corpus.y.mean(), corpus.y.std()
    for words, y in zip(tokens(corpus.X), corpus.y, strict=True):
        model.add_doc(words, y=[(y - mean) / deviation])
    seconds = timed(lambda: model.train(SWEEPS, workers=1))[1]
    found = np.array([model.estimate(d)[0] for d in gibbs_codes(model, corpus.X_test)])
    return [score(mean + deviation * found, corpus.y_test), len(corpus.y) / seconds]


def supervised() -> Iterator[list[Any]]:
    classifiers = [("MedLDA", topics.MedLDAClassifier(K)), ("MedSTC", topics.MedSTCClassifier(K))]
    regressors = [
        (f"{kind.__name__[:6]}, {form}", kind(20, form=form))
        for kind in (topics.MedLDARegressor, topics.MedSTCRegressor)
        for form in ("partial", "full")
    ]
    for data, corpus, contenders, peer in (
        ("20 Newsgroups", newsgroups(), classifiers, LinearSVC()),
        ("CLINC150 domains", queries(), classifiers, LinearSVC()),
        ("Movie ratings, 20 topics", movie_ratings(), regressors, Ridge()),
    ):
        for name, model in contenders:
            runs = [streamed(model.clone({"seed": s}), corpus.shuffled(s)) for s in SEEDS]
            yield [data, name, *np.mean(runs, axis=0).tolist()]
        if contenders is classifiers:
            model = topics.SAGEClassifier()
            results = streamed(model, corpus)
            filled = np.mean([len(eta) for eta in model.deviations.values()]) / len(corpus.words)
            yield [data, f"SAGEClassifier, {filled:.0%} non-zeros", *results]
        else:
            yield [data, f"tomotopy sLDA, {SWEEPS} sweeps", *tomotopy_slda(corpus)]
        yield [data, f"batch {type(peer).__name__} on TF-IDF", *linear(peer, corpus)]


def merged(model: Any, corpus: Corpus, n_rounds: int, n_shards: int) -> float:
    def given(rows: Any) -> tuple[Any, ...]:
        return (corpus.X[rows], corpus.y[rows]) if model._supervised else (corpus.X[rows],)

    for part in np.array_split(np.arange(len(corpus.y)), n_rounds):
        shards = [copy.deepcopy(model) for _ in range(n_shards)]
        for shard, rows in zip(shards, np.array_split(part, n_shards), strict=True):
            shard.learn_many(*given(rows))
        model = parallel.merge(shards, start=model)
    if model._supervised:
        return score(model.predict_many(corpus.X_test), corpus.y_test)
    svm = LinearSVC(dual=True, tol=0.01).fit(model.transform_many(corpus.X), corpus.y)
    return score(svm.predict(model.transform_many(corpus.X_test)), corpus.y_test)


def merges() -> Iterator[list[Any]]:
    for model, corpus in (
        (topics.STC(K), newsgroups()),
        (topics.LDA(K), newsgroups()),
        (topics.MedLDAClassifier(K), newsgroups()),
        (topics.MedSTCClassifier(K), newsgroups()),
        (topics.SAGEClassifier(), newsgroups()),
        (topics.MedLDARegressor(20), movie_ratings()),
        (topics.MedSTCRegressor(20), movie_ratings()),
    ):
        plans = ((1, 1), (1, 4), (8, 4))
        seeded = [{"seed": seed} if hasattr(model, "seed") else {} for seed in SEEDS]
        runs = [
            [merged(model.clone(settings), corpus.shuffled(seed), *plan) for plan in plans]
            for seed, settings in zip(SEEDS, seeded, strict=True)
        ]
        yield [type(model).__name__, *np.mean(runs, axis=0).tolist()]


def main() -> None:
    quality = ["Model", "Seeds", "Accuracy", "NPMI", "Zeros, %"]
    speed = ["Documents/s", "STC's ratio", "One update, µs", "STC's ratio"]
    show("Topics of 20 Newsgroups", quality + speed, unsupervised())
    show("Supervised topics", ["Data", "Model", "Accuracy or R²", "Documents/s"], supervised())
    show("Merged topics", ["Model", "One stream", "4 shards, 1 round", "8 rounds"], merges())
