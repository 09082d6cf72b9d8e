"""Points at which a formula could break, taken from the problem itself.

Every comparison in the formulas cuts the space. A cloud of candidates is drawn at ordinary values, at small and large
ones, at the ends of each range, at the problem's own numbers and on its cuts. A few are then chosen that between them
reach all of these, and both sides of each cut. They form one batch: each value is an array with an entry for each.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.constants import INFINITE
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import BINDERS, Expr, Labelled
from symbayes.algebra.relations import Relation
from symbayes.algebra.trees import free, memo, order
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import corners, crossings, nesting
from symbayes.numeric.logs import Numbers
from symbayes.numeric.scope import Point, Tensor, Unevaluable
from symbayes.numeric.space import BATCH, Space

CANDIDATES = 320
ORDINARY = 6  # the first points of a batch are at ordinary values
MOST_AWKWARD = 24
LONGEST_SAMPLE = 60


@memo
def cuts(e: Expr) -> tuple[Expr, ...]:
    """The expressions at whose zeros `e` changes its form."""
    if isinstance(e, Labelled):
        return cuts(e.value)
    if e.is_Indexed or not e.args:
        return ()
    found = [*corners(e), *[cut for part in e.args for cut in cuts(part)]]
    if isinstance(e, BINDERS):
        t, *ends = e.args[1]
        if type(e) is sp.Integral or type(e) is sp.Sum and not e.has(sp.Indexed):
            found += [g for g, _ in crossings(e)] + [sub(*ends)] * INFINITE.isdisjoint(ends)
        if type(e) is sp.Integral or not any(s.is_Indexed and t in free(s) for g in found for s in free(g)):
            found = [g for g in found if t not in free(g)]
    return tuple(g for g in dict.fromkeys(found) if free(g) and not nesting(g))


@memo
def literals(e: Expr) -> frozenset[float]:
    if isinstance(e, Labelled):
        return literals(e.value)
    if e.is_Rational:
        return frozenset({abs(e.p) / e.q} if max(abs(e.p), e.q) < 1e15 else ())
    return frozenset().union(*map(literals, e.args[:1] if e.is_Pow else e.args))


@dataclass
class Cloud:
    """Draws many points at once. One that breaks a fact is dropped."""

    space: Space
    cuts: list[Expr]
    numbers: Numbers  # the problem's own

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.sizes = free(self.space.plates.size)

    def draw(self) -> tuple[Point, list[Numbers]]:
        """The points, and for each feature of a symbol (at an end, small, large, tied) which points have it."""
        space, count = self.space, len(self.space.symbols)
        daring = self.random.choice([0, min(1.5 / count, 0.9), 0.6], CANDIDATES, p=[0.1, 0.6, 0.3])
        point: Point = {BATCH: np.sort(daring)}  # the chance that a value is awkward
        features: list[Numbers] = []
        for s in space.symbols:
            if not isinstance(s, sp.IndexedBase) or s in space.ranges:
                met, found = self.extend(point, s, space.due.get(s, []))
                features = [*features, *found]
                if not met.all():
                    point, features = chosen(point, np.flatnonzero(met)), [f[met] for f in features]
                if not met.any():
                    raise Unevaluable("no values were found that meet the conditions")
        for plate in space.plates:
            lo, count = space.at(point, plate.lo), space.at(point, plate.count)
            point[plate.i] = lo + np.floor(count * self.random.random(len(point[BATCH])))
        return point, features

    def extend(self, point: Point, s: Expr, relations: list[Relation]) -> tuple[Numbers, list[Numbers]]:
        """Give `s` its values. Returns which points meet the relations, and the features."""
        space, integer, size = self.space, s in self.space.facts.integers, point[BATCH].shape
        lo, hi = space.limits(point, s, relations)
        lo, hi = (np.ceil(lo - 1e-12), np.floor(hi + 1e-12)) if integer else (lo, hi)
        hi = np.minimum(hi, lo + 7) if s in self.sizes else hi
        plates = space.plates_of(s)
        size = (*[int(np.max(space.at(point, plate.count))) for plate in plates], *size)
        if not 0 < math.prod(size[:-1]) <= LONGEST_SAMPLE * max(len(plates), 1) ** 2:
            raise Unevaluable("the sample is too long")
        usual = self._usual(lo, hi, integer, size)
        awkward = self._awkward(lo, hi, integer, usual, self._mark(point, s))
        daring = (self.random.random(size[-1]) < point[BATCH]) & (lo <= awkward) & (awkward <= hi)
        for _ in range(2):  # an awkward value that breaks a fact gives way to the usual one
            values = np.add(np.where(daring, awkward, usual), 0.0)  # never -0.0
            point[s] = Tensor(values, plates.firsts, batch=True) if plates else values
            met = np.all(np.broadcast_to(lo <= hi, size), axis=tuple(range(len(size) - 1)))
            for relation in relations:
                met = met & space.meets(point, relation, 1e-12)
            if not np.any(daring & ~met):
                break
            daring = daring & met
        gap = np.minimum(values - lo, hi - values) / np.where(np.isfinite(hi - lo), hi - lo, 1)
        found = [values == lo, values == hi, values > 50, values < -50, values < 0, values > 0]
        found += [values == lo + 1] if integer else [(gap > 0) & (gap < 0.01), (values != 0) & (np.abs(values) < 0.01)]
        if plates:
            values, *found = (x.reshape(-1, size[-1]) for x in (values, *found))
            tied = np.all(values == values[:1], axis=0) & (space.at(point, plates.size) > 1)
            found = [tied, *[f.all(axis=0) for f in found], *[f[0] & ~f[-1] for f in found[:2]]]
        return met, found

    def _usual(self, lo: Numbers, hi: Numbers, integer: bool, size: tuple[int, ...]) -> Numbers:
        u = self.random.random(size)
        if integer:
            start = np.where(np.isfinite(lo), lo + np.isinf(hi), np.minimum(-3, hi - 6))
            return start + np.floor(u * (np.minimum(hi - start, 5) + 1))
        free_value = np.where(u < 0.5, -1, 1) * (0.2 + 3.6 * (u % 0.5))
        one_end = np.where(np.isfinite(lo), lo + 0.6 + 2.4 * u, hi - 0.6 - 2.4 * u)
        return np.where(
            np.isfinite(hi - lo), lo + (hi - lo) * (0.15 + 0.7 * u), np.where(np.isfinite(one_end), one_end, free_value)
        )

    def _awkward(self, lo: Numbers, hi: Numbers, integer: bool, usual: Numbers, mark: Numbers) -> Numbers:
        """Each point has one kind of awkward value; the members of a sample share it."""
        u, v = self.random.random(usual.shape[-1]), self.random.random(usual.shape)
        small, large = 10 ** (u - 3) * (0.5 + v), 10 ** (1.7 + u * (0.7 if integer else 1.3)) * (0.5 + v)
        step = 1.0 if integer else small * np.where(np.isfinite(hi - lo), hi - lo, 1)
        origin = np.where(np.isfinite(lo), lo, np.where(np.isfinite(hi), hi, 0))
        mixed = np.where(v < 0.5, np.where(u < 0.5, lo, hi), usual)
        kinds = [lo, hi, mixed, lo + step, hi - step, step * np.sign(v - 0.5), origin + large, origin - large]
        kinds += [usual.reshape(-1, len(u))[0], mark, mark, mark + 2 * v, mark - 2 * v, mark * (0.1 + 3 * u * v)]
        values = np.choose(self.random.integers(len(kinds), size=len(u)), np.broadcast_arrays(*kinds, usual)[:-1])
        return np.where(np.isfinite(values), np.round(values) if integer else values, usual)

    def _mark(self, point: Point, s: Expr) -> Numbers:
        """For each point, a number that matters: one of the problem's, or where `s` is on a cut."""
        count = len(point[BATCH])
        found = [self.random.choice(self.numbers, count) * self.random.choice([1, 1, -1], count)]
        for cut in self.cuts:
            ready = s in free(cut) and all(
                x == s or x in point or x.is_Indexed or x in self.space.plates.indices for x in free(cut)
            )
            if ready and (root := self.space.root(point, s, cut)):
                found.append(np.broadcast_to(root[0][(0,) * (root[0].ndim - 1)], count))
        return np.array(found)[self.random.integers(len(found), size=count), np.arange(count)]


def chosen(batch: Point, which: Numbers) -> Point:
    return {s: x._replace(values=x.values[..., which]) if isinstance(x, Tensor) else x[which] for s, x in batch.items()}


class Probes:
    """A batch of points, and for each cut its sign at each of them. Raises `Unevaluable` if none can be drawn."""

    def __init__(self, space: Space, expressions: Iterable[Expr]) -> None:
        if not space.symbols or space.irregular or any(shape(space.member(s)) for s in space.symbols):
            raise Unevaluable("a batch is of scalars")
        expressions = (*expressions, *[r.expr for r in space.facts.relations])
        known = set(space.letters)
        found = [g for e in expressions for g in cuts(e) if all(s in known or s.is_Indexed for s in free(g))]
        numbers = np.array(sorted(frozenset({0.0, 1.0}).union(*map(literals, expressions))))
        self.space, self.cloud = space, Cloud(space, sorted(set(found), key=order), numbers)
        cloud, features = self.cloud.draw()
        signs = dict(self._signs(cloud))
        sides = [[sign == k for k in (-1, 0, 1)] for sign in signs.values()]
        features += [side for three in sides for side in three] * 3
        features += [a & b for one, other in combinations(sides[:5], 2) for a, b in product(one[::2], other[::2])]
        which = _cover(np.array(features), min(ORDINARY, len(cloud[BATCH])))
        self.batch, self.signs = chosen(cloud, which), {cut: sign[which] for cut, sign in signs.items()}
        self.count = len(which)

    def _signs(self, cloud: Point) -> Iterator[tuple[Expr, Numbers]]:
        """A cut with an index is taken at its first member."""
        floats = Floats(cloud)
        for cut in self.cloud.cuts:
            with contextlib.suppress(Unevaluable):
                value = np.sign(self.space.at(cloud, cut, floats))
                yield cut, np.broadcast_to(value[(0,) * (np.ndim(value) - 1)], cloud[BATCH].shape)

    def point(self, k: int) -> Point:
        scalars = {s: float(x[k]) for s, x in self.batch.items() if not isinstance(x, Tensor) and s is not BATCH}
        tensors = {s: x for s, x in self.batch.items() if isinstance(x, Tensor)}
        used = {s: [slice(int(self.space.at(scalars, n))) for n in self.space.dimensions(s)] for s in tensors}
        return scalars | {s: Tensor(x.values[(*used[s], k)], x.firsts) for s, x in tensors.items()}

    def moved(self, variables: Iterable[Expr]) -> tuple[Point, Numbers]:
        """The batch with other values for these variables, and which of its points are allowed and did move."""
        other, allowed, changed = dict(self.batch), True, False
        other[BATCH] = other[BATCH] / 2
        for s, relations in self.space.moving(variables).items():
            allowed = allowed & self.cloud.extend(other, s, relations)[0]
            changed = changed | (s in self.space.ranges or other[s] != self.batch[s])
        return other, allowed & changed


def _cover(features: Numbers, ordinary: int) -> list[int]:
    """The first points, then again and again the one with the most features that are still missing."""
    which = list(range(ordinary))
    missing = features[features.any(axis=1) & ~features[:, which].any(axis=1)]
    while len(missing) and len(which) < ordinary + MOST_AWKWARD:
        which.append(int(np.minimum(missing.sum(axis=0), 5).argmax()))  # the first such point is the least awkward
        missing = missing[~missing[:, which[-1]]]
    return which
