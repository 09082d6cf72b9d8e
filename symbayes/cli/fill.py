"""`symbayes fill`."""

from __future__ import annotations

import argparse
import difflib
import sys
from collections.abc import Iterator
from pathlib import Path

from symbayes import files
from symbayes.cli.status import complain, report
from symbayes.documents.fill import Filler
from symbayes.documents.marks import COMMENTS, Edited
from symbayes.errors import SymbayesError


def run(given: argparse.Namespace) -> int:
    return max([_fill(path, given) for name in given.files for path in _files(Path(name))], default=0)


def _files(path: Path) -> Iterator[Path]:
    """The file, or those in the folder that may have a request."""
    if path.is_dir():
        yield from (
            file for file in files.files_under(path, COMMENTS) if file.is_file() and b"symbayes:" in file.read_bytes()
        )
    else:
        yield path


def _fill(path: Path, given: argparse.Namespace) -> int:
    looking = given.check or given.diff
    try:
        filler = Filler(path)
        text = filler.filled(given.force)
        if text != filler.file.text and not looking:
            filler.file.write(text)
    except Edited as error:
        return complain(str(error), 1 if looking else 2)
    except (SymbayesError, OSError) as error:
        return report(error)
    for warning in filler.warnings:
        complain(warning, 0)
    if text == filler.file.text:
        print(f"{path}: " + ("up to date" if filler.blocks else "no blocks"))
        return 0
    if given.diff:
        sys.stdout.writelines(
            difflib.unified_diff(
                filler.file.text.splitlines(True), text.splitlines(True), str(path), f"{path} (filled)"
            )
        )
    print(f"{path}: " + ("out of date; run `symbayes fill`" if looking else "filled"))
    return int(looking)
