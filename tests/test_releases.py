"""A program that follows a release's manual still runs. Its figures may have changed."""

import contextlib
import doctest
from pathlib import Path

import pytest

PAGES = sorted(Path(__file__).with_name("releases").glob("*/*.txt"))

# Examples that rest on what the changelog has since withdrawn, with the error that they now give.
WITHDRAWN = {
    # 0.3.0 no longer warns of one far value, only of a fill value that comes again and again.
    "0.2.0/input": {"print(caught[0].message)": "IndexError"},
}


def name_of(page):
    return f"{page.parent.name}/{page.stem}"


def run(text, withdrawn=()):
    """An example that showed an error may still raise that one, or have come to work."""
    names = {"__name__": "example"}
    for example in doctest.DocTestParser().get_examples(text):
        allowed = dict(withdrawn).get(example.source.strip(), example.exc_msg or "")
        try:
            exec(example.source, names)
        except Exception as error:
            if type(error).__name__ != allowed.strip().rpartition(".")[2]:
                error.add_note(f"in the example:\n{example.source}")
                raise


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_released_page_still_runs(page, tmp_path):
    with contextlib.chdir(tmp_path):
        run(page.read_text("utf-8"), WITHDRAWN.get(name_of(page), {}))


def test_only_the_documented_error_is_let_through():
    assert PAGES
    shown = "\nTraceback (most recent call last):\nValueError\n"
    run(">>> int('one')" + shown)
    for broken in ">>> int(None)" + shown, ">>> None.gone\n":
        with pytest.raises((TypeError, AttributeError)):
            run(broken)
