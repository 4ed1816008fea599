"""A file's cells as text in DuckDB, which keeps on disk what does not fit in its memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from streamlearn._command.files.database import Database

BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "\\N")
ROW_NUMBER = "rowid + 1"  # counted from the first row below the header


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literals(texts: Sequence[str]) -> str:
    return f"({', '.join(map(literal, texts))})"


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
        return f"(CASE WHEN {raw} NOT IN {literals([*BLANKS, *self.missing])} THEN {raw} END)"

    def totals(self, *aggregates: str, where: str = "true") -> tuple[Any, ...]:
        query = f"SELECT {', '.join(aggregates)} FROM cells WHERE {where}"
        return self.database.run(query)[0]

    def count(self, where: str = "true") -> int:
        return self.totals("count(*)", where=where)[0]

    def delete(self, where: str) -> int:
        return self.database.run(f"DELETE FROM cells WHERE {where}")[0][0]

    def count_values(self, cell: str) -> int:
        return self.totals(f"count(DISTINCT {cell})")[0]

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
