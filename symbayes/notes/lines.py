"""Points that no draw is likely to hit, found by moving one symbol through its whole range from an ordinary point."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import INFINITE, free, order, sub, walk
from symbayes.algebra.nodes import Expr
from symbayes.notes.existence import usual_ranges
from symbayes.numeric.compare import screen
from symbayes.numeric.floats import Floats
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
_STEPS = (sp.floor, sp.ceiling)
_BRANCHED = (sp.asin, sp.acos, sp.atan, sp.atan2, sp.acosh, *_STEPS)


@dataclass
class Transect:
    """The points that differ from `start` in `s` alone. The members of a sample move together."""

    space: Space
    start: Point
    s: Expr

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

    def grid(self, sizes: Any, reach: float) -> Any:
        """Every scale, out from 0 and in from each end."""
        ends = self.space.limits(self.start, self.s, [r for r in self.space.facts.relations if self.s in free(r.expr)])
        x = np.add.outer([0.0, *[np.min(end) for end in ends]], np.concatenate([[0.0], sizes, -sizes])).ravel()
        return self.allowed(x[np.isfinite(x) & (np.abs(x) <= reach)])

    def lowest(self, e: Expr, x: Any, height: Callable[[Any], Any]) -> Iterator[Point]:
        """The most ordinary point at which `height(e)` is below 0, or else where it comes nearest, by finer and finer grids."""
        for _ in range(ZOOMS):
            if not len(x):
                return
            y = np.nan_to_num(height(Floats(self.at(x)).value(e)), nan=np.inf)
            k = int(np.argmin(np.where(y < 0, _oddness(x), np.inf) if np.any(y < 0) else y))
            if y[k] < 0:
                yield self.at(float(x[k]))
                return
            if k in (0, len(x) - 1):
                return
            best, x = x[k], self.allowed(np.linspace(x[k - 1], x[k + 1], 101))
        yield self.at(float(f"{best:.10g}"))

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


def _edges(step: Step, space: Space, start: Point) -> list[Expr]:
    """What is 0 where the step changes its form or stops being real, as far as the facts allow that."""
    parts = [part for side in (step.left, step.right) for part in walk(side)]
    found = [*cuts(step.left), *cuts(step.right)]
    for relation in usual_ranges(part for part in parts if part.is_Pow or type(part) is sp.log):
        found.append(relation.expr.args[0] if relation.expr.is_Pow else relation.expr)  # √(g²) turns where g is 0
    for part in parts:
        if isinstance(part, _STEPS):
            with contextlib.suppress(Unevaluable):
                if np.isfinite(near := Floats(start).value(part)):
                    found += [sub(part.args[0], sp.Integer(int(near) + k)) for k in (-1, 0, 1)]
    return [g for g in dict.fromkeys(found) if free(g) and not space.facts.positive(g)]


def hidden_points(step: Step, space: Space, start: Point) -> Iterator[Point]:
    """On each edge and beside it, where a scan finds a difference, and beyond the formula's largest number."""
    parts = [part for side in (step.left, step.right) for part in walk(side)]
    edges, largest = _edges(step, space, start), max(literals(step.left) | literals(step.right), default=0)
    scanned = type(step) is Step and not depth(step) and (edges or any(isinstance(p, _BRANCHED) for p in parts))
    plain = not depth(step) and not any(type(part) in (Slope, Limit) for part in parts)
    scales = np.append(_SIZES, _EXTREMES) if plain else _SIZES
    sums = [part.args[1] for part in parts if isinstance(part, (sp.Sum, sp.Product))]
    counts = {s for limits in sums for end in limits[1:] if end not in INFINITE for s in free(end)}
    sizes = {s for plate in space.plates for s in free(plate.hi)}
    for s in sorted((free(step.left) | free(step.right)) & start.keys() - sizes, key=order):
        line, own = Transect(space, start, s), [g for g in edges if s in free(g) and free(g) <= start.keys()]
        with contextlib.suppress(Unevaluable):
            if largest > 20 and s not in counts:
                yield from (line.at(float(x)) for x in line.allowed(np.array([-2.3, 2.3]) * largest))
            if (own or scanned) and len(x := line.grid(scales, MOST_TERMS if s in counts else np.inf)):
                for g, height in product(own, (np.positive, np.negative, np.abs)):
                    yield from line.lowest(g, x, height)
                yield from line.suspects(step, x) if scanned else ()
