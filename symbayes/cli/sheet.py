"""`symbayes sheet`."""

from __future__ import annotations

import argparse

from symbayes.documents.sheets import write_sheets


def run(given: argparse.Namespace) -> int:
    written = write_sheets(given.source, given.students, given.output, seed=given.seed, pdf=given.pdf)
    print(f"Wrote {len(written)} files in {given.output}: sheets/, solutions/ and the key.")
    return 0
