"""Categories that may be one, such as "West" and "west.". Only the user can say."""

import unicodedata

from streamlearn._command import wording
from streamlearn._command.files.readings import Reading
from streamlearn._command.files.table import Table

_MOST_VALUES = 1000  # beyond which these are ids or free text
_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def tell_of(table: Table, name: str, reading: Reading) -> None:
    cell = table.cell(name)
    if reading.kind != "text" or table.totals(f"approx_count_distinct({cell})")[0] > _MOST_VALUES:
        return
    seen: dict[str, str] = {}
    for value in sorted(
        table.totals(f"list(DISTINCT nfc_normalize({cell})) FILTER ({cell} <> '')")[0] or []
    ):
        key = unicodedata.normalize("NFKC", value).translate(_PLAIN_MARKS).casefold().rstrip(".")
        if seen.setdefault(key, value) != value:
            both = f"{wording.quoted(seen[key])} and {wording.quoted(value)}"
            wording.note(f"column {name!r} has both {both}, which count as different values")
            return
