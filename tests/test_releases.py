"""A program that follows a release's manual still runs. Its figures may have changed."""

import contextlib
import doctest
from pathlib import Path

import pytest

PAGES = sorted(Path(__file__).with_name("releases").glob("*/*.txt"))


def run(text):
    """An example that showed an error may still raise that one, or have come to work."""
    names = {"__name__": "example"}
    for example in doctest.DocTestParser().get_examples(text):
        try:
            exec(example.source, names)
        except Exception as error:
            if type(error).__name__ != (example.exc_msg or "").strip():
                error.add_note(f"in the example:\n{example.source}")
                raise


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.stem}")
def test_a_released_page_still_runs(page, tmp_path):
    with contextlib.chdir(tmp_path):
        run(page.read_text("utf-8"))


def test_only_the_documented_error_is_let_through():
    assert PAGES
    shown = "\nTraceback (most recent call last):\nValueError\n"
    run(">>> int('one')" + shown)
    for broken in ">>> int(None)" + shown, ">>> None.gone\n":
        with pytest.raises((TypeError, AttributeError)):
            run(broken)
