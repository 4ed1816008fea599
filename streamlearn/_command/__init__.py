"""The `streamlearn` command. What is slow to import is imported once the arguments are good."""

import contextlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence

from streamlearn._command import arguments, wording

FAILED, SIGNALLED, PIPE_CLOSED = 1, 128, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = arguments.parse(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
    with _noting_signals() as signals:
        try:
            with _telling_warnings() as notes:
                from streamlearn._command import predict, train

                if options.verb == "predict":
                    predict.run(options)
                else:
                    train.run(options, notes)
            sys.stdout.flush()
        except BrokenPipeError:
            _drop_output()
            return PIPE_CLOSED
        except BaseException as error:
            # DuckDB turns an interrupt into an error of its own.
            _tell("stopped" if signals else wording.of_error(error))
            _drop_output()
            return SIGNALLED + signals[0] if signals else FAILED
    return 0


def _tell(sentence: str) -> None:
    print(f"streamlearn: {sentence}", file=sys.stderr)


def _drop_output() -> None:
    """Python flushes once more as it exits, which must not fail again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextlib.contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """SIGTERM stops the command as Ctrl-C does, so that no scratch file is left."""
    signals: list[int] = []

    def stop(number: int, frame: object) -> None:
        signals.append(number)
        raise KeyboardInterrupt

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield signals
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _telling_warnings() -> Iterator[list[str]]:
    """Each warning, ours or the model's, is told once as a plain sentence, and kept."""
    from tqdm import tqdm

    notes: list[str] = []

    def tell(message: Warning | str, *place: object) -> None:
        if (note := wording.of_warning(str(message))) not in notes:
            notes.append(note)
            tqdm.write(f"Note: {note}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = tell  # type: ignore[assignment]
        yield notes
