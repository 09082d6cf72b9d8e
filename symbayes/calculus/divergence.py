"""Proofs that an integral or a sum diverges, from the order of its integrand at an end."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import add, div, exp, log, mul, neg, power, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, ZERO
from symbayes.algebra.differentiate import NotDifferentiable
from symbayes.algebra.limits import Lead, Orders, Unknown, W, near_end
from symbayes.algebra.polynomial import linear
from symbayes.algebra.relations import POSITIVE, between
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import tidy
from symbayes.algebra.trees import free, order
from symbayes.calculus.problem import Problem
from symbayes.steps.outcome import Diverges
from symbayes.steps.step import Pair, say


def divergence(p: Problem) -> Diverges | None:
    """A proof that the integral of the size of `f` is infinite; an integer with few values is taken case by case."""
    if proof := _at_an_end(p):
        return proof
    for s in sorted(free(p.form.kernel) - {p.t}, key=order):
        ends = {b.lower: b.value for b in p.facts.bounds(s) if b.value.is_Integer and not b.strict}
        if p.facts.is_integer(s) and s.is_Symbol and len(ends) == 2 and ends[False] - ends[True] < 4:
            cases = [
                (k, _at_an_end(p.but(f=subs(p.f, {s: sp.Integer(k)})))) for k in range(ends[True], ends[False] + 1)
            ]
            reasons = [say("if {}, then {}", Pair(s, "=", sp.Integer(k)), proof.reason) for k, proof in cases if proof]
            return Diverges(say("; ".join(["{}"] * len(cases)), *reasons)) if len(reasons) == len(cases) else None
    return None


def _at_an_end(p: Problem) -> Diverges | None:
    """From the order of the integrand at an end or at a pole."""
    places = [(end, side) for end, side in ((p.lo, 1), (p.hi, -1)) if end in INFINITE or not p.discrete]
    for base, k in () if p.discrete else p.form.powers.items():
        line = linear(base.args[0] if type(base) is sp.Abs else base, p.t)
        if line and p.facts.positive(neg(k)):
            root = neg(div(line[1], line[0]))
            places += [(root, 1)] if all(map(p.facts.decide, between(p.lo, root, p.hi))) else []
    for end, side in places:
        orders = Orders(p.inside)
        try:
            lead = orders.lead(subs(p.form.kernel, {p.t: near_end(p.t, end, side)}))
            area = lead.times(Lead(ONE, p=ONE if end in INFINITE else MINUS_ONE))
            if lead.c is ZERO or not _fails(area, orders):
                continue
        except (Unknown, NotDifferentiable, ZeroDivisionError):
            continue
        back = mul(sp.Integer(-side), p.t) if end in INFINITE else div(sp.Integer(side), sub(p.t, end))
        like = subs(mul(exp(lead.growth), power(W, lead.p), power(log(W), lead.q)), {W: back})
        behaviour = say("tends to a constant") if like is ONE else say("behaves like {}", tidy(like, p.inside))
        return Diverges(
            say("as {} the {} {}", Pair(p.t, "→", end), say("term" if p.discrete else "integrand"), behaviour)
        )
    return None


def _fails(area: Lead, orders: Orders) -> bool:
    """Whether ∫ area dw/w diverges."""
    facts = orders.facts
    if area.growth is not ZERO:
        return orders.direction(area) == POSITIVE
    return facts.positive(area.p) or (facts.nonnegative(area.p) and facts.nonnegative(add(area.q, ONE)))
