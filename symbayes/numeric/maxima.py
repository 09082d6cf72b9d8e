"""The check of a maximum: no allowed point, near or far, may do better than the estimate."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import sympy as sp

from symbayes.algebra.build import add, mul, sub
from symbayes.algebra.constants import HALF, INFINITE, ONE
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Stretch
from symbayes.algebra.relations import NONZERO
from symbayes.numeric.compare import Mismatch
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import nesting
from symbayes.numeric.logs import Numbers
from symbayes.numeric.precise import Precise
from symbayes.numeric.scope import Point, Tensor, Unevaluable
from symbayes.numeric.space import Space
from symbayes.steps.step import Maximum

_NEAR = np.sinh(np.linspace(-12, 12, 96)) * 1e-4  # relative to the estimate
_FAR = np.concatenate([np.logspace(-4, 4, 25), -np.logspace(-4, 4, 25), np.linspace(0.05, 0.95, 10)])
_RIVAL = sp.Dummy("rival")


def _estimates(step: Maximum) -> dict[Expr, Expr]:
    """Of a whole interval, one point inside it."""

    def one(e: Expr) -> Expr:
        if type(e.value) is not Stretch:
            return e
        lo, hi = e.value.args
        if INFINITE.isdisjoint((lo, hi)):
            return mul(HALF, add(lo, hi))
        return sub(hi, ONE) if hi not in INFINITE else add(lo, ONE) if lo not in INFINITE else ONE

    return {t: one(name) for t, name in step.estimates}


def _rivals(there: Floats, best: Point, space: Space) -> Iterator[Point]:
    """Points along each axis, and points at which all the variables have moved."""
    lines = {}
    for t, centre in best.items():
        near = centre + there.column(_NEAR) * (0.1 + abs(centre)) * (20 if t in space.facts.integers else 1)
        nodes = np.concatenate([near, np.broadcast_to(there.column(_FAR), (len(_FAR), *near.shape[1:]))])
        lines[t] = np.round(nodes) if t in space.facts.integers else nodes
        yield {t: lines[t]}
    if len(lines) > 1:
        yield {t: np.random.default_rng(k).permutation(nodes) for k, (t, nodes) in enumerate(lines.items())}


def _heights(step: Maximum, there: Floats, rival: Point, space: Space) -> Numbers:
    count = len(next(iter(rival.values())))
    scope = there.along(_RIVAL, there.column(np.arange(count))).inner(rival)
    values = there.spanning(scope.value(step.left), count)
    for r in step.constraints:
        room = scope.value(r.expr)
        allowed = room != 0 if r.sign == NONZERO else room > (-1e-9 if space.facts.is_integer(r.expr) else 0)
        values = np.where(allowed, values, np.nan)
    return np.where(np.isnan(values), -np.inf, values)


def _is_outside(step: Maximum, there: Floats, best: Point) -> Numbers:
    slack = 1e-9 * (1 + sum(np.abs(x.values).max() if isinstance(x, Tensor) else np.abs(x) for x in best.values()))
    return np.any(
        np.broadcast_arrays(False, *[there.value(r.expr) < -slack for r in step.constraints if r.sign != NONZERO]),
        axis=0,
    )


def _beats(height: Numbers, top: Numbers, step: Maximum) -> Numbers:
    return height > top + (1e-6 if nesting(step.left) else 1e-10) * (1 + np.abs(np.nan_to_num(top, neginf=0)))


def screen_maximum(step: Maximum, floats: Floats, space: Space) -> tuple[Numbers, Numbers]:
    """For a batch: where the estimate is the best of the points tried, and where it seems not to be."""
    best = {t: floats.value(e) for t, e in _estimates(step).items()}
    there = floats.inner(best)
    top, suspect = there.value(step.left), _is_outside(step, there, best)
    for rival in _rivals(there, best, space):
        suspect = suspect | _beats(_heights(step, there, rival, space).max(axis=0), top, step)
    return np.isfinite(top) & ~suspect, suspect * 1.0


def mismatch(step: Maximum, floats: Floats, point: Point, space: Space) -> Mismatch | None:
    """At one point. What floats find is confirmed at a higher precision."""
    estimates = _estimates(step)
    vectors = {t: floats.given(e) for t, e in estimates.items() if shape(t)}
    precise = Precise(point, 60)
    exact = {t: precise.value(e) for t, e in estimates.items() if t not in vectors}
    best = {t: np.float64(x) for t, x in exact.items()}
    there = floats.inner(best | vectors)
    if np.isnan(top := there.value(step.left)):
        raise Unevaluable("the objective is undefined at the estimate")
    if _is_outside(step, there, best | vectors):
        return Mismatch(-np.inf, top)
    for t, centre in vectors.items():  # towards another allowed value
        other, shares = space.moved(point, [t], 0) or point, np.logspace(-4, 0, 24)
        moved = Tensor(centre.values + shares[:, None, None] * (other[t].values - centre.values))
        if np.any(_beats(values := there.along(_RIVAL, shares).inner({t: moved}).value(step.left), top, step)):
            return Mismatch(top, np.nanmax(values))
    for rival in _rivals(there, best, space):
        heights = _heights(step, there, rival, space)
        if _beats(heights[k := heights.argmax()], top, step):
            better = {t: precise.number(float(nodes[k])) for t, nodes in rival.items()}
            inwards = {t: exact[t] + (x - exact[t]) / 10**40 for t, x in better.items()}  # rounding may cross an end
            ours, theirs = (precise.inner(vectors | exact | moved).value(step.left) for moved in (inwards, better))
            if _beats(float(theirs), float(ours), step):
                return Mismatch(ours, theirs)
    return None
