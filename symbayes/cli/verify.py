"""`symbayes verify`."""

from __future__ import annotations

import argparse

from symbayes.notes.verify import verify


def run(given: argparse.Namespace) -> int:
    verdict = verify(given.formula, given.right, assume=given.assume, proportional=given.proportional)
    print(repr(verdict))
    return {"holds": 0, "wrong": 1, "unchecked": 3}[verdict.status]
