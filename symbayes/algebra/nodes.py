"""The kinds of expression that SymPy lacks."""

from __future__ import annotations

from typing import Any, TypeAlias

import sympy as sp
from sympy.core.expr import AtomicExpr

Expr: TypeAlias = sp.Expr


class Labelled(AtomicExpr):
    """An expression that is shown as `label` and means `value`."""

    is_commutative = True
    is_number = False
    label: Any
    value: Expr
    kind: str

    def __new__(cls, label: Any, value: Expr, kind: str = "parameter") -> Any:
        self = sp.Basic.__new__(cls)
        self.label, self.value, self.kind = label, value, kind
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.label, self.value, self.kind

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.label, self.value, self.kind

    def _sympystr(self, printer: Any) -> str:
        return str(self.label)


class Name(Labelled):
    """A short name such as x̄ or aₙ.

    Its kind is "statistic" (a conventional one, which stays in results), "sum" (any other statistic),
    "parameter", "estimate" (a step of the derivation defines it) or "described" (a sentence does).
    """


class Binder(sp.Expr):
    """A node whose arguments are a body, then a tuple that begins with the variable which it binds."""

    is_commutative = True
    is_number = False

    @property
    def free_symbols(self) -> set[Expr]:
        return {s for s in super().free_symbols if not s.has(self.args[1][0])}

    def _eval_subs(self, old: Expr, new: Expr) -> Expr | None:
        return self if old == self.args[1][0] else None


class SampleExtreme(Binder):
    """The largest or smallest of `expression` over an index: `SampleMax(x[i], (i, 1, n))`."""

    pick: Any

    def __new__(cls, expression: Expr, limits: Any) -> Any:
        return sp.Basic.__new__(cls, sp.sympify(expression, strict=True), sp.Tuple(*limits))

    def doit(self, **hints: Any) -> Expr:
        expression, (index, lo, hi) = self.args
        if not (lo.is_Integer and hi.is_Integer):
            return self
        return self.pick(*[expression.subs(index, k) for k in range(lo, hi + 1)])

    def _latex(self, printer: Any) -> str:
        return rf"\{self.pick.__name__.lower()}_{{{printer._print(self.args[1][0])}}} {printer._print(self.args[0])}"


class SampleMax(SampleExtreme):
    pick = sp.Max


class SampleMin(SampleExtreme):
    pick = sp.Min


class Indicator(sp.Function):
    """1 where the argument is at least 0, else 0."""


class Phi(sp.Function):
    """The standard normal distribution function."""


class PhiInverse(sp.Function):
    """The standard normal quantile."""


class BetaI(sp.Function):
    """`BetaI(x, a, b)` is the regularised incomplete beta function."""


class StudentCdf(sp.Function):
    """`StudentCdf(t, df)` is Student's distribution function."""


class Hyper(sp.Function):
    """`Hyper(p, a₁, ..., aₚ, b₁, ..., z)` is the generalised hypergeometric function."""


class HyperU(sp.Function):
    """Tricomi's confluent hypergeometric function U(a, b, z)."""


class ScipyQuantile(sp.Function):
    """A quantile with no formula; its arguments are the probability, then the family's shapes."""

    inverse: str

    def _eval_is_extended_real(self) -> bool:
        return True

    def _eval_evalf(self, prec: int) -> Expr | None:
        if not all(argument.is_number for argument in self.args):
            return None
        return sp.Float(self.numbers(*map(float, self.args)), precision=prec)

    @classmethod
    def numbers(cls, probability: Any, *shapes: Any) -> Any:
        from scipy import special

        return getattr(special, cls.inverse)(*shapes, probability)


class BetaQuantile(ScipyQuantile):
    inverse = "betaincinv"


class GammaQuantile(ScipyQuantile):
    inverse = "gammaincinv"


class StudentQuantile(ScipyQuantile):
    inverse = "stdtrit"


class Quantile(Binder):
    """`Quantile(F, (t, lo, hi), q, step)` is the least t with F ≥ q; `step` is 1 for an integer t, else 0."""

    def _eval_evalf(self, prec: int) -> Expr | None:
        if self.free_symbols:
            return None
        cdf, (t, lo, hi), q, step = self.args
        root = least(lambda x: cdf.xreplace({t: sp.Rational(x)}).doit().evalf(20) >= q, float(lo), float(hi), step)
        return sp.Float(root, precision=prec)


def least(holds: Any, lo: float, hi: float, integer: bool) -> float:
    """The least x in lo..hi at which a monotone predicate holds, by doubling and then bisection."""
    lo, reach = lo - bool(integer), 1.0
    while reach < 1e300:
        x = (lo + hi) / 2 if hi - lo < 1e300 else lo + reach if lo > -1e300 else hi - reach if hi < 1e300 else 0.0
        x, reach = x // 1 if integer else x, reach * 2
        if not lo < x < hi:
            break
        lo, hi = (lo, x) if holds(x) else (x, hi)
    return hi


BINDERS = (sp.Sum, sp.Product, sp.Integral, Binder)
