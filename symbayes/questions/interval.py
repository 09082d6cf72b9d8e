"""Credible intervals."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp

from symbayes.algebra.build import (
    HALF,
    MINUS_ONE,
    ONE,
    ZERO,
    add,
    call,
    depends,
    mul,
    neg,
    node,
    replace,
    sub,
    subs,
    walk,
)
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import NEGATIVE, POSITIVE, Facts, Relation, between, holds, less
from symbayes.algebra.invert import invert
from symbayes.algebra.nodes import Expr, Indicator, Name, PhiInverse, Quantile, StudentQuantile
from symbayes.algebra.tidy import log_of, spread
from symbayes.calculus.maximise import maximise
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.numeric.optimise import Densest
from symbayes.questions.bayes import Meaning
from symbayes.questions.density import posterior_of, quantity
from symbayes.questions.expectation import average, define, meaning_of, unknowns_in
from symbayes.questions.posterior import Conditional, kernel_of
from symbayes.questions.statement import state_model
from symbayes.questions.work import Stuck, Work, scalars_only
from symbayes.steps.shown import Term, at, plus, term, times
from symbayes.steps.step import Bracket, Pair, Span, say

SYMMETRIC = ("Normal", "StudentT", "Cauchy", "Laplace")


def tail_share(work: Work, level: Any) -> tuple[Expr, Expr]:
    """The level, and the probability of each tail."""
    level = work.take(level)
    if level.is_Number and not 0 < level < 1:
        raise ModelError(f"the level is a probability between 0 and 1, such as 0.95, not {level}")
    return level, mul(HALF, sub(ONE, level))


def quantile(cdf: Expr, c: Expr, lo: Expr, hi: Expr, q: Expr, discrete: bool) -> Expr:
    return node(Quantile, cdf, node(sp.Tuple, c, lo, hi), q, sp.Integer(discrete))


def _distribution_function(
    work: Work, g: Expr, level: Expr, answer: Callable[[Expr, Meaning], Answer] | None
) -> tuple[Conditional, Term, Expr, Expr]:
    """The posterior of `g`; the name and the formula of P(g ≤ c); and c. `answer` is the question's definition."""
    scalars_only(g)
    work.assume(between(ZERO, level, ONE), "Take {}.")
    c, discrete = work.fresh(["c", "z"]), work.facts.is_integer(g)
    meaning = meaning_of(work, unknowns_in(work, g))
    below = term("P", [Pair(g, "≤", c)], meaning.data, meaning.average(call(Indicator, sub(c, g))))
    if answer:
        define(work, unknowns_in(work, g), partial(answer, c))
    one = posterior_of(work, g, work.fresh(["u", "w"]))
    t, lo, hi, _ = one.span
    work.heading("Credible interval")
    work.extra.append(c)
    work.facts = work.facts.given(between(lo, c, hi, not discrete), [c] if discrete else [])
    cdf, _ = average(
        work, [one], ONE, below, "the interval does not exist", [less(t, c, False)], reason="total over the event"
    )
    return one, below, cdf, c


def _inverse(work: Work, cdf: Expr, c: Expr, lo: Expr, hi: Expr) -> Callable[[Expr], Expr]:
    """The quantile function: a formula where the distribution function can be undone, else a named root."""
    q, discrete = sp.Dummy("q"), work.facts.is_integer(c)
    found = None if discrete else invert(cdf, c, q, work.facts)
    if found is None:
        verb = "first reaches" if discrete else "equals"
        work.aside(
            f"Write {{}} for the {{}} at which this {verb} {{}}.",
            quantile(cdf, c, lo, hi, letter := work.fresh(["q", "w"]), discrete),
            c,
            letter,
        )
        return lambda share: quantile(cdf, c, lo, hi, share, discrete)
    return lambda share: _symmetric(spread(subs(found.value, {q: share}), work.facts))


def interval(work: Work, given: Any = None, *, level: Any = 0.95) -> Answer:
    g, (level, tail) = quantity(work, given), tail_share(work, level)
    state_model(work)
    shares = tail, sub(ONE, tail)
    one, below, cdf, c = _distribution_function(work, g, level, partial(_equal_tails, g, tail, work.facts))
    ends = list(map(_inverse(work, cdf, c, one.span.lo, one.span.hi), shares))
    work.say("Leave {} in each tail" + ("." if one.span.discrete else ":"), tail)
    for end, share in () if one.span.discrete else zip(ends, shares):
        work.chain(term("P", [Pair(g, "≤", end)], below.label.given, at(below, {c: end}))).equals(share)
    work.items.append(Bracket(g, ends[0], ends[1], level, one.span.discrete))
    return Answer(tuple(ends), whole=(one.span.discrete,) * 2)


def _equal_tails(g: Expr, tail: Expr, facts: Facts, c: Expr, meaning: Meaning) -> Answer:
    """Each end is found from its own tail, where 1 minus the other would cancel."""
    discrete, own = (
        facts.is_integer(g),
        [
            s
            for s in meaning.spans
            if s.variable == g and not any(depends(e, [x.variable for x in meaning.spans]) for e in (s.lo, s.hi))
        ],
    )
    lo, hi = (own[0].lo, own[0].hi) if own else (ZERO if facts.nonnegative(g) else -sp.oo, sp.oo)
    below, above = (meaning.average(holds([r])) for r in (less(g, c, False), less(c, g)))
    ends = quantile(below, c, lo, hi, tail, discrete), quantile(times(MINUS_ONE, above), c, lo, hi, neg(tail), discrete)
    return Answer(ends, whole=(discrete,) * 2)


def _densest(t: Expr, level: Expr, constraints: tuple[Relation, ...], _: Expr, meaning: Meaning) -> Answer:
    kernel = meaning.posterior([t], normalise=False)
    return Answer(Densest(node(sp.log, kernel), meaning.posterior([t]), t, constraints, level))


def _symmetric(e: Expr) -> Expr:
    """A lower quantile of a symmetric distribution is minus the upper one."""
    lower = [
        f for f in walk(e) if type(f) in (PhiInverse, StudentQuantile) and f.args[0].is_Number and f.args[0] < HALF
    ]
    return replace(e, {f: neg(call(type(f), sub(ONE, f.args[0]), *f.args[1:])) for f in lower})


def hdi(work: Work, given: Any = None, *, level: Any = 0.95) -> Answer:
    """The shortest interval of a unimodal density has the same density at both ends, or stops at an end of the range."""
    g, (level, tail) = quantity(work, given), tail_share(work, level)
    if work.facts.is_integer(g):
        raise ModelError("a highest-density interval is of a continuous quantity; use `interval`")
    state_model(work)
    variable = work.joint.variable(g)
    own = tuple(r for r in (variable.constraints if variable else ()) if not depends(r.expr, work.unknowns - {g}))
    one, below, cdf, c = _distribution_function(work, g, level, partial(_densest, g, level, own) if variable else None)
    t, lo, hi, _ = one.span
    (peak,) = maximise(log_of(one.density, work.facts), [t], between(lo, t, hi), work.facts, lambda _, e: e, False)
    if peak.estimate is None and not peak.missing:
        raise Stuck(say("the mode of {}, so it is not known to have just one", one.head))
    work.assume(peak.conditions, "The density has a single peak if {}.")
    inverse = _inverse(work, cdf, c, lo, hi)
    share = work.fresh(["q", "w"])
    if one.law and one.law.family.name in SYMMETRIC:
        work.aside("The density is symmetric with one peak, so the shortest interval has equal tails.")
        lower = tail
    elif peak.kind == "flat":
        work.aside("The density is constant, so any interval of this length will do; take the one with equal tails.")
        lower = tail
    elif (falls := work.facts.given(between(lo, t, hi)).sign(diff(log_of(one.density, work.facts), t))) in (
        POSITIVE,
        NEGATIVE,
    ):
        work.aside("The density is monotone, so the shortest interval reaches the end where it is highest.")
        lower = ZERO if falls == NEGATIVE else sub(ONE, level)
    elif peak.estimate is None or peak.kind == "clipped":
        raise Stuck(say("the shortest interval, since the peak of {} may be at an end", one.head))
    else:
        gap = sub(
            *[
                subs(log_of(kernel_of(one.density, [t], work), work.facts), {t: inverse(q)})
                for q in (share, add(share, level))
            ]
        )
        lower = Name(share.name + "_0", quantile(gap, share, ZERO, sub(ONE, level), ZERO, False), "described")
        work.aside(
            "Let {} be the probability below the interval: the one that makes the density equal at both ends. It has no formula, and is found by bisection.",
            lower,
        )
    ends = [lo if lower is ZERO else inverse(lower), hi if add(lower, level) is ONE else inverse(add(lower, level))]
    between_ends = plus(*[times(side, at(below, {c: end})) for side, end in zip((ONE, -ONE), ends[::-1]) if end != lo])
    work.chain(term("P", [Span(g, ends[0], ends[1], False)], below.label.given, between_ends)).equals(level)
    work.items.append(Bracket(g, ends[0], ends[1], level))
    return Answer(tuple(ends))
