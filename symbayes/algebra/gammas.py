"""Cancelling gamma functions, factorials, binomial coefficients and beta functions."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import add, call, mul, neg, power, sub
from symbayes.algebra.constants import HALF, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import expand
from symbayes.algebra.trees import base_exponent, factors, terms

MOST_SHIFT = 8


def gammas_in(e: Expr) -> list[tuple[Expr, int]]:
    """A function as the (argument, power) of the gamma functions that it is made of; empty for any other."""
    kind, args = type(e), e.args
    if kind is sp.gamma:
        return [(args[0], 1)]
    if kind is sp.factorial:
        return [(add(args[0], ONE), 1)]
    if kind is sp.beta:
        return [(args[0], 1), (args[1], 1), (add(*args), -1)]
    if kind is sp.binomial:
        return [(add(args[0], ONE), 1), (add(args[1], ONE), -1), (add(args[0], neg(args[1]), ONE), -1)]
    return []


def gamma(argument: Expr, facts: Facts) -> Expr:
    """Γ, written as a factorial where that is shorter."""
    first = terms(argument)[0]
    if first.is_Integer and first.p > 0 and facts.is_integer(argument):
        return call(sp.factorial, sub(argument, ONE))
    return call(sp.gamma, argument)


def as_gammas(e: Expr, facts: Facts) -> Expr:
    """One factor, with a beta function or a binomial coefficient written out."""
    base, k = base_exponent(e)
    found = gammas_in(base) if k.is_Integer else []
    return mul(*[power(gamma(a, facts), k * j) for a, j in found]) if found else e


def _place(argument: Expr) -> tuple[Expr, int]:
    """An argument as a class and a whole shift."""
    argument = expand(argument)
    first = terms(argument)[0]
    shift = first.p // first.q if first.is_Rational else 0
    return sub(argument, sp.Integer(shift)), shift


def cancel_gammas(e: Expr, facts: Facts) -> Expr:
    """Use Γ(a + 1) = aΓ(a) across the fraction bar, where that leaves fewer functions."""
    special = [f for f in factors(e) if gammas_in(base_exponent(f)[0]) and base_exponent(f)[1].is_Integer]
    if len(special) < 2:
        return e
    classes: dict[Expr, list[tuple[int, int]]] = {}
    for base, k in map(base_exponent, special):
        for argument, j in gammas_in(base):
            root, shift = _place(argument)
            classes.setdefault(root, []).extend([(shift, 1 if j * k.p > 0 else -1)] * min(abs(k.p), 50))
    if any(abs(base_exponent(f)[1].p) > 50 for f in special):
        return e
    parts, left = [f for f in factors(e) if f not in special], dict[Expr, int]()
    for root, entries in classes.items():
        above, below = (sorted(shift for shift, side in entries if side == want) for want in (1, -1))
        for top in list(above):
            near = min(below, key=lambda shift: abs(shift - top), default=None)
            if near is not None and (abs(near - top) <= MOST_SHIFT or root in (ZERO, HALF) and abs(near - top) < 300):
                above.remove(top)
                below.remove(near)
                side = sp.Integer(1 if top > near else -1)
                parts += [power(add(root, sp.Integer(j)), side) for j in range(min(top, near), max(top, near))]
        for shift, side in [*((s, 1) for s in above), *((s, -1) for s in below)]:
            argument = add(root, sp.Integer(shift))
            left[argument] = left.get(argument, 0) + side
    remaining = _regroup(left, facts)
    return mul(*parts, *remaining) if sum(bool(gammas_in(base_exponent(f)[0])) for f in remaining) < len(special) else e


def _regroup(left: dict[Expr, int], facts: Facts) -> list[Expr]:
    """Put beta functions back together."""
    for a in left:
        for b in left:
            side, total = left[a], add(a, b)
            if a != b and side and left[b] == side and left.get(total) == -side and not (a.is_Number or b.is_Number):
                rest = {argument: k for argument, k in left.items() if argument not in (a, b, total)}
                return [power(call(sp.beta, a, b), sp.Integer(side)), *_regroup(rest, facts)]
    return [power(gamma(argument, facts), sp.Integer(k)) for argument, k in left.items() if k]
