"""Draws the manual's pictures: python -m benchmarks.draw"""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from river import datasets

from streamlearn import plot
from streamlearn.metric_learning import AdaptiveKNNClassifier

DOCS = Path(__file__).parents[1] / "docs"


def table(title: str) -> dict[str, list[float]]:
    """A table of the benchmark's page, by set."""
    section = (DOCS / "benchmarks/neighbours.md").read_text("utf-8").split(f"### {title}\n")[1]
    lines = [line for line in section.split("| mean")[0].splitlines() if line.startswith("| ")]
    rows = [line.strip("| ").replace(",", "").split(" | ") for line in lines[1:]]
    return {name: list(map(float, cells)) for name, *cells in rows}


def against_the_forest() -> Figure:
    gains = {name: row[0] - row[1] for name, row in table("Accuracy, %").items()}
    losses = {name: row[0] / row[1] for name, row in table("Log loss").items()}
    figure, names = Figure(figsize=(8, 4.6), layout="constrained"), sorted(gains, key=gains.get)
    titles = {"Points of accuracy above MOA's 100 trees": gains, "Our log loss over theirs": losses}
    for panel, (title, found) in zip(
        figure.subplots(1, 2, sharey=True), titles.items(), strict=True
    ):
        panel.barh(names, [found[name] for name in names])
        panel.set_title(title)
    return figure


def reliability() -> Figure:
    model, answers, labels = AdaptiveKNNClassifier(), [], []
    for x, y in datasets.Phishing():
        answers.append(model.predict_proba_one(x))
        labels.append(y)
        model.learn_one(x, y)
    return plot.reliability(answers, labels, label=True).figure


def main() -> None:
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "streamlearn"}):
        for name, figure in ("neighbours", against_the_forest()), ("reliability", reliability()):
            figure.savefig(DOCS / f"{name}.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
