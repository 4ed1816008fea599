"""The container: an uncompressed ZIP of a JSON manifest and .npy arrays, sealed with SHA-256.

The seal is the archive's comment, which ends the file. It covers every byte before the digest.
"""

import contextlib
import hashlib
import json
import math
import os
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.fields import Fields
from streamlearn._core.learner import check_format

MANIFEST = "streamlearn.json"
SEAL = b"streamlearn sha256 "
DIGEST_SIZE = 64
DTYPES = frozenset(np.dtype(code).newbyteorder("<").str for code in "?bBhHiIqQefd")

_ZIP_MAGIC, _NAME_OFFSET = b"PK\x03\x04", 30
_NPY_PREFIX = 10  # the magic, the version and the length of the header
_CHUNK = 1 << 20


class _Zip(zipfile.ZipFile):
    """One that is dropped unfinished after an error. Closing it then would raise another."""

    # Does nothing, and in C: a finalizer in Python would swallow a signal handler's exception.
    __del__ = object.__init__


def write(file: BinaryIO, manifest: dict[str, Any], arrays: list[NDArray[Any]]) -> None:
    """Array i becomes the member "i.npy". The same content always gives the same bytes."""
    text = json.dumps(manifest, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    archive = _Zip(file, "w")
    archive.writestr(zipfile.ZipInfo(MANIFEST), text.encode("utf-8", "surrogatepass"))
    for number, array in enumerate(arrays):
        entry = zipfile.ZipInfo(f"{number}.npy")
        with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as member:
            np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
    archive.comment = SEAL + bytes(DIGEST_SIZE)
    archive.close()
    file.write(_digest(file))


def _digest(file: BinaryIO) -> bytes:
    """Of all but the last bytes, which are its own place. The file is left at that place."""
    left, digest = file.seek(-DIGEST_SIZE, os.SEEK_END), hashlib.sha256()
    file.seek(0)
    while chunk := file.read(min(left, _CHUNK)):
        digest.update(chunk)
        left -= len(chunk)
    return digest.hexdigest().encode()


@contextlib.contextmanager
def as_damage(fault: str) -> Iterator[None]:
    """Parsers and constructors meet nonsense with many kinds of error. Make them one."""
    try:
        yield
    except (MemoryError, ImportError):
        raise  # the fault of the machine
    except Exception as error:
        if isinstance(error, ValueError) and str(error).startswith(("damaged model", "this model")):
            raise
        raise ValueError(f"damaged model: {fault} ({error})") from error


class Archive:
    """An open model file whose seal and version have been checked."""

    def __init__(self, file: BinaryIO) -> None:
        self._size = file.seek(0, os.SEEK_END)
        fault = self._broken_seal(file)
        try:
            self._open(file)
        except ValueError:
            if fault is None:
                raise
        else:  # a later format may be sealed in another way
            check_format(Fields(self.manifest, "manifest"))
        if fault is not None:
            raise ValueError(fault)

    def _broken_seal(self, file: BinaryIO) -> str | None:
        file.seek(0)
        head = file.read(_NAME_OFFSET + len(MANIFEST))
        file.seek(max(self._size - len(SEAL) - DIGEST_SIZE, 0))
        tail = file.read(len(SEAL) + DIGEST_SIZE)
        if len(tail) == len(SEAL) + DIGEST_SIZE and tail.startswith(SEAL):
            if _digest(file) == tail[len(SEAL) :]:
                return None
        elif not (
            _ZIP_MAGIC.startswith(head[: len(_ZIP_MAGIC)])
            and MANIFEST.encode().startswith(head[_NAME_OFFSET:])
        ):
            hint = ": it looks like a pickle, which pickle.load reads" * head.startswith(b"\x80")
            raise ValueError(f"this is a foreign file, not a streamlearn model{hint}")
        elif not self._has_end(file):
            return f"the file is cut short (truncated) after {self._size} bytes"
        return "the file was altered or corrupted after it was saved: its checksum does not match"

    def _has_end(self, file: BinaryIO) -> bool:
        """Whether the ZIP's closing record is there, with all of the comment that it declares."""
        file.seek(max(self._size - 2**16, 0))
        _, found, rest = file.read(2**16).rpartition(b"PK\x05\x06")
        return bool(found) and len(rest) >= 18 + int.from_bytes(rest[16:18], "little")

    def _open(self, file: BinaryIO) -> None:
        with as_damage("its manifest cannot be read"):
            self._zip = _Zip(file)
            entries = self._zip.infolist()
            # Members are stored plainly and read once, so they never outgrow the file.
            plain = all(
                entry.compress_type == zipfile.ZIP_STORED and entry.compress_size == entry.file_size
                for entry in entries
            )
            if not plain or sum(entry.file_size for entry in entries) > self._size:
                raise ValueError("it declares more bytes than it holds")
            self._unread = {entry.filename for entry in entries}
            self.manifest = json.loads(self._take(MANIFEST).decode("utf-8", "surrogatepass"))

    def _take(self, name: str) -> bytes:
        if name not in self._unread:
            raise ValueError(f"{name} is missing, or is used twice")
        self._unread.remove(name)
        return self._zip.read(name)

    def array(self, number: int, dtype: str, shape: list[int]) -> NDArray[Any]:
        """A read-only array. The manifest describes it; the .npy header is for other programs."""
        member = self._take(f"{number:d}.npy")
        start = _NPY_PREFIX + int.from_bytes(member[_NPY_PREFIX - 2 : _NPY_PREFIX], "little")
        if dtype not in DTYPES or len(shape) > 8 or not all(type(n) is int for n in shape):
            raise ValueError(f"array {number} has no valid type and shape")
        if min(shape, default=0) < 0 or (
            math.prod(shape) * np.dtype(dtype).itemsize != len(member) - start
        ):
            raise ValueError(f"array {number} does not have its declared shape {tuple(shape)}")
        array = np.frombuffer(member, dtype, offset=start).reshape(shape)
        return array.astype(array.dtype.newbyteorder("="), copy=False)
