"""Numerical answers that are searched for: a global maximum, and the interval of highest density."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import NULL, Relation
from symbayes.algebra.trees import free
from symbayes.numeric import survey
from symbayes.numeric.accuracy import by_quadrature, error
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import breaks, centres, marks, nesting
from symbayes.numeric.logs import Numbers, number_of
from symbayes.numeric.quadrature import Care, Range
from symbayes.numeric.scope import Between, Point, Tensor, Unevaluable, has_sign
from symbayes.numeric.space import Space
from symbayes.steps.display import total

Loss = Callable[[Numbers], float]
STARTS = 6
CLIMBED = 12  # local maxima of a line that are looked at closely
ZOOMS = 16


class NoMaximum(Unevaluable):
    pass


@dataclass
class Profile:
    """A function of one variable on its range, with all else fixed."""

    scope: Floats
    f: Expr
    t: Expr
    span: Range
    constraints: Sequence[Relation] = ()
    integer: bool = False

    def __call__(self, x: Numbers) -> Numbers:
        """-inf where it is undefined or not allowed."""
        found = []
        for part in np.array_split(np.atleast_1d(x), np.size(x) // 64 + 1):
            scope = self.scope.along(self.t, part)
            values = self.scope.spanning(scope.value(self.f), len(part))
            for r in self.constraints:
                values = np.where(
                    has_sign(scope.value(r.expr), r.sign if self.integer else r.sign | NULL), values, np.nan
                )
            found.append(np.where(np.isnan(values), -np.inf, values))
        return np.concatenate(found)

    def nodes(self) -> Numbers:
        """A grid, the ends, and wherever the formula points: each observation, centre, corner and pole."""
        span, rough = self.span, bool(nesting(self.f))
        found = [mark for kind in (breaks, centres) for mark in marks(self.f, self.t, kind)]
        ends = np.array([end for end in (span.lo, span.hi) if np.isfinite(end)], dtype=float)
        x = survey.nodes(span, [ends, *self.scope.zeros(found, self.t, span, 400)], 0, 65 if rough else 401)
        x = np.unique(np.clip(np.round(x), np.ceil(span.lo), np.floor(span.hi)) if self.integer else x)
        return x[np.append(np.diff(x) > 1e-13 * np.abs(x[1:]), True)]

    def _between(self, a: float, b: float) -> Numbers:
        x = np.linspace(a, b, 17)
        return np.unique(np.round(x)) if self.integer else x

    def climb(self, x: Numbers, k: Numbers) -> tuple[float, float]:
        """The height and the place of the summit near the kth node."""
        for _ in range(ZOOMS):
            x = np.union1d(self._between(x[max(k - 1, 0)], x[k]), self._between(x[k], x[min(k + 1, len(x) - 1)]))
            k = int(np.argmax(values := self(x)))
        return values[k], x[k]

    def edge(self, x: Numbers, values: Numbers, start: float, level: float, way: int) -> float:
        """How far from `start`, upwards or downwards, the function stays at the level or above it."""
        for _ in range(ZOOMS):
            beyond = (way * (x - start) > 0) & (values < level)
            if not beyond.any():
                return float(self.span.hi if way > 0 else self.span.lo)
            stop = x[beyond][0 if way > 0 else -1]
            start = way * max(way * start, *(way * x[way * (x - stop) < 0]))
            values = self(x := np.sort(self._between(start, stop)))
        return float(start)

    def top(self) -> float | Between:
        """The global maximiser, or the interval of them."""
        values = self(x := self.nodes())
        values = np.where(np.isin(x, [self.span.lo, self.span.hi]) & np.isinf(values) & self.integer, -np.inf, values)
        if values.max() == -np.inf:
            raise NoMaximum("these data are impossible, whatever the parameter")
        summits = sorted(np.flatnonzero(survey.summits(values)), key=lambda k: -values[k])[:CLIMBED]
        if values.max() == np.inf or self._is_unbounded(x, values):
            raise NoMaximum("there is no maximum: the objective grows without bound")
        height, best = max((self.climb(x, k) for k in summits), key=lambda found: found[0])
        there = self.scope.inner({self.t: np.float64(best)})
        noise = 30 * np.exp(error(there, self.f)) + 1e-13 * (1 + abs(height))
        near, wider, wide = (
            Between(*[self.edge(x, values, best, height - drop, way) for way in (-1, 1)])
            for drop in (noise, 4 * noise, 1e3 * noise)
        )
        width = near.hi - near.lo
        if np.isinf(width):
            raise NoMaximum("there is no maximum: the objective keeps growing or is flat")
        if self.integer:
            return float(best)
        if width > 0.9 * (wide.hi - wide.lo) and width > 1e-9 * abs(best) and height - noise > -np.inf:
            return near
        ends = [end for end in (self.span.lo, self.span.hi) if end in near]
        sharp = width < 1e-11 * abs(best) or 0 < width < (wide.hi - wide.lo) / 300
        middle = np.clip((4 * sum(near) - sum(wider)) / 6, *near)  # a lopsided top shifts it in proportion to the drop
        return float(ends[0]) if ends else best if sharp else float(middle)

    def _is_unbounded(self, x: Numbers, values: Numbers) -> bool:
        """Whether it still climbs steadily right next to a finite end, where it is undefined."""
        for end, side in ((self.span.lo, self.span.first), (self.span.hi, self.span.last)):
            if np.isfinite(end) and not self.integer:
                close, closer, closest = self(self.span.place(side - np.sign(side) * np.array([4.0, 2.0, 0.0]))[0])
                if closest - closer > 0.9 * (closer - close) > 1e-7 * (1 + abs(closest)) > 0:
                    return True
        return False


@dataclass(frozen=True)
class ArgMax:
    objective: Expr
    variables: tuple[Expr, ...]
    constraints: tuple[Relation, ...]
    facts: Facts

    @property
    def count(self) -> int:
        return len(self.variables)

    def expressions(self) -> list[Expr]:
        return [self.objective]

    def interior(self, point: Point) -> list[float]:
        """The maximiser, which has to be a single point inside the range."""
        found = [x for x in self.solve(point) if not isinstance(x, Between)]
        there = Floats(point | dict(zip(self.variables, found)))
        if len(found) < self.count or any(there.value(r.expr) <= 1e-9 * max(map(abs, found)) for r in self.constraints):
            raise NoMaximum("the maximum is not at a single point inside the range")
        return found

    def solve(self, point: Point) -> list[float | Between]:
        """Climb from the best starts; then look along each whole axis, and climb again if that finds better."""
        root = Floats(point, Care.CAREFUL if nesting(self.objective) else Care.ROUTINE)
        if len(self.variables) == 1:
            return [self._line(root, point, {}, self.variables[0]).top()]
        if any(map(self.facts.is_integer, self.variables)):
            raise Unevaluable("there is no numerical search over an integer together with other unknowns")
        loss = self._loss(root)
        x = min((_descend(loss, start) for start in self._starts(point, loss)), key=loss)
        for _ in range(5):
            tops = [self._line(root, point, dict(zip(self.variables, x)), t).top() for t in self.variables]
            moved = [np.where(np.arange(len(x)) == k, np.mean(top), x) for k, top in enumerate(tops)]
            if loss(best := min(moved, key=loss)) > loss(x) - 1e-9 * (1 + abs(loss(x))):
                break
            x = _descend(loss, best)
        self._confirm(root, point, loss, x, [k for k, top in enumerate(tops) if not isinstance(top, Between)])
        x = _polished(loss, x)
        return [top if isinstance(top, Between) else float(value) for top, value in zip(tops, x)]

    def _confirm(self, root: Floats, point: Point, loss: Loss, x: Numbers, axes: list[int]) -> None:
        """That the top is no ridge, stands out from rounding, and is not below a spike at an observation."""
        if any(_made_up_for(loss, x, k, factor, 1e-10 * (1 + abs(loss(x)))) for k in axes for factor in (1.5, 0.5)):
            raise NoMaximum("there is no single maximum: the objective keeps growing, or is flat, along a ridge")
        noise = np.exp(error(root.inner(dict(zip(self.variables, x))), self.objective))
        if noise > 1e-9 and any(_made_up_for(loss, x, k, 1 + 1e-4 / min(abs(x[k]) or 1, 1), noise) for k in axes):
            raise Unevaluable("the objective is too flat at its top for floats to place the maximum")
        for j, k in itertools.permutations(range(len(x)), 2):
            for observation in _observations(point):
                spike = np.array([observation if m == j else 1e-100 if m == k else at for m, at in enumerate(x)])
                if loss(spike) < loss(x) - 1e-6 * (1 + abs(loss(x))):
                    raise NoMaximum(f"there is no maximum: the objective is larger as {self.variables[k]} tends to 0")

    def _line(self, root: Floats, point: Point, others: Point, t: Expr) -> Profile:
        others = {s: np.float64(x) for s, x in others.items() if s != t}
        own = [r for r in self.constraints if t in free(r.expr)]
        lo, hi = Space(self.facts).limits(point | others, t, own)
        if not lo <= hi:
            raise NoMaximum("these data are impossible, whatever the parameter")
        return Profile(
            root.inner(others), self.objective, t, Range(float(lo), float(hi)), own, self.facts.is_integer(t)
        )

    def _loss(self, root: Floats) -> Loss:
        def loss(x: Numbers) -> float:
            scope = root.inner(dict(zip(self.variables, map(np.float64, x))))
            value = scope.value(self.objective) if all(scope.value(r.expr) >= 0 for r in self.constraints) else np.nan
            return -float(value) if np.isfinite(value) else np.inf

        return loss

    def _starts(self, point: Point, loss: Loss) -> list[Numbers]:
        scales, count = np.logspace(-4, 4, 33), len(self.variables)
        pool = np.unique(np.concatenate([_observations(point), scales, -scales, np.linspace(0, 1, 11)]))
        tries = np.random.default_rng(0).choice(pool, (500 * count, count))
        starts = [tries[k] for value, k in sorted(zip(map(loss, tries), range(len(tries)))) if value < np.inf]
        if not starts:
            raise Unevaluable("no values were found at which these data are possible")
        return starts[:STARTS]


def _descend(loss: Loss, start: Numbers) -> Numbers:
    from scipy import optimize

    options = {"xatol": 1e-11, "fatol": 1e-13, "maxfev": 3000 * len(start)}
    return optimize.minimize(loss, start, method="Nelder-Mead", options=options).x


def _observations(point: Point) -> list[float]:
    """Some from each sample, spread over it."""
    samples = [v.values for v in point.values() if isinstance(v, Tensor)]
    return [x for values in samples for x in np.quantile(values, np.linspace(0, 1, 21), method="nearest")]


def _made_up_for(loss: Loss, x: Numbers, k: int, factor: float, slack: float) -> bool:
    """Whether, with the kth variable moved by this factor, the others can make up for it."""
    moved = x[k] * factor if abs(x[k]) > 1e-6 else factor - 1

    def profile(rest: Numbers) -> float:
        return loss(np.insert(rest, k, moved))

    starts = [start for start in (np.delete(x, k) * factor, np.delete(x, k)) if profile(start) < np.inf]
    return bool(starts) and profile(_descend(profile, min(starts, key=profile))) <= loss(x) + slack


def _polished(loss: Loss, x: Numbers) -> Numbers:
    """The root of the score is sharper than the top of the objective."""
    from scipy import optimize

    steps = np.diag(1e-5 * (np.abs(x) + 1e-3))
    found = optimize.root(lambda y: [(loss(y + h) - loss(y - h)) / (2 * h.sum()) for h in steps], x).x
    return found if loss(found) <= loss(x) + 1e-13 * abs(loss(x)) else x


@dataclass(frozen=True)
class Densest:
    """The interval of `t` that holds `level` of the density, and on which the density is highest."""

    log_kernel: Expr
    density: Expr
    t: Expr
    constraints: tuple[Relation, ...]
    level: Expr
    count = 2

    @property
    def variables(self) -> tuple[Expr, ...]:
        return (self.t,)

    def expressions(self) -> list[Expr]:
        return [self.density, self.level]

    def solve(self, point: Point) -> list[float | Between]:
        """Lower the height at which the density is cut, until the interval holds enough."""
        scope = Floats(point, Care.CAREFUL)
        lo, hi = Space(Facts()).limits(point, self.t, self.constraints)
        line, level = (
            Profile(scope, self.log_kernel, self.t, Range(float(lo), float(hi))),
            float(scope.value(self.level)),
        )
        values = line(x := line.nodes())
        values = np.where(np.isinf(values) & (values > 0), np.finfo(float).max, values)
        if not len(summits := np.flatnonzero(survey.summits(values))):
            raise NoMaximum("these data are impossible, whatever the parameter")
        height, best = max(line.climb(x, k) for k in sorted(summits, key=lambda k: -values[k])[:CLIMBED])
        x, values = np.append(x, best), np.append(values, height)
        x, values = x[order := np.argsort(x)], values[order]
        start = height if height < 1e300 else line(line.span.place(np.zeros(1))[0])[0]

        def ends(drop: float) -> Between:
            return Between(*[line.edge(x, values, best, start - drop, way) for way in (-1, 1)])

        def mass(found: Between) -> Expr:
            return total(self.density, self.t, _literal(found.lo), _literal(found.hi), False)

        drop = survey.crossing(
            lambda drop: float(scope.value(mass(ends(drop)))) - level, Range(0.0 if height < 1e300 else -np.inf, np.inf)
        )
        found = ends(drop)
        if np.any((values > start - drop + 1e-9) & ((x < found.lo) | (x > found.hi))):
            raise NoMaximum("the region of highest density is no interval, for the density has several peaks")
        if abs(number_of(by_quadrature(mass(found), point)) - level) > 1e-6:
            raise Unevaluable("no single interval is the shortest: the density is flat, or has several peaks")
        return list(found)


def _literal(x: float) -> Expr:
    return sp.Rational(x) if np.isfinite(x) else sp.oo * int(np.sign(x))


Search = ArgMax | Densest
