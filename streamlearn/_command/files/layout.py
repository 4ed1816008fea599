"""The delimiter of a CSV, and the line of its header.

DuckDB can guess these, but it also guesses comments and lines to skip, and so drops rows in
silence: one that begins with "#", or all those above a longer one.
"""

import contextlib
import csv
import itertools
import statistics
from dataclasses import dataclass
from pathlib import Path

DELIMITERS = "\t;|,"  # of two that fit as well, the comma is the likelier to be inside the cells
LONGEST_LINE = 1 << 21  # bytes
_MOST_ROWS = 200


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    n_skipped: int  # rows down to the header, and it too


def of(path: Path) -> Layout:
    by_delimiter = {delimiter: _rows(path, delimiter) for delimiter in DELIMITERS}
    delimiter = max(DELIMITERS, key=lambda delimiter: _regularity(by_delimiter[delimiter]))
    rows = by_delimiter[delimiter]
    n_filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = statistics.median_low([n for n in n_filled if n] or [0])
    # A title, or "Exported by, Ann", fills few cells. A header may leave an index's cell blank.
    line = next(line for line, n in enumerate(n_filled) if n > usual / 2 or n == usual)
    return Layout(delimiter, rows[line], line + 1)


def _rows(path: Path, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    with open(path, encoding="utf-8", newline="") as file, contextlib.suppress(csv.Error):
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        rows.extend(itertools.islice(reader, _MOST_ROWS))
    return rows or [[]]


def _regularity(rows: list[list[str]]) -> tuple[bool, int, int]:
    """Whether most rows are split, how many are of one width, and that width."""
    widths = [len(row) for row in rows if row] or [0]
    usual = statistics.mode([width for width in widths if width > 1] or [1])
    is_split = 2 * sum(width > 1 for width in widths) >= len(widths)
    return is_split, widths.count(usual) if usual > 1 else 0, usual
