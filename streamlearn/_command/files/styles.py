"""A column's decimal mark, or its order of day and month. A doubt is asked, and not guessed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from streamlearn._command import wording
from streamlearn._command.files.kinds import units_of
from streamlearn._command.files.readings import Kind, Reading, has_value
from streamlearn._command.files.table import ROW_NUMBER, Table

# For each kind, the option that gives its style, and the styles.
_OPTIONS = {"number": "decimal", "measure": "decimal", "seconds": "epoch", "date": "dates"}
STYLES = {"decimal": ("point", "comma"), "dates": ("dmy", "mdy", "ymd"), "epoch": ("unix", "excel")}
_NOUNS = {
    "number": "numbers",
    "measure": "numbers with a unit",
    "seconds": "Unix times",
    "date": "dates",
    "clock": "times of day",
    "boolean": "true and false",
}


@dataclass
class Conventions:
    """Styles by their options' names: those `given` now, and those `usual` in earlier files."""

    given: Mapping[str, str | None]
    usual: dict[str, str]
    date_format: str | None


def settled(
    table: Table, kinds: Mapping[str, Kind], conventions: Conventions, inputs: Collection[str]
) -> dict[str, Reading]:
    """A reading for each column that fits all its cells. `inputs` could be named as ids instead.

    Where two fit, as for 1.234 or 01/02/2024, an option decides, or else the file's other columns,
    or else earlier files. What this file shows is added to `conventions.usual`.
    """
    fitting = {
        name: _fitting(table, name, Reading(kind, None, conventions.date_format), name in inputs)
        for name, kind in kinds.items()
    }
    clues: dict[str, set[str]] = {option: set() for option in STYLES}
    for name, readings in fitting.items():
        if len(readings) == 1 and (style := _style(table, name, readings[0])):
            clues[_OPTIONS[kinds[name]]].add(style)
    for option, styles in clues.items():
        if given := conventions.given[option]:
            clues[option] = styles = {given}
        if len(styles) == 1:
            (conventions.usual[option],) = styles
    return {
        name: _chosen(table, name, readings, clues, conventions.usual)
        for name, readings in fitting.items()
    }


def _fitting(table: Table, name: str, plain: Reading, is_input: bool) -> list[Reading]:
    if plain.kind in ("text", "id"):
        return [plain]
    if plain.kind == "number" and (points := table.points_of(name)):
        may_group = points.may_group and table.delimiter
        return [plain, replace(plain, style="comma")] if may_group else [plain]
    _tell_of_blanks(table, name)
    styled = [replace(plain, style=style) for style in STYLES.get(_OPTIONS.get(plain.kind, ""), ())]
    if plain.kind == "measure" and len(units := units_of(table, table.cell(name))) > 1:
        raise ValueError(f"column {name!r} mixes the units {wording.listed(units)}: use one")
    if plain.kind not in ("measure", "seconds") and _fits(table, name, plain):
        may_group = plain.kind == "number" and _style(table, name, plain)
        return [plain, *(r for r in styled[1:] if may_group and _fits(table, name, r))]
    if fitting := [reading for reading in styled if _fits(table, name, reading)]:
        return _without_far_years(table, name, fitting)
    raise _misfit(table, name, styled or [plain], is_input)


def _style(table: Table, name: str, reading: Reading) -> str | None:
    """Plain numbers show a decimal point if a person may have written them, and they have one."""
    if reading.style or reading.kind != "number" or not table.delimiter:
        return reading.style
    if points := table.points_of(name):
        return "point" if points.exist else None
    return "point" if table.first("1", where=f"{table.cell(name)} LIKE '%._%'") else None


def _is_misfit(table: Table, name: str, reading: Reading) -> str:
    return f"({reading.sql(table.cell(name))}) IS NULL AND {has_value(table.cell(name))}"


def _fits(table: Table, name: str, reading: Reading) -> bool:
    return table.first("1", where=_is_misfit(table, name, reading)) is None


def _without_far_years(table: Table, name: str, readings: list[Reading]) -> list[Reading]:
    """Year first fits 13/01/24 and 14/01/24 too. It is a doubt only if it spans less time."""
    if len(readings) == 1 or readings[-1].style != "ymd":
        return readings
    dates = (reading.sql(table.cell(name)) for reading in readings)
    *others, year_first = table.totals(*(f"max({date}) - min({date})" for date in dates))
    return readings if year_first < min(others) else readings[:-1]


def _chosen(
    table: Table,
    name: str,
    readings: list[Reading],
    clues: Mapping[str, set[str]],
    usual: Mapping[str, str],
) -> Reading:
    first, *others = readings
    if not others:
        return first
    option, cell = _OPTIONS[first.kind], table.cell(name)
    by_style = {reading.style or "point": reading for reading in readings}
    habits = {usual[option]} if option in usual else set()
    if first.style is None and table.delimiter != ";":  # where 1.234 is what it seems
        habits.add("point")
    if len(likely := (clues[option] or habits) & by_style.keys()) == 1:
        return by_style[likely.pop()]
    differs = " OR ".join(f"({first.sql(cell)}) <> ({other.sql(cell)})" for other in others)
    if doubt := table.first(ROW_NUMBER, cell, where=differs):
        raise ValueError(
            f"column {name!r} can be read in two ways, as with {wording.quoted(doubt[1])} in row "
            f"{doubt[0]:,}: give {' or '.join(f'--{option} {style}' for style in by_style)}"
        )
    return first


def _misfit(table: Table, name: str, readings: list[Reading], is_input: bool) -> ValueError:
    misfits = (_is_misfit(table, name, reading) for reading in readings)
    where = min(misfits, key=table.count)
    row, cell, n = table.totals(
        f"min({ROW_NUMBER})", f"arg_min({table.cell(name)}, rowid)", "count(*)", where=where
    )
    kind, shown = readings[0].kind, wording.quoted(cell)
    cures = ["mend it", f"give --missing {shown} if it means no value"]
    cures += ["give --date-format"] * (kind == "date")
    cures += [f"replay with --entities {name!r} if these are ids or categories"] * is_input
    return ValueError(
        f"column {name!r} is read as {_NOUNS[kind]}, but row {row:,} has {shown}"
        f"{f' (one of {n:,} such cells)' if n > 1 else ''}: {', or '.join(cures)}"
    )


def _tell_of_blanks(table: Table, name: str) -> None:
    cell = table.cell(name)
    n, example = table.totals("count(*)", f"min({cell})", where=f"NOT ({has_value(cell)})")
    if n:
        wording.note(
            f"column {name!r} has {wording.counted(n, 'cell')} such as {example!r}, read as blank"
        )
