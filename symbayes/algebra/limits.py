"""The leading order of an expression at an end of its range, and so its limit."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, call, div, exp, log, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import HALF, INFINITE, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.differentiate import NotDifferentiable, diff, normal_density
from symbayes.algebra.facts import Facts
from symbayes.algebra.gammas import gammas_in
from symbayes.algebra.nodes import Expr, Indicator, Labelled, Phi, StudentCdf
from symbayes.algebra.polynomial import expand, is_zero, linear
from symbayes.algebra.relations import NEGATIVE, NULL, POSITIVE, Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import spread
from symbayes.algebra.trees import free, node, terms, walk

W = sp.Dummy("w")  # it tends to infinity
_AT_INFINITY = {
    Phi: ONE,
    StudentCdf: ONE,
    sp.erf: ONE,
    sp.tanh: ONE,
    sp.atan: div(sp.pi, TWO),
    sp.sign: ONE,
    Indicator: ONE,
}


class Unknown(Exception):
    """The leading order could not be found."""


class Lead(NamedTuple):
    """c · exp(growth) · wᵖ · (log w)ᑫ."""

    c: Expr
    growth: Expr = ZERO
    p: Expr = ZERO
    q: Expr = ZERO

    def times(self, other: Lead) -> Lead:
        return Lead(mul(self.c, other.c), *map(add, self[1:], other[1:]))

    def to_the(self, k: Expr) -> Lead:
        return Lead(power(self.c, k), *[expand(mul(k, part)) for part in self[1:]])


class Orders:
    def __init__(self, facts: Facts) -> None:
        self.facts, self.patience = facts.given([Relation(sub(W, ONE))]), 12

    def direction(self, lead: Lead) -> int:
        """POSITIVE if its size tends to infinity, NEGATIVE if to 0, NULL if to a constant."""
        parts = [lead.p, lead.q]
        if lead.growth is not ZERO:
            inner = self.lead(lead.growth)
            if self.direction(inner.times(Lead(ONE, q=MINUS_ONE))) != POSITIVE:
                raise Unknown
            parts = [inner.c]
        for part in parts:
            if (sign := NULL if is_zero(part) else self.facts.sign(part)) in (POSITIVE, NEGATIVE):
                return sign
            if sign != NULL:
                raise Unknown
        return NULL

    def limit(self, e: Expr) -> Expr:
        lead = self.lead(e)
        direction = NEGATIVE if lead.c is ZERO else self.direction(lead)
        if direction != POSITIVE:
            return lead.c if direction == NULL else ZERO
        if self.facts.sign(lead.c) not in (POSITIVE, NEGATIVE):
            raise Unknown
        return sp.oo if self.facts.positive(lead.c) else -sp.oo

    def lead(self, e: Expr) -> Lead:
        if W not in free(e):
            return Lead(e)
        if e == W:
            return Lead(ONE, p=ONE)
        if isinstance(e, Labelled):
            return self.lead(e.value)
        kind, args = type(e), e.args
        if e.is_Mul:
            found = Lead(ONE)
            for factor in args:
                found = found.times(self.lead(factor))
            return found
        if e.is_Pow:
            return (
                self.lead(args[0]).to_the(args[1]) if W not in free(args[1]) else self._exp(mul(args[1], log(args[0])))
            )
        if kind in (sp.Sum, sp.Product) and W not in free(args[1]):
            return self._over_sample(e)
        method = {sp.Add: self._add, sp.exp: self._exp, sp.log: self._log}.get(kind)
        return method(e if e.is_Add else args[0]) if method else self._function(e)

    def _over_sample(self, e: Expr) -> Lead:
        body, limits = e.args
        lead = self.lead(body)
        if type(e) is sp.Sum:
            if any(limits[0] in free(part) for part in lead[1:]) or self.facts.sign(lead.c) not in (POSITIVE, NEGATIVE):
                raise Unknown
            return lead._replace(c=node(sp.Sum, lead.c, limits))
        count = add(limits[2], neg(limits[1]), ONE)
        sums = [node(sp.Sum, part, limits) if limits[0] in free(part) else mul(count, part) for part in lead[1:]]
        return Lead(node(sp.Product, lead.c, limits), *sums)

    def _add(self, e: Expr) -> Lead:
        best, *others = map(self.lead, e.args)
        for lead in others:
            direction = self.direction(lead._replace(c=ONE).times(best._replace(c=ONE).to_the(MINUS_ONE)))
            best = (
                lead if direction == POSITIVE else best._replace(c=add(best.c, lead.c)) if direction == NULL else best
            )
        if not is_zero(best.c):
            return best
        self.patience -= 1
        if self.patience < 0:
            raise Unknown
        if expand(e) != e:
            return self.lead(expand(e))
        slope = self.lead(diff(e, W))  # the leading terms cancel: l'Hôpital's rule
        if slope.growth is not ZERO:
            found = slope.times(self.lead(diff(slope.growth, W)).to_the(MINUS_ONE))
        elif slope.p is not MINUS_ONE:
            found = slope.times(Lead(div(ONE, add(slope.p, ONE)), p=ONE))
        else:
            raise Unknown
        if self.direction(found) != POSITIVE and self.direction(best) == POSITIVE:
            raise Unknown
        return found

    def _exp(self, argument: Expr) -> Lead:
        found = Lead(ONE)
        for term in terms(expand(spread(argument, self.facts))):
            lead = self.lead(term)
            if W not in free(c := div(term, log(W))):
                found = found.times(Lead(ONE, p=c))
            elif (direction := self.direction(lead)) != NEGATIVE:
                found = found.times(Lead(exp(lead.c)) if direction == NULL else Lead(ONE, term))
        return found

    def _log(self, argument: Expr) -> Lead:
        lead = self.lead(argument)
        if self.direction(lead) == NULL:
            return self.lead(sub(argument, ONE)) if lead.c is ONE else Lead(log(lead.c))
        if lead.growth is not ZERO:
            return self.lead(lead.growth)
        if is_zero(lead.p):
            raise Unknown
        return Lead(lead.p, q=ONE)

    def _function(self, e: Expr) -> Lead:
        kind, x = type(e), e.args[0]
        if kind is sp.Abs:
            return (lead := self.lead(x))._replace(c=spread(call(kind, lead.c), self.facts))
        if kind is not sp.gamma and (found := gammas_in(e)):
            return self.lead(mul(*[power(node(sp.gamma, a), sp.Integer(k)) for a, k in found]))
        if not e.is_Function:
            raise Unknown
        limits = list(map(self.limit, e.args))
        if kind is sp.gamma and limits[0] in (ZERO, sp.oo):
            if limits[0] is ZERO:
                return self.lead(x).to_the(MINUS_ONE)
            if line := linear(x, W):  # Stirling's formula
                scaled = mul(line[0], W)
                growth = sub(mul(scaled, spread(log(scaled), self.facts)), scaled)
                return Lead(sqrt(mul(TWO, sp.pi)), expand(growth)).times(self.lead(scaled).to_the(sub(line[1], HALF)))
        if limits[0] == sp.oo and kind in _AT_INFINITY:
            return Lead(_AT_INFINITY[kind])
        if limits[0] == -sp.oo and kind is Phi:
            return self.lead(div(normal_density(x), neg(x)))
        if limits[0] == -sp.oo and kind in (sp.erf, sp.tanh, sp.atan, sp.sign):
            return Lead(neg(_AT_INFINITY[kind]))
        if not INFINITE.isdisjoint(limits) or kind in (sp.sign, Indicator, sp.floor, sp.ceiling):
            raise Unknown
        value = call(kind, *limits)
        if value is ZERO and len(limits) == 1 and self.patience > 0:
            self.patience -= 1
            return self._simple_zero(kind, x, limits[0])
        if (
            value is ZERO
            or ZERO in limits
            and kind not in (Phi, sp.cos, sp.cosh)
            or kind is sp.tan
            and type(value) is kind
        ):
            raise Unknown
        return Lead(value)

    def _simple_zero(self, kind: type, x: Expr, root: Expr) -> Lead:
        slope = subs(diff(call(kind, W), W), {W: root})
        if slope is ZERO:
            raise Unknown
        return self.lead(mul(slope, sub(x, root)))


def near_end(t: Expr, end: Expr, side: int) -> Expr:
    return mul(sp.Integer(-side), W) if end in INFINITE else add(end, div(sp.Integer(side), W))


def limit(e: Expr, t: Expr, end: Expr, side: int, facts: Facts) -> Expr | None:
    """The limit as `t` tends to `end` from above (side 1) or below (side -1), or None if it was not found."""
    try:
        if end not in INFINITE:
            try:
                value = subs(e, {t: end})
                if not any(ZERO in part.args or type(part) in (sp.tan, sp.atanh) for part in walk(value)):
                    return value
            except ZeroDivisionError:
                pass
        return Orders(facts).limit(subs(e, {t: near_end(t, end, side)}))
    except (Unknown, NotDifferentiable, ZeroDivisionError):
        return None
