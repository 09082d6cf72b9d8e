"""Solving for a variable by undoing one function after another."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, call, div, exp, log, mul, neg, power, separate, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.functions import INVERSES
from symbayes.algebra.nodes import BetaI, BetaQuantile, Expr, GammaQuantile, Labelled, StudentCdf, StudentQuantile
from symbayes.algebra.polynomial import collect, linear, together
from symbayes.algebra.relations import NEGATIVE, NONNEGATIVE, NONZERO, POSITIVE, Relation, between
from symbayes.algebra.tidy import reduce_relation, spread
from symbayes.algebra.trees import free, terms, walk

_UNDO = {**INVERSES, **{inverse: kind for kind, inverse in INVERSES.items()}}
_HALF_TURN = div(sp.pi, sp.Integer(2))
_BRANCH = {sp.sin: (neg(_HALF_TURN), _HALF_TURN), sp.tan: (neg(_HALF_TURN), _HALF_TURN), sp.cos: (ZERO, sp.pi)}


class Solution(NamedTuple):
    """The solution; whether the function rises (None: the sign of a coefficient is open); what it needs."""

    value: Expr
    rising: bool | None
    needs: tuple[Relation, ...] = ()


def invert(e: Expr, t: Expr, y: Expr, facts: Facts) -> Solution | None:
    """Solve `e = y` for `t`, where `e` is monotone in `t` under the facts."""
    rising: bool | None = True
    needs: list[Relation] = []
    while e != t:
        step = _undo(e, t, y, facts, needs)
        if step is None:
            return None
        e, y, sign = step
        rising = None if rising is None or sign not in (POSITIVE, NEGATIVE) else rising == (sign == POSITIVE)
    return Solution(y, rising, tuple(needs))


def _undo(e: Expr, t: Expr, y: Expr, facts: Facts, needs: list[Relation]) -> tuple[Expr, Expr, int] | None:
    if isinstance(e, Labelled):
        return e.value, y, POSITIVE
    kind, args = type(e), e.args
    inner = [a for a in args if t in free(a)]
    if len(inner) > 1:
        return _once(e, t, y, facts)
    if not inner or e.is_Indexed:
        return None
    x = inner[0]
    if e.is_Add:
        return x, sub(y, sub(e, x)), POSITIVE
    if e.is_Mul:
        c = separate(e, [t])[0]
        return x, div(y, c), facts.sign(c)
    if e.is_Pow and x is args[0]:
        k = args[1]
        if y is ZERO and not facts.positive(k):
            return None
        if facts.nonnegative(x):
            needs.append(Relation(y, NONNEGATIVE))
            return x, power(y, power(k, MINUS_ONE)), facts.sign(k)
        if k.is_Integer and facts.nonnegative(neg(x)):
            side = power(MINUS_ONE, k)
            needs.append(Relation(mul(side, y), NONNEGATIVE))
            return x, neg(power(mul(side, y), power(k, MINUS_ONE))), facts.sign(neg(mul(side, k)))
        return None
    if e.is_Pow or kind is sp.exp:
        needs.append(Relation(y))
        scale = log(args[0]) if e.is_Pow else ONE
        return x, div(log(y), scale), facts.sign(scale)
    if kind is sp.log:
        return x, exp(y), POSITIVE
    if kind in _UNDO:
        if kind in _BRANCH and not all(map(facts.decide, between(_BRANCH[kind][0], x, _BRANCH[kind][1], False))):
            return None
        return x, call(_UNDO[kind], y), NEGATIVE if kind in (sp.cos, sp.acos) else POSITIVE
    if kind in (BetaI, StudentCdf) and x is args[0]:
        return x, call(BetaQuantile if kind is BetaI else StudentQuantile, y, *args[1:]), POSITIVE
    if kind in (sp.lowergamma, sp.uppergamma) and x is args[1]:
        if not facts.positive(args[0]):  # otherwise it is no multiple of a distribution function
            return None
        share = div(y, call(sp.gamma, args[0]))
        lower = kind is sp.lowergamma
        return x, call(GammaQuantile, share if lower else sub(ONE, share), args[0]), POSITIVE if lower else NEGATIVE
    return None


def _once(e: Expr, t: Expr, y: Expr, facts: Facts) -> tuple[Expr, Expr, int] | None:
    """Rewrite an expression with several `t`s so that it has one: a·s + b·s, log u - log v, or (as + b)/(cs + d)."""
    found = {s: c for s, c in collect(e, t).items() if s is not ONE}
    constant = collect(e, t).get(ONE, ZERO)
    if len(found) == 1 and (statistic := next(iter(found))) != e and sum(part == t for part in walk(statistic)) == 1:
        return statistic, div(sub(y, constant), found[statistic]), facts.sign(found[statistic])
    if len(found) == 2 and all(type(s) is sp.log for s in found) and add(*found.values()) is ZERO:
        (first, c), (second, _) = found.items()
        return log(div(first.args[0], second.args[0])), div(sub(y, constant), c), facts.sign(c)
    scale, ratio = separate(together(e), [t])
    below = [f for f in ratio.args if f.is_Pow and f.args[1] is MINUS_ONE] if ratio.is_Mul else []
    if len(below) == 1 and facts.sign(below[0].args[0]) & NONZERO != NONZERO:  # it is not monotone across a pole
        top, bottom = collect(div(ratio, below[0]), t), collect(below[0].args[0], t)
        if len(shared := {*top, *bottom} - {ONE}) == 1:
            s = shared.pop()
            a, b, c, d = top.get(s, ZERO), top.get(ONE, ZERO), bottom.get(s, ZERO), bottom.get(ONE, ZERO)
            y = div(y, scale)
            slope = mul(scale, sub(mul(a, d), mul(b, c)))
            return s, div(sub(mul(d, y), b), sub(a, mul(c, y))), facts.sign(slope)
    return None


def bound_on(relation: Relation, t: Expr, facts: Facts) -> tuple[Expr, bool] | None:
    """The limit that an inequality puts on `t`, and whether it is a lower one. It may be infinite: no limit."""
    if relation.sign not in (POSITIVE, NONNEGATIVE):
        return None
    if not linear(relation.expr, t):  # it must not be solved with its own help, or that of another like it
        facts = facts.without(lambda r: t in free(r.expr) and not linear(r.expr, t))
    for e in (relation.expr, _cleared(relation, t, facts)):
        line = linear(e, t)
        if line and (sign := facts.sign(line[0])) in (POSITIVE, NEGATIVE):
            return neg(div(line[1], line[0])), sign == POSITIVE
        if not line and e not in INFINITE and t in free(e):
            found = invert(e, t, ZERO, facts)
            if found and found.rising is not None and all(map(facts.decide, found.needs)):
                return spread(found.value, facts), found.rising
    return None


def _cleared(relation: Relation, t: Expr, facts: Facts) -> Expr:
    return reduce_relation(relation, facts).expr if len(terms(relation.expr)) > 1 else relation.expr


def whole_limit(limit: Expr, lower: bool, strict: bool, facts: Facts) -> Expr:
    """The first or the last integer that a limit allows."""
    if not facts.is_integer(limit):
        limit = call(sp.ceiling if lower != strict else sp.floor, limit)
    return add(limit, ONE if lower else -ONE) if strict else limit
