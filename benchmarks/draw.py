"""Draws docs/neighbours.svg from the benchmark's table: python -m benchmarks.draw"""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"


def main() -> None:
    page = (DOCS / "benchmarks/neighbours.md").read_text("utf-8")
    section = page.split("### Nearest neighbours\n")[1]
    lines = section.split("| mean")[0].splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("| ")][1:]
    rows.sort(key=lambda row: float(row[4]))
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    titles = {4: "Points of accuracy above river's", 7: "Times as fast as river's"}
    for panel, (column, title) in zip(panels, titles.items(), strict=True):
        panel.barh([row[0] for row in rows], [float(row[column]) for row in rows])
        panel.set_title(title)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "streamlearn"}):
        figure.savefig(DOCS / "neighbours.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
