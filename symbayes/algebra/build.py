"""Constructors of SymPy expressions that collect like terms and ask no questions.

SymPy's own constructors spend nine tenths of their time on assumption queries, which say nothing about
plain symbols. These build the same nodes directly. Rewrites that need a sign are in `tidy`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

import sympy as sp

from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, ZERO
from symbayes.algebra.nodes import Expr
from symbayes.algebra.trees import base_exponent, coefficient, depends, factors, memo, node, order, terms
from symbayes.errors import ModelError

MOST_BITS = 12_000


class TooLarge(ModelError):
    """An exact number or an expansion is past its limit."""


def separate(e: Expr, variables: Iterable[Expr]) -> tuple[Expr, Expr]:
    """A product's factors that are free of the variables, and those that are not."""
    inside = [f for f in factors(e) if depends(f, variables)]
    return mul(*[f for f in factors(e) if f not in inside]), mul(*inside)


@memo
def add(*args: Expr) -> Expr:
    number, found = ZERO, dict[Expr, Expr]()
    for argument in args:
        for term in terms(argument):
            if term.is_Number:
                number = term if number is ZERO else number + term
            else:
                c, rest = coefficient(term)
                found[rest] = found[rest] + c if rest in found else c
    if not number.is_Rational:
        return number
    parts = [t if c is ONE else node(sp.Mul, c, *factors(t)) for t, c in found.items() if c is not ZERO]
    return _join(sp.Add, number, parts)


def _join(kind: type[Expr], number: Expr, parts: list[Expr]) -> Expr:
    if len(parts) > 1:
        parts.sort(key=order)
    if number is not kind.identity or not parts:
        parts.insert(0, number)
    return parts[0] if len(parts) == 1 else node(kind, *parts)


@memo
def mul(*args: Expr) -> Expr:
    number, found, exponents = ONE, dict[Expr, list[Expr]](), []
    for argument in args:
        for factor in factors(argument):
            if factor.is_Number:
                number = factor if number is ONE else number * factor
            elif type(factor) is sp.exp:
                exponents.append(factor)
            else:
                found.setdefault(factor.args[0] if factor.is_Pow else factor, []).append(factor)
    if number is ZERO:
        return ZERO
    parts, merged = [], []
    for base, same in found.items():
        if len(same) == 1:
            parts.append(same[0])
        else:
            merged.append(power(base, add(*[base_exponent(f)[1] for f in same])))
    if len(exponents) > 1:
        merged.append(exp(add(*[f.args[0] for f in exponents])))
    else:
        parts += exponents
    if not merged and len(parts) > 1:  # (2x - 2μ)·v is 2·(x - μ)·v
        for part in [part for part in parts if part.is_Add and _content(part) is not ONE]:
            parts.remove(part)
            merged += [_content(part), mul(ONE / _content(part), part)]
    if merged:
        return mul(number, *parts, *merged)
    if len(parts) == 1 and parts[0].is_Add and number is not ONE:
        return add(*[mul(number, term) for term in parts[0].args])
    return _join(sp.Mul, number, parts)


@memo
def _content(e: Expr) -> Expr:
    """The size that all of a sum's coefficients have, or else 1."""
    sizes = {(abs(c.p), c.q) for c, _ in map(coefficient, e.args)}
    return sp.Rational(*sizes.pop()) if len(sizes) == 1 else ONE


@memo
def power(base: Expr, exponent: Expr) -> Expr:
    if exponent is ZERO or base is ONE:
        return ONE
    if exponent is ONE:
        return base
    if base.is_Rational:
        return _number_power(base, exponent)
    if type(base) is sp.exp:
        return exp(mul(base.args[0], exponent))
    if base.is_Pow:
        inner = base.args[1]
        if exponent.is_Integer or (inner.is_Rational and not inner.is_Integer) or inner is MINUS_ONE:
            return power(base.args[0], mul(inner, exponent))
    if base.is_Mul and exponent.is_Integer:
        return mul(*[power(factor, exponent) for factor in base.args])
    if base.is_Add and exponent.is_Integer and (c := _content(base)) is not ONE:
        return mul(power(c, exponent), power(mul(ONE / c, base), exponent))
    if type(base) is sp.Abs and exponent.is_Integer and exponent.p % 2 == 0:
        return power(base.args[0], exponent)
    return node(sp.Pow, base, exponent)


def _number_power(base: Expr, exponent: Expr) -> Expr:
    """Powers of a number are kept as powers of its primes, so that 2ⁿ and 4⁻ⁿ meet."""
    if exponent.is_Rational:
        if base is ZERO and exponent.p < 0:
            raise ZeroDivisionError("division by zero")
        if (max(abs(base.p), base.q).bit_length() - 1) * abs(exponent.p) > MOST_BITS * exponent.q:
            raise TooLarge(f"a power of {base} is too large to work with (the limit is about 10^3600)")
        if exponent.is_Integer or base is ZERO:
            return base**exponent
    if base.p <= 0:
        return node(sp.Pow, base, exponent)
    primes = _primes(base)
    if primes != {base: 1}:
        return mul(*[power(sp.Integer(p), mul(sp.Integer(k), exponent)) for p, k in primes.items()])
    first = terms(exponent)[0]
    whole = sp.Integer(first.p // first.q) if first.is_Rational and abs(first.p) < 64 * first.q else ZERO
    rest = node(sp.Pow, base, sub(exponent, whole))
    return rest if whole is ZERO else node(sp.Mul, base**whole, rest)


@memo
def _primes(number: Expr) -> dict[int, int]:
    return dict(sp.factorrat(number, limit=100)) if max(number.p, number.q) < 10**12 else {number: 1}


@memo
def exp(argument: Expr) -> Expr:
    powers, rest = [], []
    for term in terms(argument):
        logs = [f for f in factors(term) if type(f) is sp.log]
        if len(logs) == 1:
            powers.append(power(logs[0].args[0], mul(*[f for f in factors(term) if f is not logs[0]])))
        else:
            rest.append(term)
    if powers:
        return mul(*powers, exp(add(*rest)))
    return ONE if argument is ZERO else node(sp.exp, argument)


def neg(e: Expr) -> Expr:
    return mul(MINUS_ONE, e)


def sub(a: Expr, b: Expr) -> Expr:
    return add(a, neg(b))


def div(a: Expr, b: Expr) -> Expr:
    return mul(a, power(b, MINUS_ONE))


def sqrt(e: Expr) -> Expr:
    return power(e, HALF)


def log(e: Expr) -> Expr:
    return ZERO if e is ONE else e.args[0] if type(e) is sp.exp else node(sp.log, e)


# Each kind of node's constructor; `functions` adds those that have special values.
CONSTRUCTORS: dict[type, Callable[..., Expr]] = {sp.Add: add, sp.Mul: mul, sp.Pow: power, sp.exp: exp, sp.log: log}


# How a node that hides them is written as a polynomial in some scalars; it stays as it is where that cannot be done.
OPENERS: dict[type, Callable[[Expr, Collection[Expr]], Expr]] = {}


def call(kind: type[Expr], *args: Expr) -> Expr:
    make = CONSTRUCTORS.get(kind)
    return make(*args) if make else node(kind, *args)
