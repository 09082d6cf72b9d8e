"""Special values of functions. Importing this module registers them with `build.call`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import sympy as sp

from symbayes.algebra.build import CONSTRUCTORS, add, call, div, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import HALF, ONE, TWO, ZERO
from symbayes.algebra.nodes import BetaI, Expr, Hyper, Indicator, Phi, PhiInverse, StudentCdf
from symbayes.algebra.trees import coefficient, looks_negative, node, order

SMALL = 20  # a factorial of a larger number reads better unevaluated
INVERSES = {
    sp.sin: sp.asin, sp.cos: sp.acos, sp.tan: sp.atan, sp.sinh: sp.asinh, sp.tanh: sp.atanh, sp.erf: sp.erfinv,
    Phi: PhiInverse,
}  # fmt: skip


def _special(*kinds: type[Expr]) -> Callable[[Callable[..., Expr | None]], None]:
    def register(value: Callable[..., Expr | None]) -> None:
        def make(kind: type[Expr], *args: Expr) -> Expr:
            found = value(kind, *args)
            return node(kind, *args) if found is None else found

        CONSTRUCTORS.update({kind: partial(make, kind) for kind in kinds})

    return register


def adopt(e: Expr) -> Expr:
    """A SymPy-evaluated expression, in the form that our constructors give."""
    if e is sp.E:
        return node(sp.exp, ONE)
    return call(type(e), *map(adopt, e.args)) if e.args and not e.is_Indexed else e


@_special(sp.gamma, sp.factorial, sp.binomial, sp.beta)
def _gammas(kind: type[Expr], *args: Expr) -> Expr | None:
    if all(a.is_Rational and a.q <= 2 and 0 <= a.p <= SMALL * a.q for a in args):
        if kind in (sp.factorial, sp.binomial) and all(a.is_Integer for a in args):
            return kind(*args)
        if kind is sp.gamma and args[0].p:
            whole = args[0].p // args[0].q  # Γ(k + 1/2) = (2k)!√π/(4ᵏ k!)
            ratio = sp.Rational(math.factorial(2 * whole), 4**whole * math.factorial(whole))
            return sp.Integer(math.factorial(whole - 1)) if args[0].q == 1 else mul(ratio, sqrt(sp.pi))
        if kind is sp.beta and all(a.p for a in args) and sum(args) < 8:
            return div(mul(*[call(sp.gamma, a) for a in args]), call(sp.gamma, add(*args)))
    if kind is sp.beta and ONE in args:
        return div(ONE, mul(*args))
    if kind is sp.binomial and args[1] in (ZERO, ONE, args[0]):
        return args[0] if args[1] is ONE else ONE
    return None


@_special(sp.polygamma, sp.zeta)
def _polygamma(kind: type[Expr], *args: Expr) -> Expr | None:
    if all(a.is_Rational and a.q <= 2 and 0 <= a.p <= 8 for a in args) and args[-1].p:
        value = kind(*args)
        return None if value.has(kind, sp.zoo) else adopt(value)
    return None


@_special(sp.lowergamma, sp.uppergamma)
def _incomplete_gamma(kind: type[Expr], a: Expr, x: Expr) -> Expr | None:
    if x is ZERO or a in (1, 2, 3):
        upper = (
            call(sp.gamma, a)
            if x is ZERO
            else mul(
                call(sp.exp, neg(x)),
                add(*[mul(call(sp.gamma, a) / math.factorial(k), power(x, sp.Integer(k))) for k in range(a)]),
            )
        )
        return upper if kind is sp.uppergamma else sub(call(sp.gamma, a), upper)
    return None


@_special(BetaI)
def _incomplete_beta(kind: type[Expr], x: Expr, a: Expr, b: Expr) -> Expr | None:
    if x in (ZERO, ONE):
        return x
    return power(x, a) if b is ONE else sub(ONE, power(sub(ONE, x), b)) if a is ONE else None


@_special(StudentCdf)
def _student(kind: type[Expr], t: Expr, df: Expr) -> Expr | None:
    return HALF if t is ZERO else add(HALF, div(call(sp.atan, t), sp.pi)) if df is ONE else None


@_special(sp.besselk)
def _bessel(kind: type[Expr], index: Expr, z: Expr) -> Expr | None:
    if looks_negative(index):
        return call(kind, neg(index), z)
    if not (index.is_Rational and index.q == 2 and index < 7):
        return None
    n = index.p // 2  # at a half-integer order it is elementary
    series = [
        mul(sp.Integer(math.perm(n + k, 2 * k) // math.factorial(k)), power(mul(TWO, z), sp.Integer(-k)))
        for k in range(n + 1)
    ]
    return mul(sqrt(div(sp.pi, mul(TWO, z))), call(sp.exp, neg(z)), add(*series))


@_special(Hyper)
def _hyper(kind: type[Expr], p: Expr, *args: Expr) -> Expr | None:
    return ONE if args[-1] is ZERO or ZERO in args[: int(p)] else None


@_special(sp.Abs, sp.sign, sp.floor, sp.ceiling, Indicator)
def _of_numbers(kind: type[Expr], x: Expr) -> Expr | None:
    if x.is_Number:
        return sp.Integer(int(bool(x >= 0))) if kind is Indicator else kind(x)
    return None


def is_at(t: Expr, point: Expr) -> Expr:
    return call(Indicator, neg(call(sp.Abs, sub(t, point))))


@_special(sp.Max, sp.Min)
def _extremes(kind: type[Expr], *args: Expr) -> Expr:
    flat = {part for a in args for part in (a.args if type(a) is kind else (a,))}
    numbers = [a for a in flat if a.is_Number]
    rest = sorted(flat.difference(numbers), key=order)
    if numbers:
        rest.insert(0, max(numbers) if kind is sp.Max else min(numbers))
    return rest[0] if len(rest) == 1 else node(kind, *rest)


@_special(*INVERSES, *INVERSES.values(), sp.cosh)
def _with_inverse(kind: type[Expr], x: Expr) -> Expr | None:
    if type(x) is INVERSES.get(kind) or (INVERSES.get(type(x)) is kind and type(x) not in (sp.sin, sp.cos, sp.tan)):
        return x.args[0]
    if (kind, type(x)) in ((sp.cos, sp.asin), (sp.sin, sp.acos)):
        return sqrt(sub(ONE, power(x.args[0], TWO)))
    if kind in (Phi, PhiInverse):
        return {(Phi, ZERO): HALF, (PhiInverse, HALF): ZERO}.get((kind, x))
    if kind in (sp.sin, sp.cos) and looks_negative(x):
        return call(kind, neg(x)) if kind is sp.cos else neg(call(kind, neg(x)))
    if coefficient(x)[1] in (ONE, sp.pi):
        value = kind(x)
        return adopt(value) if value.is_extended_real and not value.has(sp.AccumBounds, kind) else None
    return None
