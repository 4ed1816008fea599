"""A learner to a file, and back."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from streamlearn import __version__
from streamlearn._core.fields import Fields
from streamlearn._core.learner import Learner
from streamlearn.persist import _archive, _classes
from streamlearn.persist._values import Decoder, Encoder


def save(model: Learner, path: str | os.PathLike[str]) -> None:
    """Write a learner to one file, from which it goes on exactly as if it had never stopped.

    The file replaces `path` in one step, once it is on the disk, so a kill or a full disk leaves
    the earlier one whole. Other threads may go on learning meanwhile.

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
    if not issubclass(type(model), Learner):  # isinstance is true of a pipeline that ends in one
        raise _classes.unstorable(model, "the model")
    name = _classes.name_of(model, "the model")
    stored, encoder = model.__getstate__(), Encoder()
    manifest = {"format": stored["format"], "written_by": __version__, "class": name}
    for part in ("parameters", "state"):
        manifest[part] = encoder.encode_whole(stored[part], part)
    with _replacing(path) as file:
        _archive.write(file, manifest, encoder.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """The learner that `save` wrote. Nothing in the file is run, and all of it is checked.

    Raises
    ------
    ValueError
        If the file is cut short, altered, foreign, or from a newer streamlearn. It says which.
    """
    with open(os.fspath(path), "rb") as file:
        try:
            return _read(file)
        except ValueError as error:
            raise ValueError(f"cannot load {os.fspath(path)}: {error}") from error.__cause__


def _read(file: BinaryIO) -> Learner:
    archive = _archive.Archive(file)
    manifest, decoder = Fields(archive.manifest, "manifest"), Decoder(archive.array)
    with _archive.as_damage("its contents are not those of a model"):
        learner = _classes.learner_named(manifest.raw("class"))
        stored = {part: decoder.decode(manifest.raw(part)) for part in ("parameters", "state")}
        model = learner.__new__(learner)
        model.__setstate__(stored | {"format": manifest.raw("format")})
    return model


@contextlib.contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` if the block ends well."""
    target = Path(os.path.realpath(path))  # a link stays a link
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder: give the name of a file")
    if target.exists() and not target.is_file():
        raise OSError(f"{target} is not a regular file, so it cannot be replaced")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save {target}: there is no folder {target.parent}")
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "x+b") as file:
            with contextlib.suppress(FileNotFoundError):
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # the new name is safe from a power cut once its folder is flushed
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
