"""Formulas in mpmath, one point at a time: for single results, and for a second opinion before saying "wrong"."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import mpmath
import numpy as np
import sympy as sp

from symbayes.algebra import nodes
from symbayes.algebra.matrices import Arrangements, Linear, Monomial, MultiBeta, shape
from symbayes.algebra.nodes import Expr, Labelled
from symbayes.algebra.timing import within
from symbayes.algebra.trees import node
from symbayes.numeric import logs, quadrature, special
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import as_series, nesting, other_tail
from symbayes.numeric.logs import Numbers
from symbayes.numeric.quadrature import Care
from symbayes.numeric.scope import Point, Scope, Tensor, Unevaluable, dominant
from symbayes.steps.display import Limit

MOST_TERMS = 200  # a longer sum is left to NumPy
LARGEST = 1e300  # argument or exponent
FAILURES = (ArithmeticError, ValueError, mpmath.libmp.NoConvergence)
_SAME_NAME = (
    "exp log sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc erfinv gamma loggamma factorial "
    "beta binomial besseli besselk sign floor zeta appellf1"
)
_NAMES = {getattr(sp, name): name for name in _SAME_NAME.split()} | {
    sp.Abs: "fabs", sp.ceiling: "ceil", sp.uppergamma: "gammainc", nodes.Phi: "ncdf", nodes.HyperU: "hyperu",
}  # fmt: skip
_FORMULAS: dict[type, Numbers] = {
    sp.Max: lambda mp, *args: max(args),
    sp.Min: lambda mp, *args: min(args),
    sp.polygamma: lambda mp, k, x: mp.psi(int(k), x),
    sp.lowergamma: lambda mp, a, x: mp.gammainc(a, 0, x),
    nodes.Average: lambda mp, top, count: top / count if count else mp.zero,
    nodes.Indicator: lambda mp, x: mp.mpf(x >= 0),
    nodes.PhiInverse: lambda mp, q: mp.sqrt(2) * mp.erfinv(2 * q - 1),
    nodes.BetaI: lambda mp, x, a, b: mp.betainc(a, b, 0, x, regularized=True),
    nodes.Hyper: lambda mp, p, *args: mp.hyper(args[: int(p)], args[int(p) : -1], args[-1]),
}
_SLOW_WHEN_LARGE = (sp.lowergamma, sp.uppergamma, nodes.BetaI, sp.besselk)
_OTHER_TAIL = {sp.lowergamma: "gammaincc", sp.uppergamma: "gammainc"}  # where that is nothing, this is the whole
_MAY_STALL = (nodes.Hyper, nodes.HyperU, sp.appellf1, nodes.BetaI)
_local = threading.local()


def _context(digits: int) -> Numbers:
    """mpmath's precision is global to a context, so each thread has its own."""
    if not hasattr(_local, "mp"):
        _local.mp = mpmath.mp.clone()
    _local.mp.dps = digits
    return _local.mp


class NotReal(Unevaluable):
    pass


class Precise(Scope):
    """Evaluates at `digits` digits; make a new one rather than return to one of another precision.

    Integrals have the accuracy of floats, and `noise` is as for `Floats`. A `twin` at the same point may already
    know the long sums.
    """

    def __init__(
        self,
        values: Point,
        digits: int = 30,
        noise: float = 0.0,
        twin: Floats | None = None,
        most_terms: int = MOST_TERMS,
    ) -> None:
        self.mp, self.noise, self.twin, self.most_terms = _context(digits), noise, twin, most_terms
        self.rough: set[Expr] = set()  # what has only the accuracy of floats
        super().__init__({s: self.number(v) for s, v in values.items()})

    def number(self, value: Numbers) -> Numbers:
        if isinstance(value, Fraction):
            return self.mp.mpf(value.numerator) / value.denominator
        if isinstance(value, float):
            return self.mp.mpf(repr(float(value)))
        return self.mp.mpf(value) if isinstance(value, int) else value

    def floats(self) -> Floats:
        values = {s: float(v) if isinstance(v, self.mp.mpf) else v for s, v in self.values.items()}
        return Floats(values, Care.CAREFUL, self.noise)

    def signed(self, number: logs.Signed) -> Numbers:
        if np.isnan(number[1]):
            raise Unevaluable("a sum or integral did not converge numerically")
        return float(number[0]) * self.mp.exp(float(number[1]))

    def size(self, e: Expr) -> Numbers:
        mantissa, exponent = self.mp.frexp(value) if self.mp.isfinite(value := self.value(e)) else (value, 0)
        return np.log(abs(float(mantissa))) + float(exponent) * np.log(2)

    def given(self, e: Expr) -> Numbers:
        return self.floats().given(e) if shape(e) else self.value(e)

    def compute(self, e: Expr) -> Numbers:
        try:
            value = super().compute(e)
        except FAILURES as error:
            raise Unevaluable("the formula is undefined there") from error
        if isinstance(value, self.mp.mpc):
            if value.imag:
                raise NotReal("the formula is not real there")
            return value.real
        return value

    def member(self, tensor: Tensor, indices: tuple[Expr, ...]) -> Numbers:
        return self.number(float(tensor.at(float(self.value(i)) for i in indices)))

    def function(self, e: Expr) -> Numbers:
        mp, kind = self.mp, type(e)
        if e.is_Rational:
            return mp.mpf(e.p) / e.q
        if e.is_Number or e.is_NumberSymbol:
            return mp.make_mpf(e._as_mpf_val(mp.prec))
        if kind in (MultiBeta, Arrangements, Monomial):
            return self._of_entries(e)
        if isinstance(e, (nodes.Quantile, nodes.Order, nodes.With, Linear)) or (
            as_series(e) and all(self.value(a) > 0 for a in e.args)
        ):
            self.rough.add(e)
            return (
                self.signed(self.floats().log(e))
                if isinstance(e, (Linear, nodes.With))
                else self.number(self.floats().value(e))
            )
        args = [self.value(a) for a in e.args]
        if any(LARGEST < abs(a) < mp.inf for a in args) and kind not in (sp.log, sp.Abs, sp.Max, sp.Min):
            raise Unevaluable("a number is too large")
        if kind is sp.appellf1 and min(map(abs, args[-2:])) > 0.8:
            raise Unevaluable("a double series converges too slowly there")
        if kind is nodes.PhiInverse and args[0] in (0, 1):
            raise Unevaluable("a probability cannot be told from 0 or 1")
        if (
            kind in _OTHER_TAIL
            and max(args) > 2000
            and mp.dps < 300
            and not special.scipy(_OTHER_TAIL[kind])(*map(float, args))
        ):
            return mp.gamma(args[0])
        if not (kind in _SLOW_WHEN_LARGE and max(map(abs, args)) > 2000):
            exact = getattr(mp, _NAMES[kind]) if kind in _NAMES else kind in _FORMULAS and partial(_FORMULAS[kind], mp)
            if exact and kind in _MAY_STALL:
                return self._in_time(partial(exact, *args))
            if exact:
                return exact(*args)
        rounded = [np.float64(a) for a in args]
        found = (
            special.IN_LOGS[kind](*rounded) if kind in special.IN_LOGS else logs.of(special.in_floats(kind, *rounded))
        )
        if kind in (nodes.BetaI, nodes.StudentCdf) and found[1] < -700:
            if kind is nodes.BetaI:
                return self._far_tail(*args)
            return self._far_tail(1 / (1 + args[0] ** 2 / args[1]), args[1] / 2, 0.5) / 2
        self.rough.add(e)
        return self.signed(found)

    def _far_tail(self, x: Numbers, a: Numbers, b: Numbers) -> Numbers:
        """The incomplete Beta function, by a series that converges fast where it is tiny."""
        series = self._in_time(lambda: self.mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6))
        return x**a * (1 - x) ** b / (a * self.mp.beta(a, b)) * series

    def _of_entries(self, e: Expr) -> Numbers:
        mp, entries = self.mp, self._entries(e.args[0])
        if type(e) is Monomial:
            return mp.fprod(entries ** self._entries(e.args[1]))
        shift, side = (0, 1) if type(e) is MultiBeta else (1, -1)
        return (mp.fprod(mp.gamma(x + shift) for x in entries) / mp.gamma(mp.fsum(entries) + shift)) ** side

    def _entries(self, e: Expr) -> Numbers:
        """Of a vector, whose terms are added at full precision."""
        if isinstance(e, Labelled) or e.is_Add:
            return sum(map(self._entries, e.args or [e.value]))
        return np.array([self.number(float(x)) for x in self.given(e).values.flat]) if shape(e) else self.value(e)

    def _in_time(self, work: Callable[[], Numbers]) -> Numbers:
        precision, value = self.mp.prec, within(special.SECONDS, work)
        self.mp.prec = precision  # the interruption may have come before mpmath could restore it
        if value is None:
            raise Unevaluable("a special function takes too long there")
        return value

    def _add(self, e: Expr) -> Numbers:
        return self.mp.fsum(map(self.value, e.args)) if other_tail(e) == e else self.value(other_tail(e))

    def _mul(self, e: Expr) -> Numbers:
        return self.mp.zero if self.vanishing(e) else self.mp.fprod(map(self.value, e.args))

    def vanishing(self, e: Expr) -> list[Expr]:
        return next(([a] for a in dominant(e.args) if not self.value(a)), [])

    def _cases(self, e: Expr) -> Numbers:
        return self.value(self.chosen(e))

    def chosen(self, e: Expr) -> Expr:
        return next((value for value, holds in zip(e.args[::2], e.args[1::2]) if self.value(holds)), e.args[-1])

    _plus, _times = _add, _mul

    def _over(self, e: Expr) -> Numbers:
        return self.value(e.args[0]) / self.value(e.args[1])

    def _pow(self, e: Expr) -> Numbers:
        base, k = map(self.value, e.args)
        if base == 0 and k < 0 and not e.args[1].is_Integer:
            return self.mp.inf
        if abs(k) > LARGEST:
            raise Unevaluable("a number is too large")
        return base**k

    def _each(self, e: Expr, combine: Numbers) -> Numbers:
        body, (index, lo, hi) = e.args
        if shape(index):
            self.rough.add(e)
            return self.signed(self.floats().log(e))
        lo, hi = self.mp.ceil(self.value(lo)), self.mp.floor(self.value(hi))
        if hi - lo >= self.most_terms or nesting(body):
            self.rough.add(e)
            return self._long(e)
        scopes = self.cache["terms", e] = [self.inner({index: lo + k}) for k in range(int(hi - lo) + 1)]
        return combine([scope.value(body) for scope in scopes])

    def _long(self, e: Expr) -> Numbers:
        floats = self.twin if self.twin and self.parent is None and not nesting(e) else self.floats()
        try:
            if type(e) is sp.Sum and e.args[1][2] != sp.oo and np.isfinite(value := floats.value(e)) and value:
                return self.mp.mpf(float(value))
            return self.signed(floats.log(e))
        except Unevaluable:
            body, (index, lo, hi) = e.args
            if type(e) is not sp.Sum or hi != sp.oo or lo == -sp.oo:
                raise
            term = functools.partial(self._at, body, index)
            if (
                not term(self.mp.mpf(1000)) * term(self.mp.mpf(1001))
                < 0
                < abs(term(self.mp.mpf(1000))) * 0.999 - abs(term(self.mp.mpf(4000)))
            ):
                raise
            with self.mp.workdps(20):
                return self.mp.nsum(term, [self.value(lo), self.mp.inf], method="alternating")

    def _at(self, e: Expr, t: Expr, x: Numbers) -> Numbers:
        return self.inner({t: x}).value(e)

    def _sum(self, e: Expr) -> Numbers:
        return self._each(e, self.mp.fsum)

    def _product(self, e: Expr) -> Numbers:
        return self._each(e, self.mp.fprod)

    def _samplemax(self, e: Expr) -> Numbers:
        return self._each(e, max)

    def _samplemin(self, e: Expr) -> Numbers:
        return self._each(e, min)

    def _integral(self, e: Expr) -> Numbers:
        """Floats first; where they cancel or overflow, the same rule on an integrand in mpmath."""
        body, (t, lo, hi) = e.args
        floats = self.floats()
        found = floats.log(e)
        self.rough.add(e)
        if np.isfinite(found[1]) or nesting(body) or shape(t) or floats.value(lo) > floats.value(hi):
            return self.signed(found)

        def one(x: float, _: float) -> tuple[float, float]:
            try:
                value = self._at(body, t, self.mp.mpf(x))
            except Unevaluable:
                return 1.0, np.nan
            return float(self.mp.sign(value)), float(self.mp.log(abs(value)))

        span = quadrature.Range(floats.value(lo), floats.value(hi))
        integrand = np.vectorize(one, otypes=[float, float])
        value, mass = quadrature.double_exponential(integrand, span, 0, quadrature.Effort(1e-5, 5, 65, 260, 1e-7))
        return self.signed(value) + self.noise * 1e-7 * Floats.wobble(body) * self.mp.exp(float(mass))

    def step(self, e: Expr) -> Numbers:
        """Of the difference quotient for a derivative."""
        return self.mp.mpf(10) ** (-self.mp.dps // (int(e.args[2]) + 3))

    def _slope(self, e: Expr) -> Numbers:
        body, t, k = e.args
        if nesting(body) or not is_exact(body):
            self.rough.add(e)
            return self.signed(logs.of(self.floats().value(e)))
        mp, x, k = self.mp, self.value(t), int(k)
        h = self.step(e)
        values = [self._at(body, t, x + (mp.mpf(k) / 2 - j) * h) for j in range(k + 1)]
        return mp.fsum((-1) ** j * mp.binomial(k, j) * value for j, value in enumerate(values)) / h**k

    def _limit(self, e: Expr) -> Numbers:
        """The value very near the point, if coming nearer still no longer changes it. The side 0 means both."""
        body, (t, point, side) = e.args
        if not side:
            left, right = (self.value(node(Limit, body, node(sp.Tuple, t, point, sp.Integer(k)))) for k in (-1, 1))
            if left != right and not abs(left - right) <= 1e-10 * abs(right) < self.mp.inf:
                raise NotReal("the limits from the two sides differ")
            return right
        mp, point = self.mp, self.value(point)

        def near(digits: int, more: Numbers = 0) -> Numbers:
            far = mp.mpf(10) ** digits + more
            return self._at(body, t, mp.sign(point) * far if mp.isinf(point) else point + int(side) / far)

        if nesting(body):
            raise Unevaluable("a limit of an integral or a series")
        with mp.workdps(mp.dps + 300):
            far, close = near(25), near(50)
            beside = [near(50, 1)]  # a periodic function is the same at all powers of ten
            with contextlib.suppress(NotReal):  # a sequence has whole indices only
                beside.append(near(50, mp.sqrt(2)))
        if abs(close) < 1e15 and any(abs(other - close) > 1e-10 * abs(close) + 1e-15 for other in beside):
            raise Unevaluable("a limit does not settle numerically")
        if abs(close - far) <= 1e-10 * abs(close):
            return close
        if abs(close) < 1e-5 * abs(far) and abs(close) < 1e-15:
            return mp.zero
        if abs(close) > 1e5 * abs(far) and abs(close) > 1e15:
            return mp.sign(close) * mp.inf
        raise Unevaluable("a limit does not settle numerically")


def is_exact(e: Expr) -> bool:
    """Whether every function in `e` is computed to full precision, as a difference quotient needs."""
    if isinstance(e, Labelled):
        return is_exact(e.value)
    if isinstance(e, (sp.Sum, sp.Product)) and e.args[1][2].is_Number and e.args[1][2] >= MOST_TERMS:
        return False
    rough = isinstance(e, (nodes.StudentCdf, nodes.ScipyQuantile, nodes.Quantile, nodes.With, Linear))
    return not (rough or as_series(e)) and all(map(is_exact, e.args))
