"""Multiplying out, collecting, common denominators and factoring."""

from __future__ import annotations

import functools
import math
from typing import Any

import sympy as sp
from sympy.polys.rings import PolyRing

from symbayes.algebra.build import OPENERS, TooLarge, add, call, exp, mul, neg, power, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.nodes import Expr, Labelled
from symbayes.algebra.substitute import rebuild
from symbayes.algebra.trees import base_exponent, coefficient, depends, factors, free, memo, node, order, size, terms

MOST_DEGREE = 16
MOST_TERMS = 20_000
MOST_FACTORED = 40  # terms of a polynomial that is handed to SymPy to factor
Collected = dict[Expr, Expr]


_TOO_MANY = f"an expression of this model multiplies out to more than {MOST_TERMS} terms"


def is_expandable(e: Expr) -> bool:
    return bool(e.is_Pow and e.args[0].is_Add and e.args[1].is_Integer and 1 < e.args[1].p <= MOST_DEGREE)


@memo
def expand(e: Expr) -> Expr:
    """Multiply out sums and their whole powers, without entering functions or names."""
    if e.is_Add:
        return add(*map(expand, e.args))
    if is_expandable(e):
        parts = [expand(e.args[0])] * e.args[1].p
    elif e.is_Mul and any(f.is_Add or is_expandable(f) for f in e.args):
        parts = sorted(map(expand, e.args), key=lambda part: part.is_Add)
    else:
        return e
    product = parts[0]
    for part in parts[1:]:
        if len(terms(product)) * len(terms(part)) > MOST_TERMS:
            raise TooLarge(_TOO_MANY)
        product = add(*[expand(mul(a, b)) for a in terms(product) for b in terms(part)])
    return product


@memo
def collect(e: Expr, *variables: Expr) -> Collected:
    """`e` as a sum of coefficient × statistic, where only the statistics hold the variables; 1 is the constant's."""
    if free(e).isdisjoint(variables):
        return {} if e is ZERO else {ONE: e}
    if isinstance(e, Labelled):
        return collect(e.value, *variables)
    if e.is_Add:
        return _gather([pair for term in e.args for pair in collect(term, *variables).items()])
    if type(e) in OPENERS and (opened := OPENERS[type(e)](e, variables)) != e:
        return collect(opened, *variables)
    if type(e) is sp.exp:
        inner = dict(collect(e.args[0], *variables))
        constant = inner.pop(ONE, ZERO)
        return {exp(assemble(inner)): exp(constant)}
    if type(e) in (sp.cos, sp.sin) and ONE in (angle := collect(e.args[0], *variables)):
        a, b = assemble({s: c for s, c in angle.items() if s is not ONE}), angle[ONE]
        turn = call(sp.sin, b) if type(e) is sp.sin else call(sp.cos, b)
        other = call(sp.cos, b) if type(e) is sp.sin else neg(call(sp.sin, b))
        return collect(add(mul(turn, call(sp.cos, a)), mul(other, call(sp.sin, a))), *variables)
    if e.is_Mul:
        parts = [collect(f, *variables) for f in e.args]
    elif e.is_Pow and isinstance(e.args[0], Labelled) and free(e.args[1]).isdisjoint(variables):
        return collect(power(e.args[0].value, e.args[1]), *variables)
    elif is_expandable(e):
        parts = [collect(e.args[0], *variables)] * e.args[1].p
    else:
        return {e: ONE}
    product = parts[0]
    for part in parts[1:]:
        if len(product) * len(part) > MOST_TERMS:
            raise TooLarge(_TOO_MANY)
        product = _gather([(mul(s, t), mul(a, b)) for s, a in product.items() for t, b in part.items()])
    return product


def _gather(pairs: list[tuple[Expr, Expr]]) -> Collected:
    found: dict[Expr, list[Expr]] = {}
    for statistic, c in pairs:
        found.setdefault(statistic, []).append(c)
    sums = {s: cs[0] if len(cs) == 1 else add(*cs) for s, cs in found.items()}
    return {s: c for s, c in sums.items() if c is not ZERO and (len(found[s]) == 1 or not is_zero(c))}


def expand_if_shorter(e: Expr) -> Expr:
    return min((e, expand(e)), key=size)


def settled(e: Expr, values: dict[Expr, Expr]) -> Expr:
    """With the values put in, and multiplied out wherever that cancels something."""
    if e in values or not depends(e, values):
        return values.get(e, e)
    e = rebuild(e, lambda part: settled(part, values))
    return expand_if_shorter(e) if e.is_Add else e


def assemble(collected: Collected) -> Expr:
    return add(*[mul(c, statistic) for statistic, c in collected.items()])


def degrees(e: Expr, t: Expr) -> dict[int, Expr] | None:
    """The coefficient of each power of `t`, if `e` is a polynomial in it."""
    found = {}
    for statistic, c in collect(e, t).items():
        base, k = (t, ZERO) if statistic is ONE else base_exponent(statistic)
        if base != t or not k.is_Integer or k.p < 0:
            return None
        found[k.p] = c
    return found


def linear(e: Expr, t: Expr) -> tuple[Expr, Expr] | None:
    """The slope and the intercept, if `e` is of first degree in `t`."""
    found = degrees(e, t)
    return (found[1], found.get(0, ZERO)) if found and max(found) == 1 else None


def is_zero(e: Expr) -> bool:
    """Whether `e` vanishes as a rational function of its parts."""
    if not e.is_Add:
        return e is ZERO or (e.is_Mul and any(f.is_Add and is_zero(f) for f in e.args))
    if len({coefficient(term)[0].p > 0 for term in e.args}) == 1 and not any(map(_has_sum, e.args)):
        return False
    return any(expand(f) is ZERO for f in factors(together(e)))


def _has_sum(e: Expr) -> bool:
    return any(base_exponent(f)[0].is_Add for f in factors(e))


def _split(e: Expr) -> tuple[Expr, dict[tuple[Expr, Expr], Expr]]:
    """A product's coefficient, and the rational power of each of its generators, a (base, exponent) pair."""
    c, rest = coefficient(e)
    found: dict[tuple[Expr, Expr], Expr] = {}
    for factor in () if rest is ONE else factors(rest):
        base, exponent = (sp.E, factor.args[0]) if type(factor) is sp.exp else base_exponent(factor)
        for term in terms(exponent) if base is not ZERO else ():
            k, unit = coefficient(term)
            found[base, unit] = k
        if base is ZERO:
            found[factor, ONE] = ONE
    return c, found


def _monomial(c: Expr, powers: dict[tuple[Expr, Expr], Expr]) -> Expr:
    return mul(c, *[exp(mul(k, u)) if b is sp.E else power(b, mul(k, u)) for (b, u), k in powers.items()])


def _undistributed(c: Expr, e: Expr) -> Expr:
    """`c·e`, where a sum keeps its coefficient outside."""
    return node(sp.Mul, c, e) if e.is_Add and c is not ONE else mul(c, e)


@memo
def together(e: Expr) -> Expr:
    """Put each sum over a common denominator, and take out what its terms share.

    The result may be a number times a sum, which only `mul` and `power` should be given.
    """
    if e.is_Mul:
        parts = [coefficient(together(f)) for f in e.args]
        c, rest = coefficient(mul(*[rest for _, rest in parts]))
        return _undistributed(mul(c, *[k for k, _ in parts]), rest)
    if e.is_Pow and e.args[1].is_Integer:
        return power(together(e.args[0]), e.args[1])
    if not e.is_Add:
        return e
    split = [_split(together(term)) for term in e.args]
    generators = dict.fromkeys(g for _, powers in split for g in powers)
    least = {g: min(powers.get(g, ZERO) for _, powers in split) for g in generators}
    common = {g: k for g, k in least.items() if k is not ZERO}
    content = sp.Rational(math.gcd(*[c.p for c, _ in split]), math.lcm(*[c.q for c, _ in split]))
    if not common and content is ONE and not any(map(_has_sum, e.args)):
        return e
    rest = add(*[
        _monomial(c / content, {g: powers.get(g, ZERO) - common.get(g, ZERO) for g in {**powers, **common}})
        for c, powers in split
    ])  # fmt: skip
    if not rest.is_Add or len(rest.args) != len(split):
        c, rest = coefficient(together(rest))
        content *= c
    return _undistributed(content, mul(_monomial(ONE, common), rest))


@memo
def factor(e: Expr) -> Expr:
    """The product of irreducible polynomials, with the caveat of `together`."""
    number, parts = ONE, []
    for part in factors(together(e)):
        base, k = base_exponent(part)
        for piece in factors(_factor_sum(base)) if base.is_Add and k.is_Integer else ():
            if piece.is_Number:
                number = mul(number, power(piece, k))
            else:
                parts.append(power(piece, k))
        if part.is_Number:
            number = mul(number, part)
        elif not (base.is_Add and k.is_Integer):
            parts.append(part)
    c, rest = coefficient(mul(*parts))
    return _undistributed(mul(number, c), rest)


@memo
def _factor_sum(e: Expr) -> Expr:
    flat = expand(e)
    if together(flat) != flat:
        return factor(flat)
    if not flat.is_Add:
        return flat
    split = [_split(term) for term in flat.args]
    pieces = [(flat, 1)]
    number = ONE
    small = all(not c.is_Rational or max(abs(c.p), c.q).bit_length() < 300 for c, _ in split)
    if small and len(split) <= MOST_FACTORED and not _plainly_irreducible([powers for _, powers in split]):
        number, pieces = _factor_list(split)
    parts = []
    for piece, k in pieces:
        if piece.is_Add and coefficient(piece.args[-1])[0].p < 0:
            piece, number = neg(piece), number * MINUS_ONE**k
        parts.append(power(piece, sp.Integer(k)))
    return _undistributed(number, mul(*parts))


def _plainly_irreducible(monomials: list[dict[tuple[Expr, Expr], Expr]]) -> bool:
    """With no common factor, a sum is irreducible if a generator stands in one term only, to the first power."""
    seen: dict[tuple[Expr, Expr], list[Expr]] = {}
    for powers in monomials:
        for generator, k in powers.items():
            seen.setdefault(generator, []).append(k)
    if any(k.p < 0 for ks in seen.values() for k in ks):
        return True
    return any(ks == [ONE] or (len(ks) == len(monomials) - 1 and set(ks) == {ONE}) for ks in seen.values())


@functools.cache
def _ring(count: int) -> Any:
    return PolyRing([f"g{k}" for k in range(count)], sp.ZZ)


def _factor_list(split: list[tuple[Expr, dict[tuple[Expr, Expr], Expr]]]) -> tuple[Expr, list[tuple[Expr, int]]]:
    generators = sorted({g for _, powers in split for g in powers}, key=lambda g: (order(g[0]), order(g[1])))
    roots = [math.lcm(*[powers.get(g, ONE).q for _, powers in split]) for g in generators]
    exponents = [tuple(int(powers.get(g, 0) * r) for g, r in zip(generators, roots)) for _, powers in split]
    if max(map(sum, exponents)) > MOST_DEGREE or len(generators) > 10:
        return ONE, [(add(*[_monomial(*term) for term in split]), 1)]
    number, pieces = _ring(len(generators))({m: c.p for m, (c, _) in zip(exponents, split)}).factor_list()

    def monomial(m: tuple[int, ...], c: int) -> Expr:
        return _monomial(sp.Integer(c), {g: sp.Rational(k, r) for g, k, r in zip(generators, m, roots)})

    return sp.Integer(number), [(add(*[monomial(m, c) for m, c in p.items()]), k) for p, k in pieces]


def same(a: Expr, b: Expr) -> bool:
    return a == b or is_zero(sub(a, b))
