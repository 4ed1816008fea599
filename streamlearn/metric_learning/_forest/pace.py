"""How much work a forest does for each row, and how it spends it."""

from typing import NamedTuple


class Pace(NamedTuple):
    """Work is counted in passes over one cell. A tree on 5,000 rows takes about 100,000."""

    work: float = 10_000
    early_work: float = 0  # more at first, when each row is news; half of it by row 1,000
    sample: int = 800  # rows from which a tree's tests are chosen
    n_offers: int = 16  # columns that they are chosen among
    rate: float = 0.3
    memory: int = 64  # trees
    ring: int = 256  # trees that are kept; the oldest has 2% of its first weight


# Beside the neighbours, fewer and rougher trees add about 1% to the loss.
FOR_CLASSES = Pace(4000, 5000, 400, 10, 0.3, 48, 160)
FOR_NUMBERS = Pace(5000, 4000, 400, 10, 0.4, 48, 160)
