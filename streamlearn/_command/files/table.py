"""A file's cells as text in DuckDB, which keeps on disk what does not fit in its memory."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamlearn._command.files.database import Database

BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "\\N")
ROW_NUMBER = "rowid + 1"  # counted from the first row below the header
_SHORT_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?"
_WHOLE_OR_GROUPED = r"-?(\d+|[1-9]\d{0,2}\.\d{3})"


class Points(NamedTuple):
    exist: bool
    may_group: bool  # as those of 1.234 may


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {literal(pattern)})"


@dataclass
class Table:
    """The table `cells` has the columns c0, c1 and so on, so that no user's name is in any SQL."""

    database: Database
    names: list[str]
    unnamed: list[str]  # the names that we gave to columns without one
    delimiter: str | None  # None for Parquet and JSON
    omits_blanks: bool  # as JSON may, so that a column of blanks is absent
    missing: Sequence[str] = ()

    def raw(self, name: str) -> str:
        return f"c{self.names.index(name)}"

    def cell(self, name: str) -> str:
        """SQL for a column's text, which is null where it is blank."""
        raw = self.raw(name)
        blanks = ", ".join(map(literal, [*BLANKS, *self.missing]))
        return f"(CASE WHEN {raw} NOT IN ({blanks}) THEN {raw} END)"

    def totals(self, *aggregates: str, where: str = "true") -> tuple[Any, ...]:
        query = f"SELECT {', '.join(aggregates)} FROM cells WHERE {where}"
        return self.database.run(query)[0]

    def count(self, where: str = "true") -> int:
        return self.totals("count(*)", where=where)[0]

    def delete(self, where: str) -> int:
        return self.database.run(f"DELETE FROM cells WHERE {where}")[0][0]

    def drop_empty_rows(self) -> None:
        self.delete(f"concat({', '.join(map(self.raw, self.names))}) = ''")

    def count_values(self, cell: str) -> int:
        return self.totals(f"count(DISTINCT {cell})")[0]

    def points_of(self, name: str) -> Points | None:
        """Of a column of plain numbers, and None for any other."""
        return self._points[self.names.index(name)]

    @functools.cached_property
    def _points(self) -> list[Points | None]:
        """Most columns of a wide table are plain numbers, so one query looks at them all."""
        looks = (
            f"[bool_and({matches(cell, _SHORT_NUMBER)}), bool_or(contains({cell}, '.')),"
            f" bool_and({matches(cell, _WHOLE_OR_GROUPED)})]"
            for cell in map(self.cell, self.names)
        )
        return [
            Points(exist, exist and may_group) if is_plain else None
            for is_plain, exist, may_group in self.totals(*looks)
        ]

    def spelled(self, name: str) -> str:
        """A name as the table has it, where only its case differs."""
        alike = [own for own in self.names if own.lower() == name.lower()]
        return alike[0] if len(alike) == 1 else name

    def respell(self, names: Iterable[object]) -> None:
        """Give columns these names, where only their case differs."""
        wanted = {self.spelled(name): name for name in names if isinstance(name, str)}
        self.names = [wanted.get(own, own) for own in self.names]

    def first(self, *expressions: str, where: str) -> tuple[Any, ...] | None:
        query = f"SELECT {', '.join(expressions)} FROM cells WHERE {where} LIMIT 1"
        return next(iter(self.database.run(query)), None)

    def rows(
        self, expressions: Sequence[str], where: str = "true", order: str | None = None
    ) -> Iterator[tuple[Any, ...]]:
        """Without an order they come in the file's. Ask nothing else until they have all come."""
        named = ", ".join(f"{expression} AS v{i}" for i, expression in enumerate(expressions))
        query = f"SELECT {named} FROM cells WHERE {where}"
        return self.database.stream(f"{query} ORDER BY {order}" if order else query)
