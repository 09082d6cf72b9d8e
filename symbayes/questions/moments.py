"""Means, variances and the other moments of any expressions, and generating functions."""

from __future__ import annotations

import contextlib

import sympy as sp

from symbayes.algebra.build import add, div, exp, mul, neg, power, sqrt
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.matrices import columns, dot, rows, shape, transpose, with_shape
from symbayes.algebra.multilinear import number
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import NONZERO, Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import reduce_relation, tidy
from symbayes.algebra.trees import base_exponent, factors, free, node
from symbayes.derivation.answer import Answer
from symbayes.distributions.family import Summary
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.probability.draft import Draft, Stuck, refuse
from symbayes.probability.measure import Measure
from symbayes.probability.moments import Moments, covariance_term, deviation, moment, moment_term
from symbayes.probability.push import distribution_of
from symbayes.questions.asking import Question, scalars_only
from symbayes.questions.given import Given
from symbayes.questions.shrinkage import of_a_ratio
from symbayes.questions.subject import Subject
from symbayes.render.terminal import words
from symbayes.steps.display import Role, Term, over, plus, times
from symbayes.steps.rules import DEFINITION
from symbayes.steps.step import Rule, say


def heading(draft: Draft, measure: Measure, noun: str) -> None:
    draft.heading(f"Posterior {noun}" if measure.role is Role.POSTERIOR else noun.capitalize())


def mean_or_variance(q: Question, g: Expr, summary: Summary, given: Given = None) -> Answer:
    if summary is Summary.VARIANCE:
        _vectors_only(g)

    def use(draft: Draft, found: Measure, g: Expr) -> Expr:
        if _is_ratio(g, found.variables) and not found.of_sums:
            with contextlib.suppress(Stuck):
                if (own := distribution_of(draft.setting, found, g)).value.factors[0].law:
                    found, g = draft.keep(own), own.value.variables[0]
        heading(draft, found, summary)
        value = draft.conclude(draft.run(moment, found, summary, g))
        if summary is Summary.MEAN and found.role is Role.POSTERIOR and found.variables == [g] and not shape(g):
            of_a_ratio(draft, moment_term(found, summary, g), g, value)
        return value

    def define(joint: Measure, g: Expr) -> Answer | None:
        if shape(g):
            return None
        found = moment_term(joint, summary, g)
        if summary is Summary.MEAN or len(joint.spans) > 1:
            return Answer(found)
        drift = joint.average(deviation(joint, g))  # 0, but for an error in the mean, which a tiny variance would feel
        return Answer(plus(found, times(MINUS_ONE, node(sp.Pow, drift, TWO))))

    value = Subject.of(q, [g], given).derive(define, use, degree=1 if summary is Summary.MEAN else 2)
    return Answer(with_shape(value, rows(g), columns(g) if summary is Summary.MEAN else rows(g)))


def _is_ratio(g: Expr, variables: list[Expr]) -> bool:
    """Over a sum of several variables, whose distribution is then easier than its moments."""
    return any(
        k.is_Number and k < 0 and len(free(base).intersection(variables)) > 1
        for base, k in map(base_exponent, factors(g))
    )


def _vectors_only(*expressions: Expr) -> None:
    for e in (e for e in expressions if columns(e) is not ONE):
        raise ModelError(words(say("{} is a matrix; ask about its entries, a row, a column, or vec(...) of it", e)))


def covariance(q: Question, g: Expr, h: Expr, given: Given) -> Answer:
    def use(draft: Draft, found: Measure, g: Expr, h: Expr) -> Expr:
        heading(draft, found, "covariance")
        return draft.conclude(Moments(draft, found, "the covariance does not exist").covariance(g, h))

    def define(joint: Measure, g: Expr, h: Expr) -> Answer | None:
        return None if shape(g) or shape(h) else Answer(covariance_term(joint, g, h))

    _vectors_only(g, h)
    return Answer(with_shape(Subject.of(q, [g, h], given).derive(define, use, degree=2), rows(g), rows(h)))


def _spread(moments: Moments, g: Expr) -> tuple[Term, Expr]:
    """A variance that is divided by."""
    value = moments.draft.shortened(moments.variance(g))
    if value is ZERO:
        refuse(moments.infinite + ": {} is constant", g)
    positive = (
        reduce_relation(Relation(base), moments.draft.facts)
        for base, k in map(base_exponent, factors(value))
        if moments.draft.facts.nonnegative(base)
    )
    moments.draft.require(positive, "It is positive if {}.")
    return moment_term(moments.measure, Summary.VARIANCE, g).denoting(value), value


def correlation(q: Question, g: Expr, h: Expr, given: Given) -> Answer:
    def name(measure: Measure, g: Expr, h: Expr) -> Term:
        spreads = times(*[moment_term(measure, Summary.VARIANCE, e) for e in (g, h)])
        above = covariance_term(measure, g, h)
        return above.denoting(over(above, node(sp.Pow, spreads, HALF)), head="Corr")

    def use(draft: Draft, found: Measure, g: Expr, h: Expr) -> Expr:
        heading(draft, found, "correlation")
        moments = Moments(draft, found, "the correlation does not exist")
        (first, v), (second, w), c = _spread(moments, g), _spread(moments, h), moments.covariance(g, h)
        shown = over(covariance_term(found, g, h).denoting(c), node(sp.Pow, times(first, second), HALF))
        value = div(c, sqrt(tidy(mul(v, w), draft.facts)))
        return draft.conclude(draft.chain(name(found, g, h)).starts(shown, DEFINITION).tidy(value))

    scalars_only(g, h)
    return Answer(Subject.of(q, [g, h], given).derive(lambda *args: Answer(name(*args)), use, degree=2))


def skewness(q: Question, g: Expr, given: Given) -> Answer:
    three, scale = sp.Integer(3), sp.Rational(3, 2)

    def third(measure: Measure, g: Expr) -> Term:
        return measure.averaged("E", [cube := node(sp.Pow, deviation(measure, g), three)], cube)

    def name(measure: Measure, g: Expr) -> Term:
        variance = moment_term(measure, Summary.VARIANCE, g)
        return variance.denoting(over(third(measure, g), node(sp.Pow, variance, scale)), head="Skew")

    def use(draft: Draft, found: Measure, g: Expr) -> Expr:
        heading(draft, found, "skewness")
        moments = Moments(draft, found, "the skewness does not exist")
        (variance, v), cube, mean = _spread(moments, g), moments.mean(power(g, three)), moments.mean(g)
        shown = plus(
            moments.named(power(g, three)),
            times(-three, moments.named(g), variance),
            times(MINUS_ONE, node(sp.Pow, moments.named(g), three)),
        )
        parts = cube, mul(-three, mean, v), neg(power(mean, three))
        above = moments.combined(third(found, g), shown, Rule("multiply out"), plus(*parts)).tidy(add(*parts))
        chain = draft.chain(name(found, g)).starts(
            over(third(found, g).denoting(above), node(sp.Pow, variance, scale)), DEFINITION
        )
        return draft.conclude(chain.tidy(div(above, power(v, scale))))

    scalars_only(g)
    return Answer(Subject.of(q, [g], given).derive(lambda *args: Answer(name(*args)), use, degree=3))


def generating_function(q: Question, g: Expr, name: Formula, given: Given) -> Answer:
    """It exists only if it is finite on both sides of 0."""
    _vectors_only(g)
    t = q.variable_named(name, g, like=g)
    q.know(new=[t])
    if shape(g):
        return _generating_function_of_vector(q, exp(number(dot(transpose(t), g))), given)

    def use(draft: Draft, found: Measure, g: Expr) -> Expr:
        draft.heading("Moment generating function")
        infinite, before = "the generating function is not finite all round 0", len(draft.setting.needed)
        try:
            value = Moments(draft, found, infinite).mean(exp(mul(t, g)))
        except Stuck:
            for side in (t, neg(t)):
                with contextlib.suppress(Stuck):
                    Moments(Draft(draft.setting.where([Relation(side)])), found, infinite).mean(exp(mul(t, g)))
            raise
        for r in (r for r in draft.setting.needed[before:] if t in free(r.expr) and r.sign != NONZERO):
            if (at_zero := draft.facts.decide(Relation(subs(r.expr, {t: ZERO})))) is False:
                refuse(infinite + ": it needs {}", r)
            draft.require([] if at_zero else [Relation(subs(r.expr, {t: ZERO}))], "It is finite all round 0 if {}.")
        return draft.conclude(value)

    return Answer(
        Subject.of(q, [g], given).derive(lambda joint, g: Answer(moment_term(joint, Summary.MEAN, exp(mul(t, g)))), use)
    )


def _generating_function_of_vector(q: Question, g: Expr, given: Given) -> Answer:
    def use(draft: Draft, found: Measure, g: Expr) -> Expr:
        draft.heading("Moment generating function")
        if not all(map(shape, found.behind(g).variables)):
            raise Stuck(say("the average of {}", g))
        return draft.conclude(Moments(draft, found, "the generating function is not finite all round 0").mean(g))

    return Answer(Subject.of(q, [g], given).derive(None, use, degree=1))
