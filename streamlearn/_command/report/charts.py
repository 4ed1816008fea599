"""Charts as SVG and HTML. Every text passes through `escape` here."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

# Heights are in pixels and widths in percent, so that a narrow screen does not shrink the letters.
_HEIGHT, _TOP, _BOTTOM = 280, 20, 232
_LETTERS_ON_A_PHONE = 30  # that fit along the bottom


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Mapping[float, str]

    @classmethod
    def around(cls, title: str, values: Sequence[float], show: Callable[[float], str]) -> "Axis":
        """One that holds the values, and ends at round numbers."""
        low, high = min(values), max(values)
        rough = (high - low or abs(high) or 1) / 5
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
        first = math.floor(low / step + 1e-9)
        steps = range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)
        return cls(
            title, steps[0] * step, steps[-1] * step, {i * step: show(i * step) for i in steps}
        )

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low or 1)


@dataclass(frozen=True)
class Line:
    name: str
    style: str  # "model" or "reference"
    points: Sequence[tuple[float, float]]


def lines(across: Axis, up: Axis, drawn: Sequence[Line], marks: Sequence[float] = ()) -> str:
    """`marks` are places along the bottom, which get numbered flags."""

    def x(value: float) -> str:
        return f"{across.share(value):.2%}"

    def y(value: float) -> float:
        return round(_BOTTOM - up.share(value) * (_BOTTOM - _TOP), 1)

    def rule(style: str, x1: str, y1: float, x2: str, y2: float) -> str:
        return f'<line class="{style}" x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"/>'

    parts = []
    for value, label in up.ticks.items():
        parts.append(rule("grid", "0", y(value), "100%", y(value)))
        parts.append(_text("-8", y(value) + 4, label, "level"))
    is_crowded = sum(map(len, across.ticks.values())) > _LETTERS_ON_A_PHONE
    for i, (value, label) in enumerate(across.ticks.items()):
        parts.append(rule("tick", x(value), _BOTTOM, x(value), _BOTTOM + 5))
        parts.append(_text(x(value), _BOTTOM + 19, label, "spare" * (is_crowded and i % 2)))
    parts.append(_text("50%", _HEIGHT - 6, across.title))
    for number, value in enumerate(marks, 1):
        parts.append(rule("mark", x(value), _TOP, x(value), _BOTTOM))
        parts.append(f'<circle class="flag" cx="{x(value)}" cy="10" r="9"/>')
        parts.append(_text(x(value), 14, str(number), "flagged"))
    for line in reversed(drawn):
        path = " ".join(f"{100 * across.share(a):.2f},{y(b)}" for a, b in line.points)
        parts.append(
            f'<svg viewBox="0 0 100 {_HEIGHT}" preserveAspectRatio="none">'
            f'<polyline class="{line.style}" points="{path}"/></svg>'
        )
        if line.style == "model" and len(line.points) <= 20:
            parts += [
                f'<circle class="dot" cx="{x(a)}" cy="{y(b)}" r="4"/>' for a, b in line.points
            ]
    key = "".join(f'<span class="{line.style}">{escape(line.name)}</span>' for line in drawn)
    label = escape(f"{up.title} by {across.title}")
    return (
        f"<figure><figcaption><em>{escape(up.title)}</em>{key}</figcaption>"
        f'<svg height="{_HEIGHT}" role="img" aria-label="{label}">'
        f"{''.join(parts)}</svg></figure>"
    )


def _text(x: str, y: float, text: str, style: str = "") -> str:
    return f'<text class="{style}" x="{x}" y="{y}">{escape(text)}</text>'


def bars(shares: Mapping[str, float]) -> str:
    """A table, so that a long name wraps."""
    largest = max(shares.values()) or 1
    rows = (
        f'<tr><th>{escape(name)}</th><td><i style="width:{75 * share / largest:.1f}%"></i>'
        f"{'&lt;1%' if 0 < share < 0.005 else f'{share:.0%}'}</td></tr>"
        for name, share in shares.items()
    )
    return f'<table class="bars">{"".join(rows)}</table>'
