"""A reading that agrees at ordinary values may still confirm nothing, or fail elsewhere in the stated range."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from symbayes.algebra.constants import ZERO
from symbayes.algebra.matrices import Array, Domain, domain, shape
from symbayes.algebra.trees import free
from symbayes.notes.arrays import USUALLY_SYMMETRIC
from symbayes.notes.context import is_number
from symbayes.notes.letters import LETTERS
from symbayes.notes.link import Claim, Claimed
from symbayes.notes.meaning import Reading
from symbayes.notes.ranges import FAULTS
from symbayes.notes.scrutiny import scrutinised
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Unevaluable
from symbayes.steps.step import Proportion
from symbayes.syntax.tree import bare, number

EFFORT = 1
_CONVENTIONS = {  # by the family's first letter, in the order of its readings
    "n": ("variance|sigma", "standard deviation", "precision"), "g": ("rate", "scale"), "e": ("rate", "scale|with mean"),
}  # fmt: skip
REPEATS, EMPTY = "it repeats a definition, or its own left side", "the values that are put in make both sides 0"
_SYMMETRIC = re.compile(
    r"(?<!non-)(?<!not )\bsymmetric|definite|variance|precision|hessian|information|normal|gaussian|wishart"
)


def doubt(link: Claimed, reading: Reading, unfold: bool, claim: Claim) -> str:
    """Why the claim cannot be said to hold; empty if it can."""
    left, right = map(bare, link.trees(reading))
    if (
        left == right
        or unfold
        and any(
            a.kind in (*LETTERS, "call") and b in map(bare, claim.meaning.trees[2:])
            for a, b in ((left, right), (right, left))
        )
    ):
        return REPEATS
    if unfold and _is_empty(link, claim):
        return EMPTY
    if convention := _unstated_convention(link, reading):
        return f"it holds if the parameter is the {convention}, which the text does not say"
    if _needs_symmetry(link, reading, unfold, claim):
        return "it holds for symmetric matrices, which the text does not say that they are"
    for variable in claim.rivals:
        rival = Proportion(claim.step.left, claim.step.right, variables=(variable,), positive=False)
        if reason := failure_in_range(replace(claim, step=rival)):
            return f"the variable of the proportion is not stated; if it is `{variable}`, {reason}"
    return "" if claim.rivals else failure_in_range(claim)


def _unstated_convention(link: Claimed, reading: Reading) -> str:
    """A family has its usual parameters, unless the words name others."""
    for question in (q for q in reading.asked if q[0] == "parameters of" and reading.asked[q] > 1):
        words = _CONVENTIONS[question[1][0]]
        said = [word for word in words if re.search(rf"\b({word})\b", link.context.text_near(link.statement)[-600:])]
        if (used := words[reading.answers.get(question, 0)]) not in (said or words[:1]):
            return used.partition("|")[0]
    return ""


def failure_in_range(claim: Claim) -> str:
    """A range may have been stated for something else, so a failure in it is a doubt and no alarm."""
    if claim.step.left == claim.step.right or not any(map(free, claim.sides)):
        return ""
    verdict = scrutinised(claim.step, claim.whole_space, EFFORT)
    return "" if verdict else repr(verdict).replace("wrong:", "it fails", 1).removeprefix("unchecked: ")


def _is_empty(link: Claimed, claim: Claim) -> bool:
    if number("0") in map(link.context.first_reading, link.statement.chain.sides):
        return False
    if ZERO in claim.sides:
        return not any(map(is_number, link.trees(Reading())))
    try:
        values = [Floats(point).given(side) for point in claim.points(2) for side in claim.sides if shape(side)]
    except Unevaluable:
        return False
    return bool(values) and all(np.abs(block.values).max() < 1e-10 for block in values)


def _needs_symmetry(link: Claimed, reading: Reading, unfold: bool, claim: Claim) -> bool:
    assumed = [s for side in claim.sides for s in free(side) if isinstance(s, Array) and domain(s) is Domain.DEFINITE]
    section = link.statement.formula.section
    if all(USUALLY_SYMMETRIC.match(s.name) for s in assumed) or any(
        _SYMMETRIC.search((f.before + f.after).lower()) for f in link.context.notes.formulas if f.section == section
    ):
        return False
    try:
        return link.claim(Reading({**reading.answers, "general matrices": 1}), unfold).holds() is False
    except FAULTS:
        return False
