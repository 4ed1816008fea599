"""What kind of thing each column holds, judged on all of its cells."""

from streamlearn._command.files.readings import (
    COMPACT_DATE,
    DOTTED_CODE,
    LOOKS,
    UNIT,
    WHOLE,
    Kind,
    Reading,
    has_value,
)
from streamlearn._command.files.table import Table, literal, matches

_CODE = r"0\d+|\d{16,}"  # digits that a number would lose
_FEW_VALUES = 10


def kind_of(table: Table, name: str, date_format: str | None, is_time: bool = False) -> Kind | None:
    """The kind that most of a column's cells look like, or None if it is blank throughout."""
    cell = table.cell(name)
    if not is_time and table.points_of(name):
        return "number"
    if not is_time and _holds_words(table, cell):
        return "text"
    looks = {kind: matches(cell, pattern) for kind, pattern in LOOKS.items()}
    if date_format:
        looks["date"] += f" OR try_strptime({cell}, {literal(date_format)}) IS NOT NULL"
    if is_time:
        looks["date"] += f" OR {matches(cell, COMPACT_DATE)}"
    counts = (f"count(*) FILTER ({look})" for look in looks.values())
    n_filled, *found = table.totals("count(*)", *counts, where=has_value(cell))
    if not n_filled:
        return None
    most = {kind for kind, n in zip(looks, found, strict=True) if 2 * n > n_filled}
    if is_time:
        return "seconds" if most == {"number"} else "date"
    if most == {"number"}:
        return "id" if _holds_codes(table, cell, n_filled) else "number"
    if not most:
        return "measure" if _holds_measures(table, cell) else "text"
    return "date" if "date" in most else most.pop()


def _holds_words(table: Table, cell: str) -> bool:
    """A quick look, which settles most columns of text."""
    is_word = f"{matches(cell, '[^0-9]+')} AND NOT {matches(cell, LOOKS['boolean'])}"
    n_cells, n_words = table.totals(
        "count(*)", f"count(*) FILTER ({is_word})", where=has_value(cell)
    )
    return 2 * n_words > n_cells


def _holds_measures(table: Table, cell: str) -> bool:
    """Whether these are many different numbers, each with the same unit: 12.5 kg, 7 kg."""
    is_other = f"{has_value(cell)} AND NOT {matches(cell, LOOKS['number'] + UNIT)}"
    if table.first("1", where=is_other):
        return False
    return len(units_of(table, cell)) == 1 and table.count_values(cell) > _FEW_VALUES


def units_of(table: Table, cell: str) -> list[str]:
    unit = f"trim(regexp_extract({cell}, {literal(UNIT + '$')}))"
    return sorted(table.totals(f"list(DISTINCT {unit})", where=has_value(cell))[0] or [])


def _holds_codes(table: Table, cell: str, n_filled: int) -> bool:
    """Whether digits are names here: 00123, 10.0.0.1, or 536365 beside C536379, or 2 beside 3+."""
    is_other = f"NOT {matches(cell, LOOKS['number'])}"
    is_dotted = f"{matches(cell, DOTTED_CODE)} AND ({Reading('number', 'comma').sql(cell)}) IS NULL"
    n_whole, n_codes, n_dotted, n_others = table.totals(
        *(f"count(*) FILTER ({matches(cell, pattern)})" for pattern in (rf"{WHOLE}(\.0)?", _CODE)),
        f"count(*) FILTER ({is_dotted})",
        f"count(*) FILTER ({is_other})",
        where=has_value(cell),
    )
    is_all_whole = n_whole + n_others == n_filled
    if 2 * n_dotted > n_filled or (n_codes and is_all_whole):
        return True
    if n_others < 3 or not is_all_whole:  # one or two are slips
        return False
    n_values, n_other_values = table.totals(
        f"count(DISTINCT {cell})",
        f"count(DISTINCT {cell}) FILTER ({is_other} AND {matches(cell, '.*[0-9].*')})",
        where=has_value(cell),
    )
    return n_values <= _FEW_VALUES or n_other_values >= _FEW_VALUES
