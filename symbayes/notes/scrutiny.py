"""The look that a claim gets before it is said to hold.

A derived step is right by its rule, and its check looks for bugs. A claim has nothing but its check. So here every
point of the examiner's batch gets a careful look, a tiny difference counts, and a side with no value equals nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from symbayes.algebra.constants import ZERO
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import NONNEGATIVE, NULL, Relation
from symbayes.algebra.trees import walk
from symbayes.notes.existence import EXTREME, diverges
from symbayes.notes.lines import hidden_points, jumps
from symbayes.numeric.check import Errand, Examiner
from symbayes.numeric.compare import Mismatch, exactly
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import has_slope, nesting
from symbayes.numeric.precise import NotReal, Precise, is_exact
from symbayes.numeric.quadrature import Care
from symbayes.numeric.scope import Point, Unevaluable, has_sign
from symbayes.numeric.space import Space
from symbayes.numeric.trial import Trial, depth
from symbayes.numeric.verdict import Verdict
from symbayes.steps.display import Limit
from symbayes.steps.step import Step

POINTS = 6


class Surveyed(Trial):
    """Each integrand is searched for peaks, since the routine rule may miss one and agree."""

    care = Care.CAREFUL

    def __init__(self, space: Space, point: Point, thorough: bool = False) -> None:
        super().__init__(space, point, thorough)
        self.floats = Floats(point, self.care)
        self.floats.most_nested += thorough


class Strict(Surveyed):
    def mismatch(self, step: Step) -> Mismatch | None:
        with np.errstate(all="ignore"):
            slack = [(r, self._value(r.expr)) for r in self.space.facts.relations]
            try:
                rounded = any(r.sign == NULL and gap for r, gap in slack)
                found = (
                    exactly(step.left, step.right, self.point, True)
                    if _is_exact(step) and not rounded
                    else super().mismatch(step)
                )
            except Unevaluable as error:
                if type(step) is not Step or (found := self._lost(step, error)) is None:
                    raise
        if found and any(_is_outside(r, gap, has_slope(step.left) or has_slope(step.right)) for r, gap in slack):
            raise Unevaluable("the point is at the edge of the range")
        return found

    def _value(self, e: Expr) -> Any:
        try:
            return None if shape(e) else Precise(self.point).value(e)
        except Unevaluable:
            return None

    def _lost(self, step: Step, error: Unevaluable) -> Mismatch | None:
        """One side is a number, and the other diverges or is not real."""
        for side, other, turn in ((step.left, step.right, 1), (step.right, step.left, -1)):
            unreal = isinstance(error, NotReal)
            if unreal or diverges(side, self.point):
                if (value := self._value(other)) is not None and abs(value) < (np.inf if unreal else EXTREME):
                    return Mismatch(*(np.nan if unreal else np.inf, value)[::turn])
        return None


def _is_exact(step: Step) -> bool:
    return type(step) is Step and not any(
        nesting(e) or shape(e) or not is_exact(e) or any(type(part) is Limit for part in walk(e))
        for e in (step.left, step.right)
    )


def _is_outside(relation: Relation, value: Any, open_range: bool) -> bool:
    """The float nearest to an end such as 1/3 may lie beyond it, and a derivative needs room on both sides."""
    if value is None or relation.sign == NULL:
        return False
    return not has_sign(value, relation.sign & ~NULL if open_range else relation.sign)


class Scrutiny(Examiner):
    """After the examiner's own errands: the rest of its batch, round numbers, and the regions that it missed."""

    def __init__(self, space: Space, step: Step, effort: int) -> None:
        super().__init__(space, [step], POINTS)
        self.further = list(self._further(step, effort)) if depth(step) < 2 and self.space.symbols else []

    def _further(self, step: Step, effort: int) -> Iterator[Point]:
        yield from self.space.round_points(5 * effort)
        if probes := self.probes:
            batch = list(map(probes.point, range(probes.count)))
            yield from batch
            for start in batch[: 1 if depth(step) else effort]:
                yield from hidden_points(step, self.space, start)

    def point(self, k: int) -> Point | None:
        """The further points are numbered after the batch."""
        beyond = k - (self.probes.count if self.probes else 0)
        return self.further[beyond] if beyond >= 0 else super().point(k)

    def look(self, k: int, point: Point) -> Trial:
        return Strict(self.space, point, True)

    def plan(self, step: Step) -> Iterator[Errand]:
        yield from super().plan(step) if self.space.symbols else [Errand([-1], 1, "")]
        first = self.probes.count if self.probes else 0
        points = dict(enumerate(self.further, first))
        yield Errand(list(points), len(points), None)
        if points and depth(step):  # the batch had the routine rule only
            yield Errand(list(points), 1, "")
        for g, side in product(jumps(step, self.further[0]) if points else (), (-1, 1)):
            if beyond := [k for k, point in points.items() if np.all(side * self.space.at(point, g) > 0)]:
                yield Errand(beyond, 1, " on one side of a jump")
        for relation in self.space.facts.relations if depth(step) and type(step) is Step else ():
            if relation.sign == NONNEGATIVE and not self.space.facts.is_integer(relation.expr):
                if ends := [k for k, point in points.items() if np.all(self.space.at(point, relation.expr) == 0)]:
                    yield Errand(ends, 1, " at an end of the range")  # where convergence is most easily lost


def scrutinised(step: Step, space: Space, effort: int) -> Verdict:
    """`effort` is the number of ordinary points from which to search."""
    if ZERO in (step.left, step.right):  # only 0 is proportional to 0
        step = Step(step.left, step.right)
    with np.errstate(all="ignore"):
        return Scrutiny(space, step, effort).verdict(step)
