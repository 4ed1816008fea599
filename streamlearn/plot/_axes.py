"""The axes that every plot draws on."""

from typing import Any

try:
    from matplotlib import pyplot
except ImportError as error:
    raise ImportError(
        'streamlearn.plot needs matplotlib: run `pip install ".[plot]"` in the checkout'
    ) from error


def axes(given: Any, rows: int = 1, columns: int = 1, size: tuple[float, float] = (6, 4)) -> Any:
    """The user's axes if there are any, or else those of a new figure."""
    if given is not None:
        return given
    return pyplot.subplots(rows, columns, figsize=size, layout="constrained")[1]
