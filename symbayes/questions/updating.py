"""Learning step by step: one more observation, and a filter's predict and update."""

from __future__ import annotations

from dataclasses import replace

from symbayes.algebra.build import mul, sub
from symbayes.algebra.constants import ONE
from symbayes.algebra.differentiate import diff
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Name
from symbayes.algebra.polynomial import linear
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import shortest
from symbayes.algebra.trees import free, size
from symbayes.derivation.answer import Answer
from symbayes.distributions.family import Distribution
from symbayes.distributions.scalar import Normal
from symbayes.distributions.vector import MultivariateNormal
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.joint.variable import Variable
from symbayes.probability.condition import condition, posterior
from symbayes.probability.draft import Draft
from symbayes.probability.forms import is_normal
from symbayes.probability.gain import by_gain, design_of
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.moments import Moments
from symbayes.probability.naming import centre_names
from symbayes.probability.parts import as_written, own_density
from symbayes.probability.recognise import recognise
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question
from symbayes.questions.marginal import before_the_data, evidence
from symbayes.questions.predictive import new_observation
from symbayes.questions.statement import state_model
from symbayes.steps.display import Role, plus, term, times
from symbayes.steps.step import Heading, Law


def updated_posterior(q: Question) -> Answer:
    """The posterior is the next prior. Each line is checked against the posterior of all the data at once."""
    wanted = q.need_unknowns()
    if any(t.is_Indexed for t in wanted):
        raise ModelError("`update` is for unknowns that all the observations share")
    state_model(q)
    new = new_observation(q, (), {})
    q.pose("Find the posterior distribution of {}, and update it by one more observation, {}.", wanted, new.laws)
    before = q.run(posterior, wanted)
    q.heading("One more observation")
    q.aside("The posterior is the prior for {}.", new.laws)
    q.know(new.likelihood.constraints)
    after = q.run(condition, before.times(new.likelihood, new.variables), wanted, naming=centre_names)
    q.aside("This is the posterior that all the observations give at once, so their order does not matter.")
    return Answer.of(after)


def filter_step(q: Question, given: Formula | None) -> Answer:
    """Predict the state from the last one, then update it by what the sensors read."""
    q.need_unknowns()
    sensors = q.joint.data
    sensed = [v for v in q.joint.unknowns if any(v.symbol in d.parents for d in sensors)]
    if (
        len(sensed) != 1
        or any(v.plates for v in (*sensed, *sensors))
        or (given is not None and q.quantity(given) != sensed[0].symbol)
    ):
        raise ModelError(
            "a filter needs one state on which the single observations depend, and the earlier states behind it"
        )
    state_model(q)
    if len(sensors) == 1 and shape(sensed[0].symbol) and (found := _kalman(q, sensed[0], sensors[0])):
        return Answer.of(Measure.of([found]))
    t, predicted = sensed[0].symbol, _predicted(q, sensed[0])
    q.heading("Update")
    readings, written = [replace(q.run(own_density, d), spans=()) for d in sensors], as_written(q.setting, [t])
    readings = [replace(f, constraints=tuple(r for r in f.constraints if t in free(r.expr))) for f in readings]
    after = q.run(condition, Measure((*readings, predicted), predicted.spans, written.given, written), [t])
    laws = [law for law in (predicted.law, after.factors[0].law, sensors[0].law) if law and law.family is Normal]
    if len(laws) == 3 and len(sensors) == 1:
        _gain(q, t, sensors[0].symbol, *laws)
    return Answer.of(after)


def _kalman(q: Question, state: Variable, sensor: Variable) -> Factor | None:
    """For vectors that are jointly normal."""
    earlier = Measure.of(q.run(own_density, v) for v in reversed(before_the_data(q.joint, state).variables))
    (prior, *_), reading, t = earlier.factors, q.run(own_density, sensor), state.symbol
    if not is_normal(earlier) or design_of(prior, reading) is None:
        return None
    q.heading("Predict")
    moments = Moments(q, earlier, "the prediction does not exist")
    mean, cov = (
        Name(f"{c}_pred", e) if size(e) > 1 else e for c, e in zip("mP", (moments.mean(t), moments.variance(t)))
    )
    law = MultivariateNormal(mean, cov=cov)
    q.aside("A linear map of normal vectors is normal, so {}.", Law(t, (), law))
    q.heading("Update")
    return q.run(by_gain, replace(prior, formula=law.density(t), law=law), reading, True)


def _predicted(q: Question, state: Variable) -> Factor:
    """The state's density before the reading; a normal one gets short names for its parameters."""
    ahead = Draft(replace(Setting.of(before_the_data(q.joint, state), q.setting.check), facts=q.facts))
    found = ahead.run(recognise, ahead.run(evidence)) if ahead.joint.unknowns else ahead.run(own_density, state)
    q.items += [Heading("Predict"), *[item for item in ahead.items if not isinstance(item, Heading)]]
    q.change(facts=ahead.facts, needed=ahead.setting.needed, tried_where=ahead.setting.tried_where)
    found = replace(found, name=term(Role.MARGINAL, [state.symbol], (), found.formula))
    if found.law and found.law.family is Normal:
        mean, var = (
            Name(f"{c}_pred", e) if size(e) > 1 else e for c, e in zip("mv", (found.law["mean"], found.law["var"]))
        )
        return replace(found, law=Normal(mean, var=var), formula=Normal(mean, var=var).density(state.symbol))
    return found


def _gain(q: Question, t: Expr, z: Expr, before: Distribution, after: Distribution, sensor: Distribution) -> None:
    """The gain is how far the posterior mean moves for each unit of the reading."""
    if line := linear(sensor["mean"], t):
        gain = Name("K", shortest(diff(after["mean"], z), q.facts))
        surprise = sub(z, subs(sensor["mean"], {t: before["mean"]}))
        q.aside("The mean moves in proportion to the surprise in {}, and the variance shrinks:", z)
        q.chain(after["mean"]).equals(plus(before["mean"], times(gain, surprise)))
        q.chain(after["var"]).equals(times(sub(ONE, mul(line[0], gain)), before["var"]))
