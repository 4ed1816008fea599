"""SQL that reads a cell's text as a number, a date or a truth value. It is null if that fails."""

from dataclasses import dataclass
from typing import Literal

from streamlearn._command.files.table import literal, matches

Kind = Literal["number", "measure", "date", "seconds", "clock", "boolean", "text", "id"]

WHOLE = r"[-+]?\d+"
_PLAIN_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_NO_VALUE = (
    r"(?i)none|nil|n[./]?a\.?|nan|null|[-?.\x{2013}\x{2014}]+|#[a-z/0]+[!?]|[-+]?inf(inity)?"
)
_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹]|USD|EUR|GBP|CHF"
_GAP = r"[ '’\x{a0}\x{2009}\x{202f}]"  # noqa: RUF001
_MINUS = "\N{MINUS SIGN}"
_BEFORE, _AFTER = (rf"({_CURRENCY}|{_GAP}|[-{_MINUS}{marks}])*" for marks in ("+(", ")%"))
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:\d\d)?)?)?"
_WEEKDAY = r"(?i:(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )"
_MONTH = r"(?i:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?"
_DAY = "|".join([
    r"\d{4}[-/.] ?\d\d?[-/.] ?\d\d?",
    r"\d\d?(/\d\d?/|-\d\d?-)\d\d(\d\d)?",
    r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d",
    rf"\d\d?(st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*\d\d(\d\d)?",
    rf"{_MONTH}[-/. ]+\d\d?(st|nd|rd|th)?[-/, ]+\d\d(\d\d)?",
    r"\d\d?\.? [^\d .]{3,9}\.? (19|20)\d\d",
    r"\d{4}年\d\d?月\d\d?日",
])  # fmt: skip

# What looks like each kind, whether or not it can be read. Such a column is never a category.
LOOKS: dict[Kind, str] = {
    "number": rf"{_BEFORE}[.,]?\d(\d|[.,]|{_GAP}\d{{3}})*([eE][-+]?\d+)?{_AFTER}",
    "date": rf"{_WEEKDAY}?({_DAY})([T ,_:]+(at )?\d.{{0,40}})?",
    "clock": rf"{_CLOCK}( ?[AaPp][Mm])?",
    "boolean": "(?i)true|false",
}
UNIT = rf"{_GAP}?[A-Za-zµ°][A-Za-z/²³]*"  # after a number, in a "measure"
DOTTED_CODE = r"\d+(\.\d+){2,}"  # a version or a network address, unless it groups thousands
# These are dates only in a column that is named as a time.
COMPACT_DATE = r"(19|20)\d\d(-[01]\d|[01]\d[0-3]\d(T?\d{4}|T?\d{6})?)"

_DAY_FORMATS = {
    "dmy": ["%d %m %y", "%d %m %Y"],
    "mdy": ["%m %d %y", "%m %d %Y"],
    "ymd": ["%y %m %d"],
}
_NAMED_MONTHS = [f"{day} {year}" for day in ("%d %b", "%b %d") for year in ("%y", "%Y")]


def has_value(cell: str) -> str:
    """Among numbers or dates, a dash or a spreadsheet's error is a blank. Among text it is text."""
    return f"NOT {matches(cell, _NO_VALUE)}"


def _replaced(cell: str, pattern: str, by: str = "") -> str:
    return f"regexp_replace({cell}, {literal(pattern)}, {literal(by)}, 'g')"


def _timestamp(cell: str, formats: list[str]) -> str:
    return f"try_strptime({cell}, [{', '.join(map(literal, formats))}])::TIMESTAMP"


@dataclass(frozen=True)
class Reading:
    """One way to read a column.

    `style` is the decimal mark, the order of a date's parts, or an epoch. None takes only what a
    program would write: plain numbers and ISO times.
    """

    kind: Kind
    style: str | None = None
    date_format: str | None = None

    def sql(self, cell: str) -> str:
        match self.kind:
            case "number":
                return _number(cell, self.style)
            case "seconds":
                return _seconds(_number(f"replace({cell}, ',', '.')", None), self.style)
            case "measure":
                return _number(_replaced(cell, f"{UNIT}$"), self.style)
            case "date":
                return _date(cell, self.style, self.date_format)
            case "clock":
                return _hours(cell)
            case "boolean":
                return f"try_cast({cell} AS BOOLEAN)"
            case "id":  # pandas writes whole numbers as 7.0 in a column that has blanks
                return _replaced(cell, r"^(-?\d+)\.0$", r"\1")
        return cell


def _number(cell: str, style: str | None) -> str:
    if style is None:
        return f"CASE WHEN {matches(cell, _PLAIN_NUMBER)} THEN {cell}::DOUBLE END"
    mark, group = (r"\.", ",") if style == "point" else (",", r"\.")
    bare = _replaced(f"replace({cell}, '{_MINUS}', '-')", rf"{_CURRENCY}|{_GAP}|%")
    signed = _replaced(bare, r"^\((.*)\)$|^(.*)-$", r"-\1\2")  # as accountants write a loss
    whole = rf"\d*|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?(,\d\d)+{group}\d{{3}}"
    plain = _replaced(_replaced(signed, group), mark, ".")
    written = rf"[-+]?({whole})({mark}\d*)?([eE][-+]?\d+)?"
    return f"""CASE WHEN {matches(signed, written)}
        THEN try_cast({plain} || if(contains({cell}, '%'), 'e-2', '') AS DOUBLE) END"""


def _seconds(number: str, epoch: str | None) -> str:
    """Unix time, whose unit shows in its size, or a spreadsheet's days from 1954 to 2119."""
    if epoch == "excel":
        seconds = f"round(({number} - 25569) * 86400)"
        return f"CASE WHEN {number} BETWEEN 20000 AND 80000 THEN {seconds} END"
    units = " ".join(
        f"WHEN abs({number}) < 1e{11 + power} THEN 1e{power}" for power in (0, 3, 6, 9)
    )
    return f"({number}) / CASE {units} END"


def _date(cell: str, style: str | None, date_format: str | None) -> str:
    """A time with a zone becomes UTC, and one without is left as it is."""
    zoned = f"try_cast({cell} AS TIMESTAMPTZ)::TIMESTAMP"
    ways = [_timestamp(cell, [date_format])] if date_format else []
    ways.append(f"CASE WHEN {matches(cell, _ISO)} THEN {zoned} END")
    if style is not None:
        compact = _timestamp(
            f"replace({cell}, 'T', '')", ["%Y-%m", "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"]
        )
        ways.append(f"CASE WHEN {matches(cell, COMPACT_DATE)} THEN {compact} END")
        ways.append(_written_date(cell, style))
    return f"coalesce({', '.join(ways)})"


def _written_date(cell: str, style: str) -> str:
    """The day and the clock are read apart, and joined as ISO text."""
    day = _replaced(cell, rf"^{_WEEKDAY}|[T ,_:]+(at )?{_CLOCK}.*|日")
    day = _replaced(day, r"(\d)(st|nd|rd|th)\b", r"\1")
    day = _replaced(day, _MONTH, r" \1 ")
    day = f"trim({_replaced(day, r'[-/., 年月]+', ' ')})"
    date = f"""CASE WHEN {matches(day, "[0-9]{4} .*")} THEN {_timestamp(day, ["%Y %m %d"])}
        ELSE {_timestamp(day, _DAY_FORMATS[style] + _NAMED_MONTHS)} END"""
    clock = f"regexp_extract({cell}, {literal(rf'[T ,_:]+?({_CLOCK}.*)')}, 1)"
    zone = _replaced(clock, rf"^{_CLOCK}\s*([AaPp]\.?[Mm]\b\.?)?\s*((GMT|UTC)([-+])|)", r"\6")
    zone = _replaced(zone, r"^([A-Za-z]{2})", r" \1")
    time = _replaced(f"regexp_extract({clock}, {literal(_CLOCK)})", r"^(\d+:\d+)$", r"\1:00")
    time = f"coalesce(nullif(replace({time}, ',', '.'), ''), '0:00:00')"
    iso = f"({date})::DATE || ' ' || {time} || {zone}"
    return f"try_cast({iso} AS TIMESTAMPTZ)::TIMESTAMP + to_hours({_half_day(clock)})"


def _half_day(clock: str) -> str:
    """The hours that AM or PM adds."""
    noon, half = matches(clock, "12:.*"), rf"(?i){_CLOCK}\s*%s\.?m\b.*"
    return f"""CASE WHEN {matches(clock, half % "p")} AND NOT {noon} THEN 12
        WHEN {matches(clock, half % "a")} AND {noon} THEN -12 ELSE 0 END"""


def _hours(cell: str) -> str:
    parts = [f"split_part({_replaced(cell, '[^0-9:].*')}, ':', {i})" for i in (1, 2, 3)]
    hours, minutes, seconds = (f"coalesce(try_cast({part} AS DOUBLE), 0)" for part in parts)
    return f"""CASE WHEN {matches(cell, LOOKS["clock"])}
        THEN {hours} + {minutes} / 60 + {seconds} / 3600 + {_half_day(cell)} END"""
