"""Formulas whose form changes along a variable."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import mul, neg, sub
from symbayes.algebra.constants import ZERO
from symbayes.algebra.conversion import indicator, piecewise
from symbayes.algebra.facts import Facts, cases
from symbayes.algebra.invert import bound_on
from symbayes.algebra.nodes import Cases, Expr, Indicator
from symbayes.algebra.relations import Relation, branches, less
from symbayes.algebra.substitute import rebuild, subs, swap
from symbayes.algebra.tidy import shortest, spread, tidy
from symbayes.algebra.trees import depends, free, walk
from symbayes.steps.step import Span


class Piece(NamedTuple):
    lo: Expr
    hi: Expr
    value: Expr


def switches(e: Expr, variables: Collection[Expr]) -> Iterator[Expr]:
    """The expressions on whose signs the form of `e` turns."""
    for part in (part for part in walk(e) if depends(part, variables)):
        if isinstance(part, (sp.Abs, sp.sign, Indicator)):
            yield part.args[0]
        elif isinstance(part, (sp.Max, sp.Min)):
            yield sub(*sorted(part.args, key=lambda a: not depends(a, variables))[:2])


def at_point(e: Expr, t: Expr, point: Expr) -> Expr:
    """The indicators go first, since what they switch off may have no value there."""
    return subs(swap(e, {s: subs(s, {t: point}) for s in walk(e) if type(s) is Indicator}), {t: point})


def off_points(e: Expr, t: Expr) -> Expr:
    """What `e` is for almost every `t`."""
    found = (s for s in walk(e) if type(s) is Indicator and type(neg(s.args[0])) is sp.Abs)
    return swap(e, {s: ZERO for s in found if t in free(s)})


def in_pieces(e: Expr, span: Span, facts: Facts) -> list[Piece] | None:
    """Its form on each stretch of a continuous range, if the points where that changes are in a known order."""
    t, lo, hi = span[:3]
    inside = facts.given(span.constraints)
    e = spread(e, inside)
    for switch in switches(e, [t]):
        bound = bound_on(Relation(switch), t, inside)
        if bound is None or not (facts.at_most(lo, bound[0]) and facts.at_most(bound[0], hi)):
            continue
        cut, signs = shortest(bound[0], facts), (neg(switch), switch) if bound[1] else (switch, neg(switch))
        halves = [
            in_pieces(spread(e, facts.given([Relation(sign)])), Span(t, a, b, False), facts) if a != b else []
            for a, b, sign in ((lo, cut, signs[0]), (cut, hi, signs[1]))
        ]
        return None if halves[0] is None or halves[1] is None else _joined(halves[0], halves[1])
    return None if any(switches(e, [t])) else [Piece(lo, hi, tidy(e, inside))]


def _joined(before: list[Piece], after: list[Piece]) -> list[Piece]:
    if before and after and before[-1].value == after[0].value:
        return [*before[:-1], after[0]._replace(lo=before[-1].lo), *after[1:]]
    return before + after


def as_cases(found: Sequence[Piece], t: Expr) -> Expr:
    return cases([(piece.value, [less(t, piece.hi)]) for piece in found[:-1]], found[-1].value, Facts())


def with_indicators(e: Expr) -> Expr:
    """Cases as a sum, which can be integrated."""
    if type(e) is not Cases:
        return rebuild(e, with_indicators)
    return piecewise([(with_indicators(value), mul(*map(indicator, when))) for value, when in branches(e)])
