"""Every relation of a document, with its verdict."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from symbayes.algebra.timing import within
from symbayes.notes import sources
from symbayes.notes.context import Context
from symbayes.notes.densities import judge_density
from symbayes.notes.judge import judge, unchecked
from symbayes.notes.link import Link
from symbayes.numeric.check import Verdict
from symbayes.numeric.scope import Unevaluable
from symbayes.syntax.tex import text_of

SECONDS = 5.0  # for one relation


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    lhs: str
    relation: str
    rhs: str
    status: str
    reason: str
    counterexample: dict[str, Any] | None
    message: str
    source: str


def _verdict(link: Link) -> Verdict:
    try:
        verdict = judge(link)
        density = judge_density(link) if verdict.status != "wrong" else None
    except (
        Unevaluable,
        ArithmeticError,
        RecursionError,
        MemoryError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
    ) as error:
        if os.environ.get("SYMBAYES_DEBUG"):
            raise
        return unchecked(f"it could not be evaluated ({type(error).__name__})")  # no formula may stop the run
    return density if density is not None and (density.status == "wrong" or not verdict) else verdict


def check_file(path: Path, preamble: list[Path] | None = None) -> list[Finding]:
    notes = sources.read(Path(path), preamble)
    context, found = Context(notes), []
    for statement in context.statements:
        for k, sign in enumerate(statement.chain.signs):
            if (sign.file, sign.line) in notes.ignored:
                verdict = unchecked("a comment silences it")
            else:
                with np.errstate(all="ignore"):
                    outcome = within(SECONDS, lambda: _verdict(Link(context, statement, k)))  # noqa: B023
                verdict = unchecked(f"it takes more than {SECONDS:g} seconds") if outcome is None else outcome
            lhs, rhs = (
                text_of(side).replace(r"\word", r"\mathrm").replace(r"\env", r"\begin")
                for side in statement.chain.sides[k : k + 2]
            )
            source = "".join(notes.lines.get(sign.file, [])[sign.line - 1 : sign.line]).strip()
            found.append(
                Finding(
                    sign.file,
                    sign.line,
                    lhs,
                    sign.text,
                    rhs,
                    verdict.status,
                    verdict.reason,
                    verdict.counterexample,
                    repr(verdict),
                    source,
                )
            )
    return found
