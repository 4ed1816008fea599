"""The command's arguments, and its help."""

import argparse
import codecs
import datetime as dt
import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import NoReturn

from streamlearn import __version__

_EXAMPLES = """\
examples:
  streamlearn replay orders.csv --target late --time ordered_at \\
      --label-time delivered_at --save late.model --report late.html
  streamlearn learn late.model this_week.csv
  streamlearn predict late.model today.csv --keep order_id > answers.csv

`streamlearn replay --help` lists the options, and so for the others."""

_REPLAY = """\
Run a new model through FILE: each row is predicted first, and its label is
learned only when it became known. It ends with the model's loss beside that of
the running mean of the labels. Lower is better.

With --time this is the event model, and rows go in the order of their times.
Without, it is the adaptive neighbours, and rows go in the file's order."""

_LEARN = """\
Go on from a saved model with the rows of FILE, as replay does, and save it in
its place. The model remembers its columns and how they were read."""

_PREDICT = """\
Write a CSV to standard output, with a header and a line for each row of FILE,
in its order: the prediction, and each class's probability or the bounds of an
interval. FILE need not have the target, and the model is not changed."""

_FILE = "a CSV, TSV, Parquet or JSON Lines file, gzipped or not; - is standard input"
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"streamlearn: {message} (see {self.prog} --help)\n")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="streamlearn",
        description="From a file of rows to a model that goes on learning.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"streamlearn {__version__}")
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="COMMAND")
    for name, summary, description, add_options in (
        ("replay", "see how well a file's target is predicted, and make a model", _REPLAY, _replay),
        ("learn", "go on from a saved model with new rows", _LEARN, _learn),
        ("predict", "write a saved model's answers as a CSV", _PREDICT, _predict),
    ):
        operands = "FILE --target COLUMN" if name == "replay" else "MODEL FILE"
        verb = verbs.add_parser(
            name,
            help=summary,
            description=description,
            usage=f"streamlearn {name} {operands} [options]",
            prog=f"streamlearn {name}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        add_options(verb)
        _reading(verb)
    return parser.parse_args((sys.argv[1:] if argv is None else argv) or ["--help"])


def _replay(verb: argparse.ArgumentParser) -> None:
    verb.add_argument("file", metavar="FILE", help=_FILE)
    _column(verb, "--target", "what to predict", required=True)
    _column(verb, "--time", "when each row happened, as dates or Unix time")
    _column(verb, "--label-time", "when its target became known (default: at the row's own time)")
    verb.add_argument(
        "--task",
        choices=["classification", "regression"],
        help="by default text, two values, and whole numbers under a name such as 'label' are "
        "classes, and other numbers are amounts",
    )
    _results(verb, "write the model to this file")
    model = verb.add_argument_group("the model")
    _columns(model, "--entities", "ids or categories, whatever they look like")
    _columns(model, "--text", "free text, to be read as words")
    model.add_argument(
        "--wait",
        type=_duration,
        metavar="TIME",
        help="how long a row waits for its label, such as 30m, 12h or 7d (default: for ever)",
    )
    model.add_argument(
        "--default", metavar="LABEL", help="the label of a row whose wait is over (default: none)"
    )
    model.add_argument(
        "--confidence",
        type=_share,
        default=0.95,
        metavar="SHARE",
        help="the share of targets that a regression's intervals are to hold (default: 0.95)",
    )
    model.add_argument("--seed", type=int, help="for other random choices; every run repeats")


def _learn(verb: argparse.ArgumentParser) -> None:
    _model_and_file(verb)
    _column(verb, "--target", "needed only for a model that was saved from Python")
    _column(verb, "--label-time", "when each target became known (default: as in the replay)")
    _results(verb, "write the model to this file, and leave MODEL as it is")


def _predict(verb: argparse.ArgumentParser) -> None:
    _model_and_file(verb)
    _columns(verb, "--keep", "copy these columns, such as an id, to the output")
    _column(verb, "--target", "a column to ignore, for a model that was saved from Python")
    verb.add_argument("--quiet", action="store_true", help="draw no progress bar")


def _model_and_file(verb: argparse.ArgumentParser) -> None:
    verb.add_argument("model", metavar="MODEL", help="from replay --save, or streamlearn.save")
    verb.add_argument("file", metavar="FILE", help=_FILE)


def _results(verb: argparse.ArgumentParser, of_saving: str) -> None:
    results = verb.add_argument_group("results")
    results.add_argument("--save", metavar="PATH", help=of_saving)
    results.add_argument("--report", metavar="PAGE.html", help="write a self-contained web page")
    results.add_argument("--json", action="store_true", help="print the result as one JSON object")
    results.add_argument("--quiet", action="store_true", help="draw no progress bar")


def _reading(verb: argparse.ArgumentParser) -> None:
    reading = verb.add_argument_group("reading the file (a message says when one is needed)")
    _columns(reading, "--drop", "leave these columns out")
    reading.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a cell that means no value, besides blanks, NA and null; may be repeated",
    )
    reading.add_argument(
        "--decimal", choices=["point", "comma"], help="whether 1.234 or 1,234 is the fraction"
    )
    reading.add_argument("--dates", choices=["dmy", "mdy", "ymd"], help="the order in 01/02/03")
    reading.add_argument(
        "--epoch",
        choices=["unix", "excel"],
        help="whether a time such as 45300 counts seconds, or days as a spreadsheet does",
    )
    reading.add_argument(
        "--date-format", metavar="FORMAT", help="for unusual dates, such as '%%d.%%m.%%Y %%Hh%%M'"
    )
    reading.add_argument(
        "--encoding", type=_encoding, metavar="NAME", help="such as cp1252 (default: UTF-8)"
    )


def _column(to: argparse.ArgumentParser, flag: str, text: str, required: bool = False) -> None:
    to.add_argument(flag, type=column_name, metavar="COLUMN", help=text, required=required)


def _columns(to: argparse._ActionsContainer, flag: str, text: str) -> None:
    to.add_argument(
        flag, type=column_name, nargs="+", action="extend", default=[], metavar="COLUMN", help=text
    )


def column_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _duration(text: str) -> dt.timedelta:
    if match := re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([a-z]+)", text):
        amount, word = float(match[1]), match[2]
        unit = _UNITS.get(word[0], "")
        if amount and unit.startswith(word):
            return dt.timedelta(**{unit: amount})
    raise argparse.ArgumentTypeError(f"{text!r} is no length of time such as 90s, 30m, 12h or 7d")


def _share(text: str) -> float:
    if not re.fullmatch(r"0?\.\d*[1-9]\d*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no share between 0 and 1, such as 0.9")
    return float(text)


def _encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is no encoding such as cp1252") from None
