"""The careful look that a failure gets before it is called a mistake, and its counterexample."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from symbayes.algebra.trees import free
from symbayes.notes.identity import pattern
from symbayes.notes.link import Careful, Claim, Glance
from symbayes.numeric.trial import Evidence
from symbayes.numeric.verdict import Verdict, unchecked, wrong
from symbayes.steps.step import Proportion, Step


def is_hopeless(claim: Claim) -> bool:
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
    others = [c for c in failures if c.step != claim.step and not is_hopeless(c)][:4]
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
