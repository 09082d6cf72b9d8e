"""Learning step by step: one more observation, and a filter's predict and update."""

from __future__ import annotations

from typing import Any

from symbayes.algebra.build import ONE, free, mul, size, sub, subs
from symbayes.algebra.differentiate import diff
from symbayes.algebra.nodes import Expr, Name
from symbayes.algebra.polynomial import linear
from symbayes.algebra.tidy import shortest
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import Normal
from symbayes.errors import ModelError
from symbayes.questions.bayes import Meaning
from symbayes.questions.density import quantity
from symbayes.questions.expectation import meaning_of
from symbayes.questions.posterior import Conditional, conditionals, from_kernel, kernel_of
from symbayes.questions.predictive import new_observation
from symbayes.questions.priors import before_the_data, prior
from symbayes.questions.statement import density_term, state_model
from symbayes.questions.work import Work
from symbayes.steps.shown import plus, term, times
from symbayes.steps.step import Heading


def _answer(found: list[Conditional]) -> Answer:
    support = tuple(r for c in found for r in c.constraints)
    return Answer(
        mul(*[c.density for c in found]),
        tuple(c.span.variable for c in found),
        support,
        found[0].law if len(found) == 1 else None,
    )


def _short_names(work: Work) -> None:
    """The parameters of a second posterior are written in those of the first."""
    work.name = work.name_centres  # type: ignore[method-assign]


def update(work: Work) -> Answer:
    """The posterior is the next prior. Each line is checked against the posterior of all the data at once."""
    work.need_unknowns()
    if any(v.plate for v in work.joint.unknowns):
        raise ModelError("`update` is for unknowns that all the observations share")
    state_model(work)
    new = new_observation(work, (), {})
    wanted = [v.symbol for v in work.joint.unknowns]
    found, before = conditionals(work, wanted), meaning_of(work, wanted)
    at_once = Meaning(times(new.shown, before.density), before.spans, (*before.data, *new.variables))
    work.heading("One more observation")
    work.aside("The posterior is the prior for {}.", new.laws)
    work.facts = work.facts.given(new.moving)
    chain = work.chain(at_once.posterior(wanted, normalise=False))
    chain.proportional(wanted, times(new.shown, *[c.head for c in found]), "Bayes' rule")
    kernels = [kernel_of(e, wanted, work) for e in (new.density, *[c.density for c in found])]
    chain.proportional(wanted, times(*kernels), "insert the densities")
    _short_names(work)
    constraints = [*new.moving, *[r for c in found for r in c.constraints]]
    after = from_kernel(work, chain, mul(*kernels), constraints, [[c.span.variable for c in found]], at_once, wanted)
    work.aside("This is the posterior that all the observations give at once, so their order does not matter.")
    return _answer(after)


def filter_step(work: Work, given: Any) -> Answer:
    """Predict the state from the last one, then update it by what the sensors read."""
    joint = work.joint
    work.need_unknowns()
    sensed = [v for v in joint.unknowns if any(v.symbol in d.parents for d in joint.data)]
    t = quantity(work, sensed[0].name.name if given is None and len(sensed) == 1 else given)
    state = joint.variable(t)
    if sensed != [state] or state is None or state.plate or any(d.plate for d in joint.data):
        raise ModelError(
            "a filter needs one state on which the single observations depend, and the earlier states behind it"
        )
    state_model(work)
    ahead = Work(before_the_data(joint, t.name), "", False)
    ahead.facts = work.facts
    predicted = prior(ahead)
    start = next((k for k, item in enumerate(ahead.items) if k and isinstance(item, Heading)), len(ahead.items))
    work.items += [Heading("Predict"), *[item for item in ahead.items[start:] if not isinstance(item, Heading)]]
    work.conditions, work.facts, work.tried_where = ahead.conditions, ahead.facts, ahead.tried_where
    law, density = predicted.law, predicted.formula
    if law and law.family is Normal:
        law = Normal(_named("m_pred", law["mean"]), var=_named("v_pred", law["var"]))
        density = law.density(t)
    work.heading("Update")
    meaning = meaning_of(work, [t])
    sensors = [density_term(work, d) for d in joint.data]
    chain = work.chain(meaning.posterior([t], normalise=False))
    chain.proportional([t], times(*sensors, term("marginal", [t], (), predicted.formula)), "Bayes' rule")
    kernels = [kernel_of(e, [t], work) for e in (*[d.density for d in joint.data], density)]
    chain.proportional([t], times(*kernels), "insert the densities")
    constraints = [*predicted.support, *[r for d in joint.data for r in d.constraints if t in free(r.expr)]]
    (after,) = from_kernel(work, chain, mul(*kernels), constraints, [[t]], meaning, [t])
    if (
        law
        and after.law
        and law.family is after.law.family is Normal
        and len(joint.data) == 1
        and joint.data[0].distribution.family is Normal
    ):
        _gain(work, law, after.law, joint.data[0], t)
    return _answer([after])


def _named(label: str, value: Expr) -> Expr:
    return Name(label, value) if size(value) > 1 else value


def _gain(work: Work, before: Any, after: Any, sensor: Any, t: Expr) -> None:
    """The gain is how far the posterior mean moves for each unit of the reading."""
    line = linear(sensor.distribution["mean"], t)
    if line is None:
        return
    gain = Name("K", shortest(diff(after["mean"], sensor.symbol), work.facts))
    surprise = sub(sensor.symbol, subs(sensor.distribution["mean"], {t: before["mean"]}))
    work.aside("The mean moves in proportion to the surprise in {}, and the variance shrinks:", sensor.symbol)
    work.chain(after["mean"]).equals(plus(before["mean"], times(gain, surprise)))
    work.chain(after["var"]).equals(times(sub(ONE, mul(line[0], gain)), before["var"]))
