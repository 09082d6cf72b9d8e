"""Reading and writing the user's files."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from symbayes.errors import ModelError

MOST_BYTES = 20_000_000


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    """Bytes that are not UTF-8 survive as surrogates, and line ends as they are, so that nothing is lost."""
    if path.stat().st_size > most:
        raise ModelError(f"{path} is larger than {most // 10**6} MB")
    text = path.read_bytes().decode("utf-8", "surrogateescape")
    if "\0" in text:
        raise ModelError(f"{path} is UTF-16 or is not text; save it as UTF-8")
    return text


def files_under(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """The files at any depth, but not those in hidden folders or of installed packages."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name for name in folders if name[0] != "." and name not in ("node_modules", "site-packages")
        )
        yield from (Path(parent, name) for name in sorted(names) if Path(name).suffix.lower() in suffixes)


def write(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, through any symlink, and keep its permissions and its hard links."""
    target = Path(os.path.realpath(path))
    data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
    if not target.is_file() or target.stat().st_nlink > 1:
        path.write_bytes(data)
        return
    if not os.access(target, os.W_OK):
        raise PermissionError(13, "Permission denied", str(path))
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            os.fsync(file.fileno())
        with contextlib.suppress(OSError, AttributeError):
            os.chown(name, target.stat().st_uid, target.stat().st_gid)
        shutil.copymode(target, name)
        os.replace(name, target)
    finally:
        Path(name).unlink(missing_ok=True)
