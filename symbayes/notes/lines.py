"""Points that no draw is likely to hit, found by moving one symbol through its whole range from an ordinary point."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.constants import INFINITE
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import free, order, walk
from symbayes.notes.existence import usual_ranges
from symbayes.numeric.compare import screen
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import centres, nesting
from symbayes.numeric.probes import cuts, literals
from symbayes.numeric.scope import Point, Tensor, Unevaluable
from symbayes.numeric.space import BATCH, Space
from symbayes.numeric.trial import depth, equations
from symbayes.steps.display import Limit, Slope
from symbayes.steps.step import Step

MOST_TERMS = 300  # in a sum whose limit moves
ZOOMS = 8
_SIZES = 10 ** np.linspace(-8, 8, 641)
_EXTREMES = 10 ** np.concatenate([np.linspace(-300, -9, 30), np.linspace(9, 300, 60)])  # for plain formulas
_BESIDE = np.array([0.0, 0.01])
_STEPS = (sp.floor, sp.ceiling)
_BRANCHED = (sp.asin, sp.acos, sp.atan, sp.atan2, sp.acosh, *_STEPS)


@dataclass
class Transect:
    """The points that differ from `start` in `s` alone. The members of a sample move together."""

    space: Space
    start: Point
    s: Expr
    sizes: Any

    def at(self, x: Any) -> Point:
        """A batch, if `x` is an array."""
        was, many = self.start[self.s], bool(np.ndim(x))
        value = Tensor(np.array([x] * len(was.values)), was.firsts, batch=many) if isinstance(was, Tensor) else x
        return self.start | {self.s: value} | ({BATCH: x} if many else {})

    def allowed(self, x: Any) -> Any:
        x = np.unique(np.round(x) if self.s in self.space.facts.integers else x)
        for relation in self.space.facts.relations:
            if self.s in free(relation.expr) and len(x):
                x = x[np.broadcast_to(self.space.meets(self.at(x), relation), x.shape)]
        return x

    def grid(self, reach: float = np.inf) -> Any:
        """Every scale, out from 0 and in from each end."""
        ends = self.space.limits(self.start, self.s, [r for r in self.space.facts.relations if self.s in free(r.expr)])
        x = np.add.outer([0.0, *map(np.min, ends)], np.concatenate([[0.0], self.sizes, -self.sizes])).ravel()
        return self.allowed(x[np.isfinite(x) & (np.abs(x) <= reach)])

    def lowest(self, e: Expr, height: Callable[[Any], Any], others: list[Expr]) -> Iterator[Point]:
        """The most ordinary point at which `height(e)` is below 0, or else where it comes nearest, by finer and finer grids.

        The `others` then move on from there in turn, which leads into the corners of the range.
        """
        x = self.grid()
        for _ in range(ZOOMS):
            if not len(x):
                return
            y = np.nan_to_num(height(Floats(self.at(x)).value(e)), nan=np.inf)
            k = int(np.argmin(np.where(y < 0, _oddness(x), np.inf) if np.any(y < 0) else y))
            best = float(x[k])
            if y[k] < 0:
                yield self.at(best)
                return
            if k in (0, len(x) - 1):
                break
            x = self.allowed(np.linspace(x[k - 1], x[k + 1], 101))
        else:
            yield from (self.at(float(near)) for near in self.allowed(float(f"{best:.10g}") + _BESIDE))
        if others and y[k] > 1e-9:
            yield from replace(self, start=self.at(best), s=others[0]).lowest(e, height, others[1:])

    def suspects(self, step: Step, x: Any) -> Iterator[Point]:
        """Where floats say that the sides differ: the most ordinary such value, and the clearest."""
        floats = Floats(self.at(x))
        floats.entries = len(x)
        for left, right in equations(step):
            suspect = np.broadcast_to(screen(left, right, floats)[1], x.shape)
            by_size = [k for k in np.argsort(_oddness(x)) if suspect[k]]
            for k in dict.fromkeys([*by_size[:1], *sorted(by_size, key=lambda k: -round(suspect[k], 1))[:1]]):
                yield self.at(float(x[k]))


def _oddness(x: Any) -> Any:
    return np.abs(np.log(np.abs(x) + (x == 0)))


def _at_limits(e: Expr, kind: Callable[[Expr], list[Expr]]) -> list[Expr]:
    """What `kind` finds in each node. The variable of a sum or an integral is put at its limits."""
    found = [*kind(e), *[g for part in e.args for g in _at_limits(part, kind)]]
    if isinstance(e, (sp.Integral, sp.Sum, sp.Product)):
        t, *ends = e.args[1]
        bound = [g for g in found if t in free(g) and not g.has(sp.Indexed)]
        for g, end in product(bound, [end for end in ends if end not in INFINITE]):
            with contextlib.suppress(ZeroDivisionError):  # a pole at the limit is no edge
                found.append(subs(g, {t: end}))
        found = [g for g in found if t not in free(g)]
    return [g for g in dict.fromkeys(found) if free(g) and not nesting(g) and not shape(g)]


def jumps(step: Step, start: Point) -> Iterator[Expr]:
    """What is 0 at the steps of a floor or a ceiling that are next to `start`."""
    for g in _at_limits(sp.Tuple(step.left, step.right), lambda e: [e.args[0]] if isinstance(e, _STEPS) else []):
        with contextlib.suppress(Unevaluable):
            if free(g) <= start.keys() and np.isfinite(near := Floats(start).value(g)):
                yield from (sub(g, sp.Integer(int(np.floor(near)) + k)) for k in (-1, 0, 1, 2))


def _edges(step: Step, parts: list[Expr], space: Space, start: Point) -> list[Expr]:
    """What is 0 where the step changes its form or stops being real, as far as the facts allow that."""
    found = [*cuts(step.left), *cuts(step.right), *jumps(step, start)]
    for relation in usual_ranges(part for part in parts if part.is_Pow or type(part) is sp.log):
        found.append(relation.expr.args[0] if relation.expr.is_Pow else relation.expr)  # √(g²) turns where g is 0
    return [g for g in dict.fromkeys(found) if free(g) and not space.facts.positive(g)]


def hidden_points(step: Step, space: Space, start: Point) -> Iterator[Point]:
    """On each edge and beside it, at the centre of each peak, where a scan finds a difference, and beyond the formula's largest number."""
    parts = [part for side in (step.left, step.right) for part in walk(side)]
    edges, largest = _edges(step, parts, space, start), max(literals(step.left) | literals(step.right), default=0)
    scanned = type(step) is Step and not depth(step) and (edges or any(isinstance(p, _BRANCHED) for p in parts))
    plain = not depth(step) and not any(type(part) in (Slope, Limit) for part in parts)
    scales = np.append(_SIZES, _EXTREMES) if plain else _SIZES
    sums = [part.args[1] for part in parts if isinstance(part, (sp.Sum, sp.Product))]
    counts = {s for limits in sums for end in limits[1:] if end not in INFINITE for s in free(end)}
    sizes = {s for plate in space.plates for s in free(plate.hi)}
    symbols = sorted((free(step.left) | free(step.right)) & start.keys() - sizes, key=order)
    peaks = _at_limits(sp.Tuple(step.left, step.right), centres)
    searches = dict.fromkeys([*product(edges, (np.positive, np.negative, np.abs)), *product(peaks, [np.abs])])
    for longer in (Relation(g) for g in edges if free(g) <= sizes):  # a sample cannot grow along a line
        if space.facts.decide(longer) is None:
            yield from replace(space, facts=space.facts.given([longer])).points(1, tries=3)
    for s in symbols:
        line = Transect(space, start, s, scales)
        with contextlib.suppress(Unevaluable):
            if largest > 20 and s not in counts:
                yield from (line.at(float(x)) for x in line.allowed(np.array([-2.3, 2.3]) * largest))
            if scanned and len(x := line.grid(MOST_TERMS if s in counts else np.inf)):
                yield from line.suspects(step, x)
        for g, height in searches:
            with contextlib.suppress(Unevaluable):
                if s in free(g) and free(g) <= start.keys():
                    yield from line.lowest(g, height, [t for t in symbols if t != s and t in free(g)])
