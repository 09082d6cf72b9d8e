"""`symbayes fill`."""

from __future__ import annotations

import argparse
import difflib
import sys
from pathlib import Path

from symbayes import files
from symbayes.cli.main import complain, report
from symbayes.documents.fill import Edited, Filler
from symbayes.errors import SymbayesError


def run(given: argparse.Namespace) -> int:
    return max([_fill(Path(name), given) for name in given.files])


def _fill(path: Path, given: argparse.Namespace) -> int:
    looking = given.check or given.diff
    try:
        filler = Filler(path)
        text = filler.filled(given.force)
        if text != filler.text and not looking:
            files.write(path, text)
    except Edited as error:
        return complain(str(error), 1 if looking else 2)
    except (SymbayesError, OSError) as error:
        return report(error)
    if text == filler.text:
        print(f"{path}: " + ("up to date" if any(filler.blocks()) else "no blocks"))
        return 0
    if given.diff:
        sys.stdout.writelines(
            difflib.unified_diff(filler.text.splitlines(True), text.splitlines(True), str(path), f"{path} (filled)")
        )
    print(f"{path}: " + ("out of date; run `symbayes fill`" if looking else "filled"))
    return int(looking)
