"""Maxima, one variable at a time, each with the reason that it is the global one."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from symbayes.algebra.build import add, call, div, exp, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import INFINITE, ONE, TWO, ZERO
from symbayes.algebra.conversion import indicator, piecewise
from symbayes.algebra.differentiate import NotDifferentiable, diff
from symbayes.algebra.facts import Facts, cases
from symbayes.algebra.invert import invert
from symbayes.algebra.limits import limit
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Cases, Expr, Name, Stretch
from symbayes.algebra.polynomial import collect, expand, factor, is_zero, linear, together
from symbayes.algebra.relations import (
    NEGATIVE,
    NONNEGATIVE,
    NONZERO,
    NULL,
    POSITIVE,
    Relation,
    between,
    branches,
    holds,
    less,
    opposite,
)
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import reduce_relation, shortest, spread, tidy
from symbayes.algebra.trees import base_exponent, depends, factors, free, node, walk
from symbayes.calculus import vectors
from symbayes.calculus.eliminate import region
from symbayes.calculus.log_linear import pieces, ratio
from symbayes.calculus.problem import Problem
from symbayes.calculus.series import is_short
from symbayes.distributions.family import Distribution, Summary
from symbayes.steps.display import term
from symbayes.steps.outcome import Diverges, undecided
from symbayes.steps.step import Pair, Text, say


class Place(enum.Enum):
    """Where a maximum is."""

    ROOT = enum.auto()  # of the derivative
    END = enum.auto()
    CLIPPED = enum.auto()  # at a root or an end, as the case may be
    FLAT = enum.auto()  # anywhere in the range
    INTEGER = enum.auto()


@dataclass(frozen=True)
class Peak:
    """Where `objective` is largest in `t`, for given values of the variables that come later.

    `estimate` is None if no formula was found, and `missing` says why there is no maximum, if there is none.
    """

    t: Expr
    objective: Expr
    lo: Expr
    hi: Expr
    score: Expr | None = None
    estimate: Expr | None = None
    place: Place = Place.ROOT
    reason: Text = say("")
    conditions: tuple[Relation, ...] = ()
    missing: Text | None = None
    head: str = "g"  # the objective's letter
    law: Distribution | None = None  # of a vector or a matrix, the one whose log kernel the objective is


def maximise(
    objective: Expr, variables: Sequence[Expr], constraints: Sequence[Relation], facts: Facts,
    name: Callable[[Expr, Expr], Expr], interior: bool, head: str = "g",
) -> list[Peak]:  # fmt: skip
    """Profile the variables out. Unless all went well, the last peak has no estimate."""
    longest: list[Peak] = []
    for t in variables:
        others = [v for v in variables if v != t]
        lo, hi, rest, unsolved = region(t, constraints, facts, facts.is_integer(t))
        peak = Peak(t, objective, lo, hi, head=head)
        with contextlib.suppress(NotDifferentiable):
            within = Facts().given(between(lo, t, hi))
            holes = [r.expr for r in constraints if r.sign == NONZERO and t in free(r.expr) and not within.decide(r)]
            peak = (
                peak if unsolved else _around(peak, holes, facts, interior) if holes else _peak(peak, facts, interior)
            )
        if any(depends(c.expr, others) for c in peak.conditions) or (peak.place is Place.FLAT and others):
            peak = replace(peak, estimate=None, conditions=())
        found = [peak]
        if peak.estimate is not None and others:
            value = peak.estimate if depends(peak.estimate, others) else name(t, peak.estimate)
            known = facts.given(peak.conditions)
            try:
                found += maximise(_profile(objective, t, value, known), others, rest, known, name, interior, head)
            except ZeroDivisionError:
                continue
        if found[-1].estimate is not None or found[-1].missing:
            return found
        longest = max(longest, found, key=len)
        if len(variables) > 4 and len(found) > 1:
            break
    return longest or [Peak(variables[0], objective, -sp.oo, sp.oo)]


def _profile(objective: Expr, t: Expr, value: Expr, facts: Facts) -> Expr:
    return add(*[
        tidy(subs(piece, {t: value}), facts) if t in free(piece) else piece for piece in pieces(objective, t)
    ])  # fmt: skip


def _peak(peak: Peak, facts: Facts, interior: bool) -> Peak:
    t, lo, hi = peak.t, peak.lo, peak.hi
    if shape(t):
        return _of_vector(peak, facts)
    if facts.is_integer(t):
        return _on_integers(peak, facts)
    inside = facts.given(between(lo, t, hi))
    objective = spread(peak.objective, inside)
    if corners := [e for e in walk(objective) if type(e) is sp.Abs and t in free(e)]:
        return _with_corner(peak, objective, corners[0], facts, interior)
    score = diff(objective, t)
    peak = replace(peak, score=score)
    if is_zero(score):
        reason = say("It is the same for every {} in this range, so each of them is a maximum.", t)
        return replace(peak, estimate=node(Stretch, lo, hi), place=Place.FLAT, reason=reason)
    for product in (together(score), factor(score)):
        sign, crossing = _crossing(product, t, inside)
        if crossing is ONE and sign != NONZERO:
            at_end = _at_end(peak, sign == POSITIVE, inside)
            flat = [f for f in factors(product) if t not in free(f) and facts.sign(f) & NULL]  # where it is 0
            steep = [Relation(f if facts.nonnegative(f) else neg(f)) for f in flat]
            return replace(at_end, conditions=(*at_end.conditions, *steep))
        if crossing is not None and sign != NONZERO:
            found = _at_root(peak, crossing if sign == POSITIVE else neg(crossing), product, inside, facts, interior)
            if found:
                return found
    return peak


def _around(peak: Peak, holes: list[Expr], facts: Facts, interior: bool) -> Peak:
    """Where a point inside the range is left out, take the better of the maxima on its two sides."""
    line = linear(holes[0], peak.t) if len(holes) == 1 else None
    if line is None or not all(map(facts.decide, between(peak.lo, hole := neg(div(line[1], line[0])), peak.hi))):
        return peak
    left, right = (_peak(side, facts, interior) for side in (replace(peak, hi=hole), replace(peak, lo=hole)))
    if left.estimate is None or right.estimate is None or {left.place, right.place} != {Place.ROOT}:
        return replace(peak, missing=left.missing if left.missing and right.missing else None)
    conditions = undecided([*left.conditions, *right.conditions], facts)
    if isinstance(conditions, Diverges):
        return peak
    reason = say(
        "It has one peak on each side of {}, at a root of the derivative; take the higher.", Pair(peak.t, "=", hole)
    )
    roots = [Name(f"{peak.t.name}_{k}", side.estimate) for k, side in enumerate((left, right), 1)]
    first, second = (term(peak.head, [root], (), subs(peak.objective, {peak.t: root})) for root in roots)
    estimate = node(Cases, roots[0], holds([less(second, first, False)]), roots[1])
    return replace(
        peak, score=right.score, estimate=estimate, place=Place.CLIPPED, reason=reason, conditions=conditions
    )


def _of_vector(peak: Peak, facts: Facts) -> Peak:
    """The objective is the logarithm of a family's kernel, which is largest at the family's mode."""
    problem = Problem(exp(peak.objective), peak.t, peak.lo, peak.hi, facts)
    found = None if peak.t.is_Indexed else vectors.read_kernel(problem)
    if found is None:
        return peak
    estimate, needs = found.law.family.summaries[Summary.MODE](**found.law.letters())
    conditions = undecided([*found.needs, *needs], facts)
    if isinstance(conditions, Diverges):
        return replace(peak, missing=conditions.reason)
    reason = say(f"This is the logarithm of {found.law.family.spoken} kernel, which is largest at its mode.")
    return replace(peak, estimate=estimate, reason=reason, conditions=conditions, law=found.law)


def _crossing(product: Expr, t: Expr, facts: Facts) -> tuple[int, Expr | None]:
    """The sign of all the factors but one, and that one; it is None if there are several."""
    sign, open_factors = POSITIVE, []
    for part in factors(product):
        known = facts.sign(part) & NONZERO
        if known == NONZERO:
            open_factors.append(part)
        elif known == NEGATIVE:
            sign = opposite(sign)
    if len(open_factors) > 1 or any(base_exponent(part)[1] is not ONE for part in open_factors):
        return sign, None
    return sign, mul(*open_factors)


def _at_end(peak: Peak, rising: bool, facts: Facts) -> Peak:
    t, end, way = peak.t, peak.hi if rising else peak.lo, "rises" if rising else "falls"
    top = limit(peak.objective, t, end, -1 if rising else 1, facts)
    if top is None and end not in INFINITE:
        return peak
    if top == sp.oo:
        return replace(peak, missing=say("it grows without bound as {}", Pair(t, "→", end)))
    if end in INFINITE:
        return replace(peak, missing=say("it keeps growing as {}", Pair(t, "→", end)))
    reason = say(
        f"So the function {way} with {{}}, and is largest at the {'upper' if rising else 'lower'} end of the range.", t
    )
    outside = facts.without(lambda r: t in free(r.expr))
    finite = [Relation(e.args[0]) for e in walk(top or ONE) if type(e) is sp.log and depends(e, free(end))]
    conditions = undecided(finite if free(end) else [], outside)
    if isinstance(conditions, Diverges):
        return peak
    return replace(peak, estimate=end, place=Place.END, reason=reason, conditions=conditions)


def _down_crossing(h: Expr, t: Expr, inside: Facts, lo: Expr, hi: Expr) -> tuple[Expr, list[Relation]] | None:
    """The only point at which `h` changes sign, from plus to minus, and the conditions for that."""
    found = dict(collect(h, t))
    c = found.pop(ONE, ZERO)
    if len(found) == 1:
        ((statistic, b),) = found.items()
        inverse = invert(statistic, t, ratio(neg(c), b, inside), inside)
        if inverse is None or inverse.rising is None:
            return None
        return inverse.value, [Relation(neg(b) if inverse.rising else b), *inverse.needs]
    statistic = next((s for s in found if power(s, TWO) in found), None)
    if len(found) != 2 or statistic is None:
        return None
    a, b = found[power(statistic, TWO)], found[statistic]
    plain = invert(statistic, t, t, inside)
    if plain is None or not plain.rising or inside.sign(a) & NONZERO == NONZERO:
        return None
    ends = [limit(h, t, end, side, inside) for end, side in ((lo, 1), (hi, -1))]
    if inside.sign(a) & NULL and lo not in INFINITE and hi in INFINITE:
        ends[1] = a
    if None in ends:
        return None
    discriminant = shortest(sub(power(b, TWO), mul(sp.Integer(4), a, c)), inside)
    root = ratio(sub(neg(b), spread(sqrt(discriminant), inside)), mul(TWO, a), inside)
    needs = [Relation(e, NONNEGATIVE) for e in (ends[0], neg(ends[1]))]
    return subs(plain.value, {t: root}), [Relation(a if inside.nonnegative(a) else neg(a)), *needs]


def _pole(product: Expr, t: Expr, end: Expr) -> Expr:
    """The order of the score's pole at an end."""
    orders = [
        neg(k) for base, k in map(base_exponent, factors(product))
        if k.is_Number and k < 0 and t in free(base) and not base.has(sp.log) and is_zero(expand(subs(base, {t: end})))
    ]  # fmt: skip
    return add(*orders)


def _may_gain_a_pole(product: Expr, t: Expr, end: Expr, facts: Facts) -> bool:
    """Whether, for some data, another denominator of the score is 0 at the end."""
    below = [base for base, k in map(base_exponent, factors(product)) if k.is_Number and k < 0 and not base.has(sp.log)]
    there = [expand(subs(base, {t: end})) for base in below if t in free(base)]
    return any(facts.sign(e) & NULL and not is_zero(e) for e in there)


def _at_root(peak: Peak, h: Expr, product: Expr, inside: Facts, facts: Facts, interior: bool) -> Peak | None:
    t, lo, hi = peak.t, peak.lo, peak.hi
    found = _down_crossing(h, t, inside, lo, hi)
    if found is None:
        return None
    conditions = undecided(found[1], facts)
    regular = [end for end in (lo, hi) if end not in INFINITE and _pole(product, t, end) is ZERO]
    sure = not isinstance(conditions, Diverges) and all(facts.nonnegative(r.expr) for r in conditions)
    if regular and not (sure or interior) and (by_cases := _by_cases(peak, h, found[0], regular, inside, facts)):
        return by_cases
    if isinstance(conditions, Diverges):
        ends = [
            (end, side) for end, side in ((lo, 1), (hi, -1)) if limit(peak.objective, t, end, side, inside) == sp.oo
        ]
        return replace(peak, missing=say("it grows without bound as {}", Pair(t, "→", ends[0][0]))) if ends else None
    known = facts.given(conditions)
    root = estimate = tidy(found[0], known)
    needs = list(conditions)
    for end, lower in ((lo, True), (hi, False)):
        if end in INFINITE:
            continue
        pole, gap = _pole(product, t, end), sub(root, end) if lower else sub(end, root)
        if known.nonnegative(neg(gap)):
            return _at_end(peak, not lower, inside)
        if interior or pole is not ZERO:
            may_touch = not interior and pole is ONE and not _may_gain_a_pole(product, t, end, known)
            needs.append(Relation(gap, NONNEGATIVE if may_touch else POSITIVE))
        elif not known.nonnegative(gap):
            estimate = call(sp.Max if lower else sp.Min, estimate, end)
    conditions = undecided(needs, facts)
    if isinstance(conditions, Diverges):
        return None
    reason = say("The derivative changes sign once, from positive to negative, so its root is the global maximum")
    if estimate != root:
        reason = say("{}; where the root is out of range, it is at the nearer end", reason)
    place = Place.ROOT if estimate == root else Place.CLIPPED
    return replace(peak, estimate=estimate, place=place, reason=say("{}.", reason), conditions=conditions)


def _by_cases(peak: Peak, h: Expr, root: Expr, regular: list[Expr], inside: Facts, facts: Facts) -> Peak | None:
    """`h`, which has the sign of the derivative, is monotone; its signs at the two ends say where the maximum is."""
    t, lo, hi = peak.t, peak.lo, peak.hi
    found = dict(collect(h, t))
    c = found.pop(ONE, ZERO)
    if len(found) != 1:
        return None
    ((statistic, b),), inwards = found.items(), {}
    for end, side in ((lo, 1), (hi, -1)):
        if (there := limit(statistic, t, end, side, inside)) is None:
            return None
        value = mul(sp.sign(there), b) if there in INFINITE else add(c, mul(b, there))
        inwards[end] = reduce_relation(Relation(mul(sp.Integer(side), value)), facts)
    heights = [limit(peak.objective, t, end, 1 if end == lo else -1, inside) for end in regular]
    conditions = undecided([r for end, r in inwards.items() if end not in regular], facts)
    if isinstance(conditions, Diverges) or any(height is None or height in INFINITE for height in heights):
        return None
    known = facts.given(conditions)
    at_an_end = regular[0]
    if len(regular) == 2:
        at_an_end = cases([(lo, [reduce_relation(less(heights[1], heights[0], False), known)])], hi, known)
    root = tidy(root, known.given(inwards.values()))
    rest = list(branches(at_an_end)) if type(at_an_end) is Cases else [(at_an_end, [])]
    estimate = cases([(root, [inwards[end] for end in regular]), *rest[:-1]], rest[-1][0], known)
    reason = say(
        "The derivative changes sign at most once. If that is from plus to minus inside the range, its root is the global maximum; otherwise an end is."
    )
    return replace(peak, estimate=estimate, place=Place.CLIPPED, reason=reason, conditions=conditions)


def _with_corner(peak: Peak, objective: Expr, corner: Expr, facts: Facts, interior: bool) -> Peak:
    """A concave function with a corner peaks on one side of it, or at it."""
    t, line = peak.t, linear(corner.args[0], peak.t)
    weight = collect(objective, t).get(corner)
    if line is None or weight is None or not facts.positive(neg(weight)) or interior:
        return peak
    middle = neg(div(line[1], line[0]))
    if not all(map(facts.decide, between(peak.lo, middle, peak.hi))) or facts.sign(line[0]) not in (POSITIVE, NEGATIVE):
        return peak
    halves = []
    for lo, hi in ((peak.lo, middle), (middle, peak.hi)):
        inside = facts.given(between(lo, t, hi))
        half = _peak(Peak(t, spread(objective, inside), lo, hi), facts, False)
        if half.estimate is None or half.score is None or not inside.nonnegative(neg(diff(half.score, t))):
            return peak
        halves.append(half)
    reason = say(
        "It is concave, with a corner at {}: it peaks at a root of the derivative on one side, or else at the corner.",
        middle,
    )
    estimate = add(*[half.estimate for half in halves], neg(middle))
    conditions = halves[0].conditions + halves[1].conditions
    return replace(peak, estimate=estimate, place=Place.CLIPPED, reason=reason, conditions=conditions)


def _on_integers(peak: Peak, facts: Facts) -> Peak:
    """Compare each value with the one before."""
    t, lo, hi = peak.t, peak.lo, peak.hi
    inside = facts.given([*between(lo, t, hi, False), *between(lo, t, sp.oo)])
    if is_short(lo, hi):
        values = {sp.Integer(k): tidy(exp(subs(peak.objective, {t: sp.Integer(k)})), facts) for k in range(lo, hi + 1)}
        best = [
            (k, mul(*[indicator(less(other, value, False)) for j, other in values.items() if j > k]))
            for k, value in values.items()
        ]
        return replace(
            peak, estimate=piecewise(best), place=Place.INTEGER, reason=say("Compare the values of {} one by one.", t)
        )
    try:
        sign = inside.sign(diff(peak.objective, t))
        if sign in (POSITIVE, NEGATIVE):
            return _at_end(peak, sign == POSITIVE, inside)
    except NotDifferentiable:
        pass
    step = tidy(exp(expand(sub(peak.objective, subs(peak.objective, {t: sub(t, ONE)})))), inside)
    sign, crossing = _crossing(factor(sub(step, ONE)), t, inside)
    line = linear(crossing if sign == POSITIVE else neg(crossing), t) if crossing else None
    conditions = undecided([Relation(neg(line[0]))], facts) if line else None
    if line is None or not isinstance(conditions, tuple):
        return peak
    root = ratio(neg(line[1]), line[0], facts)
    reason = say("Each term is {} times the one before, which is at least 1 just while {}.", step, less(t, root, False))
    estimate = facts.clip(call(sp.floor, root), lo, hi)
    return replace(peak, estimate=estimate, place=Place.INTEGER, reason=reason, conditions=conditions)
