"""Freezes the examples in a release's README and manual: `python tests/releases/freeze.py v0.3.0`.

Their outputs are left out, apart from the kind of error that one was meant to show.
"""

import doctest
import subprocess
import sys
from pathlib import Path


def git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, check=True).stdout.decode()


def frozen(example):
    first, *rest = example.source.splitlines()
    lines = [f">>> {first}", *(f"... {line}".rstrip() for line in rest)]
    if example.exc_msg:
        lines += ["Traceback (most recent call last):", example.exc_msg.partition(":")[0].strip()]
    return "\n".join(lines) + "\n"


def freeze(commit, version):
    (folder := Path(__file__).with_name(version)).mkdir()
    for page in git("ls-tree", "-r", "--name-only", commit, "README.md", "docs").splitlines():
        text = git("show", f"{commit}:{page}") if page.endswith(".md") else ""
        found = doctest.DocTestParser().get_examples(text)
        if examples := [example for example in found if doctest.SKIP not in example.options]:
            path = folder / f"{Path(page).stem}.txt"
            path.write_text("".join(map(frozen, examples)), "utf-8")


if __name__ == "__main__":
    freeze(sys.argv[1], sys.argv[-1].removeprefix("v"))
