"""The values that symbols may take, and points drawn from them."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import Domain, domain, entry_sum, shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plates, Ranges, every_plate, ranges_in
from symbayes.algebra.polynomial import linear
from symbayes.algebra.relations import NONZERO, NULL, POSITIVE, Relation
from symbayes.algebra.trees import free, free_in, order, terms, unindexed
from symbayes.numeric.floats import Floats
from symbayes.numeric.logs import Numbers
from symbayes.numeric.scope import Point, Tensor, Unevaluable, has_sign

Pick = Callable[[float, float, bool], float]  # a number between two limits; an integer if asked
MOST_OBSERVATIONS = 100_000
TRIES = 300
SHARES = (0.5, 0.25, 0.75, 0.2, 0.8, 0.4, 0.6, 0.1, 0.9, 0.3, 0.7, 0.05, 0.95)
GAPS = (1, 2, 3, 0.5, 4, 5, 1.5, 2.5, 10, 0.25, 0.75, 7, 20)
REALS = (0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1.5, -1.5, 5, -5, 10, -10, 0.25)
EXTRA = sp.Dummy("extra")
BATCH = sp.Dummy("batch")  # a point that has this key is many points, along the last axis of each value


@dataclass
class Space:
    """`symbols` are in the order in which to draw them; `ranges` gives each indexed one its plates."""

    facts: Facts
    symbols: tuple[Expr, ...] = ()
    ranges: Ranges = field(default_factory=dict)
    sizes: tuple[Expr, ...] = ()  # of vectors that are integrated over, which have to be small
    irregular: bool = False  # some members are read by labels or lags, or some ranges are ragged

    def covering(self, expressions: Iterable[Expr]) -> Space:
        """This space, with any other symbols that the expressions or the facts need."""
        expressions = (*expressions, *[r.expr for r in self.facts.relations])
        needed, ranges = free_in(expressions), self.ranges
        if any(isinstance(s, sp.IndexedBase) and s not in ranges for s in needed):
            ranges = {base: plates for e in expressions for base, plates in ranges_in(e).items()} | dict(ranges)
        indices = every_plate(ranges).indices
        extra = [s for s in needed if not s.is_Indexed and s not in self.symbols and s not in indices]
        extra.sort(key=lambda s: (s not in self.facts.integers, isinstance(s, sp.IndexedBase), order(s)))
        early = [s for s in extra if s in self.facts.integers and s.is_Symbol]
        return replace(self, symbols=(*early, *self.symbols, *[s for s in extra if s not in early]), ranges=ranges)

    @cached_property
    def plates(self) -> Plates:
        return every_plate(self.ranges)

    @property
    def letters(self) -> tuple[Expr, ...]:
        """The symbols and the indices."""
        return (*self.symbols, *self.plates.indices)

    def plates_of(self, s: Expr) -> Plates:
        return self.ranges.get(s, Plates())

    def member(self, s: Expr) -> Expr:
        return self.plates_of(s).member(s)

    def dimensions(self, s: Expr) -> tuple[Expr, ...]:
        """The length of each axis of a name's value."""
        return (*[plate.count for plate in self.plates_of(s)], *(shape(self.member(s)) or ()))

    @cached_property
    def due(self) -> dict[Expr | None, list[Relation]]:
        """The relations that can be tested once each symbol is drawn."""
        position = {s: k for k, s in enumerate(self.symbols)}
        due: dict[Expr | None, list[Relation]] = {}
        for relation in self.facts.relations:
            if any(isinstance(s, sp.IndexedBase) and s not in self.ranges for s in free(relation.expr)):
                continue
            last = max((s for s in free(relation.expr) if s in position), key=position.__getitem__, default=None)
            due.setdefault(last, []).append(relation)
        return due

    def at(self, point: Point, e: Expr, floats: Floats | None = None, last: Plates = Plates()) -> Numbers:
        """The value of `e`, with an axis for each of its indices; those of `last` come last, before a batch's."""
        return (floats or Floats(point)).over([*self.plates.used_by(e).without(last), *last]).value(e)

    def meets(self, point: Point, relation: Relation, slack: float = 0.0) -> Numbers:
        """Whether the relation holds at every index; for a batch, at each of its points."""
        value = self.at(point, relation.expr)
        if slack and relation.expr.is_Add:  # so that a difference which is 0 is not positive by its rounding
            value = np.where(np.abs(value) < slack, 0.0, value)
        slack = 1e-9 if relation.sign == NULL else slack * bool(relation.sign & NULL)
        return np.all(
            has_sign(value, relation.sign) | (np.abs(value) < slack) | (self.irregular and np.isnan(value)),
            axis=tuple(range(np.ndim(value) - (BATCH in point))),
        )

    def holds(self, point: Point, relation: Relation, slack: float = 0.0) -> bool:
        return bool(self.meets(point, relation, slack))

    def root(self, point: Point, s: Expr, e: Expr) -> tuple[Numbers, Numbers] | None:
        """If `e` is of first degree in `s`: the value of `s` at which it is 0, and its slope."""
        line = linear(e, self.member(s))
        if line is None or s in free(line[0]) | free(line[1]):
            return None
        slope, intercept = np.broadcast_arrays(*[self.at(point, part, last=self.plates_of(s)) for part in line])
        return -intercept / slope, slope

    def limits(self, point: Point, s: Expr, relations: Iterable[Relation]) -> tuple[Numbers, Numbers]:
        """What the linear ones among the relations leave for `s`."""
        lo: Numbers = -np.inf
        hi: Numbers = np.inf
        for relation in relations:
            if relation.sign == NONZERO or (found := self.root(point, s, relation.expr)) is None:
                continue
            (root, slope), equal = found, relation.sign == NULL
            gap = 1e-9 * (relation.sign == POSITIVE and s in self.facts.integers)
            below = np.where((slope > 0) | equal, root + gap, -np.inf)
            above = np.where((slope < 0) | equal, root - gap, np.inf)
            others = tuple(range(below.ndim - len(self.plates_of(s)) - (BATCH in point)))
            lo, hi = np.maximum(lo, below.max(axis=others)), np.minimum(hi, above.min(axis=others))
        return lo, hi

    def draw(self, pick: Pick, extra: int | None = None) -> Point | None:
        """One point, or None if these picks break a fact. Each of `sizes` is `extra` above its least value."""
        point: Point = {} if extra is None else {EXTRA: extra}
        try:
            with np.errstate(all="ignore"):
                for s in self.symbols:
                    if isinstance(s, sp.IndexedBase) and s not in self.ranges:
                        continue  # only other facts mention it
                    if not self._extend(point, s, pick, self.due.get(s, ())):
                        return None
                for plate in self.plates:
                    lo, hi = (Floats(point).value(end) for end in plate[1:])
                    if not lo <= hi:
                        return None
                    point[plate.i] = pick(lo, hi, True)
        except Unevaluable:
            return None
        point.pop(EXTRA, None)
        return point

    def _extend(
        self, point: Point, s: Expr, pick: Pick, relations: Iterable[Relation], only: Expr | None = None
    ) -> bool:
        """Give `s` a value, or `only` one of its members a new one; false if that breaks one of the relations."""
        counts = [np.fmax.reduce(self.at(point, n), axis=None) for n in self.dimensions(s)]
        if not all(map(math.isfinite, counts)):
            return False
        size, member, plates = list(map(int, counts)), self.member(s), self.plates_of(s)
        if not 0 < math.prod(size) <= MOST_OBSERVATIONS:
            return False
        if shape(member):
            totals = [r for r in relations if r.sign == NULL and entry_sum(member) in terms(r.expr)]
            amount = self.at(point, sub(entry_sum(member), totals[0].expr), last=plates) if totals else 6
            kind = Domain.COUNTS if s in self.facts.integers else domain(member)
            values = [_array(pick, size[-2:], kind, n) for n in np.broadcast_to(amount, size[:-2]).flat]
        else:
            lo, hi = self._range(
                point, s, [r for r in relations if not (plates.is_ragged and _indexed(r.expr) - {member})]
            )
            if not np.all(lo <= hi):
                return False
            ends = [np.broadcast_to(end, size).flat for end in (lo, hi)] if size else [[float(lo)], [float(hi)]]
            values = [pick(a, b, s in self.facts.integers) for a, b in zip(*ends)]
        if only is not None:
            place = tuple(int(Floats(point).value(i)) - first for i, first in zip(only.indices, plates.firsts))
            new, values = np.reshape(values, size), point[s].values.copy()
            values[place] = new[place]
        point[s] = Tensor(np.array(values, dtype=float).reshape(size), plates.firsts) if size else float(values[0])
        return all(self.holds(point, relation, 1e-12) for relation in relations)

    def _range(self, point: Point, s: Expr, relations: Iterable[Relation]) -> tuple[Numbers, Numbers]:
        lo, hi = self.limits(point, s, relations)
        if s in self.sizes:
            lo, hi = (min(hi, lo + point[EXTRA]),) * 2 if EXTRA in point else (lo, min(hi, lo + 2))
        return (np.ceil(lo - 1e-12), np.floor(hi + 1e-12)) if s in self.facts.integers else (lo, hi)

    def points(self, count: int, seed: int = 0, scale: float = 1.0, tries: int = TRIES) -> Iterator[Point]:
        """Seeded points, so that a verdict is the same on every run."""
        generator, failures = random.Random(seed), 0
        extras = itertools.cycle((1, 0, 2))
        extra = next(extras)
        while count and failures < tries:
            point = self.draw(
                _picker(generator, scale if failures < 30 else generator.choice((0.1, 1, 4, 30))),
                extra if failures < 100 else None,
            )
            if point is None:
                failures += 1
            else:
                count, extra = count - 1, next(extras)
                yield point

    def round_points(self, count: int) -> Iterator[Point]:
        """Seeded points in small round numbers, the smallest first."""
        generator = random.Random(0)
        for k in range(count):
            if (point := self.draw(round_picker(lambda choices: generator.randrange(min(choices, 3 + k))))) is not None:  # noqa: B023
                yield point

    def moving(self, variables: Iterable[Expr]) -> dict[Expr, list[Relation]]:
        """The variables in the order in which to draw them again, each with the relations that it then has to meet."""
        found = [unindexed(v) for v in variables]
        found = [s for s in self.symbols if s in found] + [s for s in found if s not in self.symbols]
        return {
            s: [r for r in self.facts.relations if s in free(r.expr) and free(r.expr).isdisjoint(found[k + 1 :])]
            for k, s in enumerate(found)
        }

    def moved(self, point: Point, variables: Iterable[Expr], seed: int) -> Point | None:
        """The same point with other values for these variables."""
        generator, moving = random.Random(seed), self.moving(variables := list(variables))
        members = {v.base: v for v in variables if v.is_Indexed and self.irregular}
        for _ in range(20):
            other = dict(point)
            for s, ready in moving.items():
                if not self._extend(other, s, _picker(generator, 1.0), ready, members.get(s)):
                    break
            else:
                if members and all(np.array_equal(other[s].values, point[s].values) for s in members):
                    continue
                if any(s in self.ranges or shape(s) or other[s] != point[s] for s in moving):
                    return other
        return None


def _indexed(e: Expr) -> set[Expr]:
    return {s for s in free(e) if s.is_Indexed}


def _array(pick: Pick, size: list[int], kind: Domain, amount: Numbers) -> Numbers:
    """A matrix in its domain; counts add up to `amount`."""
    if kind is Domain.COUNTS:
        cuts = sorted(pick(0, amount, True) for _ in range(size[0] - 1))
        return np.diff([0, *cuts, amount])[:, None].astype(float)
    lo = 0.0 if kind in (Domain.POSITIVE, Domain.SIMPLEX) else -math.inf
    a = np.array([[pick(lo, math.inf, False) for _ in range(size[1])] for _ in range(size[0])], dtype=float)
    if kind is Domain.DEFINITE:
        return a @ a.T / len(a) + 0.5 * np.eye(len(a))
    return a / a.sum() if kind is Domain.SIMPLEX else a


def round_picker(choose: Callable[[int], int]) -> Pick:
    """`choose` picks one of so many options, of which the first is the simplest."""

    def pick(lo: float, hi: float, integer: bool) -> float:
        if integer and math.isinf(lo):
            return min(hi, 0) - (k := choose(12)) // 2 * (-1 if k % 2 and hi > 6 else 1)
        if integer:
            return lo + choose(int(min(hi - lo, 8)) + 1)
        if math.isfinite(hi - lo):
            return round(lo + (hi - lo) * SHARES[choose(len(SHARES))], 12) if lo < hi else lo
        if math.isfinite(lo) or math.isfinite(hi):
            return round(lo + GAPS[choose(len(GAPS))] if math.isfinite(lo) else hi - GAPS[choose(len(GAPS))], 12)
        return REALS[choose(len(REALS))]

    return pick


def _picker(generator: random.Random, scale: float) -> Pick:
    """Ordinary numbers, away from the ends; an unbounded count is seldom its least value."""

    def pick(lo: float, hi: float, integer: bool) -> float:
        if integer:
            if math.isinf(lo):
                lo = min(-3, hi - 6)
            reach = min(hi - lo, math.ceil(5 * scale), 40)
            return lo + (
                generator.randint(0, int(reach)) or (generator.randint(0, int(reach)) if math.isinf(hi) else 0)
            )
        if math.isfinite(hi - lo):
            return lo + (hi - lo) * generator.uniform(*((0.15, 0.85) if scale == 1 else (0.02, 0.98)))
        if math.isfinite(lo) or math.isfinite(hi):
            return (
                lo + scale * generator.uniform(0.6, 3) if math.isfinite(lo) else hi - scale * generator.uniform(0.6, 3)
            )
        return scale * generator.choice((-1, 1)) * generator.uniform(0.2, 2)

    return pick


def described(point: Point, wanted: Iterable[Expr] | None = None) -> dict[str, Numbers]:
    """A point in plain Python numbers, by name."""

    def plain(x: Numbers) -> Numbers:
        return [plain(v) for v in x] if np.ndim(x) else int(x) if float(x).is_integer() else float(x)

    chosen = [s for s in point if not s.is_Dummy] if wanted is None else [s for s in point if s in wanted]
    return {s.name: plain(point[s].given if isinstance(point[s], Tensor) else point[s]) for s in chosen}
