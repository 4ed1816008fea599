"""CSV, TSV, Parquet and JSON, gzipped or not, each loaded as a `Table`."""

import codecs
import contextlib
import gzip
import io
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from streamlearn._command import wording
from streamlearn._command.arguments import column_name
from streamlearn._command.files import layout
from streamlearn._command.files.database import Database, scratch
from streamlearn._command.files.layout import LONGEST_LINE
from streamlearn._command.files.table import Table, literal, matches

MOST_COLUMNS = 2000
_SPACES = literal(" \t\n")
# After a quote that never closes, DuckDB drops the rest in silence. So this line must come.
_LAST_LINE = "\ue000"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class _Source(NamedTuple):
    header: list[str]
    cells: list[str]  # SQL for each column's text
    relation: str
    delimiter: str | None = None
    omits_blanks: bool = False


@contextlib.contextmanager
def opened(path: str, encoding: str | None) -> Iterator[Table]:
    """DuckDB sees only our own copy of the file, so a name is never a pattern or an address."""
    with scratch() as database:
        yield _loaded(database, path, encoding)


def _loaded(database: Database, path: str, encoding: str | None) -> Table:
    copy = database.folder / "copy"
    try:
        table = _table(database, _copied(path, encoding, copy)(database, copy))
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text: name its encoding, as with --encoding "
            "cp1252 for a CSV from Excel on Windows"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ValueError(f"{path} is a gzip file that is damaged or cut short") from None
    except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
        raise ValueError(f"{path} cannot be read: {_fault(str(error), copy)}") from None
    copy.unlink()
    if table.delimiter and not table.delete(f"c0 = '{_LAST_LINE}'"):
        raise ValueError(f"{path} has a quote that is not closed, near row {table.count():,}")
    _drop_total(table)
    return table


def _copied(path: str, encoding: str | None, copy: Path) -> Any:
    """Copy the file unzipped, and text as UTF-8 with plain line ends. Return its reader."""
    with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
        stream: Any = file
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = gzip.open(file)  # noqa: SIM115
        head = stream.peek(64)
        if head.startswith(_WORKBOOKS):
            raise ValueError(f"{path} is a workbook or a ZIP archive: save its table as a CSV")
        if head.startswith(b"PAR1"):
            with open(copy, "wb") as binary:
                shutil.copyfileobj(stream, binary)
            return _parquet
        is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = io.TextIOWrapper(stream, encoding or ("utf-16" if is_wide else "utf-8"))
        start = text.read(4096).lstrip("\ufeff")
        if 10 * start.count("\0") > len(start):  # UTF-16 without its mark, or no text at all
            raise UnicodeError
        if not start.strip():
            raise ValueError(f"{path} is empty")
        with open(copy, "w", encoding="utf-8", newline="") as plain:
            plain.write(start)
            shutil.copyfileobj(text, plain)
    if re.match(r'[\s\[]*\{\s*["}]', start):
        return _json
    if titled := re.match(r'\s*([^"\n]+)\n[\s\[]*\{\s*"[^"\n]*"\s*:', start):
        raise ValueError(f"{path} is JSON below {wording.quoted(titled[1])}: delete that line")
    return _csv


def _csv(database: Database, path: Path) -> _Source:
    found = layout.of(path)
    with open(path, "a", encoding="utf-8", newline="") as file:
        file.write(f"\n{_LAST_LINE}\n")
    cells = [f"c{i}" for i in range(len(found.header))]
    columns = ", ".join(f"{cell}: 'VARCHAR'" for cell in cells)
    relation = f"""read_csv(
        {literal(str(path))}, auto_detect = false, header = false, columns = {{{columns}}},
        skip = {found.n_skipped}, delim = {literal(found.delimiter)}, quote = '"', escape = '"',
        null_padding = true, allow_quoted_nulls = false, parallel = false,
        max_line_size = {LONGEST_LINE}, buffer_size = {2 * LONGEST_LINE}
    )"""
    return _Source(found.header, cells, relation, found.delimiter)


def _parquet(database: Database, path: Path) -> _Source:
    relation = f"read_parquet({literal(str(path))}, hive_partitioning = false)"
    header = [name for name, *_ in database.run(f"DESCRIBE FROM {relation}")]
    return _Source(header, [f"#{i + 1}::VARCHAR" for i in range(len(header))], relation)


def _json(database: Database, path: Path) -> _Source:
    objects = f"read_json_objects({literal(str(path))}, maximum_object_size = {LONGEST_LINE})"
    keys = f"""
        SELECT key FROM (
            SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place
            FROM (SELECT DISTINCT json_keys(json) AS keys FROM {objects})
        ) GROUP BY key ORDER BY max(place), key LIMIT {MOST_COLUMNS + 1}"""
    header = [key for (key,) in database.run(keys)]
    pointers = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in header)
    relation = f"(SELECT json_extract_string(json, [{pointers}]::VARCHAR[]) AS row FROM {objects})"
    cells = [f"row[{i + 1}]" for i in range(len(header))]
    return _Source(header, cells, relation, omits_blanks=True)


def _table(database: Database, source: _Source) -> Table:
    """A blank line is no row, and neither is the header where joined files repeat it."""
    header = [
        column_name(re.sub(r"^(__index_level_|Unnamed: )\d+_*$", "", n)) for n in source.header
    ]
    if not 0 < len(header) <= MOST_COLUMNS:
        raise ValueError(
            f"the file has {'too many' if header else 'no'} columns: {MOST_COLUMNS:,} is the most"
        )
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"two columns are named {twice[0]!r}: rename one")
    cells = ", ".join(
        f"trim(replace({cell}, chr(160), ' '), {_SPACES}) AS c{i}"
        for i, cell in enumerate(source.cells)
    )
    joined = f"concat({', '.join(f'c{i}' for i in range(len(header)))})"
    titles = literal("".join(name.strip() for name in source.header))
    is_lone = "c0 = '' AND c1 IS NULL" if len(header) > 1 else "c0 IS NULL"
    is_no_row = f"ltrim({joined}, '\ufeff') = {titles} OR {joined} = '' AND {is_lone}"
    database.run(f"""
        CREATE TABLE cells AS FROM (SELECT {cells} FROM {source.relation})
        WHERE ({is_no_row if source.delimiter else "false"}) IS NOT TRUE
    """)
    names = [name or f"(column {i + 1})" for i, name in enumerate(header)]
    unnamed = [name for name in names if name not in header]
    return Table(database, names, unnamed, source.delimiter, source.omits_blanks)


def _drop_total(table: Table) -> None:
    is_total = matches("c0", "(?i)(grand )?totals?:?|sum:?")
    if table.totals(f"min(rowid) FILTER ({is_total}) = max(rowid)", where="c0 <> ''")[0]:
        table.delete(is_total)
        wording.note("the last row is a total, and is left out")


def _fault(message: str, copy: Path) -> str:
    """DuckDB's message, without its advice on options that the command does not have."""
    if line := re.search(r"CSV Error on Line: (\d+)", message):
        if "Expected Number of Columns" in message:
            return f"line {line[1]} has more cells than the header, so a cell may lack its quotes"
        if "Maximum line size" in message:
            return f"line {line[1]} is over {LONGEST_LINE >> 20} MB long, or opens a quote"
        return f"line {line[1]} has a quote that is not closed, or not doubled"
    message = message.removeprefix("Invalid Input Error: ").partition("\n")[0]
    return re.sub(rf"""( in| of)?( file)? ["']{re.escape(str(copy))}["']""", "", message)
