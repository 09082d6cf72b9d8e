"""Formulas as NumPy arrays. Products are taken in logarithms; each sum or integral runs along a new first axis."""

from __future__ import annotations

import functools
import math
import zlib
from collections.abc import Callable, Iterable

import numpy as np
import sympy as sp

from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import Linear, shape
from symbayes.algebra.nodes import Cases, Expr, Labelled, With, least
from symbayes.algebra.trees import memo, order, unindexed
from symbayes.numeric import linear, logs, quadrature, special, survey
from symbayes.numeric.axes import Axes
from symbayes.numeric.integrands import (
    Mark,
    as_series,
    breaks,
    centres,
    corners,
    has_slope,
    hoisted,
    marks,
    nesting,
    other_tail,
)
from symbayes.numeric.logs import Numbers, Signed
from symbayes.numeric.quadrature import Care, Range
from symbayes.numeric.scope import PRODUCTS, SUMS, Point, Tensor, Unevaluable, dominant
from symbayes.steps.display import At, Over, Slope

MOST_NESTED = 3
MOST_CORNERS = 40
BLOCK = 32_000  # terms of a long sum that are taken together, so that they stay in the processor's cache
STENCILS = {  # offsets, weights and the step, relative to the size of the variable
    1: (np.array([-1.0, 1.0]), np.array([-0.5, 0.5]), 4e-6),
    2: (np.arange(-2.0, 3.0), np.array([-1, 16, -30, 16, -1]) / 12, 2e-3),
}
MIXED = (np.array([-2.0, -1.0, 1.0, 2.0]), np.array([1, -8, 8, -1]) / 12, 1e-3)


@memo
def needs_logs(e: Expr) -> bool:
    """Whether `e` could leave the range of floats on the way to an ordinary value."""
    if type(e) in linear.PLAIN:
        return False
    if isinstance(e, Labelled):
        return needs_logs(e.value)
    if e.is_Pow:
        return not (e.args[1].is_Rational and abs(e.args[1].p) <= 4) or needs_logs(e.args[0])
    if type(e) is sp.Sum:
        return needs_logs(e.args[0]) or e.args[1][2] == sp.oo
    if e.is_Rational:
        return max(abs(e.p), e.q) > 1e100
    if isinstance(e, (*SUMS, *PRODUCTS, Over, At, Cases, sp.Abs)):
        return any(map(needs_logs, e.args))
    return type(e) in special.IN_LOGS or isinstance(e, (sp.exp, sp.Product, sp.Integral, Linear, With))


class Floats(Axes):
    """Use under `np.errstate(all="ignore")`.

    A careful evaluator first looks for each integrand's peaks, poles and tails. `noise` moves each integral and derivative by about
    that share of its uncertainty, which shows how far the result can be trusted.
    """

    def __init__(self, values: Point, care: Care = Care.ROUTINE, noise: float = 0.0) -> None:
        super().__init__(values)
        self.care, self.noise, self.depth = care, noise, 0
        self.careful = care in (Care.CAREFUL, Care.OTHERWISE)
        self.differencing = False  # this scope is inside a difference quotient
        self.most_nested = 2  # for an integral over a vector

    def size(self, e: Expr) -> Numbers:
        return self.log(e)[1]

    def given(self, e: Expr) -> Numbers:
        return Tensor(linear.dense(linear.matrix(self, e))) if shape(e) else self.value(e)

    def compute(self, e: Expr) -> Numbers:
        if type(e) in linear.PLAIN:
            return np.asarray(linear.plain(self, e), float)[()]
        if needs_logs(e) and not isinstance(e, (*SUMS, Labelled)):
            return np.exp(self.value(e.args[0])) if type(e) is sp.exp else logs.number_of(self.log(e))
        return super().compute(e)

    def log(self, e: Expr) -> Signed:
        scope, key = self.home(e), (e,)
        found = scope.cache.get(key)
        if found is None:
            direct = e in self.values or not needs_logs(e)
            found = scope.cache[key] = scope._direct_log(e) if direct else scope._in_logs(e)
        return found

    def _direct_log(self, e: Expr) -> Signed:
        """log(1 - t) keeps the digits of a small t, which a huge count may multiply."""
        sign, size = logs.of(self.value(e))
        if e.is_Add and len(e.args) == 2 and e.args[0] is ONE and np.any(near := np.abs(size) < 1e-4):
            size = np.asarray(np.where(near & (sign > 0), np.log1p(self.value(e.args[1])), size))[()]
        return sign, size

    def _in_logs(self, e: Expr) -> Signed:
        kind, args = type(e), e.args
        if kind in PRODUCTS:
            return self._product(args)
        if isinstance(e, Linear):
            return linear.scalar(self, e)
        if kind in SUMS:
            return (
                functools.reduce(logs.log_add, map(self.log, args)) if other_tail(e) == e else self.log(other_tail(e))
            )
        if kind is Cases:
            return self.select(e, lambda value: self.log(value)[0]), self.select(e, self.size)
        if kind is sp.Pow:
            return self._power(self.log(args[0]), self.value(args[1]))
        if kind in (sp.exp, sp.Abs):
            return 1.0, self.value(args[0]) if kind is sp.exp else self.size(args[0])
        if kind is Over:
            sign, size = self.log(args[1])
            return logs.log_product([self.log(args[0]), (sign, -size)])
        if isinstance(e, Labelled):
            return self.log(e.value)
        if kind is With:
            return self._changed(args[1:]).log(args[0])
        if kind is At:
            return self.inner({args[1][0]: self.given(args[1][1])}).log(args[0])
        if e.is_Rational:
            return math.copysign(1.0, e.p > 0 or -1), np.float64(math.log(abs(e.p)) - math.log(e.q))
        if kind is sp.Product:
            scope, count, inside = self.counting(args[1], body=args[0])
            sign, size = scope.log(args[0])
            if not (isinstance(sign, float) and sign > 0):
                sign = self.spanning(np.where(inside, sign, 1), count).prod(0)
            return sign, self.spanning(size if inside is True else np.where(inside, size, 0.0), count).sum(axis=0)
        if kind in (sp.Sum, sp.Integral):
            constant, rest = hoisted(e)
            if rest is not e and rest != e:
                return self._product((constant, rest))
            return self._integral(e) if kind is sp.Integral else self._series(e)
        return special.IN_LOGS[kind](*map(self.value, args))

    def _product(self, parts: tuple[Expr, ...]) -> Signed:
        """An inner integral is told what it will be multiplied by."""
        outer = self.weight
        if outer is not None and any(map(nesting, parts)):
            self.weight = sum((self.log(part)[1] for part in parts if not nesting(part)), outer)
        try:
            sign, size = logs.log_product([self.log(part) for part in parts])
        finally:
            self.weight = outer
        return sign, self._zero_wins(parts, size, -np.inf)

    def _zero_wins(self, parts: tuple[Expr, ...], product: Numbers, zero: float) -> Numbers:
        if not (able := dominant(parts)) or not np.isnan(product).any():
            return product
        vanish = [self.size(part) == -np.inf for part in able]
        return np.where(functools.reduce(np.logical_or, vanish, False), zero, product)[()]

    def select(self, e: Expr, of: Callable[[Expr], Numbers]) -> Numbers:
        found = of(e.args[-1])
        for value, holds in reversed(list(zip(e.args[::2], e.args[1::2]))):
            found = np.asarray(np.where(self.value(holds) > 0, of(value), found))[()]
        return found

    def _cases(self, e: Expr) -> Numbers:
        return self.select(e, self.value)

    @staticmethod
    def _power(base: Signed, k: Numbers) -> Signed:
        sign, size = base
        size = k * size
        if np.ndim(k) or k == 0:
            size = np.where(k == 0, 0.0, size)  # 0⁰ is 1
        if isinstance(sign, float) and sign > 0:
            return 1.0, size
        sign = np.power(sign, k)
        return np.where(np.isnan(sign), 1.0, sign), np.where(np.isnan(sign), np.nan, size)

    def function(self, e: Expr) -> Numbers:
        if e.is_Number or e.is_NumberSymbol:
            return np.float64(e.p / e.q if e.is_Rational else float(e))
        args = list(map(self.value, e.args))
        if (series := as_series(e)) is not None and all(np.all(x > 0) for x in args):
            return self.value(series)
        return special.in_floats(type(e), *args)

    def _add(self, e: Expr) -> Numbers:
        return functools.reduce(np.add, sorted(map(self.value, e.args), key=np.size))

    def _mul(self, e: Expr) -> Numbers:
        return self._zero_wins(e.args, functools.reduce(np.multiply, sorted(map(self.value, e.args), key=np.size)), 0.0)

    _plus, _times = _add, _mul

    def _over(self, e: Expr) -> Numbers:
        return self.value(e.args[0]) / self.value(e.args[1])

    def _pow(self, e: Expr) -> Numbers:
        base = self.value(e.args[0])
        return base * base if e.args[1] == 2 else base ** float(e.args[1])

    def _sign(self, e: Expr) -> Numbers:
        sign, size = self.log(e.args[0])
        return np.where(np.isnan(size), np.nan, sign * (size > -np.inf))[()]

    def _log(self, e: Expr) -> Numbers:
        sign, size = self.log(e.args[0])
        return size if isinstance(sign, float) and sign > 0 else np.where((sign > 0) | (size == -np.inf), size, np.nan)

    def _sum(self, e: Expr) -> Numbers:
        scope, count, inside = self.counting(e.args[1], body=e.args[0])
        if scope.run and count > BLOCK and not self.ndim and not e.args[0].is_Indexed:
            (i, first), total = scope.run, np.float64(0)
            for start in range(0, count, BLOCK):
                block = self.along(i, nodes := scope.values[i][start : start + BLOCK])
                block.run = i, first + start
                total += self.spanning(block.value(e.args[0]), len(nodes)).sum()
            return total
        values = scope.value(e.args[0])
        return self.spanning(values if inside is True else np.where(inside, values, 0.0), count).sum(axis=0)

    def _samplemax(self, e: Expr) -> Numbers:
        scope, count, _ = self.counting(e.args[1], body=e.args[0])
        return self.spanning(scope.value(e.args[0]), count).max(axis=0)

    def _samplemin(self, e: Expr) -> Numbers:
        scope, count, _ = self.counting(e.args[1], body=e.args[0])
        return self.spanning(scope.value(e.args[0]), count).min(axis=0)

    def _changed(self, changes: Iterable[Expr]) -> Floats:
        """A scope of its own, since any sum may read these members."""
        if self.ndim:
            raise Unevaluable("a member is changed at one point only")
        values = {s: value for s, value in self.values.items() if not s.is_Indexed}
        for member, value in changes:
            new = self.given(value)
            if not member.is_Symbol:
                tensor = values[unindexed(member)]
                entries, place = (
                    tensor.values.copy(),
                    tuple(
                        int(self.value(i)) - first
                        for i, first in zip(member.args[1:] * member.is_Indexed, tensor.firsts)
                    ),
                )
                if not all(0 <= k < length for k, length in zip(place, entries.shape)):
                    raise Unevaluable("an index is out of range")
                entries[place] = np.reshape(new.values, entries[place].shape) if shape(value) else new
                new = tensor._replace(values=entries)
            values[unindexed(member)] = new
        return Floats(values, self.care)

    def _average(self, e: Expr) -> Numbers:
        top, count = map(self.value, e.args)
        return np.where(count == 0, 0.0, top / count)[()]

    def _order(self, e: Expr) -> Numbers:
        sample = self.values[e.args[0]]
        if sample.batch:
            raise Unevaluable("a batch of samples is padded")
        return Tensor(np.sort(sample.values), (1,)).at([self.value(e.args[1])])

    def _series(self, e: Expr) -> Signed:
        """An infinite series is summed until its terms have died away; a slow tail is integrated."""
        body, limits = e.args
        if shape(limits[0]):
            return self.log(linear.over_counts(self, e))
        if limits[1] == -sp.oo:
            raise Unevaluable("a sum has no first term")
        stages = (128, 2048) if self.care is Care.BATCH else (128, 2048, 65536, 2**21)
        for most in stages if limits[2] == sp.oo else (np.inf,):
            scope, count, inside = self.counting(limits, most)
            sign, size = scope.log(body)
            size = self.spanning(np.where(inside, size, -np.inf), count)
            head = logs.log_sum((sign, size))
            if most == np.inf:
                return head
            top = self.cache["largest term", e] = size.max(axis=0)
            empty, falling = top == -np.inf, size[-1] <= size[-3]
            settled = falling & (size[-8:].max(axis=0) < top - 40) | np.isnan(top)
            settled |= empty & (has_slope(body) or most > (65536 if self.careful else 128))
            start = scope.values[limits[0]][-1] + 0.5
            settled = settled & (smooth := self._is_smooth(body, limits[0], start))  # terms may be switched on later
            if settled.all():
                return head
            growth, earlier = size[-1] - size[-2], size[len(size) // 2] - size[len(size) // 2 - 1]
            if most > 128 and np.all(settled | smooth & (growth > 0.01) & (growth > 0.99 * earlier)):
                break  # the terms grow geometrically
            due = np.all(falling & ~empty) or self.entries > 1 or most > 65536
            if most > 128 and due and np.all(smooth):
                if np.ndim(sign) == size.ndim and np.any(sign[-1] != sign[-2]):
                    raise Unevaluable("an alternating series converges slowly")
                tail = self._between(body, limits[0], Range(start, np.inf, reach=20.0))
                return logs.log_add(head, (tail[0], np.where(settled, -np.inf, tail[1])))
        if not settled.any():
            raise Unevaluable("a series does not converge")
        return head[0], np.where(settled, head[1], np.nan)

    def _is_smooth(self, body: Expr, t: Expr, start: Numbers) -> Numbers:
        """Whether the terms have no corner from `start` on."""
        found = self.zeros(marks(body, t, corners), t, Range(start, np.inf))
        return np.all(survey.stacked(found) <= start, axis=0) if found else np.True_

    def _integral(self, e: Expr) -> Signed:
        body, (t, lo, hi) = e.args
        if shape(t):
            scalar, count = linear.by_entries(e, *[int(self.value(n)) for n in shape(t) or ()])
            if self.depth + count + nesting(body, t) > self.most_nested:
                raise Unevaluable("the integral has too many dimensions")
            return self.log(scalar)
        if self.depth + 1 + nesting(body, t) > MOST_NESTED:
            raise Unevaluable(f"more than {MOST_NESTED} nested integrals")
        lo, hi = self.value(lo), self.value(hi)
        turned = np.where(hi < lo, -1.0, 1.0) if np.any(hi < lo) else 1.0
        lo, hi = np.minimum(lo, hi), np.maximum(lo, hi)
        sign, size = self._between(body, t, Range(lo, hi))
        return sign * turned, size

    def _between(self, body: Expr, t: Expr, span: Range) -> Signed:
        """The integral, in smooth pieces. A careful rule cuts at the peaks too, and makes sure that it exists."""
        cuts, infinite = self._corners(body, t, span), np.False_
        if self.careful:
            for piece in span.cut(cuts):
                infinite = infinite | survey.fails_to_decay(functools.partial(self._log_on, body, t), piece, self.ndim)
            landmarks = self.zeros(marks(body, t, centres), t, span, 24 if self.depth or nesting(body, t) else 400)
            cuts = survey.stacked([cuts, self._peaks(body, t, span, [cuts, *landmarks])])
        (sign, size), mass = self._in_pieces(body, t, span.cut(cuts))
        if self.careful and not self.ndim and np.isnan(size) and not infinite and not nesting(body, t):
            cuts = self._with_mass(body, t, np.unique(survey.stacked([cuts, *landmarks])))  # a spike on a slope
            (sign, size), mass = self._in_pieces(body, t, span.cut(cuts))
        if self.noise and not self.depth:
            noise = self.noise * self._effort(body, t).error * self.wobble(body)
            sign, size = logs.log_add((sign, size), (1.0, mass + math.log(noise)))
        return sign, np.where(infinite, np.nan, size)[()]

    def _in_pieces(self, body: Expr, t: Expr, pieces: list[Range]) -> tuple[Signed, Numbers]:
        """The integral, and that of the integrand's size. A negligible piece need not converge."""
        found = [self._quadrature(body, t, piece) for piece in pieces] or [(logs.of(0.0), -np.inf)]
        whole = functools.reduce(np.logaddexp, [mass for _, mass in found])
        values = [(sign, np.where(np.isnan(size) & (mass < whole - 21), -np.inf, size)) for (sign, size), mass in found]
        return functools.reduce(logs.log_add, values), whole

    def zeros(self, found: Iterable[Mark], t: Expr, span: Range, most: int = 100_000) -> list[Numbers]:
        """The zeros in `t` of each mark, along a first axis; of a long sample's, `most` that are spread over it."""
        rows = []
        for g, limits in found:
            scope = self if limits is None else self.some_terms(limits, most)
            within = [mark for kind in (centres, breaks) for mark in marks(g, t, kind) if mark[0] != g]
            inner = functools.partial(scope.zeros, dict.fromkeys(within), t, span, 24)
            roots = survey.zeros(functools.partial(scope._on, g, t), span, scope.ndim, inner)
            rows += [roots] if limits is None else list(roots)
        return rows

    def _corners(self, body: Expr, t: Expr, span: Range) -> Numbers:
        rows = self.zeros(marks(body, t, breaks if self.careful else corners), t, span)
        cuts = survey.stacked(rows) if rows else np.empty((0,) + (1,) * self.ndim)
        if self.careful and not self.ndim:
            return self._with_mass(body, t, np.unique(cuts))
        return np.delete(cuts, slice(MOST_CORNERS // 2, -MOST_CORNERS // 2), axis=0)

    def _peaks(self, body: Expr, t: Expr, span: Range, landmarks: list[Numbers]) -> Numbers:
        """A lone peak needs no cut where the rule is sure to find it: next to an end, or in a nested integral."""
        alone = not self.depth and not nesting(body, t)
        nodes = survey.nodes(span, landmarks, self.ndim, 65 if alone else 13)
        peaks = survey.peaks(functools.partial(self._log_on, body, t), span, nodes)
        at_an_end = any(
            np.any((np.abs(peaks - end) < 1e-3 * np.abs(end)) & np.isfinite(end)) for end in (span.lo, span.hi)
        )
        return peaks if len(peaks) > 1 or (alone and not at_an_end) else peaks[:0]

    def _with_mass(self, body: Expr, t: Expr, cuts: Numbers) -> Numbers:
        """Of many corners, the outermost and those near which the integrand is not negligible."""
        if len(cuts) <= MOST_CORNERS:
            return cuts
        size = np.concatenate([self._log_on(body, t, part) for part in np.array_split(cuts, len(cuts) // 64 + 1)])
        heavy = np.convolve(np.nan_to_num(size, nan=-np.inf) > np.nanmax(size) - 30, [1, 1, 1], "same") > 0
        heavy[[0, -1]] = True
        return cuts[heavy]

    def _on(self, g: Expr, t: Expr, nodes: Numbers) -> Numbers:
        return self.spanning(self.along(t, nodes).value(g), len(nodes))

    def _log_on(self, body: Expr, t: Expr, nodes: Numbers) -> Numbers:
        """The size of an integrand, roughly: integrals inside it get a first look only."""
        scope = self.along(t, nodes)
        scope.depth, scope.care, scope.careful = self.depth + 1, Care.BATCH, False
        return self.spanning(scope.size(body), len(nodes))

    def _effort(self, body: Expr, t: Expr) -> quadrature.Effort:
        return self.care.value[min(self.depth + 1 + nesting(body, t), MOST_NESTED) - 1]

    def _quadrature(self, body: Expr, t: Expr, span: Range) -> tuple[Signed, Numbers]:
        def integrand(nodes: Numbers, weight: Numbers) -> Signed:
            scope = self.along(t, nodes)
            scope.depth, scope.weight = self.depth + 1, weight if self.weight is None else weight + self.weight
            return scope.log(body)

        return quadrature.double_exponential(integrand, span, self.ndim, self._effort(body, t), self.weight)

    @staticmethod
    def wobble(e: Expr) -> float:
        """A size that differs from one formula to the next, so that the noise in a ratio does not cancel."""
        return 1 + zlib.crc32(repr(order(e)).encode()) % 101 / 10

    def _stencil(self, e: Expr) -> tuple[Numbers, Numbers, float]:
        body, _, k = e.args
        if k not in STENCILS:
            raise Unevaluable("a derivative of high order")
        return MIXED if k == 1 and (self.differencing or _is_slope(body) or nesting(body)) else STENCILS[int(k)]

    def step(self, e: Expr) -> Numbers:
        """Of the difference quotient for a derivative."""
        (body, t, _), x = e.args, self.value(e.args[1])
        crosses = x < 0  # the step shrinks with x only where 0 is an end of its range
        if self.careful and np.any((x > 0) & (x < 1e-2)):
            crosses = crosses | np.isfinite(self._on(body, t, self.column([0.0, -1e-4]))).all(axis=0)
        scale = np.where(x == 0, 1.0, np.clip(np.abs(x), 1e-2 * crosses, 1 + np.abs(x) / 100))
        return self._stencil(e)[2] * scale * (0.6 if self.noise or self.care is Care.OTHERWISE else 1)

    def _slope(self, e: Expr) -> Numbers:
        (body, t, k), (offsets, weights, _), h = e.args, self._stencil(e), self.step(e)
        x = self.value(t)
        scope = self.along(t, x + h * self.column(offsets))
        scope.differencing = True
        values = self.spanning(scope.value(body), len(offsets))
        return np.tensordot(weights, values, axes=1) / h ** int(k)

    def _quantile(self, e: Expr) -> Numbers:
        cdf, (t, lo, hi), q, step = e.args
        if self.ndim:
            raise Unevaluable("a quantile with no formula takes single numbers")

        level, span = self.value(q), Range(self.value(lo), self.value(hi))

        def excess(x: float) -> float:
            """Far from the root, where the rule may not converge, a sketch tells on which side `x` is."""
            gap = float(self.inner({t: np.float64(x)}).value(cdf) - level)
            if np.isnan(gap) and nesting(cdf):
                sketch = Floats(self.values | {t: np.float64(x)}, Care.SKETCH).value(cdf)
                return float(sketch - level) if abs(sketch - level) > abs(level) / 2 else gap
            return gap

        def reached(x: float) -> bool:
            if np.isnan(gap := excess(x)):
                raise Unevaluable("the distribution function could not be evaluated")
            return gap >= -1e-12 * abs(level)  # a tie must not be left to rounding

        root = np.float64(least(reached, span.lo, span.hi, True) if step else survey.crossing(excess, span))
        margin = 1e-9 * abs(root)
        if span.lo + margin < root < span.hi - margin and np.isnan(self.inner({t: root}).value(cdf)):
            raise Unevaluable("the distribution function could not be evaluated")
        if not step and span.lo < (left := root - 1e-4 * abs(root)) < root and excess(left) >= -1e-12 * abs(level):
            return np.float64(least(reached, span.lo, left, False))  # it is flat at this level
        return root


def _is_slope(e: Expr) -> bool:
    return _is_slope(e.value) if isinstance(e, Labelled) else type(e) is Slope
