"""Judging a link. It holds if some reading agrees throughout its range. It is wrong only if it claims an identity, was fully understood,
and fails under every reading at nearly every point, with no usual excuse. Anything else is unchecked."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from symbayes.algebra.matrices import shape
from symbayes.algebra.trees import free
from symbayes.notes.confirm import doubt
from symbayes.notes.excuses import computes, is_name, repairable, symbols_in, usual_excuse
from symbayes.notes.identity import pattern
from symbayes.notes.link import Careful, Claim, Claimed, Glance
from symbayes.notes.meaning import Reading, readings
from symbayes.notes.ranges import FAULTS
from symbayes.notes.rounding import last_place, rounds_to
from symbayes.numeric.compare import Mismatch
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import nesting
from symbayes.numeric.scope import Unevaluable
from symbayes.numeric.trial import Evidence
from symbayes.numeric.verdict import HOLDS, Verdict, unchecked, wrong
from symbayes.steps.step import Proportion, Step
from symbayes.syntax.chains import split
from symbayes.syntax.tree import Node, Unreadable

MOST_READINGS = 14


def _agrees(claim: Claim, trees: tuple[Node, Node]) -> bool | None:
    if not any(free(side) or shape(side) for side in claim.sides) and (unit := max(map(last_place, trees))):
        try:
            return rounds_to(*claim.sides, unit)
        except Unevaluable:
            return None
    return claim.holds()


def judge(link: Claimed) -> Verdict:
    if link.sign not in ("=", r"\propto", r"\approx") or len(split(link.statement.chain.sides[link.k + 1], ",")) > 1:
        return unchecked(
            "it is a definition" if link.sign == ":=" else "it is a condition or a statement, not an identity"
        )
    try:
        trees = link.trees(Reading())
    except Unreadable as error:
        return unchecked(str(error))
    if not link.k and is_name(trees[0]) and not link.context.is_explained(trees[0], link.statement):
        return unchecked("it defines or quotes the value of a name")
    failures, problem, undecided = list[tuple[bool, Reading, Claim]](), None, None
    doubted = ""  # why a reading that agrees at ordinary values does not confirm it
    for unfold in (False, True):
        tried = set()
        for reading in readings(MOST_READINGS):
            try:
                read = link.trees(reading)
                claim = link.claim(reading, unfold, read)
                if (
                    key := (claim.step.left, claim.step.right, claim.binary, getattr(claim.step, "variables", ()))
                ) in tried:
                    continue
                tried.add(key)
                earlier = next((c for _, _, c in failures if c.step == claim.step and c.binary == claim.binary), None)
                agrees = False if earlier or _is_hopeless(claim) else _agrees(claim, read)
            except FAULTS as error:
                problem = problem or (
                    str(error) if not reading.answers and (unfold or "shapes" in str(error)) else None
                )
                continue
            if agrees and not (reason := doubt(link, reading, unfold, claim)):
                return HOLDS
            if agrees:
                doubted = doubted or reason
            if agrees is None and not reading.answers and unfold:
                problem = problem or "it could not be evaluated numerically"
            if agrees is None and not reading.answers and not unfold:
                undecided = claim
            failures += [(unfold, reading, claim)] if agrees is False else []
    if doubted:
        return unchecked(doubted)
    if link.sign == r"\approx":
        return unchecked("it is an approximation")
    # The likeliest readings decide; the others could only have excused them.
    likeliest = [(unfold, r, claim) for unfold, r, claim in failures if all(q[0] == "a vector" for q in r.answers)]
    full = next(((reading, claim) for unfold, reading, claim in likeliest if unfold), None)
    plain = next(((reading, claim) for unfold, reading, claim in likeliest if not unfold), None)
    if undecided and link.k and not failures and (verdict := _undefined(link, undecided)) is not None:
        return verdict
    if (
        not link.k
        and is_name(trees[0])
        and not (full and trees[0].kind == "call" and _is_known_function(link, trees[0], full[1]))
    ):
        return unchecked("it defines or quotes the value of a name")
    failed = [claim for _, _, claim in failures]
    if full is None:
        if (
            plain is None
            or link.k == 0
            or plain[1].meaning.opaque
            or symbols_in(plain[1].sides[1]) - symbols_in(plain[1].sides[0])
            or not repairable(link, plain[0], plain[1], False)
        ):
            return unchecked(problem or "it could not be evaluated")
        return refuted(plain[1], failed)
    if excuse := usual_excuse(link, trees, *full, [claim for unfold, _, claim in failures if unfold]):
        return unchecked(excuse)
    if plain and symbols_in(plain[1].sides[0]) == symbols_in(plain[1].sides[1]) and not plain[1].meaning.opaque:
        return refuted(plain[1], failed)
    return refuted(full[1], failed)


def _is_known_function(link: Claimed, call: Node, claim: Claim) -> bool:
    """Γ(a + 1) = ... is a claim, and so is f′(x) = ... once f has a formula."""
    special = call.args[0].args[0].text in ("Gamma", "B", "psi", "Phi") and not link.context.nearest(
        call.text, link.statement
    )
    return claim.sides[0] not in claim.meaning.opaque and (
        (special and symbols_in(claim.sides[0]) == symbols_in(claim.sides[1]))
        or ("'" in call.text and computes(claim.sides[0]))
    )


def _undefined(link: Claimed, claim: Claim) -> Verdict | None:
    """A later link whose right side is real nowhere that the left one is, and that one small change would mend."""
    loose = replace(claim, both_real=False)
    if type(claim.step) is not Step or any(map(nesting, claim.sides)) or any(map(shape, claim.sides)):
        return None
    try:
        values = [(point, [Floats(point).value(side) for side in claim.sides]) for point in loose.points(6)]
    except Unevaluable:
        return None
    if (
        len(values) < 3
        or not all(np.isfinite(a) and np.isnan(b) for _, (a, b) in values)
        or not repairable(link, Reading(), claim, False)
    ):
        return None
    return replace(
        wrong(claim.step, values[0][0], Mismatch(*values[0][1])), reason="the right side is not a real number"
    )


def _is_hopeless(claim: Claim) -> bool:
    """A name that is absent from the other side cannot equal it; that needs no numbers."""
    left, right = claim.sides
    return type(claim.step) is Step and any(a.is_Symbol and a not in free(b) for a, b in ((left, right), (right, left)))


def refuted(claim: Claim, failures: list[Claim]) -> Verdict:
    """Wrong, if the first readings fail at nearly every point, and on a careful look."""
    points = claim.points(8)
    sure, rest = (claim.weighed(look, points, mismatches=most) for look, most in ((Careful, 3), (Glance, 8)))
    evidence = Evidence(sure.agreements + rest.agreements, sure.mismatches + rest.mismatches)
    too_few = len(evidence.mismatches) < (3 if claim.space.symbols else 1)
    if too_few and not evidence.agreements:
        return unchecked("it could not be evaluated numerically")
    others = [c for c in failures if c.step != claim.step and not _is_hopeless(c)][:4]
    weighed = itertools.chain([(claim, evidence)], ((c, c.weighed(Glance, c.points(8), mismatches=8)) for c in others))
    if too_few or any(_holds_in_part(*pair) for pair in weighed):
        return unchecked("it holds for some values only, perhaps those that are meant")
    simple = (claim.weighed(Careful, [point]).mismatches for point in claim.space.round_points(12))
    defined = (pair for found in simple for pair in found if not np.isnan(np.ravel(pair[1]).astype(float)).any())
    is_ratio = isinstance(claim.step, Proportion)
    note = "the ratio of the sides is not constant" if is_ratio else pattern([f for _, f in evidence.mismatches])
    return replace(wrong(claim.step, *next(defined, evidence.mismatches[0])), reason=note)


def _holds_in_part(claim: Claim, evidence: Evidence) -> bool:
    """Among many mismatches, an agreement or two may be chance; more easily so among integers."""
    failed = len(evidence.mismatches)
    return len(evidence.agreements) > (failed > 5) + (failed > 4 and bool(claim.space.facts.integers))
