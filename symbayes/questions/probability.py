"""Posterior probabilities."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.build import (
    ONE,
    ZERO,
    add,
    depends,
    div,
    free,
    mul,
    neg,
    power,
    separate,
    sub,
    terms,
    unfold,
)
from symbayes.algebra.facts import NONNEGATIVE, NONZERO, NULL, POSITIVE, Relation, between, cases, holds
from symbayes.algebra.invert import bound_on
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plain import indicator, sides
from symbayes.algebra.polynomial import collect
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.questions.density import require_real
from symbayes.questions.expectation import average, define, in_some_order, meaning_of, unknowns_in
from symbayes.questions.posterior import Conditional
from symbayes.questions.statement import state_model
from symbayes.questions.transform import transformed
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import plus, term, times
from symbayes.steps.step import Step


def probability(work: Work, condition: Any) -> Answer:
    work.need_unknowns()
    stated = [Relation(work.joint.lower(r.expr), r.sign) for r in work.joint.reading.condition(condition, work.symbols)]
    wanted = unknowns_in(work, *[r.expr for r in stated])
    if not wanted:
        raise ModelError(
            f"`{condition}` is about no unknown; the unknowns are {', '.join(str(v.symbol) for v in work.joint.unknowns)}"
        )
    state_model(work)
    fresh = {s for r in stated for s in free(r.expr) if s.is_Symbol} - {*work.space().symbols, *work.space().plates}
    if all(work.facts.is_integer(t) for t in wanted):
        work.facts = work.facts.given([], fresh)
    meaning = meaning_of(work, wanted)
    head = term("P", [tuple(stated)], meaning.data, meaning.average(times(*map(indicator, stated))))
    define(work, wanted, lambda joint: Answer(joint.average(holds(stated))))
    work.asked |= fresh
    for relation in stated:
        require_real(work, relation.expr)
    negated = len(stated) == 1 and (stated[0].sign == NONZERO or bool(_two_sided(work, _opposite(stated[0]), wanted)))
    inner_event = [_opposite(stated[0])] if negated else stated
    event = [part for r in inner_event for part in _two_sided(work, r, wanted) or _inequalities(r)]

    def use(work: Work, found: list[Conditional]) -> Expr:
        constraints = event
        if len(wanted) > 1 and (change := _one_variable(work, event, wanted)):
            attempt = work.copy()
            try:
                one = transformed(attempt, found, change[0], change[1])
                if one.law:
                    found, constraints = [one], change[2]
                    vars(work).update(vars(attempt))
            except Stuck:
                pass
        work.heading("Probability")
        start = len(work.items)
        _assume_inside(work, found, constraints, fresh)
        inner = term("P", [tuple(inner_event)], meaning.data, plus(ONE, times(-ONE, head))) if negated else head
        value, left = average(
            work, found, ONE, inner, "the probability does not exist", constraints, reason="total over the event"
        )
        open_ends = [r for r in left if depends(r.expr, fresh) and not depends(unfold(r.expr), work.data)]
        work.assume(open_ends)
        if left := [r for r in left if r not in open_ends]:
            work.aside("This holds where {}; elsewhere the event cannot happen.", left)
            work.tried_where = [r for r in work.tried_where if r not in left]
            work.items[start:] = [
                replace(item, where=tuple(left)) if isinstance(item, Step) else item for item in work.items[start:]
            ]
            value = cases([(value, left)], ZERO, work.facts)
            work.last_chain = work.chain(inner).equals(value)
        if negated:
            work.last_chain = work.chain(head).equals(sub(ONE, value), "the complement")
        return work.last_chain.conclude(sub(ONE, value) if negated else value)

    return Answer(in_some_order(work, wanted, use, jointly=len(wanted) > 1))


def _opposite(relation: Relation) -> Relation:
    return (
        Relation(relation.expr, NULL)
        if relation.sign == NONZERO
        else Relation(neg(relation.expr), relation.sign ^ NULL)
    )


def _two_sided(work: Work, relation: Relation, wanted: list[Expr]) -> list[Relation]:
    """|g| < c, or g² < c, as -c < g < c."""
    varying = [t for t in terms(relation.expr) if depends(t, wanted)]
    slope, statistic = separate(varying[0], wanted)
    even = statistic.is_Pow and statistic.args[1].is_even and statistic.args[1] > 0
    if len(varying) > 1 or relation.sign not in (POSITIVE, NONNEGATIVE) or not work.facts.positive(neg(slope)):
        return []
    if not (even or type(statistic) is sp.Abs) or work.facts.nonnegative(statistic.args[0]):
        return []
    reach = div(sub(relation.expr, varying[0]), neg(slope))
    reach = power(reach, div(ONE, statistic.args[1])) if even else reach
    return between(neg(reach), statistic.args[0], reach, relation.sign == POSITIVE)


def _inequalities(relation: Relation) -> list[Relation]:
    if relation.sign == NONZERO:
        raise ModelError("`!=` can only stand alone in a probability")
    both = [Relation(relation.expr, NONNEGATIVE), Relation(neg(relation.expr), NONNEGATIVE)]
    return both if relation.sign == NULL else [relation]


def _assume_inside(work: Work, found: list[Conditional], constraints: list[Relation], fresh: set[Expr]) -> None:
    """A threshold that the question brings is taken to lie in the range of the unknown, where that is fixed."""
    for c in found:
        t, lo, hi, _ = c.span
        limits = [b[0] for r in constraints if t in free(r.expr) and (b := bound_on(r, t, work.facts))]
        inside = [
            r for e in limits if depends(e, fresh) and not depends(e, work.unknowns) for r in between(lo, e, hi, False)
        ]
        work.assume([r for r in inside if not depends(r.expr, [*work.data, *work.unknowns])], "Take {}.")


def _one_variable(work: Work, event: list[Relation], wanted: list[Expr]) -> tuple[Expr, Expr, list[Relation]] | None:
    """A comparison of several unknowns as a statement about their ratio or their difference."""
    forms = []
    for relation in event:
        found = dict(collect(relation.expr, *wanted))
        constant = found.pop(ONE, ZERO)
        forms.append((add(*[mul(c, s) for s, c in found.items()]), constant, relation.sign))
    g = forms[0][0]
    if any(form[0] not in (g, neg(g)) for form in forms):
        return None
    left, right = sides(Relation(g))
    if len(forms) == 1 and forms[0][1] is ZERO and work.facts.positive(left) and work.facts.positive(right):
        u = work.fresh(["r", "u"])
        return div(left, right), u, [Relation(sub(u, ONE), forms[0][2])]
    u = work.fresh(["delta", "d", "u"])
    return g, u, [Relation(add(u if e == g else neg(u), c), sign) for e, c, sign in forms]
