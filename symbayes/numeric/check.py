"""The check of a whole derivation: at which points each step is tried."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra.nodes import Cases, Expr, Labelled
from symbayes.algebra.relations import Relation, holds, relations_of
from symbayes.algebra.trees import memo
from symbayes.numeric import maxima
from symbayes.numeric.compare import Mismatch, screen
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import is_slow
from symbayes.numeric.logs import Numbers
from symbayes.numeric.probes import ORDINARY, Probes, cuts
from symbayes.numeric.quadrature import Care
from symbayes.numeric.scope import Point, Unevaluable
from symbayes.numeric.search import smallest
from symbayes.numeric.space import Space
from symbayes.numeric.trial import Trial, depth, equations, twin_of, weigh
from symbayes.numeric.verdict import HOLDS, Verdict, unchecked, wrong
from symbayes.steps.step import Maximum, Proportion, Step

POINTS = 3  # at least, for each step; one for a step with nested integrals
MOST_SUSPECTS = 3  # of the points at which floats disagree, how many get a careful look
GROSS = 0.02
SPARE = 3  # further points for a step that none of those could decide


def expressions(steps: Iterable[Step]) -> list[Expr]:
    found = [side for step in steps for side in (step.left, step.right, holds(step.where))]
    return found + [name for step in steps if isinstance(step, Maximum) for _, name in step.estimates]


class Awkward(Trial):
    """At awkward values, a small difference between integrals is no evidence; a wrong branch shows larger."""

    def mismatch(self, step: Step) -> Mismatch | None:
        found = super().mismatch(step)
        if found and depth(step) and abs(found.left - found.right) < GROSS * abs(found.right):
            raise Unevaluable("the quadrature is not to be trusted there")
        return found


class Examiner:
    """Tries steps at the same points: all at once where it can, and one at a time where that leaves a doubt."""

    def __init__(self, space: Space, steps: Sequence[Step], count: int) -> None:
        self.space, self.count = (
            space.covering(expressions(steps)),
            count * (1 + space.irregular),
        )  # there are no probes
        self.trials: dict[int, Trial | None] = {}
        self.moved: dict[tuple[Expr, ...], Numbers] = {}
        self.plain = self.space.points(self.count + SPARE)
        try:
            self.probes: Probes | None = Probes(self.space, expressions(steps))
            self.floats = Floats(self.probes.batch, Care.BATCH)
            self.floats.entries = self.probes.count
        except Unevaluable:
            self.probes = None

    def trial(self, k: int) -> Trial | None:
        """The kth point of the batch; a negative k counts ordinary points that are drawn one by one."""
        if k not in self.trials:
            self.trials[k] = None if (point := self.point(k)) is None else self.look(k, point)
        return self.trials[k]

    def point(self, k: int) -> Point | None:
        return self.probes.point(k) if self.probes and k >= 0 else next(self.plain, None)

    def look(self, k: int, point: Point) -> Trial:
        return (Awkward if k >= ORDINARY else Trial)(
            self.space, point, self.count > POINTS * (1 + self.space.irregular)
        )

    def screen(self, step: Step, probes: Probes) -> tuple[Numbers, Numbers]:
        """At which points of the batch the step holds, and how suspect each of the others is."""
        if isinstance(step, Maximum):
            return maxima.screen_maximum(step, self.floats, self.space)
        agree, suspect = np.full(probes.count, True), np.zeros(probes.count)
        variables = step.variables if isinstance(step, Proportion) else ()
        if variables and variables not in self.moved:
            other, self.moved[variables] = probes.moved(variables)
            self.floats.values |= {twin_of(v, variables): Floats(other).value(v) for v in variables}
        for left, right in equations(step):
            found = screen(left, right, self.floats)
            agree, suspect = agree & found[0], np.maximum(suspect, found[1])
        allowed = self.moved[variables] if variables else True
        return agree & allowed, suspect * allowed

    def plan(self, step: Step) -> Iterator[Errand]:
        """What is left to try, one point at a time."""
        deep, probes = depth(step), self.probes
        due = max(1 + bool(self.space.sizes), self.count // POINTS) if deep > 1 else self.count
        ordinary = list(range(-1, -1 - due - (1 if deep > 2 + bool(self.space.sizes) else SPARE), -1))
        if probes is None or is_slow(step.left) or is_slow(step.right):
            yield Errand(ordinary, due, "")
            return
        agree = np.full(probes.count, False)
        try:
            if deep > (not isinstance(step, Maximum)):
                raise Unevaluable("the integrals are nested")
            agree, suspect = (np.broadcast_to(part, probes.count) for part in self.screen(step, probes))
            doubtful = [k for k in np.argsort(-np.round(suspect, 2), kind="stable") if suspect[k]]
            yield Errand(doubtful[:MOST_SUSPECTS], MOST_SUSPECTS, None)
        except Unevaluable:
            awkward = list(range(ORDINARY, probes.count))
            yield Errand(awkward, len(awkward) if not deep else 2 * (deep == 1), None)
        if agree.sum() < due:
            yield Errand(ordinary, due, "")
        for cut in dict.fromkeys(
            cut for e in expressions([step]) for cut in cuts(e) if deep <= 2 and cut in probes.signs
        ):
            for side in (probes.signs[cut] < 0, probes.signs[cut] > 0):
                if side.any() and not (side & agree).any():
                    yield Errand(list(np.flatnonzero(side)[:3]), 1, " on one side of a change of form")

    def verdict(self, step: Step) -> Verdict:
        verdict, passed = HOLDS, list[Trial]()
        for errand in self.plan(step):
            done = [trial for k in errand.points if (trial := self.trials.get(k)) in passed]
            trials = (t for t in itertools.takewhile(bool, map(self.trial, errand.points)) if t and t not in done)
            evidence = weigh(step, trials, errand.due - len(done))
            if evidence.mismatches:
                return evidence.verdict(step)
            passed += evidence.agreements
            if errand.where is not None and not (done or evidence.agreements) and verdict:
                verdict = unchecked(evidence.reason + errand.where)
        return verdict


class Errand(NamedTuple):
    """Points to try until `due` of them have passed. If none does, the step is unchecked `where`, unless that is None."""

    points: list[int]
    due: int
    where: str | None


def check(steps: Sequence[Step], space: Space, count: int = POINTS) -> list[Verdict]:
    """A verdict for each step, from seeded points."""
    with np.errstate(all="ignore"):
        sizes = [_sizes(step.left) | _sizes(step.right) for step in steps]
        examiners = {
            own: Examiner(
                replace(space, facts=space.facts.given(own)) if own else space,
                [s for s, other in zip(steps, sizes) if other == own],
                count,
            )
            for own in dict.fromkeys(sizes)
        }
        return [examiners[own].verdict(step) for step, own in zip(steps, sizes)]


@memo
def _sizes(e: Expr) -> frozenset[Relation]:
    """The equations of each `only_if` in it."""
    if type(e) is Cases and e.args[-1] is sp.nan:
        return frozenset(relations_of(e.args[1]))
    return _sizes(e.value) if isinstance(e, Labelled) else frozenset().union(*map(_sizes, e.args))


def search(steps: Sequence[Step], space: Space, examples: int) -> list[Verdict]:
    """`check`, and then Hypothesis, which looks further and shrinks what it finds."""
    verdicts, space = check(steps, space, 2 * POINTS), space.covering(expressions(steps))
    shallow = [k for k, step in enumerate(steps) if depth(step) < 2]
    failing = [k for k, verdict in enumerate(verdicts) if verdict.status == "wrong"]

    def failures(point: Point, suspects: list[int]) -> Iterator[tuple[int, Verdict]]:
        trial = Trial(space, point)
        for k in suspects:
            for _, found in weigh(steps[k], [trial]).mismatches:
                if np.isfinite(np.ravel(found).astype(float)).any():
                    yield k, wrong(steps[k], point, found)

    for suspects in [[k] for k in failing] or [shallow]:
        point = smallest(space, lambda point: any(True for _ in failures(point, suspects)), examples)  # noqa: B023
        for k, verdict in failures(point, suspects) if point is not None else ():
            verdicts[k] = verdict
    return verdicts
