"""Whether the two sides of a step agree. Derivations, `verify` and `check` all come here to find out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp

from symbayes.algebra.build import add
from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import Array, domain, shape
from symbayes.algebra.nodes import Cases, Expr, Labelled
from symbayes.algebra.relations import holds
from symbayes.algebra.trees import node
from symbayes.numeric import maxima
from symbayes.numeric.compare import Mismatch, compare
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import nesting
from symbayes.numeric.scope import Point, Unevaluable
from symbayes.numeric.space import Space
from symbayes.numeric.verdict import HOLDS, Verdict, unchecked, wrong
from symbayes.steps.display import Grid, at, slope, times
from symbayes.steps.step import Approximation, Maximum, Proportion, Step


def entries(e: Expr) -> list[Expr]:
    """A matrix's entries, or the formula alone."""
    inner = e
    while isinstance(inner, Labelled):
        inner = inner.value
    return [entry for row in inner.args for entry in row] if type(inner) is Grid else [e]


def twin_of(v: Expr, variables: tuple[Expr, ...]) -> Expr:
    """The symbol for a second value of `v`, when these variables move."""
    name = f"{v} with {variables} moved"
    return Array(name, size, domain(v)) if (size := shape(v)) else sp.Symbol(name)


def equations(step: Step) -> Iterator[tuple[Expr, Expr]]:
    """What has to be equal for a step to hold."""
    left, right = (node(Cases, e, holds(step.where), ONE) if step.where else e for e in (step.left, step.right))
    if isinstance(step, Proportion):
        values = {v: twin_of(v, step.variables) for v in step.variables}
        yield times(left, at(right, values)), times(right, at(left, values))
        if step.positive:
            yield node(sp.sign, left), node(sp.sign, right)
    elif isinstance(step, Approximation):
        centre = dict(step.centre)
        yield at(left, centre), at(right, centre)
        for t in centre:  # the slopes may both be 0, so they are compared beside a 1
            yield add(ONE, at(slope(left, t), centre)), add(ONE, at(slope(right, t), centre))
        for pair in combinations_with_replacement(centre, 2):
            yield at(slope(left, *pair), centre), at(slope(right, *pair), centre)
    else:
        if len(entries(left)) != len(entries(right)):
            raise Unevaluable("the sides have different shapes")
        yield from zip(entries(left), entries(right))


class Trial:
    """One point, at which steps are tried."""

    def __init__(self, space: Space, point: Point, thorough: bool = False) -> None:
        self.space, self.point, self.floats = space, dict(point), Floats(point)
        self.floats.most_nested += thorough

    def equations(self, step: Step) -> Iterator[tuple[Expr, Expr]]:
        variables = step.variables if isinstance(step, Proportion) else ()
        if variables and twin_of(variables[0], variables) not in self.point:
            if (other := self.space.moved(self.point, variables, len(self.space.symbols))) is None:
                raise Unevaluable("the variable has no second value there")
            values = {twin_of(v, variables): Floats(other).given(v) for v in variables}
            self.point |= values
            self.floats.values |= values
        return equations(step)

    def mismatch(self, step: Step) -> Mismatch | None:
        with np.errstate(all="ignore"):
            if isinstance(step, Maximum):
                return maxima.mismatch(step, self.floats, self.point, self.space)
            found = (compare(left, right, self.floats, self.point) for left, right in self.equations(step))
            return next(filter(None, found), None)


def depth(step: Step) -> int:
    return max(nesting(step.left), nesting(step.right))


@dataclass
class Evidence:
    agreements: list[Trial] = field(default_factory=list)
    mismatches: list[tuple[Point, Mismatch]] = field(default_factory=list)
    reason: str = "no values were found that meet the conditions"  # why the last point that told nothing did not

    def verdict(self, step: Step) -> Verdict:
        if self.mismatches:
            return wrong(step, *self.mismatches[0])
        return HOLDS if self.agreements else unchecked(self.reason)


def weigh(step: Step, trials: Iterable[Trial], agreements: float = math.inf, mismatches: float = 1) -> Evidence:
    """Try the step at one point after another, until there are so many agreements or so many mismatches."""
    evidence = Evidence()
    for trial in trials if agreements > 0 else ():
        try:
            found = trial.mismatch(step)
        except Unevaluable as error:
            evidence.reason = str(error)
            continue
        if found:
            evidence.mismatches.append((trial.point, found))
        else:
            evidence.agreements.append(trial)
        if len(evidence.agreements) >= agreements or len(evidence.mismatches) >= mismatches:
            break
    return evidence
