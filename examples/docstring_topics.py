"""Topics of the standard library's docstrings, and a classifier that names their package.

Give a folder as the argument to save two pictures there.
"""

import ast
import random
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from river import evaluate, feature_extraction, metrics

from streamlearn import plot, topics

PACKAGES = ("asyncio", "email", "importlib", "logging", "multiprocessing", "unittest", "xml")
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
STOP_WORDS = """an and are as at be by can for from if in is it its no not of on or return returns
    should that the this to when which will with"""


def docstrings() -> Iterator[tuple[str, str]]:
    """Each docstring of ten words or more, and its package. The sources are read, not run."""
    for package in PACKAGES:
        for path in sorted(Path(sysconfig.get_path("stdlib"), package).rglob("*.py")):
            if "test" in path.parts[-4:-1]:
                continue
            for node in ast.walk(ast.parse(path.read_bytes())):
                text = ast.get_docstring(node) if isinstance(node, DOCUMENTED) else None
                if text and len(text.split()) >= 10:
                    yield text, package


def main() -> None:
    in_order = list(docstrings())
    stream = random.Random(0).sample(in_order, len(in_order))
    words = feature_extraction.BagOfWords(stop_words=set(STOP_WORDS.split()))

    model = topics.STC(n_topics=10, seed=0)
    for text, _ in stream:
        model.learn_one(words.transform_one(text))
    print(f"Topics of {len(stream)} docstrings:")
    for topic, best in enumerate(model.top_words(7)):
        print(f"{topic:4}  {' '.join(best)}")

    print("\nNaming the package, test then train:")
    sage = topics.SAGEClassifier()
    for classifier in (topics.MedLDAClassifier(seed=0), sage):
        accuracy = evaluate.progressive_val_score(stream, words | classifier, metrics.Accuracy())
        print(f"  {type(classifier).__name__:18}{accuracy}")

    print("\nWhat sets each package apart:")
    for package, best in sage.top_words(6).items():
        print(f"  {package:18}{' '.join(best)}")

    if len(sys.argv) > 1:
        documents = [words.transform_one(text) for text, _ in in_order]
        plot.top_words(model)[0].figure.savefig(Path(sys.argv[1], "top_words.png"))
        shares = plot.topic_shares(model, documents, first_document=None)
        shares.figure.savefig(Path(sys.argv[1], "topic_shares.png"))


if __name__ == "__main__":
    main()
