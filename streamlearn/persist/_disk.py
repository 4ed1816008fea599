"""Replacing a file so that a power cut leaves the old one or the new, as each platform advises."""

import contextlib
import ctypes
import errno
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

# How a file system, such as a network share, says that it has no such flush.
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY)
_MOVEFILE_REPLACE_EXISTING, _MOVEFILE_WRITE_THROUGH = 0x1, 0x8


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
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
                _inherit(draft, target.stat())
            yield file
            file.flush()
            _flush(file.fileno())
        _rename(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _inherit(draft: Path, old: os.stat_result) -> None:
    """Keep the old file's group, owner and permissions, as far as this user may give them."""
    if sys.platform != "win32":
        for owner, group in (-1, old.st_gid), (old.st_uid, -1):
            with contextlib.suppress(PermissionError), _if_supported():
                os.chown(draft, owner, group, follow_symlinks=False)
    draft.chmod(stat.S_IMODE(old.st_mode))


@contextlib.contextmanager
def _if_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def _flush(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync stops at the drive's own cache
        import fcntl

        with _if_supported():
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _rename(draft: Path, target: Path) -> None:
    """The new name is on the disk when this returns."""
    if sys.platform == "win32":  # a folder cannot be flushed, and os.replace does not wait
        move = ctypes.WinDLL("kernel32", use_last_error=True).MoveFileExW
        if not move(str(draft), str(target), _MOVEFILE_REPLACE_EXISTING | _MOVEFILE_WRITE_THROUGH):
            raise ctypes.WinError(ctypes.get_last_error())
        return
    os.replace(draft, target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        with _if_supported():
            _flush(folder)
    finally:
        os.close(folder)
