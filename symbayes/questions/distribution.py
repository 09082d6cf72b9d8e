"""The distribution of any expression, and what is read from it: its distribution function, quantiles, mode and entropy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import sympy as sp

from symbayes.algebra.build import add, call, log, mul, neg, sub
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import Array, det, rows, shape, transpose
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.algebra.polynomial import linear
from symbayes.algebra.relations import NONZERO, Relation, between, holds, less
from symbayes.algebra.tidy import log_of, tidy
from symbayes.algebra.trees import free, walk
from symbayes.calculus.cases import Piece, as_cases, in_pieces, with_indicators
from symbayes.derivation.answer import Answer
from symbayes.distributions.family import Summary
from symbayes.distributions.vector import MultivariateNormal
from symbayes.joint.source import Formula
from symbayes.probability.draft import Draft, Stuck, refuse
from symbayes.probability.expect import expect
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.moments import moment
from symbayes.probability.push import push_forward
from symbayes.questions.asking import Question, densities_only, scalars_only
from symbayes.questions.entropy import average_by_terms
from symbayes.questions.estimate import maximum
from symbayes.questions.interval import quantile_function, quantiles_by_definition, read_level
from symbayes.questions.moments import heading
from symbayes.questions.objective import Objective
from symbayes.questions.posterior import density_by_definition
from symbayes.questions.subject import Define, Given, Subject
from symbayes.steps.display import Label, at, term, times
from symbayes.steps.rules import DEFINITION, OVER_THE_EVENT, TAKE_LOGARITHMS
from symbayes.steps.step import Definition, Distributed, Law, Pair, Rule, Span, Step, say

T = TypeVar("T")


def distribution_of(draft: Draft, found: Measure, g: Expr, u: Expr | None = None) -> Measure:
    """The distribution of `g` alone. With no `u`, a variable that needs no other keeps its letter."""
    own = found.behind(g)
    if not own.spans:
        refuse("{} is known, so it has no density", g)
    if u is None and own.variables == [g]:
        return own
    return draft.run(push_forward, found, g, u or draft.setting.fresh("u", "w"))


def _through_density(
    q: Question, g: Expr, given: Given, define: Define | None, use: Callable[[Draft, Measure], T], u: Expr | None = None
) -> T:
    scalars_only(g)
    subject = Subject.of(q, [g], given)
    return subject.derive(
        define, lambda draft, found, g: use(draft, distribution_of(draft, found, g, u)), len(subject.informed) > 1
    )


def distribution(q: Question, g: Expr, name: Formula, given: Given) -> Answer:
    if shape(g):
        return _of_normal_vector(q, g, name, given)
    u, discrete = q.variable_named(name, g), q.facts.is_integer(g)
    q.know(integers=[u] * discrete)

    def use(draft: Draft, found: Measure) -> Answer:
        law = found.factors[0].law
        if law and (narrow := law.narrowed()) != law:
            draft.aside("That is, {}.", Law(u, found.given, narrow))
        draft.mark_result()
        return replace(Answer.of(found), law=law and narrow)

    return _through_density(q, g, given, lambda joint, g: density_by_definition(g, u, discrete, joint), use, u)


def _of_normal_vector(q: Question, g: Expr, name: Formula, given: Given) -> Answer:
    """An affine map of a normal vector is normal, so its mean and covariance settle it."""
    u = Array(q.variable_named(name, g).name, (rows(g), rows(transpose(g))))
    q.know(new=[u])

    def use(draft: Draft, found: Measure, g: Expr) -> Answer:
        density, *others = found.behind(g).factors
        if others or not density.law or density.law.family is not MultivariateNormal or rows(transpose(g)) != 1:
            raise Stuck(say("the distribution of {}", g))
        draft.heading("Distribution")
        mean, cov = (draft.run(moment, found, summary, g) for summary in (Summary.MEAN, Summary.VARIANCE))
        law = MultivariateNormal(mean, cov=cov)
        draft.require([Relation(det(cov))], "It has a density if {}.")
        draft.say("A linear function of a normal vector is normal. So, with {},", Pair(u, "=", g))
        head = term(found.role, [u], found.given, law.density(u))
        draft.items.append(Distributed(head, law.density(u), final=True, law=Law(u, found.given, law)))
        return Answer(law.density(u), (u,), (), law)

    return Subject.of(q, [g], given).derive(None, use)


def _below(draft: Draft, found: Measure, c: Expr) -> Factor:
    """The distribution function at `c`, a new symbol in the support."""
    (span,) = found.spans
    draft.know(span._replace(variable=c).constraints, [c] * span.discrete, new=[c])
    event = less(span.variable, c, False)
    head = found.averaged("P", [Pair(span.variable, "≤", c)], holds([event]))
    below = partial(
        expect,
        measure=found,
        g=Factor(ONE, ONE, (event,)),
        head=head,
        infinite="the probability does not exist",
        rule=OVER_THE_EVENT,
    )
    if len(stretches := _stretches(found.factors[0], draft.facts)) == 1:
        return draft.keep(below(draft.setting))
    parts = []
    for lo, hi, _ in stretches:
        where = tuple(between(lo, c, hi))
        draft.say("For {},", Span(c, lo, hi, False))
        parts.append(Piece(lo, hi, draft.keep_where(below(draft.setting.where(where)), where).formula))
    away = tuple(Relation(sub(c, piece.lo), NONZERO) for piece in parts[1:])
    draft.items.append(Step(head, value := as_cases(parts, c), Rule("case by case"), where=away))
    return Factor(head, value)


def _stretches(density: Factor, facts: Facts) -> list[Piece]:
    """Between the points at which a density changes its form or has a pole."""
    span, f = density.span, with_indicators(density.formula)
    poles = [
        e.args[0]
        for e in walk(f)
        if e.is_Pow
        and linear(e.args[0], span.variable)
        and span.variable in free(e.args[0])
        and not facts.positive(e.args[1])
    ]
    marked = add(f, *[mul(sp.Dummy(), call(Indicator, e)) for e in poles])
    return not (span.discrete or span.atoms) and in_pieces(marked, span, facts) or [Piece(span.lo, span.hi, f)]


def distribution_function(q: Question, g: Expr, name: Formula, given: Given) -> Answer:
    u = q.variable_named(name, g)
    q.know(integers=[u] * q.facts.is_integer(g))

    def use(draft: Draft, found: Measure) -> Expr:
        draft.heading("Distribution function")
        draft.change(needed=draft.setting.needed + found.spans[0]._replace(variable=u).constraints)
        return draft.conclude(_below(draft, found, u).formula)

    return Answer(
        _through_density(q, g, given, lambda joint, g: Answer(joint.average(holds([less(g, u, False)]))), use)
    )


def solved_quantile(draft: Draft, found: Measure, c: Expr, level: Expr) -> Expr:
    below, (span,) = _below(draft, found, c), found.spans
    value = tidy(quantile_function(draft, below.formula, span._replace(variable=c))(level), draft.facts)
    if not span.discrete:
        draft.say("Set this equal to {}, and solve:", level)
        draft.chain(below.name.denoting(at(below.name, {c: value}), args=(Pair(span.variable, "≤", value),))).equals(
            level
        )
    return value


def quantile(q: Question, g: Expr, probability: Formula, given: Given) -> Answer:
    level = read_level(q, probability)[0]
    noun = "Median" if level == HALF else "Quantile"
    c, discrete = q.setting.fresh("c", "z"), q.facts.is_integer(g)
    q.change(asked=q.setting.asked | {c})

    def use(draft: Draft, found: Measure) -> Expr:
        draft.heading(noun)
        draft.require(between(ZERO, level, ONE), "Take {}.")
        value = solved_quantile(draft, found, c, level)
        draft.items.append(
            Definition(
                found.averaged(noun.lower(), [found.variables[0], *[level] * (level != HALF)], ONE).denoting(value),
                value,
                final=True,
            )
        )
        return value

    def define(joint: Measure, g: Expr) -> Answer:
        return Answer(quantiles_by_definition(g, level, q.facts, c, joint)[0], whole=(discrete,))

    return Answer(_through_density(q, g, given, define, use), whole=(discrete,))


def mode(q: Question, g: Expr, given: Given) -> Answer:
    densities_only(q.joint, g)
    whole = (q.facts.is_integer(g),)

    def use(draft: Draft, found: Measure) -> Expr:
        (density,), (t,) = found.factors, found.variables
        heading(draft, found, "mode")
        logarithm = log_of(density.formula, draft.facts)
        head = term("g", [t], (), log(density.name))
        draft.chain(head).equals(head.value, DEFINITION).equals(logarithm, TAKE_LOGARITHMS)
        objective = Objective(head, logarithm, [t], density.constraints, "density")
        search = objective.search(draft.facts)
        q.define(Answer(search, whole=whole) if search else None)
        return draft.run(maximum, objective, False, "")[t]

    return Answer(_through_density(q, g, given, None, use), whole=whole)


def entropy_of(q: Question, g: Expr, given: Given) -> Answer:
    densities_only(q.joint, g)

    def use(draft: Draft, found: Measure) -> Expr:
        (f,) = found.factors
        draft.heading("Entropy")
        surprise = Factor(times(MINUS_ONE, log(f.name)), neg(log_of(f.formula, draft.facts)))
        q.define(Answer(found.integral(weight=surprise.name)))
        return average_by_terms(draft, f, surprise, Label("H", tuple(found.variables), found.given))

    return Answer(_through_density(q, g, given, None, use))
