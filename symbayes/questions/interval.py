"""Credible intervals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import sympy as sp

from symbayes.algebra.build import add, call, mul, neg, sub
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, ZERO
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import Facts, cases
from symbayes.algebra.invert import Solution, bound_on, invert
from symbayes.algebra.limits import limit
from symbayes.algebra.nodes import Cases, Expr, Kind, Name, PhiInverse, Quantile, StudentQuantile
from symbayes.algebra.polynomial import factor
from symbayes.algebra.relations import NEGATIVE, POSITIVE, Relation, between, branches, holds, less
from symbayes.algebra.substitute import subs, swap
from symbayes.algebra.tidy import log_of, spread
from symbayes.algebra.trees import depends, free, node, size, walk
from symbayes.calculus.maximise import Peak, Place, maximise
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.numeric.optimise import Densest
from symbayes.probability.condition import kernel_of
from symbayes.probability.draft import Draft, Stuck
from symbayes.probability.events import chance_below
from symbayes.probability.measure import Factor, Measure
from symbayes.questions.asking import Question, densities_only, scalars_only
from symbayes.questions.posterior import posterior_of
from symbayes.questions.statement import state_model
from symbayes.steps.display import Term, at, plus, times
from symbayes.steps.step import Bracket, Pair, Rule, Span, say

LONGEST_SEARCHED = 60  # distribution function in which one root is looked for inside the search for another


@dataclass(frozen=True)
class DistributionFunction:
    density: Factor
    below: Factor  # P(g ≤ c)
    c: Expr

    def at(self, end: Expr) -> Expr:
        return at(self.below.name, {self.c: end})

    def probability(self, event: Pair | Span, meaning: Expr) -> Term:
        return self.below.name.denoting(meaning, args=(event,))


def read_level(q: Question, given: Formula) -> tuple[Expr, Expr]:
    """The level, and the probability of each tail."""
    level = q.read(given)
    if level.is_Number and not 0 < level < 1:
        raise ModelError(f"the level is a probability between 0 and 1, such as 0.95, not {level}")
    return level, mul(HALF, sub(ONE, level))


def _quantile(cdf: Expr, span: Span, share: Expr) -> Expr:
    return node(Quantile, cdf, node(sp.Tuple, *span[:3]), share, sp.Integer(span.discrete))


def _distribution_function(
    q: Question, g: Expr, level: Expr, answer: Callable[[Expr, Measure], Answer | None]
) -> DistributionFunction:
    """`answer` is the question's definition."""
    scalars_only(g)
    state_model(q)
    q.require(between(ZERO, level, ONE), "Take {}.")
    c = q.setting.fresh("c", "z")
    q.define_by(q.setting.unknowns_in(g), partial(answer, c))
    found = posterior_of(q, g, q.setting.fresh("u", "w"))
    q.heading("Credible interval")
    below = chance_below(q.setting, found, c, g)
    if law := found.factors[0].law:
        rule = Rule(f"the {law.family.noun} distribution function")
        q.quote(replace(below, value=below.value.formula), below.value.name, rule)
    return DistributionFunction(found.factors[0], below.value if law else q.keep(below), c)


def quantile_function(q: Draft, cdf: Expr, span: Span) -> Callable[[Expr], Expr]:
    """A formula where the distribution function can be undone, else a named root."""
    y = sp.Dummy("y")
    if span.atoms:
        raise Stuck(say("a quantile of a distribution function with a jump"))
    if not span.discrete and (found := _undone(cdf, span.variable, y, q.facts)):
        return lambda share: _symmetric(spread(_at_level(found.value, y, share, q.facts), q.facts))
    root, letter = partial(_quantile, cdf, span), q.setting.fresh("q", "w")
    verb = "first reaches" if span.discrete else "equals"
    q.aside("Write {} for the {} at which this {} {}.", root(letter), span.variable, verb, letter)
    return root


def _at_level(e: Expr, y: Expr, share: Expr, facts: Facts) -> Expr:
    """The cases are settled first, since another's formula may have no value at this level."""
    if type(e) is Cases:
        e = cases([(value, [r.map({y: share}) for r in when]) for value, when in branches(e)], ZERO, facts)
    return subs(e, {y: share})


def _undone(cdf: Expr, c: Expr, y: Expr, facts: Facts) -> Solution | None:
    """As it stands, or by its upper tail, which may factor."""
    if type(cdf) is Cases:
        return _undone_by_cases(cdf, c, y, facts)
    return invert(cdf, c, y, facts) or invert(factor(sub(ONE, cdf)), c, sub(ONE, y), facts)


def _undone_by_cases(cdf: Expr, c: Expr, y: Expr, facts: Facts) -> Solution | None:
    """Each case of c < end becomes one of y up to the value there."""
    found = []
    for value, when in branches(cdf):
        end = when and bound_on(when[0], c, facts)
        inverse = _undone(value, c, y, facts.given(when)) if len(when) < 2 and c in free(value) else None
        top = end and limit(value, c, end[0], -1, facts.given(when))
        if inverse is None or when and (not end or end[1] or top is None):
            return None
        found.append((inverse.value, [less(y, top, False)] if when else []))
        facts = facts.given(Relation(neg(r.expr)) for r in when)
    return Solution(cases(found, ZERO, facts), True)


def _symmetric(e: Expr) -> Expr:
    """A lower quantile of a symmetric distribution is minus the upper one."""
    lower = [
        f for f in walk(e) if type(f) in (PhiInverse, StudentQuantile) and f.args[0].is_Number and f.args[0] < HALF
    ]
    return swap(e, {f: neg(call(type(f), sub(ONE, f.args[0]), *f.args[1:])) for f in lower})


def equal_tailed(q: Question, given: Formula | None, probability: Formula) -> Answer:
    g, (level, tail) = q.quantity(given), read_level(q, probability)
    cdf = _distribution_function(
        q,
        g,
        level,
        lambda c, joint: Answer(
            quantiles_by_definition(g, tail, q.facts, c, joint), whole=(q.facts.is_integer(g),) * 2
        ),
    )
    shares, discrete = (tail, sub(ONE, tail)), cdf.density.span.discrete
    lo, hi = map(quantile_function(q, cdf.below.formula, cdf.density.span._replace(variable=cdf.c)), shares)
    q.say("Leave {} in each tail" + ("." if discrete else ":"), tail)
    for end, share in () if discrete else zip((lo, hi), shares):
        q.chain(cdf.probability(Pair(g, "≤", end), cdf.at(end))).equals(share)
    q.items.append(Bracket(g, lo, hi, level, discrete))
    return Answer((lo, hi), whole=(discrete,) * 2)


def quantiles_by_definition(g: Expr, tail: Expr, facts: Facts, c: Expr, joint: Measure) -> tuple[Expr, Expr]:
    """Each end is found from its own tail, where 1 minus the other would cancel."""
    own = [s for s in joint.spans if s.variable == g and not depends(sp.Tuple(s.lo, s.hi), joint.variables)]
    lo, hi = (own[0].lo, own[0].hi) if own else (ZERO if facts.nonnegative(g) else -sp.oo, sp.oo)
    span = Span(c, lo, hi, facts.is_integer(g))
    below, above = (joint.average(holds([r])) for r in (less(g, c, False), less(c, g)))
    return _quantile(below, span, tail), _quantile(times(MINUS_ONE, above), span, neg(tail))


def highest_density(q: Question, given: Formula | None, probability: Formula) -> Answer:
    """The shortest interval of a unimodal density has the same density at both ends, or stops at an end of the range."""
    g, (level, tail) = q.quantity(given), read_level(q, probability)
    densities_only(q.joint, g)
    if q.facts.is_integer(g):
        raise ModelError("a highest-density interval is of a continuous quantity; use `interval`")

    def densest(_: Expr, joint: Measure) -> Answer | None:
        kernel = node(sp.log, joint.density([g], normalise=False))
        return Answer(Densest(kernel, joint.density([g]), g, q.support_of([g]), level)) if q.joint.variable(g) else None

    cdf = _distribution_function(q, g, level, densest)
    t, lo, hi = cdf.density.span[:3]
    (peak,) = maximise(log_of(cdf.density.formula, q.facts), [t], between(lo, t, hi), q.facts, lambda _, e: e, False)
    if peak.estimate is None and not peak.missing:
        raise Stuck(say("the mode of {}, so it is not known to have just one", cdf.density.name))
    q.assume(peak.conditions, "The density has a single peak if {}.")
    inverse = quantile_function(q, cdf.below.formula, cdf.density.span._replace(variable=cdf.c))
    lower = _share_below(q, cdf.density, peak, inverse, level, tail)
    start, stop = (
        lo if lower is ZERO else inverse(lower),
        hi if add(lower, level) is ONE else inverse(add(lower, level)),
    )
    inside = plus(cdf.at(stop), ZERO if start == lo else times(MINUS_ONE, cdf.at(start)))
    q.chain(cdf.probability(Span(g, start, stop, False), inside)).equals(level)
    q.items.append(Bracket(g, start, stop, level))
    return Answer((start, stop))


def _share_below(
    q: Question, density: Factor, peak: Peak, inverse: Callable[[Expr], Expr], level: Expr, tail: Expr
) -> Expr:
    """The probability below the shortest interval."""
    t = density.span.variable
    if density.law and density.law.family.symmetric:
        q.aside("The density is symmetric with one peak, so the shortest interval has equal tails.")
        return tail
    if peak.place is Place.FLAT:
        q.aside("The density is constant, so any interval of this length will do; take the one with equal tails.")
        return tail
    if (falls := q.facts.given(density.span.constraints).sign(diff(peak.objective, t))) in (POSITIVE, NEGATIVE):
        q.aside("The density is monotone, so the shortest interval reaches the end where it is highest.")
        return ZERO if falls == NEGATIVE else sub(ONE, level)
    if peak.estimate is None or peak.place is Place.CLIPPED:
        raise Stuck(say("the shortest interval, since the peak of {} may be at an end", density.name))
    if q.definition and size(inverse(tail)) > LONGEST_SEARCHED and inverse(tail).has(Quantile):
        raise Stuck(say("the ends of the shortest interval"))
    share, height = q.setting.fresh("q", "w"), log_of(kernel_of(density.formula, [t], q.facts), q.facts)
    gap = sub(*[subs(height, {t: inverse(below)}) for below in (share, add(share, level))])
    lower = Name(share.name + "_0", _quantile(gap, Span(share, ZERO, sub(ONE, level), False), ZERO), Kind.DESCRIBED)
    q.aside(
        "Let {} be the probability below the interval: the one that makes the density equal at both ends. "
        "It has no formula, and is found by bisection.", lower,
    )  # fmt: skip
    return lower
