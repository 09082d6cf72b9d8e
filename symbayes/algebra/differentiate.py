"""Derivatives, with the chain rule on our constructors and SymPy's `fdiff` for the functions."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import OPENERS, add, call, div, exp, log, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.functions import adopt
from symbayes.algebra.nodes import Expr, Labelled, Phi, PhiInverse
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import free, memo, node


class NotDifferentiable(Exception):
    """No formula for this derivative is known."""


def normal_density(z: Expr) -> Expr:
    return div(exp(mul(-HALF, power(z, TWO))), mul(sqrt(TWO), sqrt(sp.pi)))


def digamma(x: Expr) -> Expr:
    return call(sp.polygamma, ZERO, x)


@memo
def diff(e: Expr, t: Expr) -> Expr:
    if t not in free(e):
        return ZERO
    if e == t:
        return ONE
    if isinstance(e, Labelled):
        return diff(e.value, t)
    args = e.args
    if e.is_Add:
        return add(*[diff(term, t) for term in args])
    if e.is_Mul:
        return add(*[mul(diff(f, t), *args[:k], *args[k + 1 :]) for k, f in enumerate(args) if t in free(f)])
    if type(e) is sp.Sum and t not in free(args[1]):
        return node(sp.Sum, diff(args[0], t), args[1])
    if type(e) in OPENERS and (opened := OPENERS[type(e)](e, [t])) != e:
        return diff(opened, t)
    if not (e.is_Pow or e.is_Function):
        raise NotDifferentiable
    return add(*[mul(_partial(e, k), diff(a, t)) for k, a in enumerate(args) if t in free(a)])


def _partial(e: Expr, k: int) -> Expr:
    kind, x = type(e), e.args[k]
    if e.is_Pow:
        return mul(e, log(e.args[0])) if k else mul(e.args[1], power(x, sub(e.args[1], ONE)))
    if kind is sp.exp:
        return e
    if kind is sp.log:
        return power(x, MINUS_ONE)
    if kind is sp.Abs:
        return call(sp.sign, x)
    if kind is Phi:
        return normal_density(x)
    if kind is PhiInverse:
        return power(normal_density(e), MINUS_ONE)
    if kind in (sp.gamma, sp.factorial):
        return mul(e, digamma(x if kind is sp.gamma else add(x, ONE)))
    if kind is sp.beta:
        return mul(e, add(digamma(x), neg(digamma(add(*e.args)))))
    if kind is sp.polygamma and k:
        return call(kind, add(e.args[0], ONE), x)
    if not kind.__module__.startswith("sympy") or kind in (sp.sign, sp.floor, sp.ceiling):
        raise NotDifferentiable
    dummies = sp.symbols(f"_:{len(e.args)}", real=True)
    slope = kind(*dummies).diff(dummies[k])
    if slope.has(sp.Derivative, sp.meijerg, sp.Subs):
        raise NotDifferentiable
    return subs(adopt(slope), dict(zip(dummies, e.args)))
