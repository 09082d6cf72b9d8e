"""The distribution of any expression, and what is read from it: its distribution function, quantiles, mode and entropy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from symbayes.algebra.build import log, neg
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, ZERO
from symbayes.algebra.matrices import Array, det, rows, shape, transpose
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation, between, holds, less
from symbayes.algebra.tidy import log_of, tidy
from symbayes.derivation.answer import Answer
from symbayes.distributions.family import Summary
from symbayes.distributions.vector import MultivariateNormal
from symbayes.joint.source import Formula
from symbayes.probability.draft import Draft, Stuck, refuse
from symbayes.probability.events import chance_below
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.moments import moment
from symbayes.probability.push import push_forward
from symbayes.questions.asking import Question, densities_only, scalars_only
from symbayes.questions.entropy import average_by_terms
from symbayes.questions.estimate import maximum
from symbayes.questions.given import Given
from symbayes.questions.interval import quantile_function, quantiles_by_definition, read_level
from symbayes.questions.moments import heading
from symbayes.questions.objective import Objective
from symbayes.questions.posterior import density_by_definition
from symbayes.questions.subject import Define, Subject
from symbayes.steps.display import Label, at, term, times
from symbayes.steps.rules import DEFINITION, TAKE_LOGARITHMS
from symbayes.steps.step import Definition, Distributed, Law, Pair, say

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


def distribution_function(q: Question, g: Expr, name: Formula, given: Given) -> Answer:
    u = q.variable_named(name, g)
    q.know(integers=[u] * q.facts.is_integer(g))

    def use(draft: Draft, found: Measure) -> Expr:
        draft.heading("Distribution function")
        draft.change(needed=draft.setting.needed + found.spans[0]._replace(variable=u).constraints)
        return draft.conclude(draft.run(chance_below, found, u).formula)

    return Answer(
        _through_density(q, g, given, lambda joint, g: Answer(joint.average(holds([less(g, u, False)]))), use)
    )


def solved_quantile(draft: Draft, found: Measure, c: Expr, level: Expr) -> Expr:
    below, (span,) = draft.run(chance_below, found, c), found.spans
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
