"""Timing and tables that the comparisons share."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def timed(call: Callable[..., Any], *args: Any, repeats: int = 1) -> tuple[Any, float]:
    """The call's result, and the least processor time in seconds that it took."""
    best = float("inf")
    for _ in range(repeats):
        start = time.process_time()
        result = call(*args)
        best = min(best, time.process_time() - start)
    return result, best


def progressive(model: Any, samples: Sequence[tuple[Any, Any]]) -> tuple[list[Any], float]:
    """Test, then train: the predictions, and the microseconds a sample."""

    def run() -> list[Any]:
        predictions = []
        for x, y in samples:
            predictions.append(model.predict_one(x))
            model.learn_one(x, y)
        return predictions

    predictions, seconds = timed(run)
    return predictions, 1e6 * seconds / len(samples)


def accuracy(predictions: Sequence[Any], samples: Sequence[tuple[Any, Any]]) -> float:
    """In percent."""
    return 100 * sum(p == y for p, (_, y) in zip(predictions, samples, strict=True)) / len(samples)


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return (
        f"{value:,.0f}"
        if abs(value) >= 1000
        else f"{value:.4g}"
        if abs(value) >= 10
        else f"{value:.3g}"
    )
