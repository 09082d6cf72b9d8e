"""How an estimator behaves over repeated samples: its bias, mean squared error and risk, and its Bayes risk."""

from __future__ import annotations

from typing import TypeAlias

import sympy as sp

from symbayes.algebra.build import add, mul, neg, power, sub
from symbayes.algebra.constants import TWO
from symbayes.algebra.nodes import Expr, Kind, Stretch
from symbayes.algebra.polynomial import degrees
from symbayes.algebra.relations import NONZERO, Relation
from symbayes.algebra.substitute import subs, unfold
from symbayes.algebra.tidy import tidy
from symbayes.algebra.trees import depends, free, order
from symbayes.calculus.cases import with_indicators
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.distributions.family import Summary
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.probability.draft import Derived, Draft, Stuck
from symbayes.probability.measure import Measure
from symbayes.probability.moments import Moments, moment_term
from symbayes.questions.asking import Question, scalars_only
from symbayes.questions.subject import Subject
from symbayes.steps.display import Term, at, plus, term, times
from symbayes.steps.rules import DEFINITION
from symbayes.steps.step import Rule, say
from symbayes.syntax.letters import key_of

Estimator: TypeAlias = "Formula | Derivation"


def read_estimator(q: Question, given: Estimator) -> Expr:
    """An expression in the data, or the result of a derivation."""
    if not isinstance(given, Derivation):
        e = q.read(given, numbered=True)
    else:
        e, theirs = given.answer.formula, given.setting
        if given.answer.numerical or given.answer.variables or not isinstance(e, sp.Expr) or unfold(e).has(Stretch):
            raise ModelError(f"an estimator is one number for each sample, and this {given.title.lower()} is not")
        roots = {root.base: power(s, TWO) for s, root in theirs.joint.roots.items()}
        e, *needed = (
            q.joint.lower(subs(unfold(part, Kind.PARAMETER, Kind.ESTIMATE), roots))
            for part in (e, *[r.expr for r in theirs.needed])
        )
        relations = [Relation(part, r.sign) for part, r in zip(needed, theirs.needed)]
        if unmet := [r for r in relations if depends(r.expr, q.setting.data) and not _almost_surely(q, r)]:
            raise Stuck(say("the estimator on the samples that break {}", unmet))
        q.assume([r for r in relations if not depends(r.expr, q.setting.data)], "")
        e = with_indicators(e)
    scalars_only(e)
    if unknown := [v.name for v in q.joint.unknowns if v.name in free(e)]:
        raise ModelError(f"an estimator is an expression in the data, and `{unknown[0]}` is not observed")
    return e


def _almost_surely(q: Question, relation: Relation) -> bool:
    """Continuous data meet a strict inequality if they meet the weak one."""
    continuous = not any(v.span.discrete for v in q.joint.data)
    return (
        bool(q.facts.decide(relation))
        or continuous
        and (relation.sign == NONZERO or q.facts.nonnegative(relation.expr))
    )


def read_target(q: Question, given: Formula, what: str = "what is estimated") -> Expr:
    """An expression in the parameters."""
    e = q.read(given)
    scalars_only(e)
    if depends(e, q.setting.data):
        raise ModelError(f"`{given}` holds data; {what} is an expression in the parameters")
    return e


def read_loss(q: Question, given: Formula, action: Formula) -> tuple[Expr, Expr]:
    """The loss, and the symbol for the action in it."""
    loss = read_target(q, given, "a loss, besides the action,")
    d = next((s for s in free(loss) if s.is_Symbol and key_of(s) == key_of(action)), None)
    if d is None or d in q.setting.space.letters:
        problem = "is not in the loss" if d is None else "is a symbol of the model"
        raise ModelError(
            f"the action `{action}` {problem}; write a loss such as (d - theta)^2, or name the action with action=..."
        )
    return loss, d


def _parameters(q: Question) -> list[Expr]:
    return [v.name for v in q.joint.unknowns]


def bias(q: Question, estimator: Estimator, of: Formula) -> Answer:
    target = read_target(q, of)

    def name(measure: Measure, g: Expr) -> Term:
        mean = moment_term(measure, Summary.MEAN, g)
        return mean.denoting(plus(mean, neg(target)), head="Bias")

    def use(draft: Draft, found: Measure, g: Expr) -> Expr:
        draft.heading("Bias")
        moments = Moments(draft, found, "the bias does not exist")
        chain = moments.combined(
            name(found, g), plus(moments.named(g), neg(target)), DEFINITION, plus(moments.mean(g), neg(target))
        )
        return draft.conclude(chain.tidy(sub(moments.mean(g), target)))

    subject = Subject.of(q, [read_estimator(q, estimator)], _parameters(q))
    q.require_real(target)
    return Answer(subject.derive(lambda *args: Answer(name(*args)), use, degree=1))


def _expected_loss(q: Question, estimator: Expr, loss: Expr, d: Expr, label: str, noun: str) -> Expr:
    """A quadratic loss needs only the estimator's mean and variance."""
    powers = degrees(loss, d)
    quadratic = powers is not None and max(powers, default=0) == 2

    def name(measure: Measure, g: Expr) -> Term:
        meaning = measure.average(at(loss, {d: g}) if quadratic else g)
        return term(label, [g] if label == "MSE" else list(parameters), (), meaning)

    def use(draft: Draft, found: Measure, g: Expr) -> Expr:
        draft.heading(noun.capitalize())
        moments, head = Moments(draft, found, f"the {noun} is not finite"), name(found, g)
        if not (quadratic and powers):
            value = moments.mean(g)
            return moments.combined(head, moments.named(g), DEFINITION, value).tidy(value)
        mean, variance = moments.mean(g), moments.variance(g)
        shown = plus(
            times(powers[2], moment_term(found, Summary.VARIANCE, g).denoting(variance)),
            subs(loss, {d: moments.named(g)}),
        )
        parts = mul(powers[2], variance), tidy(subs(loss, {d: mean}), draft.facts)
        return moments.combined(head, shown, Rule("variance plus squared bias"), plus(*parts)).tidy(add(*parts))

    used = frozenset().union(*[v.needs for v in q.joint.variables])
    parameters = sorted((s for s in free(loss) & used if s.is_Symbol), key=order)
    subject = Subject.of(q, [estimator if quadratic else subs(loss, {d: estimator})], _parameters(q))
    return subject.derive(lambda *args: Answer(name(*args)), use, degree=1 + quadratic)


def mean_squared_error(q: Question, estimator: Estimator, of: Formula) -> Answer:
    d, target = sp.Dummy("d"), read_target(q, of)
    return Answer(
        q.conclude(
            _expected_loss(q, read_estimator(q, estimator), power(sub(d, target), TWO), d, "MSE", "mean squared error")
        )
    )


def risk(q: Question, estimator: Estimator, loss: Formula, action: Formula) -> Answer:
    return Answer(q.conclude(_expected_loss(q, read_estimator(q, estimator), *read_loss(q, loss, action), "R", "risk")))


def bayes_risk(q: Question, estimator: Estimator, given: Formula, action: Formula) -> Answer:
    """The risk, and then its average over the prior; or both at once, where the risk has no formula that always holds."""
    parameters, g, (loss, d) = q.need_unknowns(), read_estimator(q, estimator), read_loss(q, given, action)
    first, stated = Question(q.setting), False
    try:
        value = _expected_loss(first, g, loss, d, "R", "risk")
        stated = not any(depends(r.expr, parameters) for r in first.setting.needed)
    except Stuck:
        pass
    if stated:
        q.keep(Derived(None, tuple(first.items), first.setting))
    known = first.definition if stated else None

    def define(measure: Measure, g: Expr) -> Answer:
        return Answer(measure.average(known.formula if known else g))

    def use(draft: Draft, found: Measure, g: Expr) -> Expr:
        draft.heading("Bayes risk")
        moments = Moments(draft, found, "the Bayes risk is not finite")
        mean = moments.mean(g)
        chain = moments.combined(
            term("r", (), (), found.average(g)), moments.named(g), Rule("average over the prior"), mean
        )
        return draft.conclude(chain.tidy(mean))

    subject = Subject.of(q, [value if stated else subs(loss, {d: g})], [], stated)
    return Answer(subject.derive(define, use, degree=1))
