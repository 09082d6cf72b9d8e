"""Credible intervals."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symbayes.algebra.build import HALF, ONE, TWO, ZERO, add, call, mul, neg, node, sub, subs, unfold, walk
from symbayes.algebra.build import replace
from symbayes.algebra.facts import between, less
from symbayes.algebra.invert import invert
from symbayes.algebra.nodes import Expr, Indicator, PhiInverse, Quantile, StudentQuantile
from symbayes.algebra.tidy import spread, tidy
from symbayes.calculus.problem import Problem
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.questions.expectation import average, meaning_of, unknowns_in
from symbayes.questions.posterior import conditionals
from symbayes.questions.statement import state_model
from symbayes.questions.density import quantity
from symbayes.questions.transform import transformed
from symbayes.questions.work import Work
from symbayes.steps.shown import at, term
from symbayes.steps.step import Bracket, Definition, Pair, say


def tail_share(work: Work, level: Any) -> tuple[Expr, Expr]:
    """The level, and the probability of each tail."""
    level = work.take(level)
    if level.is_Number and not 0 < level < 1:
        raise ModelError(f"the level is a probability between 0 and 1, such as 0.95, not {level}")
    return level, mul(HALF, sub(ONE, level))


def quantile(cdf: Expr, c: Expr, lo: Expr, hi: Expr, q: Expr, discrete: bool) -> Expr:
    return node(Quantile, cdf, node(sp.Tuple, c, lo, hi), q, sp.Integer(discrete))


def interval(work: Work, given: Any = None, *, level: Any = 0.95) -> Answer:
    g, (level, tail) = quantity(work, given), tail_share(work, level)
    state_model(work)
    work.assume(between(ZERO, level, ONE), "Take {}.")
    wanted, c, shares = unknowns_in(work, g), work.fresh(["c", "q"]), (tail, sub(ONE, tail))
    meaning, discrete = meaning_of(work, wanted), work.facts.is_integer(g)
    below = term("P", [(less(g, c, False),)], meaning.data, meaning.average(call(Indicator, sub(c, g))))
    work.numerically = Answer(tuple(quantile(below, c, -sp.oo, sp.oo, q, discrete) for q in shares), numerical=True)
    found = conditionals(work, wanted)
    one = found[0] if g in wanted else transformed(work, found, g, work.fresh(["u", "w"]))
    t, lo, hi, _ = one.span
    work.heading("Credible interval")
    work.extra.append(c)
    work.facts = work.facts.given(between(lo, c, hi, not discrete), [c] if discrete else [])
    cdf, _ = average(work, [one], ONE, below, "the interval does not exist", [less(t, c, False)], reason="total over the event")
    inverse = None if discrete else invert(cdf, c, q := sp.Symbol("q'"), work.facts)
    if inverse is None:
        ends = [quantile(cdf, c, lo, hi, share, discrete) for share in shares]
        verb = "first reaches" if discrete else "equals"
        work.aside(f"Write {{}} for the {{}} at which this {verb} {{}}.", quantile(cdf, c, lo, hi, q := sp.Symbol("q"), discrete), c, q)
        work.items.append(Bracket(g, *ends, level, discrete))
        return Answer(tuple(ends))
    ends = [_symmetric(spread(subs(inverse.value, {q: share}), work.facts)) for share in shares]
    work.say("Leave {} in each tail, and solve for {}.", tail, c)
    for end, share in zip(ends, shares):
        work.chain(term("P", [(less(g, end, False),)], meaning.data, at(below, {c: end}))).equals(share)
    work.items.append(Bracket(g, *ends, level))
    return Answer(tuple(ends))


def _symmetric(e: Expr) -> Expr:
    """A lower quantile of a symmetric distribution is minus the upper one."""
    lower = [f for f in walk(e) if type(f) in (PhiInverse, StudentQuantile) and f.args[0].is_Number and f.args[0] < HALF]
    return replace(e, {f: neg(call(type(f), sub(ONE, f.args[0]), *f.args[1:])) for f in lower})
