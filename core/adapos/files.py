"""Writing a file so that a reader sees the old content or the new, and nothing is lost by mistake."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from adapos.errors import InputError


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, and rename it into place if the block succeeds.

    As with `open`, a symbolic link is followed, and a pipe or a device is simply written to.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".adapos-{secrets.token_hex(8)}.partial")
    try:
        if not target.parent.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)  # the user has never heard of the hidden file
        raise
    finally:
        if partial.exists():
            partial.unlink()


def check_replaceable(path: Path, start: bytes, *, force: bool = False, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output `path` that holds something other than an earlier output, which begins with `start`.

    `force` allows any file but the `inputs`. Call it before the slow work.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the file to write")
    if not path.is_file():
        return
    if any(source.exists() and source.samefile(path) for source in inputs):
        raise InputError(f"{path} is an input of this command; name another file to write")
    with path.open("rb") as file:
        if not force and file.read(len(start)) not in (start, b""):
            raise InputError(
                f"{path} is already there, and this command did not write it; "
                "name another file, or replace it with --force"
            )
