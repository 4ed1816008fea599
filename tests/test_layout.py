"""The rules of the architecture page."""

import re
from pathlib import Path

import pytest

import streamlearn

PACKAGE = Path(streamlearn.__file__).parent
FAMILIES = ("metric_learning", "linear_model", "topics", "structured")
LEVELS = {"_core": 0, "linalg": 1, "penalties": 2, "optim": 3, "inference": 4}
LEVELS |= dict.fromkeys(FAMILIES, 5)
LEVELS["events"] = 6
TOP = 7  # everything that works on any learner
SUFFIXES = (".py", ".pyx", ".pxd", ".pxi", ".h")
SOURCES = [path for path in PACKAGE.rglob("*") if path.suffix in SUFFIXES]


def imported_parts(text):
    yield from re.findall(r'(?:from|import|include) "?streamlearn[./](\w+)', text)
    for names in re.findall(r"^\s*from streamlearn c?import (.+)", text, re.MULTILINE):
        yield from re.findall(r"\w+", names)


@pytest.mark.parametrize("part", [part for part in LEVELS if (PACKAGE / part).is_dir()])
def test_imports_point_down_and_families_keep_apart(part):
    sources = [path for path in SOURCES if path.relative_to(PACKAGE).parts[0] == part]
    assert sources
    for path in sources:
        code = re.sub(r"(>>>|\.\.\.) .*", "", path.read_text("utf-8"))
        for other in set(imported_parts(code)) - {part}:
            assert LEVELS.get(other, TOP) < LEVELS[part], f"{path} imports {other}"


def test_kernels_have_stubs_and_never_import_river():
    for path in SOURCES:
        if path.suffix == ".pyx":
            assert path.with_suffix(".pyi").exists(), path
        if path.suffix in (".pyx", ".pxi"):
            code = path.read_text("utf-8")
            assert not re.search(r"^\s*(from|import) river", code, re.MULTILINE), path
