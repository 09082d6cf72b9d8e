"""How an estimator behaves over repeated samples: its bias, mean squared error and risk, and its Bayes risk."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeAlias

import sympy as sp

from symbayes.algebra.build import add, div, mul, neg, power, sub
from symbayes.algebra.constants import ONE, TWO, ZERO
from symbayes.algebra.matrices import Array, columns, dot, rows, shape, shape_in_words, summed, transpose, with_shape
from symbayes.algebra.multilinear import number
from symbayes.algebra.nodes import Expr, Kind, Name
from symbayes.algebra.polynomial import assemble, collect, degrees, factor
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import tidy
from symbayes.algebra.trees import base_exponent, depends, factors, free, looks_negative, node, order, size, terms
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.distributions.family import Summary
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.probability.draft import Derived, Draft, Stuck
from symbayes.probability.measure import Measure
from symbayes.probability.moments import Moments, moment_term
from symbayes.questions.asking import Question, scalars_only
from symbayes.questions.given import estimator_of
from symbayes.questions.subject import Subject
from symbayes.steps.display import Term, at, plus, term, times
from symbayes.steps.rules import DEFINITION, SIMPLIFY
from symbayes.steps.step import Pair, Rule
from symbayes.syntax.letters import key_of

Estimator: TypeAlias = "Formula | Derivation"


def read_estimator(q: Question, given: Estimator, vectors: bool = False) -> Expr:
    """An expression in the data, or the result of a derivation."""
    e = estimator_of(q, given) if isinstance(given, Derivation) else q.read(given, numbered=True)
    if not vectors:
        scalars_only(e)
    if unknown := [v.name for v in q.joint.unknowns if v.name in free(e)]:
        raise ModelError(f"an estimator is an expression in the data, and `{unknown[0]}` is not observed")
    return e


def read_target(q: Question, given: Formula, what: str = "what is estimated", vectors: bool = False) -> Expr:
    """An expression in the parameters."""
    e = q.read(given)
    if not vectors:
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


def _called(q: Question, g: Expr, target: Expr) -> Name | None:
    """A long estimator gets a short name."""
    if (named := q.setting.estimator) and named.value == g:
        return named
    if size(g) < 2 or isinstance(g, Name):
        return None
    return Name(f"{target}_hat" if type(target) in (sp.Symbol, Array) and not named else "T", g, Kind.STATISTIC)


def bias(q: Question, estimator: Estimator, of: Formula) -> Answer:
    target, g = read_target(q, of, vectors=True), read_estimator(q, estimator, vectors=True)
    if shape(g) != shape(target):
        raise ModelError(f"the estimator is {shape_in_words(g)}, and `{of}` is {shape_in_words(target)}")

    def name(measure: Measure, g: Expr) -> Term:
        mean = moment_term(measure, Summary.MEAN, g)
        return mean.denoting(plus(mean, neg(target)), head="Bias")

    def use(draft: Draft, found: Measure, g: Expr) -> Expr:
        draft.heading("Bias")
        found = replace(found, called=_called(q, g, target))
        moments = Moments(draft, found, "the bias does not exist")
        chain = moments.combined(
            name(found, g), plus(moments.named(g), neg(target)), DEFINITION, plus(moments.mean(g), neg(target))
        )
        return draft.conclude(chain.tidy(sub(moments.mean(g), target)))

    subject = Subject.of(q, [g], _parameters(q))
    q.pose("Find the bias of {} as an estimator of {}.", g, target)
    q.require_real(target)
    value = subject.derive(None if shape(g) else lambda *args: Answer(name(*args)), use, degree=1)
    return Answer(with_shape(value, rows(g), columns(g)))


def _expected_loss(q: Question, estimator: Expr, loss: Expr, d: Expr, label: str, noun: str) -> Expr:
    """A quadratic loss needs only the estimator's mean and variance."""
    powers = degrees(loss, d)
    quadratic = powers is not None and max(powers, default=0) == 2
    target = sub(d, loss.args[0]) if label == "MSE" else ONE

    def name(measure: Measure, g: Expr) -> Term:
        meaning = measure.average(at(loss, {d: g}) if quadratic else g)
        return term(label, [_called(q, g, target) or g] if label == "MSE" else list(parameters), (), meaning)

    def use(draft: Draft, found: Measure, g: Expr) -> Expr:
        draft.heading(noun.capitalize())
        found = replace(found, called=(called := _called(q, g, target) if quadratic else None))
        moments, head = Moments(draft, found, f"the {noun} is not finite"), name(found, g)
        if label != "MSE" and loss != d:
            draft.aside(
                "The estimator is {}, and the loss of an action {} is {}.",
                Pair(called, "=", g) if called else g if quadratic else estimator,
                d,
                loss,
            )
        if not (quadratic and powers):
            value = moments.mean(g)
            return moments.combined(head, moments.named(g), DEFINITION, value).tidy(value)
        mean, variance = moments.mean(g), moments.variance(g)
        at_mean, second = tidy(subs(loss, {d: mean}), draft.facts), subs(loss, {d: moments.named(g)})
        if label == "MSE":
            gap, off = (moments.named(g).denoting(plus(moments.named(g), neg(target)), head="Bias"), _gap(mean, target))
            draft.chain(gap).equals(gap.value, DEFINITION).equals(off, SIMPLIFY)
            at_mean, second = power(off, TWO), node(sp.Pow, gap, TWO)
        shown = plus(times(powers[2], moment_term(found, Summary.VARIANCE, g).denoting(variance)), second)
        parts = mul(powers[2], variance), at_mean
        chain = moments.combined(head, shown, Rule("variance plus squared bias"), plus(*parts))
        is_shorter = size(tidy(add(*parts), draft.facts)) < 0.75 * size(plus(*parts))
        return chain.tidy(add(*parts)) if is_shorter or len(terms(add(*parts))) < 2 else add(*parts)

    used = frozenset().union(*[v.needs for v in q.joint.variables])
    parameters = sorted((s for s in free(loss) & used if s.is_Symbol), key=order)
    subject = Subject.of(q, [estimator if quadratic else subs(loss, {d: estimator})], _parameters(q))
    return subject.derive(lambda *args: Answer(name(*args)), use, degree=1 + quadratic)


def _gap(mean: Expr, target: Expr) -> Expr:
    """Over one denominator, unless that makes it much longer."""
    if (joined := factor(sub(mean, target))) is ZERO:
        return ZERO
    above = mul(*[f for f in factors(joined) if not looks_negative(base_exponent(f)[1])])
    joined = mul(
        min((above, assemble(collect(above, *free(target)))), key=lambda e: size(e) - e.is_Add), div(joined, above)
    )
    return min((joined, sub(mean, target)), key=lambda e: size(e) + 3 * e.is_Add)


def mean_squared_error(q: Question, estimator: Estimator, of: Formula) -> Answer:
    d, target, g = sp.Dummy("d"), read_target(q, of, vectors=True), read_estimator(q, estimator, vectors=True)
    q.pose("Find the mean squared error of {} as an estimator of {}.", g, target)
    if shape(g) or shape(target):  # the mean squared length of the error
        error = summed(g, neg(target))
        return Answer(
            q.conclude(_expected_loss(q, number(dot(transpose(error), error)), d, d, "R", "mean squared error"))
        )
    return Answer(q.conclude(_expected_loss(q, g, power(sub(d, target), TWO), d, "MSE", "mean squared error")))


def risk(q: Question, estimator: Estimator, loss: Formula, action: Formula) -> Answer:
    g, (cost, d) = read_estimator(q, estimator), read_loss(q, loss, action)
    q.pose("Find the risk of the estimator {}, where the loss of an action {} is {}.", g, d, cost)
    return Answer(q.conclude(_expected_loss(q, g, cost, d, "R", "risk")))


def bayes_risk(q: Question, estimator: Estimator, given: Formula, action: Formula) -> Answer:
    """The risk, and then its average over the prior; or both at once, where the risk has no formula that always holds."""
    parameters, g, (loss, d) = q.need_unknowns(), read_estimator(q, estimator), read_loss(q, given, action)
    q.pose("Find the Bayes risk of the estimator {}, where the loss of an action {} is {}.", g, d, loss)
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
