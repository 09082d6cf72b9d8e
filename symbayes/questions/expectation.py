"""Averages over the posterior: one variable at a time, by the tower property."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice, permutations
from typing import TypeVar

import sympy as sp

from symbayes.algebra.build import ONE, ZERO, depends, free, mul, power, sqrt
from symbayes.algebra.facts import Relation
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.algebra.polynomial import degrees
from symbayes.calculus.eliminate import region, stage
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import Normal
from symbayes.questions.bayes import Meaning, Part, parts, reduced, together
from symbayes.questions.likelihood import integrate_out, run
from symbayes.questions.posterior import Conditional, conditionals
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import Term, times, total
from symbayes.steps.step import say

T = TypeVar("T")
MOST_ORDERS = 6


def unknowns_in(work: Work, *expressions: Expr) -> list[Expr]:
    return [v.symbol for v in work.joint.unknowns if any(v.symbol in free(e) for e in expressions)]


def _parts_with(work: Work, wanted: Sequence[Expr]) -> list[Part]:
    return [part for part in parts(work, wanted) if any(v.symbol in wanted for v in part.unknowns)]


def meaning_of(work: Work, wanted: Sequence[Expr]) -> Meaning:
    return together([part.meaning() for part in _parts_with(work, wanted)])


def define(work: Work, wanted: Sequence[Expr], answer: Callable[[Meaning], Answer]) -> None:
    """Say what the question asks, in terms of a joint density of the wanted unknowns."""
    before = work.copy()

    def simpler() -> Answer | None:
        meaning = reduced(before, _parts_with(before, wanted), wanted, work)
        return replace(answer(meaning), numerical=True) if meaning else None

    work.numerically, work.simpler = replace(answer(meaning_of(work, wanted)), numerical=True), simpler


def in_some_order(
    work: Work, wanted: Sequence[Expr], use: Callable[[Work, list[Conditional]], T], jointly: bool = False
) -> T:
    """`use` the posterior of the wanted variables; if that gets stuck, try the joint posterior in other orders.

    With `jointly`, the other unknowns are kept from the start.
    """
    everything = [s.variable for s in meaning_of(work, wanted).spans]
    natural = [t for part in parts(work, wanted) for t in part.order(part.unknowns) if t in everything]
    orders = islice(permutations(natural), MOST_ORDERS) if len(everything) > 1 else ()
    first: tuple[Work, Stuck] | None = None
    for order in (*[None] * (not jointly or len(everything) == len(wanted)), *orders):
        attempt = work.copy()
        try:
            result = use(attempt, conditionals(attempt, wanted, order))
        except Stuck as stuck:
            first = first or (attempt, stuck)
        else:
            vars(work).update(vars(attempt))
            work.last_chain.work = work
            return result
    assert first is not None
    vars(work).update(vars(first[0]))
    raise first[1]


def average(
    work: Work, found: Sequence[Conditional], g: Expr, head: Term, what: str, constraints: Sequence[Relation] = (),
    shown: Expr | None = None, reason: str = "definition",
) -> tuple[Expr, list[Relation]]:  # fmt: skip
    """The posterior average of `g` where the constraints hold, and the constraints that are left over.

    `head` is the name of the average, and `shown` that of `g`.
    """
    constraints, todo, shown = list(constraints), list(found), g if shown is None else shown
    work.last_chain = work.chain(head)
    if not depends(g, [c.span.variable for c in found]) and not constraints:
        work.last_chain.equals(g, "it is known")
    while todo:
        c = todo.pop(0)
        t, later = c.span.variable, [d.span.variable for d in todo]
        if not any(t in free(e) for e in (g, *[r.expr for r in constraints])):
            continue
        facts = work.facts.given(constraints)
        step = stage(
            mul(g, c.density), [*c.constraints, *constraints], t, facts, work.name_centres, later, False, c.density
        )
        if step.outcome is None and step.problem.f.has(Indicator):
            raise Stuck(say("{}", head))
        if step.outcome is None and not todo:
            step = stage(mul(g, c.density), [*c.constraints, *constraints], t, facts, work.name_centres, later, True)
        run(work, [step], what)
        own = region(t, c.constraints, facts, c.span.discrete).rest
        constraints = [
            r for r in step.constraints if r not in own and (depends(r.expr, later) or not work.facts.decide(r))
        ]
        if any(work.facts.decide(r) is False for r in constraints):
            work.last_chain = work.chain(head).equals(ZERO, "the event is impossible")
            return ZERO, []
        _check_absolutely(work, c, todo, g, head, what)
        first = total(times(shown, c.head), t, step.problem.lo, step.problem.hi, c.span.discrete)
        if c.span.discrete and step.problem.f.has(Indicator):
            first = step.problem.shown(times(step.outside, step.problem.f))
        left = [
            s
            for s in later
            if any(
                s in free(e) for e in (g, c.density, step.problem.lo, step.problem.hi, *[r.expr for r in constraints])
            )
        ]
        line = Term(head.label._replace(given=(*left, *head.label.given)), first, "term") if left else head
        g = integrate_out(work, line, first, step, reason)
        shown, reason = Term(line.label, g, "term"), "average again"
    return g, constraints


def _check_absolutely(work: Work, c: Conditional, later: list[Conditional], g: Expr, head: Term, what: str) -> None:
    """An odd power of a normal variable averages to something finite even where its size does not."""
    t = c.span.variable
    if c.law and c.law.family is Normal and depends(c.law["var"], [d.span.variable for d in later]):
        powers = degrees(g, t) or {0: ONE}
        if max(powers) % 2:
            scratch, size = work.copy(), mul(powers[max(powers)], power(sqrt(c.law["var"]), sp.Integer(max(powers))))
            average(scratch, later, size, head, what)
            work.assume(scratch.conditions)
