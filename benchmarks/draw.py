"""Draws the manual's pictures: python -m benchmarks.draw"""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from river import datasets

from streamlearn import plot
from streamlearn.metric_learning import AdaptiveKNNClassifier

DOCS = Path(__file__).parents[1] / "docs"


def table(title: str, page: str = "neighbours") -> dict[str, list[float]]:
    """A table of a benchmark's page, by set, down to its mean."""
    section = (DOCS / f"benchmarks/{page}.md").read_text("utf-8").split(f"### {title}\n")[1]
    body = re.split(r"\| (?:Geometric )?mean", section)[0]
    lines = [line for line in body.splitlines() if line.startswith("| ")]
    rows = [line.strip("| ").replace(",", "").split(" | ") for line in lines[1:]]
    return {name: list(map(float, cells)) for name, *cells in rows}


def events_beside_peers() -> Figure:
    scores, farthest = table("Loss over the best constant's", "events"), 1.12
    names = sorted(scores, key=lambda name: -scores[name][0])
    figure = Figure(figsize=(7.5, 3.2), layout="constrained")
    panel = figure.subplots()
    panel.axvline(1, color="0.6", linewidth=1)
    for label, column, marker, colour in (
        ("LightGBM, refitted 20 times", 4, "s", "#e0a030"),
        ("Vowpal Wabbit", 3, "^", "0.5"),
        ("streamlearn, told only the time column", 0, "o", "#1f5fbf"),
    ):
        found = {name: scores[name][column] for name in names}
        panel.scatter(
            [min(x, farthest) for x in found.values()], names, 45, colour, marker, label=label
        )
        for name in (name for name in names if found[name] > farthest):
            panel.annotate(f"  {found[name]} →", (farthest, name), va="center")
    panel.set(xlim=(0.35, 1.22), xlabel="Loss over the best constant's: lower is better")
    panel.grid(axis="y", color="0.92")
    panel.set_axisbelow(True)
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(loc="lower left")
    return figure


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


PICTURES = {
    "events": events_beside_peers,
    "neighbours": against_the_forest,
    "reliability": reliability,
}


def main() -> None:
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "streamlearn"}):
        for name, draw in PICTURES.items():
            draw().savefig(DOCS / f"{name}.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
