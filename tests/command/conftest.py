import json
from typing import NamedTuple

import pytest

from streamlearn._command import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        assert self.status and self.err.count("\n") == 1, self.err
        return self.err


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        capsys.readouterr()
        try:
            status = main([*line.split(), *more, *["--quiet"] * bool(line)])
        except SystemExit as stop:
            status = stop.code
        return Ran(status, *capsys.readouterr())

    return run
