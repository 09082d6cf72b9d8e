"""Formulas as NumPy arrays. Products are taken in logarithms; each sum or integral runs along a new first axis."""

from __future__ import annotations

import functools
import math
import zlib
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import free, memo, order
from symbayes.algebra.matrices import Linear, rows, shape
from symbayes.algebra.nodes import Expr, Labelled, least
from symbayes.numeric import linear, logs, quadrature, special
from symbayes.numeric.integrands import hoisted, nesting, switches
from symbayes.numeric.logs import Signed
from symbayes.numeric.scope import PRODUCTS, SUMS, Block, Point, Scope, Series, Unevaluable
from symbayes.steps.shown import At, Over, Slope

MOST_ENTRIES = 30_000_000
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
    if isinstance(e, Labelled):
        return needs_logs(e.value)
    if e.is_Pow:
        return not (e.args[1].is_Rational and abs(e.args[1].p) <= 4) or needs_logs(e.args[0])
    if type(e) is sp.Sum:
        return needs_logs(e.args[0]) or e.args[1][2] == sp.oo
    if e.is_Rational:
        return max(abs(e.p), e.q) > 1e100
    if isinstance(e, (*SUMS, *PRODUCTS, Over, At)):
        return any(map(needs_logs, e.args))
    return type(e) in special.IN_LOGS or isinstance(e, (sp.exp, sp.Product, sp.Integral, Linear))


@memo
def only_subscript(e: Expr, i: Expr) -> bool:
    """Whether `i` does nothing in `e` but pick members of samples of numbers."""
    if i not in free(e) or (e.is_Indexed and e.args[1] == i and not shape(e)):
        return True
    return isinstance(e, (sp.Add, sp.Mul, sp.Pow, sp.Function)) and all(only_subscript(part, i) for part in e.args)


class Floats(Scope):
    """Use under `np.errstate(all="ignore")`.

    A `careful` evaluator integrates to a tighter tolerance. `noise` moves each integral and derivative by about
    that share of its uncertainty, which shows how far the result can be trusted.
    """

    def __init__(self, values: Point, careful: bool = False, noise: float = 0.0) -> None:
        super().__init__({s: np.float64(v) if isinstance(v, (int, float)) else v for s, v in values.items()})
        self.ndim = max((v.ndim for s, v in values.items() if type(v) is np.ndarray and s.is_Symbol), default=0)
        self.careful, self.noise, self.entries, self.depth = careful, noise, 1, 0
        self.weight: Any = None  # of this scope's values in the integral around it, as a logarithm
        self.most_nested = 2  # for an integral over a vector
        self.run: tuple[Expr, int] | None = None

    def along(self, t: Expr, nodes: Any) -> Floats:
        """A scope in which `t` runs along a new first axis."""
        child = self.inner({t: nodes})
        child.ndim, child.entries, child.run, child.weight = self.ndim + 1, self.entries * len(nodes), None, None
        if child.entries > MOST_ENTRIES:
            raise Unevaluable("too many nested sums and integrals")
        return child

    def column(self, values: Any) -> Any:
        return values.reshape((-1,) + (1,) * self.ndim)

    def spanning(self, values: Any, count: int) -> Any:
        """Values from an inner scope, with its axis even where they do not vary along it."""
        if np.ndim(values) == self.ndim + 1 and len(values) == count:
            return values
        return np.broadcast_to(values, np.broadcast_shapes(np.shape(values), (count,) + (1,) * self.ndim))

    def given(self, e: Expr) -> Any:
        return Block(linear.dense(linear.matrix(self, e))) if shape(e) else self.value(e)

    def compute(self, e: Expr) -> Any:
        if needs_logs(e) and not isinstance(e, (*SUMS, Labelled)):
            return np.exp(self.value(e.args[0])) if type(e) is sp.exp else logs.plain(self.log(e))
        return super().compute(e)

    def log(self, e: Expr) -> Signed:
        scope, key = self.home(e), (e,)
        found = scope.cache.get(key)
        if found is None:
            direct = e in self.values or not needs_logs(e)
            found = scope.cache[key] = logs.of(scope.value(e)) if direct else scope._in_logs(e)
        return found

    def _in_logs(self, e: Expr) -> Signed:
        kind, args = type(e), e.args
        if kind in PRODUCTS:
            return self._product(args)
        if isinstance(e, Linear):
            return linear.scalar(self, e)
        if kind in SUMS:
            return functools.reduce(logs.add, map(self.log, args))
        if kind is sp.Pow:
            return self._power(self.log(args[0]), self.value(args[1]))
        if kind is sp.exp:
            return 1.0, self.value(args[0])
        if kind is Over:
            sign, size = self.log(args[1])
            return logs.product([self.log(args[0]), (sign, -size)])
        if isinstance(e, Labelled):
            return self.log(e.value)
        if kind is At:
            return self.inner({args[1][0]: self.given(args[1][1])}).log(args[0])
        if e.is_Rational:
            return math.copysign(1.0, e.p > 0 or -1), np.float64(math.log(abs(e.p)) - math.log(e.q))
        if kind is sp.Product:
            scope, count, inside = self.counting(args[1], body=args[0])
            sign, size = scope.log(args[0])
            sign = (
                sign
                if isinstance(sign, float) and sign > 0
                else self.spanning(np.where(inside, sign, 1), count).prod(0)
            )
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
            return logs.product([self.log(part) for part in parts])
        finally:
            self.weight = outer

    @staticmethod
    def _power(base: Signed, k: Any) -> Signed:
        sign, size = base
        size = k * size
        if np.ndim(k) or k == 0:
            size = np.where(k == 0, 0.0, size)  # 0⁰ is 1
        if isinstance(sign, float) and sign > 0:
            return 1.0, size
        sign = np.power(sign, k)
        return np.where(np.isnan(sign), 1.0, sign), np.where(np.isnan(sign), np.nan, size)

    def member(self, series: Series, index: Expr) -> Any:
        if self.run and self.run[0] == index:
            start = self.run[1] - series.first
            if 0 <= start <= len(series.values) - len(self.values[index]):
                return series.values[start : start + len(self.values[index])].reshape(self.values[index].shape)
        place = np.asarray(self.value(index) - series.first).astype(int)
        if place.min() < 0 or place.max() >= len(series.values):
            raise Unevaluable("an index is out of range")
        return series.values[place]

    def function(self, e: Expr) -> Any:
        if e.is_Number or e.is_NumberSymbol:
            return np.float64(e.p / e.q if e.is_Rational else float(e))
        return special.plain(type(e), *map(self.value, e.args))

    def _add(self, e: Expr) -> Any:
        return functools.reduce(np.add, sorted(map(self.value, e.args), key=np.size))

    def _mul(self, e: Expr) -> Any:
        return functools.reduce(np.multiply, sorted(map(self.value, e.args), key=np.size))

    _plus, _times = _add, _mul

    def _over(self, e: Expr) -> Any:
        return self.value(e.args[0]) / self.value(e.args[1])

    def _pow(self, e: Expr) -> Any:
        base = self.value(e.args[0])
        return base * base if e.args[1] == 2 else base ** float(e.args[1])

    def _sign(self, e: Expr) -> Any:
        sign, size = self.log(e.args[0])
        return np.where(np.isnan(size), np.nan, sign * (size > -np.inf))[()]

    def _log(self, e: Expr) -> Any:
        sign, size = self.log(e.args[0])
        return size if isinstance(sign, float) and sign > 0 else np.where((sign > 0) | (size == -np.inf), size, np.nan)

    def counting(self, limits: Expr, most: float = np.inf, body: Expr | None = None) -> tuple[Floats, int, Any]:
        """A scope in which the index counts up from its lower limit, the count, and which entries are in range."""
        lo, hi = np.ceil(self.value(limits[1]) - 1e-9), self.value(limits[2]) + 1e-9
        count = min(np.max(hi - lo), most - 1) // 1 + 1
        if not count <= MOST_ENTRIES:
            raise Unevaluable("a sum or product has too many terms")
        if np.ndim(lo) == np.ndim(hi) == 0 and count > 0:
            unread = count > 1000 and body is not None and only_subscript(body, limits[0])  # `member` takes slices
            k = np.broadcast_to(-1e18, int(count)) if unread else np.arange(lo, lo + count)
            scope = self.along(limits[0], self.column(k))
            scope.run = limits[0], int(lo)
            return scope, len(k), True
        k = self.column(np.arange(float(max(count, 1)))) + lo
        return self.along(limits[0], np.minimum(k, np.maximum(lo, np.floor(hi)))), len(k), k <= hi

    def _sum(self, e: Expr) -> Any:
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

    def _samplemax(self, e: Expr) -> Any:
        scope, count, _ = self.counting(e.args[1], body=e.args[0])
        return self.spanning(scope.value(e.args[0]), count).max(axis=0)

    def _samplemin(self, e: Expr) -> Any:
        scope, count, _ = self.counting(e.args[1], body=e.args[0])
        return self.spanning(scope.value(e.args[0]), count).min(axis=0)

    def _series(self, e: Expr) -> Signed:
        """An infinite series is summed until its terms have died away; a slow tail is integrated."""
        body, limits = e.args
        if limits[1] == -sp.oo:
            raise Unevaluable("a sum has no first term")
        for most in (128, 2048, 65536, 2**21) if limits[2] == sp.oo else (np.inf,):
            scope, count, inside = self.counting(limits, most)
            sign, size = scope.log(body)
            size = self.spanning(np.where(inside, size, -np.inf), count)
            head = logs.total((sign, size))
            if most == np.inf:
                return head
            top, falling = size.max(axis=0), size[-1] <= size[-3]
            settled = falling & (size[-8:].max(axis=0) < top - 40) | np.isnan(top)
            if settled.all() or (most > 128 and np.all(top == -np.inf)):
                return head
            if most > 128 and (falling.all() or self.entries > 1):
                if np.ndim(sign) == size.ndim and np.any(sign[-1] != sign[-2]):
                    raise Unevaluable("an alternating series converges slowly")
                start = scope.values[limits[0]][-1] + 0.5
                tail = self._quadrature(body, limits[0], start, np.inf, reach=20.0)
                return logs.add(head, (tail[0], np.where(settled, -np.inf, tail[1])))
        raise Unevaluable("a series does not converge")

    def _integral(self, e: Expr) -> Signed:
        body, (t, lo, hi) = e.args
        if shape(t):
            scalar, count = linear.by_entries(e, int(self.value(rows(t))))
            if self.depth + count + nesting(body, t) > self.most_nested:
                raise Unevaluable("the integral has too many dimensions")
            return self.log(scalar)
        if self.depth + 1 + nesting(body, t) > MOST_NESTED:
            raise Unevaluable(f"more than {MOST_NESTED} nested integrals")
        lo, hi = self.value(lo), self.value(hi)
        turned = np.where(hi < lo, -1.0, 1.0) if np.any(hi < lo) else 1.0
        lo, hi = np.minimum(lo, hi), np.maximum(lo, hi)
        cuts = [lo, *self.corners(body, t, lo, hi), hi]
        pieces = [self._quadrature(body, t, a, b) for a, b in zip(cuts, cuts[1:]) if np.any(a < b)]
        sign, size = functools.reduce(logs.add, pieces) if pieces else logs.of(0.0)
        return sign * turned, size

    def corners(self, body: Expr, t: Expr, lo: Any, hi: Any) -> list[Any]:
        """The sorted points of lo..hi at which the integrand is not smooth."""
        found: list[Any] = []
        for g, limits in switches(body, t):
            scopes = [self]
            if limits is not None:
                first, last = (int(np.max(self.value(end))) for end in limits[1:])
                scopes = [self.inner({limits[0]: np.float64(k)}) for k in range(first, min(last, first + 2000) + 1)]
            for scope in scopes:
                found += quadrature.roots(functools.partial(scope._on, g, t), lo, hi, self.ndim)
        if not found:
            return found
        cuts = list(np.sort(np.broadcast_arrays(*[np.clip(root, lo, hi) for root in found]), axis=0))
        return cuts if len(cuts) <= MOST_CORNERS else cuts[: MOST_CORNERS // 2] + cuts[-MOST_CORNERS // 2 :]

    def _on(self, g: Expr, t: Expr, nodes: Any) -> Any:
        return self.spanning(self.along(t, nodes).value(g), len(nodes))

    def _quadrature(self, body: Expr, t: Expr, lo: Any, hi: Any, reach: float = 300.0) -> Signed:
        def integrand(nodes: Any, weight: Any) -> Signed:
            scope = self.along(t, nodes)
            scope.depth, scope.weight = self.depth + 1, weight if self.weight is None else weight + self.weight
            return scope.log(body)

        dimensions = self.depth + 1 + nesting(body, t)
        effort = quadrature.EFFORTS[self.careful][min(dimensions, MOST_NESTED) - 1]
        value, mass = quadrature.integrate(integrand, quadrature.Range(lo, hi, reach), self.ndim, effort, self.weight)
        if self.noise and not self.depth:
            return logs.add(value, (1.0, mass + math.log(self.noise * effort.error * self.wobble(body))))
        return value

    @staticmethod
    def wobble(e: Expr) -> float:
        """A size that differs from one formula to the next, so that the noise in a ratio does not cancel."""
        return 1 + zlib.crc32(repr(order(e)).encode()) % 101 / 10

    def _slope(self, e: Expr) -> Any:
        body, t, k = e.args
        if k not in STENCILS:
            raise Unevaluable("a derivative of high order")
        offsets, weights, step = MIXED if k == 1 and (self.differencing or _has_slope(body)) else STENCILS[int(k)]
        x = self.value(t)
        h = step * np.where(x == 0, 1.0, np.clip(np.abs(x), 1e-2 if np.min(x) < 0 else 0, 1 + np.abs(x) / 100))
        h = h * (0.6 if self.noise else 1)
        scope = self.along(t, x + h * self.column(offsets))
        scope.differencing = True
        values = self.spanning(scope.value(body), len(offsets))
        return np.tensordot(weights, values, axes=1) / h ** int(k)

    differencing = False

    def _quantile(self, e: Expr) -> Any:
        cdf, (t, lo, hi), q, step = e.args
        if self.ndim:
            raise Unevaluable("a quantile with no formula takes single numbers")

        def reached(x: float) -> bool:
            return bool(self.inner({t: np.float64(x)}).value(cdf) >= self.value(q))

        return np.float64(least(reached, float(self.value(lo)), float(self.value(hi)), bool(step)))


def _has_slope(e: Expr) -> bool:
    return _has_slope(e.value) if isinstance(e, Labelled) else type(e) is Slope
