"""The check of each kind of step, and of a whole derivation."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import ONE, add, free, node
from symbayes.algebra.matrices import Entries, shape
from symbayes.algebra.nodes import Expr, Labelled
from symbayes.numeric.compare import Mismatch, compare
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import nesting
from symbayes.numeric.scope import Block, Point, Unevaluable
from symbayes.numeric.search import smallest
from symbayes.numeric.space import Space, described
from symbayes.steps.shown import Grid, at, slope, times
from symbayes.steps.step import Approximation, Maximum, Proportion, Step

POINTS = 3  # for each step; one for a step with nested integrals
SPARE = 3  # further points for a step that none of those could decide


@dataclass(frozen=True)
class Verdict:
    """ "holds", "wrong" (with a counterexample and both values) or "unchecked" (with the reason)."""

    status: str
    reason: str = ""
    counterexample: dict[str, Any] | None = None
    values: tuple[Any, Any] | None = None

    def __bool__(self) -> bool:
        return self.status == "holds"

    def __repr__(self) -> str:
        if self.status != "wrong" or self.values is None:
            return self.status + (f": {self.reason}" if self.reason else "")
        where = ", ".join(f"{name} = {_short(value)}" for name, value in (self.counterexample or {}).items())
        left, right = (_short(v, 6) for v in self.values)
        if left == right:
            left, right = (_short(v, 25) for v in self.values)
        sides = f"the left side is {left} and the right side is {right}"
        return f"wrong: {f'at {where}, ' if where else ''}{sides}" + (f"; {self.reason}" if self.reason else "")


def _short(value: Any, digits: int = 6) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value))}]"
    if hasattr(value, "context"):
        return value.context.nstr(value, digits).removesuffix(".0").removeprefix("+")
    return f"{value:.{min(digits, 16)}g}"


HOLDS = Verdict("holds")


def entries(e: Expr) -> list[Expr]:
    """A matrix's entries, or the formula alone."""
    inner = e
    while isinstance(inner, Labelled):
        inner = inner.value
    return [entry for row in inner.args for entry in row] if type(inner) is Grid else [e]


def _literal(value: Any) -> Expr:
    if isinstance(value, Block):
        return node(Entries, *[node(sp.Tuple, *map(_literal, row)) for row in value.values])
    return sp.Rational(repr(float(value)))


class Trial:
    """One point, at which steps are tried."""

    def __init__(self, space: Space, point: Point, thorough: bool = False) -> None:
        self.space, self.point, self.floats = space, point, Floats(point)
        self.floats.most_nested += thorough
        self._moved: dict[tuple[Expr, ...], Point | None] = {}

    def mismatch(self, step: Step) -> Mismatch | None:
        with np.errstate(all="ignore"):
            if isinstance(step, Maximum):
                return self._maximum(step)
            for left, right in self.equations(step):
                if found := compare(left, right, self.floats, self.point):
                    return found
        return None

    def equations(self, step: Step) -> Iterator[tuple[Expr, Expr]]:
        left, right = step.left, step.right
        if isinstance(step, Proportion):
            if step.variables not in self._moved:
                self._moved[step.variables] = self.space.moved(self.point, step.variables, len(self.point))
            other = self._moved[step.variables]
            if other is None:
                raise Unevaluable("the variable has no second value there")
            values = {v: _literal(Floats(other).given(v)) for v in step.variables}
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

    def _maximum(self, step: Maximum) -> Mismatch | None:
        """No allowed point on a line through the estimate, near or far, may do better."""
        best = {t: self.floats.given(name) for t, name in step.estimates}
        there = self.floats.inner(best)
        top, slack = (
            there.value(step.left),
            1e-9 * (1 + max(np.abs(getattr(x, "values", x)).max() for x in best.values())),
        )
        if any(there.value(r.expr) < -slack for r in step.constraints):
            return Mismatch(-np.inf, top)
        if np.isnan(top):
            raise Unevaluable("the objective is undefined at the estimate")
        for t, centre in best.items():
            if shape(t):  # towards another allowed value
                other = self.space.moved(self.point, [t], 0) or self.point
                shares = there.column(np.logspace(-4, 0, 24))[..., None, None]
                scope = there.along(sp.Symbol("share'"), shares[..., 0, 0]).inner(
                    {t: Block(centre.values + shares * (other[t].values - centre.values))}
                )
                if np.any((values := scope.value(step.left)) > top + 1e-10 * (1 + abs(top))):
                    return Mismatch(top, np.nanmax(values))
                continue
            reach = np.sinh(np.linspace(-12, 12, 192)) * 1e-4 * (0.1 + abs(centre))
            nodes = np.unique(np.round(centre + reach * 20)) if t in self.space.facts.integers else centre + reach
            scope = there.along(t, nodes)
            values = there.spanning(scope.value(step.left), len(nodes))
            for relation in step.constraints:
                values = np.where(
                    scope.value(relation.expr) > (-1e-9 if t in self.space.facts.integers else 0), values, np.nan
                )
            if np.any(values > top + 1e-10 * (1 + abs(top))) or top == -np.inf:
                return Mismatch(top, np.nanmax(np.append(values, -np.inf)))
        return None


def expressions(steps: Iterable[Step]) -> list[Expr]:
    return [side for step in steps for side in (step.left, step.right)]


def wrong(step: Step, point: Point, found: Mismatch) -> Verdict:
    return Verdict("wrong", "", described(point, free(step.left) | free(step.right)), tuple(found))


def check(steps: Sequence[Step], space: Space, count: int = POINTS) -> list[Verdict]:
    """A verdict for each step, from seeded points."""
    verdicts = [Verdict("unchecked", "no values were found that meet the conditions")] * len(steps)
    space = space.covering(expressions(steps))
    for number, point in enumerate(space.points(count + SPARE)):
        trial = Trial(space, point, count > POINTS)
        for k, step in enumerate(steps):
            depth = max(nesting(step.left), nesting(step.right))
            due = max(1 + bool(space.sizes), count // POINTS) if depth > 1 else count
            if (
                verdicts[k].status == "wrong"
                or (verdicts[k] and number >= due)
                or (depth > 2 + bool(space.sizes) and number > due)
            ):
                continue
            try:
                found = trial.mismatch(step)
                verdicts[k] = HOLDS if found is None else wrong(step, point, found)
            except Unevaluable as reason:
                verdicts[k] = verdicts[k] or Verdict("unchecked", str(reason))
        if number + 1 >= count and all(verdict.status != "unchecked" for verdict in verdicts):
            break
    return verdicts


def search(steps: Sequence[Step], space: Space, examples: int) -> list[Verdict]:
    """`check`, and then Hypothesis, which looks further and shrinks what it finds."""
    verdicts, space = check(steps, space, 2 * POINTS), space.covering(expressions(steps))
    shallow = [k for k, step in enumerate(steps) if max(nesting(step.left), nesting(step.right)) < 2]
    failing = [k for k, verdict in enumerate(verdicts) if verdict.status == "wrong"]

    def failures(point: Point, suspects: list[int]) -> Iterator[tuple[int, Verdict]]:
        trial = Trial(space, point)
        for k in suspects:
            with contextlib.suppress(Unevaluable):
                if (found := trial.mismatch(steps[k])) and np.isfinite(np.ravel(found).astype(float)).any():
                    yield k, wrong(steps[k], point, found)

    for suspects in [[k] for k in failing] or [shallow]:
        point = smallest(space, lambda point: any(True for _ in failures(point, suspects)), examples)  # noqa: B023
        for k, verdict in failures(point, suspects) if point is not None else ():
            verdicts[k] = verdict
    return verdicts
