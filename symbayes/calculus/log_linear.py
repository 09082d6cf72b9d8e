"""A product in log-linear form: a constant, powers, and the exponential of a sum of statistics."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, div, exp, mul, neg, power, separate, sub
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr, Labelled
from symbayes.algebra.polynomial import assemble, collect, degrees, expand, is_zero, linear, together
from symbayes.algebra.relations import NEGATIVE, POSITIVE
from symbayes.algebra.tidy import log_of, orient_base, positive_parts, shortest, spread
from symbayes.algebra.trees import base_exponent, factors, free, looks_negative, size


@dataclass
class LogLinear:
    """`constant · Π base^powers[base] · exp(exponent)`; `terms` is the exponent, collected, without its constant.

    The exponent has a constant part, `offset`, only where it keeps squares unexpanded.
    """

    t: Expr
    constant: Expr
    powers: dict[Expr, Expr]
    exponent: Expr
    terms: dict[Expr, Expr]
    offset: Expr

    @property
    def kernel(self) -> Expr:
        return mul(*[power(base, k) for base, k in self.powers.items()], exp(self.exponent))


def pieces(e: Expr, *variables: Expr) -> list[Expr]:
    """The terms of `e`, with other factors taken into a sum that is the only factor to hold a variable."""
    if e.is_Add:
        return [piece for term in e.args for piece in pieces(term, *variables)]
    for t in free(e).intersection(variables) and variables:
        c, rest = separate(e, [t])
        if rest.is_Add or isinstance(rest, Labelled):
            inner = pieces(rest if rest.is_Add else rest.value, *variables)
            if len(inner) == len(variables) == 1:
                return [mul(c, inner[0])]
            return [piece for part in inner for piece in pieces(mul(c, part), *variables)]
    return [e]


def _square(piece: Expr, t: Expr) -> tuple[Expr, Expr, Expr] | None:
    """(w, a, b) where the piece is w·(a·t + b)²."""
    w, rest = separate(piece, [t])
    line = linear(rest.args[0], t) if rest.is_Pow and rest.args[1] == TWO else None
    return (w, *line) if line else None


def log_linear(f: Expr, t: Expr, facts: Facts) -> LogLinear:
    constant, powers, exponent = list[Expr](), dict[Expr, Expr](), list[Expr]()

    def take(base: Expr, k: Expr) -> None:
        if t in free(k):
            exponent.append(mul(k, log_of(base, facts)))
        elif t not in free(base):
            constant.append(power(base, k))
        elif isinstance(base, Labelled):
            take(base.value, k)
        elif type(base) is sp.exp:
            exponent.append(mul(k, base.args[0]))
        elif (parts := _parts(base, k, facts)) != [(base, ONE)]:
            for inner, j in parts:
                take(inner, mul(j, k))
        else:
            powers[base] = add(powers.get(base, ZERO), k)

    take(f, ONE)
    found = pieces(spread(add(*exponent), facts), t)
    varying = add(*[piece for piece in found if t in free(piece)])
    constant.append(exp(add(*[piece for piece in found if t not in free(piece)])))
    terms = dict(collect(varying, t))
    offset = terms.pop(ONE, ZERO)
    if not (
        all(s in (t, power(t, TWO)) or type(s) is sp.Abs for s in terms) and any(_square(piece, t) for piece in found)
    ):
        for statistic in [s for s in terms if type(s) is sp.log]:
            take(statistic.args[0], terms.pop(statistic))
        constant.append(exp(offset))
        varying, offset = assemble(terms), ZERO
    powers = {base: k for base, k in powers.items() if not is_zero(k)}
    return LogLinear(t, mul(*constant), powers, varying, terms, offset)


def _parts(base: Expr, k: Expr, facts: Facts) -> list[tuple[Expr, Expr]]:
    """The base as a product of simpler powers, as far as the exponent `k` allows."""
    if type(base) in (sp.Abs, sp.log):
        return [(spread(base, facts), ONE)]
    if not (base.is_Add or base.is_Mul or base.is_Pow):
        return [(base, ONE)]
    if not k.is_Integer:
        return [(base, ONE)] if facts.is_integer(k) and not facts.nonnegative(base) else positive_parts(base, facts)
    if not base.is_Add:
        return [base_exponent(factor) for factor in factors(base)]
    joined = together(base)
    if joined != base and not (k is ONE and _has_denominator(joined)):
        return [base_exponent(factor) for factor in factors(joined)]
    if facts.sign(base) & NEGATIVE and not facts.sign(base) & POSITIVE:
        return [(MINUS_ONE, ONE), (orient_base(base, facts), ONE)]
    return [(base, ONE)]


def _has_denominator(e: Expr) -> bool:
    """A mixture's terms are not put over one denominator of special functions."""
    return any(b.is_Function and k.is_Number and k < 0 for b, k in map(base_exponent, factors(e)))


class Square(NamedTuple):
    """`scale · (t - centre)² + rest`."""

    scale: Expr
    centre: Expr
    rest: Expr


def complete_square(e: Expr, t: Expr, facts: Facts) -> Square | None:
    """Squares are merged by Lagrange's identity, which leaves a rest that is plainly a sum of squares."""
    squares, others = [], []
    for piece in pieces(e, t):
        if t in free(piece) and (square := _square(piece, t)):
            squares.append(square)
        else:
            others.append(piece)
    found = degrees(add(*others), t)
    if found is None or max(found, default=0) > 2:
        return None
    if 2 in found:
        squares.append((found[2], ONE, ZERO))
    scale = add(*[mul(w, power(a, TWO)) for w, a, _ in squares])
    if is_zero(scale):
        return None
    pull = neg(add(*[mul(w, a, b) for w, a, b in squares]))
    rest = [found.get(0, ZERO)]
    for (v, a, b), (w, c, d) in combinations(squares, 2):
        gap = orient_base(expand(sub(mul(a, d), mul(c, b))), facts)
        rest.append(mul(shortest(div(mul(v, w), scale), facts), power(gap, TWO)))
    slope = found.get(1, ZERO)
    rest += [
        mul(slope, shortest(div(pull, scale), facts)),
        mul(
            HALF * HALF,
            div(power(slope, TWO), neg(scale)) if looks_negative(scale) else neg(div(power(slope, TWO), scale)),
        ),
    ]
    centre = ratio(sub(pull, mul(HALF, slope)), scale, facts)
    if slope is not ZERO and pull is not ZERO:
        centre = min((add(ratio(pull, scale, facts), ratio(mul(-HALF, slope), scale, facts)), centre), key=size)
    return Square(scale, centre, add(*rest))


def ratio(top: Expr, bottom: Expr, facts: Facts) -> Expr:
    """A quotient of sums, in the shorter of its given and its reduced form."""
    if not facts.sign(bottom) & POSITIVE:
        top, bottom = neg(top), neg(bottom)
    return shortest(div(top, bottom), facts)
