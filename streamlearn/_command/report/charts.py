"""Charts as SVG and HTML. Every text passes through `escape` here."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

WIDTH, HEIGHT = 760, 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 44, 20, 48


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
    right, bottom = WIDTH - _RIGHT, HEIGHT - _BOTTOM

    def x(value: float) -> float:
        return round(_LEFT + across.share(value) * (right - _LEFT), 1)

    def y(value: float) -> float:
        return round(bottom - up.share(value) * (bottom - _TOP), 1)

    parts = []
    for value, label in up.ticks.items():
        parts.append(f'<path class="grid" d="M{_LEFT} {y(value)}H{right}"/>')
        parts.append(_text(_LEFT - 8, y(value) + 4, label, "end"))
    for value, label in across.ticks.items():
        parts.append(f'<path class="tick" d="M{x(value)} {bottom}v5"/>')
        parts.append(_text(x(value), bottom + 19, label))
    parts.append(_text((_LEFT + right) / 2, HEIGHT - 6, across.title))
    parts.append(f'<g transform="rotate(-90)">{_text(-(_TOP + bottom) / 2, 11, up.title)}</g>')
    for number, value in enumerate(marks, 1):
        parts.append(f'<path class="mark" d="M{x(value)} {_TOP}V{bottom}"/>')
        parts.append(f'<circle class="flag" cx="{x(value)}" cy="10" r="9"/>')
        parts.append(f'<g class="flagged">{_text(x(value), 14, str(number))}</g>')
    for line in reversed(drawn):
        points = [(x(a), y(b)) for a, b in line.points]
        path = " ".join(f"{a},{b}" for a, b in points)
        parts.append(f'<polyline class="{line.style}" points="{path}"/>')
        if line.style == "model" and len(points) <= 20:
            parts += [f'<circle class="dot" cx="{a}" cy="{b}" r="4"/>' for a, b in points]
    key = "".join(f'<span class="{line.style}">{escape(line.name)}</span>' for line in drawn)
    return (
        f'<figure><figcaption>{key}</figcaption><svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" '
        f'aria-label="{escape(f"{up.title} by {across.title}")}">{"".join(parts)}</svg></figure>'
    )


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def bars(shares: Mapping[str, float]) -> str:
    """A table, so that a long name wraps."""
    largest = max(shares.values()) or 1
    rows = (
        f'<tr><th>{escape(name)}</th><td><i style="width:{85 * share / largest:.1f}%"></i>'
        f"{'&lt;1%' if 0 < share < 0.005 else f'{share:.0%}'}</td></tr>"
        for name, share in shares.items()
    )
    return f'<table class="bars">{"".join(rows)}</table>'
