"""Rewrites that need signs: splitting powers and logarithms, and bringing a result to its short form."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import add, call, div, exp, log, mul, neg, power, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.gammas import cancel_gammas
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.algebra.polynomial import expand, expand_if_shorter, factor, together
from symbayes.algebra.relations import NEGATIVE, NONZERO, NULL, POSITIVE, Relation, opposite
from symbayes.algebra.substitute import rebuild, swap
from symbayes.algebra.trees import base_exponent, coefficient, factors, free, looks_negative, node, size, terms, walk


def positive_parts(e: Expr, facts: Facts) -> list[tuple[Expr, Expr]]:
    """A nonnegative `e` as (base, exponent) pairs whose bases are each nonnegative."""
    parts, unknown = [], []
    for part in factors(together(e)):
        base, k = base_exponent(part)
        sign = facts.sign(base)
        if not sign & NEGATIVE or (k.is_Rational and not k.is_Integer):
            parts.append((base, k))
        elif not sign & POSITIVE and k.is_Integer:
            parts += [(neg(base), k)] if base is not MINUS_ONE else []
            unknown.append(power(MINUS_ONE, k))
        elif k.is_Integer and k.p % 2 == 0:
            parts.append((call(sp.Abs, base), k))
        else:
            unknown.append(part)
    rest = mul(*unknown)
    base, k = base_exponent(rest)
    return parts if rest is ONE else [*parts, (base, k) if k.is_Integer else (rest, ONE)]


def signed_factors(e: Expr, facts: Facts) -> list[Expr]:
    """The factors of `e`, with a minus sign kept on a factor that is negative: -log t stays whole for t < 1."""
    c, rest = coefficient(e)
    parts = list(factors(rest))
    negative = next((f for f in parts if free(f) and not facts.sign(f) & POSITIVE), None) if c.p < 0 else None
    return list(factors(e)) if negative is None else [neg(c), *[neg(f) if f is negative else f for f in parts]]


def spread(e: Expr, facts: Facts) -> Expr:
    """Split powers and logarithms of products, and remove `abs` and the like where the sign is known."""
    if not e.args or e.is_Indexed:
        return e
    e = rebuild(e, lambda argument: spread(argument, facts))
    kind = type(e)
    if kind is sp.Pow and not e.args[1].is_Integer and e.args[0].args and not e.args[0].is_Indexed:
        if e.args[0].is_Add and together(e.args[0]) == e.args[0] or not _may_split(e, facts):
            return e
        return mul(*[power(base, mul(k, e.args[1])) for base, k in positive_parts(e.args[0], facts)])
    if kind is sp.Add and e.args[0] is ONE and len(e.args) == 2 and (square := neg(e.args[1])).is_Pow:
        base, k = square.args
        if k == TWO and type(base) in (sp.sin, sp.cos):
            return power(call(sp.cos if type(base) is sp.sin else sp.sin, *base.args), TWO)
    if kind is sp.log:
        return log_of(e.args[0], facts)
    if kind is sp.Abs:
        parts = [(orient_base(b, facts), k) for b, k in map(base_exponent, factors(e.args[0]))]
        return mul(*[power(b if facts.nonnegative(b) else call(sp.Abs, b), k) for b, k in parts])
    if kind in (sp.sign, Indicator):
        sign = facts.sign(e.args[0])
        if sign == NEGATIVE:
            return MINUS_ONE if kind is sp.sign else ZERO
        return ONE if sign == POSITIVE or (kind is Indicator and not sign & NEGATIVE) else e
    return facts.extreme(kind, e.args) if kind in (sp.Max, sp.Min) else e


def _may_split(e: Expr, facts: Facts) -> bool:
    """A whole power may have a negative base; any other power is real only where its base is nonnegative."""
    return not facts.is_integer(e.args[1]) or facts.nonnegative(e.args[0])


def log_of(e: Expr, facts: Facts) -> Expr:
    """The logarithm of a positive product, factor by factor."""
    parts = []
    for base, k in positive_parts(spread(e, facts), facts):
        if type(base) is sp.Product and facts.nonnegative(base.args[0]):
            parts.append(mul(k, node(sp.Sum, log_of(base.args[0], facts), base.args[1])))
        elif base.is_Rational and base.p == 1:
            parts.append(mul(neg(k), log(sp.Integer(base.q))))
        else:
            parts.append(mul(k, log(base)))
    return add(*parts)


def gather_logs(e: Expr) -> Expr:
    """log 2 + log π is log 2π."""
    groups, others = dict[Expr, list[Expr]](), []
    for term in terms(e):
        constant = next((f for f in factors(term) if type(f) is sp.log and not free(f)), ONE)
        if constant is ONE:
            others.append(term)
        else:
            groups.setdefault(div(term, constant), []).append(constant)
    return add(*others, *[mul(c, log(mul(*[f.args[0] for f in logs]))) for c, logs in groups.items()])


def orient_base(base: Expr, facts: Facts) -> Expr:
    """`base` or its negative: the positive one, or else the one that reads better."""
    sign = facts.sign(base)
    if not sign & NEGATIVE or not sign & POSITIVE:
        return neg(base) if sign & NEGATIVE else base
    balance = sum(1 if coefficient(t)[0].p > 0 else -1 for t in terms(base) if not t.is_Number)
    return neg(base) if balance < 0 else base


def orient(e: Expr, facts: Facts) -> Expr:
    """Turn each sum in a product the way it is usually written: 1 - p rather than p - 1."""
    parts = []
    for part in factors(e):
        base, k = base_exponent(part)
        if base.is_Add and k.is_Integer and (turned := orient_base(base, facts)) != base:
            parts += [power(MINUS_ONE, k), power(turned, k)]
        else:
            parts.append(part)
    return mul(*parts)


def shortest(e: Expr, facts: Facts) -> Expr:
    """The shorter of a rational expression and its factored form."""
    if not any(base_exponent(f)[0].is_Add for f in factors(e)):
        return e
    if size(e) > 120:
        return e
    if squares := {s for s in walk(e) if s.is_Pow and type(s.args[0]) is sp.sin and s.args[1] == TWO}:
        by_cosines = {s: sub(ONE, power(call(sp.cos, *s.args[0].args), TWO)) for s in squares}
        e = min((e, factor(swap(e, by_cosines))), key=size)
    return min((orient(factor(e), facts), orient(e, facts)), key=size)


def tidy(e: Expr, facts: Facts) -> Expr:
    """Cancel what cancels: powers, gamma functions, common factors."""
    if e.is_Add:
        e = add(*[tidy(term, facts) for term in e.args])
        return min((shortest(e, facts), expand(e)), key=size) if size(e) < 60 else e
    e = cancel_gammas(spread(e, facts), facts)
    parts = []
    for part in factors(e):
        base, k = base_exponent(part)
        if type(part) is sp.exp:
            part = exp(gathered(part.args[0]))
        elif not k.is_Number:
            part = power(base, flattened(k))
        parts.append(part)
    e = mul(*parts)
    if any(base_exponent(f)[0].is_Add and any(t.has(sp.gamma, sp.beta) for t in terms(f)) for f in factors(e)):
        sums = [f for f in factors(e) if f.is_Add]
        if len(sums) == 1:
            rest = mul(*[f for f in factors(e) if f is not sums[0]])
            termwise = tidy(add(*[mul(rest, term) for term in sums[0].args]), facts)
            return min((termwise, e), key=size)
    return _distributed(shortest(e, facts))


def _distributed(e: Expr) -> Expr:
    """With outer factors taken into a sum, where they then cancel: (eᵗ - 1)ⁿe⁻ⁿᵗ is (1 - e⁻ᵗ)ⁿ."""
    sums = [(base, k) for base, k in map(base_exponent, factors(e)) if base.is_Add and size(e) < 60]
    found = [e]
    for base, k in sums:
        rest = div(e, power(base, k))
        for inner in (f for term in base.args for f in factors(term) if type(f) is sp.exp and rest.has(sp.exp)):
            within = add(*[with_short_exponent(div(term, inner)) for term in base.args])
            found.append(mul(with_short_exponent(mul(rest, power(inner, k))), power(within, k)))
        if k is ONE and any(f.is_Pow and f.args[0].is_Function and base.has(f.args[0]) for f in factors(rest)):
            found.append(add(*[mul(rest, term) for term in base.args]))
    return min(
        found,
        key=lambda form: (size(form), sum(type(f) is sp.exp and not looks_negative(f.args[0]) for f in walk(form))),
    )


def with_short_exponent(e: Expr) -> Expr:
    return mul(*[exp(gathered(expand_if_shorter(f.args[0]))) if type(f) is sp.exp else f for f in factors(e)])


def flattened(e: Expr) -> Expr:
    """Multiply out where terms then cancel."""
    if size(e) > 30 or not e.is_Add:
        return e
    return min((e, expand(e)), key=size)


def gathered(e: Expr) -> Expr:
    """An exponent in its short form: aη + xη is (a + x)η."""
    e = flattened(e)
    if (
        e.is_Add
        and size(e) < 12
        and frozenset.intersection(*[frozenset(f for f in factors(t) if base_exponent(f)[0].is_Symbol) for t in e.args])
    ):
        return mul(*factors(together(e)))
    return e


def reduce_relation(relation: Relation, facts: Facts) -> Relation:
    """The same claim without the factors whose sign is known."""
    sign, kept = relation.sign, []
    for part in factors(together(relation.expr)):
        known = facts.sign(part)
        if known in (POSITIVE, NEGATIVE):
            sign = sign if known == POSITIVE else opposite(sign)
        else:
            base, k = base_exponent(part)
            kept.append(base if k.is_Rational and (k.p % 2 or facts.nonnegative(base)) else part)
    e = mul(*kept)
    if sign not in (NULL, NONZERO) and sign & NEGATIVE:
        e, sign = neg(e), opposite(sign)
    return Relation(e, sign)


def sign_inside(e: Expr, facts: Facts) -> Expr:
    """A product's minus sign goes into a difference that has no sign of its own: -(μ - x)/σ is (x - μ)/σ."""
    gaps = [
        f for f in factors(e) if f.is_Add and len(set(map(looks_negative, f.args))) > 1 and not facts.nonnegative(f)
    ]
    return mul(neg(div(e, gaps[0])), neg(gaps[0])) if gaps and e.is_Mul and looks_negative(e) else e


def with_factored_exponent(e: Expr, facts: Facts) -> Expr:
    return mul(*[exp(shortest(f.args[0], facts)) if type(f) is sp.exp else f for f in factors(e)])
