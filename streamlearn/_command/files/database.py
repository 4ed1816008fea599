"""DuckDB in a scratch folder, with as little memory as will do."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

_LEAST_MEGABYTES, _MOST_MEGABYTES = 24, 16_384
_BATCH = 512  # rows
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
    "disabled_optimizers": "in_clause",  # it plans a join for each IN: slow for a wide table
    "enable_external_file_cache": False,
    "allocator_flush_threshold": "1MB",
    "allocator_bulk_deallocation_flush_threshold": "1MB",
}


class Database:
    """DuckDB fills whatever memory it is allowed, and keeps the rest on disk.

    What it cannot do without depends on the rows' width and the file's format. So a statement
    begins with little, and is run again with twice as much if that was too little.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._connection, self.folder = connection, folder
        self._megabytes = _LEAST_MEGABYTES
        connection.execute(f"""
            SET TimeZone = 'UTC'; SET enable_progress_bar = false;
            SET streaming_buffer_size = '256KB'; SET memory_limit = '{self._megabytes}MB'
        """)

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        while True:
            try:
                return self._connection.execute(statement).fetchall()
            except duckdb.OutOfMemoryException:
                if self._megabytes >= _MOST_MEGABYTES:
                    raise MemoryError from None
                self._allow(2 * self._megabytes)

    def _allow(self, megabytes: int) -> None:
        self._megabytes = megabytes
        self._connection.execute(f"SET memory_limit = '{megabytes}MB'")

    def stream(self, query: str) -> Iterator[tuple[Any, ...]]:
        """The result is stored whole first, since a stream cannot be run again."""
        self.run(f"CREATE OR REPLACE TABLE result AS {query}")
        result = self._connection.execute("FROM result")
        while batch := result.fetchmany(_BATCH):
            yield from batch


@contextlib.contextmanager
def scratch() -> Iterator[Database]:
    with (
        tempfile.TemporaryDirectory(prefix="streamlearn-") as folder,
        duckdb.connect(config=_SETTINGS | {"temp_directory": folder}) as connection,
    ):
        yield Database(connection, Path(folder))
