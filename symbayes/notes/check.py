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
from symbayes.notes.judge import judge
from symbayes.notes.link import Claimed
from symbayes.numeric.scope import Unevaluable
from symbayes.numeric.verdict import Verdict, unchecked
from symbayes.syntax.chains import Side
from symbayes.syntax.tex import TOO_LONG, TexToken, text_of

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


def _judged(link: Claimed) -> Verdict:
    verdict = judge(link)
    density = judge_density(link) if verdict.status != "wrong" else None
    return density if density is not None and (density.status == "wrong" or not verdict) else verdict


def _verdict(link: Claimed) -> Verdict:
    """No formula may stop the run, and no bug may pass for a limit of the checker."""
    sign = link.statement.chain.signs[link.k]
    if (sign.file, sign.line) in link.context.notes.ignored:
        return unchecked("a comment silences it")
    if error := link.context.bugs.get(link.statement.place):
        return bug(error)
    try:
        with np.errstate(all="ignore"):
            verdict = within(SECONDS, lambda: _judged(link))
    except Unevaluable as reason:
        return unchecked(str(reason))
    except Exception as error:
        return bug(error)
    return unchecked(f"it takes more than {SECONDS:g} seconds") if verdict is None else verdict


def bug(error: Exception) -> Verdict:
    if os.environ.get("SYMBAYES_DEBUG"):
        raise error
    return Verdict("bug", f"symbayes failed here ({type(error).__name__}: {error}); SYMBAYES_DEBUG=1 shows where")


def _finding(notes: sources.Notes, sign: TexToken, sides: list[Side], verdict: Verdict) -> Finding:
    lhs, rhs = (text_of(side).replace(r"\word", r"\mathrm").replace(r"\env", r"\begin") for side in sides)
    source = "".join(notes.lines.get(sign.file, [])[sign.line - 1 : sign.line]).strip()
    judged = verdict.status, verdict.reason, verdict.counterexample, repr(verdict)
    return Finding(sign.file, sign.line, lhs, sign.text, rhs, *judged, source)


def check_file(path: Path, preamble: list[Path] | None = None, share: int = 0, shares: int = 1) -> list[Finding]:
    """With several `shares`, just that stretch of its relations."""
    notes = sources.read_notes(Path(path), preamble)
    context = Context(notes)
    count = len(context.statements)
    found = [
        _finding(notes, sign, statement.chain.sides[k : k + 2], _verdict(Claimed(context, statement, k)))
        for statement in context.statements[count * share // shares : count * (share + 1) // shares]
        for k, sign in enumerate(statement.chain.signs)
    ]
    if share:
        return found
    told = {(f.file, f.line) for f in found if f.reason.endswith(TOO_LONG)} | notes.ignored
    lost = [macro for macro in notes.macros.runaways if (macro.file, macro.line) not in told]  # each may hide relations
    return [_finding(notes, macro, [(), ()], unchecked(TOO_LONG)) for macro in lost] + found
