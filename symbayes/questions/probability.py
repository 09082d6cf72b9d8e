"""Probabilities, before or after the data."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, div, mul, neg, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.conversion import indicator, sides
from symbayes.algebra.invert import bound_on
from symbayes.algebra.nodes import Expr
from symbayes.algebra.pieces import negated
from symbayes.algebra.polynomial import collect
from symbayes.algebra.relations import NONZERO, Relation, between, holds
from symbayes.algebra.trees import depends, free, free_in, terms, unindexed
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import Lomax
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.probability.draft import Draft, Stuck
from symbayes.probability.events import as_inequalities, chance, two_sided
from symbayes.probability.measure import Measure
from symbayes.probability.push import push_forward
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question
from symbayes.questions.given import Given, new_symbols
from symbayes.questions.subject import Subject
from symbayes.steps.display import Term, plus, times
from symbayes.steps.step import Rule


def probability_of(q: Question, condition: Formula, given: Given) -> Answer:
    after_data = given is None and bool(q.joint.unknowns)
    stated = q.read_condition(condition, numbered=not after_data)
    random = [v.name for v in (q.joint.unknowns if after_data else q.joint.variables)]
    expressions = [r.expr for r in stated]
    if not depends(sp.Tuple(*expressions), random) and not new_symbols(q.joint, *expressions):
        raise ModelError(f"`{condition}` is about no unknown; the unknowns are {', '.join(map(str, random))}")
    subject = Subject.of(q, expressions, given)
    wanted = [t for t in q.unknowns if unindexed(t) in free_in(expressions)]
    thresholds = frozenset(s for s in free_in(expressions) if s.is_Symbol).difference(q.setting.space.letters)
    varying = [add(*[e for e in terms(g) if depends(e, map(unindexed, wanted))]) for g in expressions]
    q.know(integers=thresholds if all(map(q.facts.is_integer, varying)) else ())

    def event(expressions: Sequence[Expr]) -> list[Relation]:
        return [Relation(e, r.sign) for e, r in zip(expressions, stated)]

    def use(draft: Draft, found: Measure, *expressions: Expr) -> Expr:
        own, variables = event(expressions), [t for t in found.variables if t in free_in(expressions)]
        head = found.averaged("P", [tuple(own)], times(*map(indicator, own)))
        if len(own) > 1 or not (
            own[0].sign == NONZERO or variables and two_sided(draft.facts, negated(own[0]), variables)
        ):
            return draft.conclude(_of_event(draft, found, own, head))
        inner = [negated(own[0])]
        value = sub(
            ONE, _of_event(draft, found, inner, head.denoting(plus(ONE, times(MINUS_ONE, head)), args=(tuple(inner),)))
        )
        draft.chain(head).equals(value, Rule("the complement"))
        return draft.conclude(value)

    return Answer(subject.derive(lambda joint, *each: Answer(joint.average(holds(event(each)))), use, len(wanted) > 1))


def _of_event(draft: Draft, found: Measure, event: list[Relation], head: Term) -> Expr:
    wanted = [t for t in found.variables if t in free_in(r.expr for r in event)]
    event = as_inequalities(event, wanted, draft.facts) if wanted else event
    if len(wanted) > 1 and (change := _one_variable(draft.setting, event, wanted)):
        with contextlib.suppress(Stuck):
            law = (pushed := push_forward(draft.setting, found, change.g, change.u)).value.factors[0].law
            if law and law.family is not Lomax:  # whose tail is a power, found as quickly without it
                found, event = draft.keep(pushed), change.event
    draft.heading("Probability")
    _assume_inside(draft, found, event)
    return draft.run(chance, found, event, head)


def _assume_inside(draft: Draft, found: Measure, event: list[Relation]) -> None:
    """A threshold that the question brings is taken to lie in the range of the unknown, where that is fixed."""
    for t, lo, hi, *_ in reversed(found.spans):
        limits = [b[0] for r in event if t in free(r.expr) and (b := bound_on(r, t, draft.facts))]
        inside = [
            r
            for e in limits
            if depends(e, draft.setting.asked.difference(draft.joint.constants))
            for r in between(lo, e, hi, False)
        ]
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
