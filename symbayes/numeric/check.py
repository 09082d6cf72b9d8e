"""The check of each kind of step, and of a whole derivation."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import mpmath
import numpy as np
import sympy as sp

from symbayes.algebra.build import ONE, add, free, node
from symbayes.algebra.facts import holds
from symbayes.algebra.matrices import Array, domain, shape
from symbayes.algebra.nodes import Cases, Expr, Labelled
from symbayes.numeric import maxima
from symbayes.numeric.compare import Mismatch, compare, screen
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import is_slow, nesting
from symbayes.numeric.probes import ORDINARY, Probes, cuts
from symbayes.numeric.quadrature import Care
from symbayes.numeric.scope import Point, Unevaluable
from symbayes.numeric.search import smallest
from symbayes.numeric.space import Space, described
from symbayes.steps.shown import Grid, at, slope, times
from symbayes.steps.step import Approximation, Maximum, Proportion, Step

POINTS = 3  # at least, for each step; one for a step with nested integrals
MOST_SUSPECTS = 3  # of the points at which floats disagree, how many get a careful look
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

    def __post_init__(self) -> None:
        """Numbers of a thread's own mpmath context could not be pickled."""
        if self.values is not None:
            values = tuple(mpmath.mp.make_mpf(x._mpf_) if hasattr(x, "_mpf_") else x for x in self.values)
            object.__setattr__(self, "values", values)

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


def _twin(v: Expr, variables: tuple[Expr, ...]) -> Expr:
    """The symbol for a second value of `v`, when these variables move."""
    name = f"{v} with {variables} moved"
    return Array(name, size, domain(v)) if (size := shape(v)) else sp.Symbol(name)


def equations(step: Step) -> Iterator[tuple[Expr, Expr]]:
    """What has to be equal for a step to hold."""
    left, right = (node(Cases, e, holds(step.where), ONE) if step.where else e for e in (step.left, step.right))
    if isinstance(step, Proportion):
        values = {v: _twin(v, step.variables) for v in step.variables}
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
        if variables and _twin(variables[0], variables) not in self.point:
            if (other := self.space.moved(self.point, variables, len(self.space.symbols))) is None:
                raise Unevaluable("the variable has no second value there")
            values = {_twin(v, variables): Floats(other).given(v) for v in variables}
            self.point |= values
            self.floats.values |= values
        return equations(step)

    def mismatch(self, step: Step) -> Mismatch | None:
        with np.errstate(all="ignore"):
            if isinstance(step, Maximum):
                return maxima.mismatch(step, self.floats, self.point, self.space)
            found = (compare(left, right, self.floats, self.point) for left, right in self.equations(step))
            return next(filter(None, found), None)


def expressions(steps: Iterable[Step]) -> list[Expr]:
    found = [side for step in steps for side in (step.left, step.right, holds(step.where))]
    return found + [name for step in steps if isinstance(step, Maximum) for _, name in step.estimates]


def depth(step: Step) -> int:
    return max(nesting(step.left), nesting(step.right))


def wrong(step: Step, point: Point, found: Mismatch) -> Verdict:
    return Verdict("wrong", "", described(point, free(step.left) | free(step.right)), tuple(found))


class Examiner:
    """Tries steps at the same points: all at once where it can, and one at a time where that leaves a doubt."""

    gross = (
        0.02  # at awkward values, a smaller difference between integrals is no evidence; a wrong branch shows larger
    )

    def __init__(self, space: Space, steps: Sequence[Step], count: int) -> None:
        self.space, self.count = space.covering(expressions(steps)), count
        self.trials: dict[int, Trial | None] = {}
        self.moved: dict[tuple[Expr, ...], Any] = {}
        self.plain = self.space.points(count + SPARE)
        try:
            self.probes: Probes | None = Probes(self.space, expressions(steps))
            self.floats = Floats(self.probes.batch, Care.BATCH)
            self.floats.entries = self.probes.count
        except Unevaluable:
            self.probes = None

    def trial(self, k: int) -> Trial | None:
        """The kth point of the batch; a negative k counts ordinary points that are drawn one by one."""
        if k not in self.trials:
            point = self.probes.point(k) if self.probes and k >= 0 else next(self.plain, None)
            self.trials[k] = None if point is None else Trial(self.space, point, self.count > POINTS)
        return self.trials[k]

    def screen(self, step: Step, probes: Probes) -> tuple[Any, Any]:
        """At which points of the batch the step holds, and how suspect each of the others is."""
        if isinstance(step, Maximum):
            return maxima.screen(step, self.floats, self.space)
        agree, suspect = np.full(probes.count, True), np.zeros(probes.count)
        variables = step.variables if isinstance(step, Proportion) else ()
        if variables and variables not in self.moved:
            other, self.moved[variables] = probes.moved(variables)
            self.floats.values |= {_twin(v, variables): Floats(other).value(v) for v in variables}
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
        verdict, passed = HOLDS, set[int]()
        for errand in self.plan(step):
            reason = "no values were found that meet the conditions"
            for k in errand.points:
                if len(passed.intersection(errand.points)) >= errand.due or (trial := self.trial(k)) is None:
                    break
                try:
                    if found := trial.mismatch(step):
                        if (
                            k >= ORDINARY
                            and depth(step)
                            and abs(found.left - found.right) < self.gross * abs(found.right)
                        ):
                            raise Unevaluable("the quadrature is not to be trusted there")
                        return wrong(step, trial.point, found)
                    passed.add(k)
                except Unevaluable as error:
                    reason = str(error)
            if errand.where is not None and passed.isdisjoint(errand.points) and verdict:
                verdict = Verdict("unchecked", reason + errand.where)
        return verdict


class Errand(NamedTuple):
    """Points to try until `due` of them have passed. If none does, the step is unchecked `where`, unless that is None."""

    points: list[int]
    due: int
    where: str | None


def check(steps: Sequence[Step], space: Space, count: int = POINTS) -> list[Verdict]:
    """A verdict for each step, from seeded points."""
    with np.errstate(all="ignore"):
        return list(map(Examiner(space, steps, count).verdict, steps)) if steps else []


def search(steps: Sequence[Step], space: Space, examples: int) -> list[Verdict]:
    """`check`, and then Hypothesis, which looks further and shrinks what it finds."""
    verdicts, space = check(steps, space, 2 * POINTS), space.covering(expressions(steps))
    shallow = [k for k, step in enumerate(steps) if depth(step) < 2]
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
