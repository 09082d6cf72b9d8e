"""Posterior probabilities."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, div, mul, neg, power, separate, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.conversion import indicator, sides
from symbayes.algebra.facts import Facts, cases
from symbayes.algebra.invert import bound_on
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import collect
from symbayes.algebra.relations import NONNEGATIVE, NONZERO, NULL, POSITIVE, Relation, between, holds
from symbayes.algebra.substitute import unfold
from symbayes.algebra.trees import depends, free, terms
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.probability.condition import under_posterior
from symbayes.probability.draft import Draft, Stuck
from symbayes.probability.expect import expect
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.push import push_forward
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question
from symbayes.questions.statement import state_model
from symbayes.steps.display import Term, plus, times
from symbayes.steps.rules import OVER_THE_EVENT
from symbayes.steps.step import Rule, Step


def posterior_probability(q: Question, condition: Formula) -> Answer:
    unknowns, read = q.need_unknowns(), q.joint.reading.condition(condition, q.setting.symbols)
    stated = [Relation(q.of_general_members(q.joint.lower(r.expr)), r.sign) for r in read]
    if not (wanted := q.setting.unknowns_in(*[r.expr for r in stated])):
        raise ModelError(f"`{condition}` is about no unknown; the unknowns are {', '.join(map(str, unknowns))}")
    state_model(q)
    thresholds = frozenset(s for r in stated for s in free(r.expr) if s.is_Symbol).difference(q.setting.space.letters)
    q.know(integers=thresholds if all(map(q.facts.is_integer, wanted)) else ())
    q.change(asked=q.setting.asked | thresholds)
    written = q.define_by(wanted, lambda joint: Answer(joint.average(holds(stated))))
    head = written.averaged("P", [tuple(stated)], times(*map(indicator, stated)))
    for relation in stated:
        q.require_real(relation.expr)
    negated = len(stated) == 1 and (
        stated[0].sign == NONZERO or bool(_two_sided(q.facts, _opposite(stated[0]), wanted))
    )
    inner = [_opposite(stated[0])] if negated else stated
    event = [part for r in inner for part in _two_sided(q.facts, r, wanted) or _inequalities(r)]
    name = head.denoting(plus(ONE, times(MINUS_ONE, head)), args=(tuple(inner),)) if negated else head
    value = q.run(under_posterior, wanted, partial(_of_event, event=event, head=name), len(wanted) > 1)
    if negated:
        q.chain(head).equals(value := sub(ONE, value), Rule("the complement"))
    return Answer(q.conclude(value))


def _of_event(draft: Draft, found: Measure, event: list[Relation], head: Term) -> Expr:
    wanted, thresholds = draft.setting.unknowns_in(*[r.expr for r in event]), draft.setting.asked
    if len(wanted) > 1 and (change := _one_variable(draft.setting, event, wanted)):
        with contextlib.suppress(Stuck):
            if (pushed := push_forward(draft.setting, found, change.g, change.u)).value.factors[0].law:
                found, event = draft.keep(pushed), change.event
    draft.heading("Probability")
    _assume_inside(draft, found, event)
    derived = expect(
        draft.setting, found, Factor(ONE, ONE, tuple(event)), head, "the probability does not exist", OVER_THE_EVENT
    )
    value, left = derived.value.formula, derived.value.constraints
    open_ends = [r for r in left if depends(r.expr, thresholds) and not depends(unfold(r.expr), draft.setting.data)]
    where = tuple(r for r in left if r not in open_ends)
    draft.keep(
        replace(derived, items=tuple(replace(i, where=where) if isinstance(i, Step) else i for i in derived.items))
    )
    draft.assume(open_ends)
    if where:
        draft.aside("This holds where {}; elsewhere the event cannot happen.", list(where))
        draft.change(tried_where=tuple(r for r in draft.setting.tried_where if r not in where))
        draft.chain(head).equals(value := cases([(value, where)], ZERO, draft.facts))
    return value


def _opposite(relation: Relation) -> Relation:
    e, sign = relation
    return Relation(e, NULL) if sign == NONZERO else Relation(neg(e), sign ^ NULL)


def _two_sided(facts: Facts, relation: Relation, wanted: list[Expr]) -> list[Relation]:
    """|g| < c, or g² < c, as -c < g < c."""
    varying = [t for t in terms(relation.expr) if depends(t, wanted)]
    slope, statistic = separate(varying[0], wanted)
    even = statistic.is_Pow and statistic.args[1].is_even and statistic.args[1] > 0
    if len(varying) > 1 or relation.sign not in (POSITIVE, NONNEGATIVE) or not facts.positive(neg(slope)):
        return []
    if not (even or type(statistic) is sp.Abs) or facts.nonnegative(statistic.args[0]):
        return []
    reach = div(sub(relation.expr, varying[0]), neg(slope))
    reach = power(reach, div(ONE, statistic.args[1])) if even else reach
    return between(neg(reach), statistic.args[0], reach, relation.sign == POSITIVE)


def _inequalities(relation: Relation) -> list[Relation]:
    if relation.sign == NONZERO:
        raise ModelError("`!=` can only stand alone in a probability")
    both = [Relation(relation.expr, NONNEGATIVE), Relation(neg(relation.expr), NONNEGATIVE)]
    return both if relation.sign == NULL else [relation]


def _assume_inside(draft: Draft, found: Measure, event: list[Relation]) -> None:
    """A threshold that the question brings is taken to lie in the range of the unknown, where that is fixed."""
    for t, lo, hi, _ in reversed(found.spans):
        limits = [b[0] for r in event if t in free(r.expr) and (b := bound_on(r, t, draft.facts))]
        inside = [r for e in limits if depends(e, draft.setting.asked) for r in between(lo, e, hi, False)]
        draft.assume([r for r in inside if not depends(r.expr, [*draft.setting.data, *draft.unknowns])], "Take {}.")


class _Restated(NamedTuple):
    g: Expr
    u: Expr
    event: list[Relation]  # about u = g


def _one_variable(setting: Setting, event: list[Relation], wanted: list[Expr]) -> _Restated | None:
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
    if len(forms) == 1 and forms[0][1] is ZERO and setting.facts.positive(left) and setting.facts.positive(right):
        u = setting.fresh("r", "u")
        return _Restated(div(left, right), u, [Relation(sub(u, ONE), forms[0][2])])
    u = setting.fresh("delta", "d", "u")
    return _Restated(g, u, [Relation(add(u if e == g else neg(u), c), sign) for e, c, sign in forms])
