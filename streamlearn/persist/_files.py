"""A model to a file, and back."""

import os
from typing import Any, BinaryIO

from streamlearn import __version__
from streamlearn._core.fields import FORMAT_VERSION
from streamlearn.persist import _archive, _models
from streamlearn.persist._disk import replacing


def save(model: Any, path: str | os.PathLike[str], allow_pickle: bool = False) -> None:
    """Write a model to one file, from which it goes on exactly as if it had never stopped.

    The new file is read back, flushed to the disk, and only then takes the place of `path`, in one
    step. So an error, a kill or a full disk leaves the earlier one whole. Other threads may go on
    learning meanwhile.

    Parameters
    ----------
    model
        One of streamlearn's learners, or a river pipeline of them and of river's steps for text
        and columns, such as `TFIDF` and `Discard`.
    path
        The file to write or replace.
    allow_pickle
        Whether to take any other model too, such as a pipeline with a scaler. Such a
        file holds a pickle, and `load` opens it only with the same flag.

    Raises
    ------
    TypeError
        If the model holds something that only pickle can store, such as a function.

    Examples
    --------
    >>> import os, tempfile
    >>> import streamlearn
    >>> model = streamlearn.metric_learning.KNNClassifier()
    >>> model.learn_one({("size", "cm"): 3.0}, "small")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     streamlearn.save(model, path := os.path.join(folder, "sizes.model"))
    ...     streamlearn.load(path).neighbors({("size", "cm"): 3.0})
    [Neighbor(x={('size', 'cm'): 3.0}, y='small', distance=0.0)]
    """
    write(model, path, allow_pickle)


def write(
    model: Any,
    path: str | os.PathLike[str],
    allow_pickle: bool = False,
    notes: dict[str, Any] | None = None,
) -> None:
    """`save`, with notes of plain JSON that are no part of the model, such as the command's."""
    contents, arrays = _models.taken_apart(model, allow_pickle)
    if notes:
        contents["notes"] = notes
    with replacing(path) as file:
        _archive.write(
            file, {"format": FORMAT_VERSION, "written_by": __version__} | contents, arrays
        )
        try:
            _read(file, allow_pickle)
        except ValueError as refusal:
            # The cause may be no fault of the file's, but a signal handler's own exception.
            error = refusal.__cause__ or refusal
            error.add_note(f"The new file could not be read back, so {path} was left as it was.")
            raise error from None


def load(path: str | os.PathLike[str], allow_pickle: bool = False) -> Any:
    """The model that `save` wrote. Nothing in the file is run, and all of it is checked.

    Parameters
    ----------
    path
        The file to read.
    allow_pickle
        Whether to open a file that holds a pickle. That runs code from it, so it must be a file
        that you trust.

    Raises
    ------
    ValueError
        If the file is cut short, altered, foreign, from a newer streamlearn, or holds a pickle
        that is not allowed. It says which.
    """
    return read(path, allow_pickle)[0]


def read(path: str | os.PathLike[str], allow_pickle: bool = False) -> tuple[Any, Any]:
    """`load`, with the notes that `write` was given. They are the caller's to check."""
    with open(os.fspath(path), "rb") as file:
        try:
            return _read(file, allow_pickle)
        except ValueError as error:
            raise ValueError(f"cannot load {os.fspath(path)}: {error}") from error.__cause__


def _read(file: BinaryIO, allow_pickle: bool) -> tuple[Any, Any]:
    archive = _archive.Archive(file)
    return _models.put_together(archive, allow_pickle), archive.manifest.get("notes", {})
