"""The distribution of any expression, and what is read from it: its distribution function, quantiles, mode and entropy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from symbayes.algebra.build import log, neg, sub
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, ZERO
from symbayes.algebra.matrices import entry_sum, shape
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.relations import NULL, Relation, between, holds, less
from symbayes.algebra.tidy import log_of, tidy
from symbayes.derivation.answer import Answer
from symbayes.distributions.vector import Multinomial
from symbayes.joint.source import Formula
from symbayes.probability.draft import Draft
from symbayes.probability.events import chance_below
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.push import distribution_of
from symbayes.probability.recognise import stated_law
from symbayes.questions.asking import Question, densities_only, scalars_only
from symbayes.questions.entropy import average_by_terms
from symbayes.questions.estimate import maximum
from symbayes.questions.given import Given, held_fixed
from symbayes.questions.interval import quantile_function, quantiles_by_definition, read_level
from symbayes.questions.moments import heading
from symbayes.questions.objective import Objective
from symbayes.questions.posterior import density_by_definition
from symbayes.questions.subject import Define, Subject
from symbayes.steps.display import Label, Seen, at, term, times
from symbayes.steps.rules import DEFINITION, TAKE_LOGARITHMS
from symbayes.steps.step import Definition, Distributed, Text, say

T = TypeVar("T")


def _through_density(
    q: Question,
    what: Text,
    g: Expr,
    given: Given,
    define: Define | None,
    use: Callable[[Draft, Measure], T],
    u: Expr | None = None,
) -> T:
    subject = replace(Subject.of(q, [g], given), called=u)
    fixed = [*q.setting.data, *subject.asked.conditions, *subject.asked.parts]
    q.pose("Find the {} of {}{}.", what, g, say(", given {}", fixed) if fixed else "")
    return subject.derive(
        define, lambda draft, found, g: use(draft, draft.run(distribution_of, found, g, u)), len(subject.informed) > 1
    )


def distribution(q: Question, g: Expr, name: Formula, given: Given) -> Answer:
    u, discrete = q.variable_named(name, g, like=g), q.facts.is_integer(g)
    q.know(integers=[u] * (discrete and not shape(g)))

    def use(draft: Draft, found: Measure) -> Answer:
        law = found.factors[0].law
        if law and (narrow := law.narrowed()) != law:
            draft.say("That is,")
            draft.items.append(
                stated_law(
                    replace(
                        found.factors[0],
                        name=found.factors[0].name.denoting(found.formula),
                        formula=narrow.density(found.variables[0]),
                        law=narrow,
                    )
                )
            )
            draft.items[:] = [
                replace(i, final=False) if isinstance(i, Distributed) and i.law and i.law.distribution == law else i
                for i in draft.items
            ]
        draft.mark_result()
        totals = (
            [Relation(sub(entry_sum(found.variables[0]), law["n"]), NULL)] if law and law.family is Multinomial else []
        )
        return replace(Answer.of(found), law=law and narrow, support=(*found.constraints, *totals))

    return _through_density(
        q, say("distribution"), g, given, lambda joint, g: density_by_definition(g, u, discrete, joint), use, u
    )


def distribution_function(q: Question, g: Expr, name: Formula, given: Given) -> Answer:
    scalars_only(g)
    u = q.variable_named(name, g)
    q.know(integers=[u] * q.facts.is_integer(g))

    def use(draft: Draft, found: Measure) -> Expr:
        draft.heading("Distribution function")
        draft.change(needed=draft.setting.needed + found.spans[0]._replace(variable=u).constraints)
        return draft.conclude(draft.run(chance_below, found, u).formula)

    return Answer(
        _through_density(
            q,
            say("distribution function"),
            g,
            given,
            lambda joint, g: Answer(joint.average(holds([less(g, u, False)]))),
            use,
        )
    )


def solved_quantile(draft: Draft, found: Measure, c: Expr, level: Expr) -> Expr:
    below, (span,) = draft.run(chance_below, found, c), found.spans
    value = tidy(quantile_function(draft, below.formula, span._replace(variable=c))(level), draft.facts)
    if not span.discrete:
        draft.say("Set this equal to {}:", level)
        draft.chain(Seen(below.formula, at(below.name, {c: value}), Kind.TERM)).equals(level)
    draft.say("The least such value is" if span.discrete else "Solving for {} gives", *[c] * (not span.discrete))
    return value


def quantile(q: Question, g: Expr, probability: Formula, given: Given) -> Answer:
    scalars_only(g)
    level = read_level(q, probability)[0]
    noun = "Median" if level == HALF else "Quantile"
    held_fixed(with_given := Question(q.setting), given)
    c, discrete = with_given.setting.fresh("c", "z"), q.facts.is_integer(g)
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

    return Answer(
        _through_density(q, say("median") if level == HALF else say("quantile at {}", level), g, given, define, use),
        whole=(discrete,),
    )


def mode(q: Question, g: Expr, given: Given) -> Answer:
    densities_only(q.joint, g)
    whole = (q.facts.is_integer(g),)

    def use(draft: Draft, found: Measure) -> Expr:
        (density,), (t,) = found.factors, found.variables
        heading(draft, found, "mode")
        logarithm = log_of(density.formula, draft.facts)
        head = term("g", [t], (), log(density.name.denoting(density.formula)))
        draft.chain(head).equals(head.value, DEFINITION).equals(logarithm, TAKE_LOGARITHMS)
        objective = Objective(head, logarithm, [t], density.constraints, "density")
        search = objective.search(draft.facts)
        q.define(Answer(search, whole=whole) if search else None)
        return draft.run(maximum, objective, False, "")[t]

    return Answer(_through_density(q, say("mode"), g, given, None, use), whole=whole)


def entropy_of(q: Question, g: Expr, given: Given) -> Answer:
    densities_only(q.joint, g)

    def use(draft: Draft, found: Measure) -> Expr:
        (f,) = found.factors
        draft.heading("Entropy")
        surprise = Factor(times(MINUS_ONE, log(f.name)), neg(log_of(f.formula, draft.facts)))
        q.define(Answer(found.integral(weight=surprise.name)))
        return average_by_terms(
            draft, Measure.of([f], found.given), surprise, Label("H", tuple(found.variables), found.given)
        )

    return Answer(_through_density(q, say("entropy"), g, given, None, use))
