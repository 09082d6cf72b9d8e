"""The figures beside a document. Each is sealed with a checksum, by which it is known to be ours and unedited."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import zlib
from pathlib import Path

from symbayes import files

_PNG_END = 12  # bytes in the chunk that ends a PNG file


def _seal(data: bytes, names: str) -> bytes:
    """A text chunk for a PNG, and a comment for a PDF. Its length does not depend on the names."""
    checksum = hashlib.sha256(os.fsencode(names) + data).hexdigest()[:16].encode()
    if not names.endswith(".png"):
        return b"%symbayes " + checksum + b"\n"
    chunk = b"tEXtsymbayes\0" + checksum
    return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)


def _sealed(data: bytes, names: str) -> bytes:
    at = len(data) - _PNG_END * names.endswith(".png")
    return data[:at] + _seal(data, names) + data[at:]


def _is_sealed(data: bytes, names: str) -> bool:
    end = len(data) - _PNG_END * names.endswith(".png")
    return data == _sealed(data[: end - len(_seal(b"", names))] + data[end:], names)


class Attachments:
    """With the `document` that they are for, the figures get names that nothing else in its folder has."""

    def __init__(self, stem: str, document: Path | None = None) -> None:
        self.stem = re.sub(r"[^A-Za-z0-9-]+", "-", stem).strip("-") or "document"
        self.document, self.files = document, dict[str, bytes]()

    def add(self, data: bytes, extension: str) -> str:
        endings = itertools.chain([""], (f"-{k}" for k in itertools.count(2)))
        names = (f"{self.stem}-figure-{len(self.files) + 1}{ending}.{extension}" for ending in endings)
        name = next(name for name in names if self.document is None or _is_free(self.document, name))
        self.files[name] = data
        return name

    def write(self, document: Path) -> None:
        """Write the figures, and remove those of ours that the document no longer has."""
        for name, data in self.files.items():
            files.write(document.with_name(name), _sealed(data, f"{document.name}/{name}"))
        for path in document.parent.glob(f"{self.stem}-figure-*"):
            if path.name not in self.files and _is_ours(document, path.name):
                path.unlink()


def _is_ours(document: Path, name: str) -> bool:
    path = document.with_name(name)
    return path.is_file() and os.access(path, os.R_OK) and _is_sealed(path.read_bytes(), f"{document.name}/{name}")


def _is_free(document: Path, name: str) -> bool:
    return not os.path.lexists(document.with_name(name)) or _is_ours(document, name)
