"""Writes the fixtures of the current format, from generated data, unless they exist.

python -m tests.persist.make_fixtures
"""

import ast
from pathlib import Path

import streamlearn
from streamlearn._core.learner import FORMAT_VERSION
from tests.support.learners import CASES, answer

FIXTURES = Path(__file__).parent / "fixtures"
CHOSEN = (
    *("MDML", "KNNClassifier-inner"),
    *("SparseRegressor-groups", "SparseClassifier"),
    *("MedLDAClassifier", "SAGEClassifier"),
    *("CRF-templates", "DependencyParser-second-order"),
)


def stored_answers(path):
    """The (x, answer) pairs beside a fixture."""
    return list(map(ast.literal_eval, path.with_suffix(".txt").read_text("utf-8").splitlines()))


def main():
    folder = FIXTURES / f"format{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in CHOSEN:
        if not (path := folder / f"{name}.model").exists():
            streamlearn.save(model := CASES[name].trained(60), path)
            lines = [f"{(x, answer(model, x))!r}\n" for x, _ in CASES[name].stream(3, seed=1)]
            path.with_suffix(".txt").write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main()
