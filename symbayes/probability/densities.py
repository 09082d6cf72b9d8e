"""The model's measures with their formulas: a variable's own density, the sampling distribution, and prior times
likelihood with the data reduced to their statistics."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import sympy as sp

from symbayes.algebra.build import div, mul, neg, power
from symbayes.algebra.constants import ONE, TWO
from symbayes.algebra.nodes import Expr, Labelled
from symbayes.algebra.plates import Plates
from symbayes.algebra.relations import NONZERO, NULL, POSITIVE, Relation
from symbayes.algebra.sample import Sample, Split
from symbayes.algebra.tidy import spread
from symbayes.algebra.trees import base_exponent, depends, factors, free_in, names, node, order
from symbayes.joint.variable import Variable
from symbayes.probability.collapse import as_product_of
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.likelihoods import collapsed_likelihood
from symbayes.probability.marginalise import marginalise
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.naming import centre_names
from symbayes.probability.parts import Part, Unit, indicators, local_term, needs_constant, observations, own_density
from symbayes.probability.setting import Setting
from symbayes.steps.display import plus, times, total
from symbayes.steps.outcome import Solved
from symbayes.steps.rules import INDEPENDENCE
from symbayes.steps.step import ALGEBRA, Link, Rule, Step, linked, say


def state_constant(draft: Draft, v: Variable, exact: bool = False) -> None:
    """The integral by which a density that is given up to a constant is divided."""
    if needs_constant(draft.setting, v, exact) and isinstance(v.area, Solved) and v.area.value is not ONE:
        draft.heading("Constant" if v in draft.joint.observed else "Prior")
        draft.say("The constant of {} is one over the total of its kernel.", draft.run(own_density, v, True).name)
        draft.chain(total(v.density, *v.span)).follow(v.area).tidy(v.area.value)


@operation
def _with_latent(draft: Draft, unit: Unit, given: bool) -> Measure:
    """One observation's density together with that of its own unknowns."""
    for v in (*unit.latent, *unit.data):
        state_constant(draft, v)
    inner = [draft.run(likelihood, each, given) for each in unit.inner]
    own = [replace(draft.run(own_density, v), spans=()) for v in (*unit.data, *unit.latent[::-1])]
    return Measure((*inner, *own), tuple(v.span for v in unit.latent))


@operation
def observation(draft: Draft, unit: Unit, given: bool = False) -> Factor:
    """One observation's density, with its own unknowns integrated out. If it is `given`, it has occurred."""
    joint = draft.run(_with_latent, unit, given)
    if not unit.latent:
        draft.observe(_can_occur(draft.setting, joint.formula) if given else (), aloud=False)
        return replace(joint.factors[0], spans=(unit.data[0].span,))
    if not unit.observed:
        return Factor(ONE, ONE)
    draft.heading("One observation")
    one = draft.run(marginalise, joint, unit.one(draft.setting).label, "the likelihood is infinite", centre_names)
    return replace(one, spans=tuple(v.span for v in unit.data[::-1]))


def _can_occur(setting: Setting, density: Expr) -> Iterator[Relation]:
    """That no factor of the density of the data is 0 whatever the unknowns are, as tˣ is at t = 0 < x."""
    facts = setting.facts
    for base, k in map(base_exponent, factors(spread(density, facts))):
        for part in () if depends(k, setting.unknowns) else factors(base):
            vanishes = not depends(part, setting.unknowns) and facts.sign(part) & NULL
            if vanishes and not facts.nonnegative(neg(k)) and not isinstance(base_exponent(part)[0], Labelled):
                yield Relation(power(part, k), POSITIVE if facts.nonnegative(part) else NONZERO)


def sample_of(setting: Setting, plates: Plates) -> Sample:
    return Sample(plates, frozenset(s for s in setting.unknowns if not plates.used_by(s)), setting.facts)


def state_identities(draft: Draft, sample: Sample) -> None:
    for split in dict.fromkeys(sample.identities):
        draft.say("Deviations from a mean add up to zero, so the sum of squares splits:")
        draft.chain(split.whole).equals(split.parts, ALGEBRA.through(_splitting(split)))
        if moving := [name for name in dict.fromkeys(names(split.parts)) if depends(name, draft.unknowns)]:
            draft.aside("Note that {} depend on {}.", moving, sorted(free_in(moving) & draft.unknowns, key=order))
    if sample.identities:
        draft.say("With this,")


def _splitting(split: Split) -> list[Step]:
    if split.deviation is None:
        return []
    (whole, parts, plates, w, deviation, centre), total = split, partial(split.plates.bind, sp.Sum)
    squares, middle = total(mul(w, power(deviation, TWO))), times(mul(TWO, centre), total(mul(w, deviation)))
    last = times(plates.size if w is ONE else total(w), power(centre, TWO))
    links = [
        Link(total(times(w, node(sp.Pow, plus(deviation, centre), TWO))), Rule("subtract the mean, and add it")),
        Link(plus(squares, middle, last), Rule("expand the square")),
        Link(parts, Rule("the middle sum is 0")),
    ]
    return linked(whole, links)


def bounds_from(sample: Sample, one: Factor) -> tuple[Relation, ...]:
    """The constraints that all the observations put on the unknowns."""
    moving = [r for r in one.constraints if depends(r.expr, sample.unknowns)]
    return tuple(map(sample.for_all, moving) if sample.plates else moving)


@operation
def likelihood(draft: Draft, unit: Unit, given: bool = True) -> Factor:
    """The density of all of a unit's observations."""
    one = draft.run(observation, unit, given)
    if not unit.observed:
        return one
    sample, head = replace(sample_of(draft.setting, unit.plates), moving=True), unit.whole(draft.setting)
    moving = bounds_from(sample, one)
    if not unit.plates:
        return Factor(head, one.formula, moving)
    product, whole = sample.product(one.formula), indicators(moving)
    draft.heading("Likelihood")
    state_identities(draft, sample)
    each = times(one.formula, *indicators(r for r in one.constraints if depends(r.expr, draft.unknowns)))
    chain = draft.chain(head).equals(unit.plates.bind(sp.Product, each), INDEPENDENCE)
    if sample.identities:
        chain.equals(
            times(replace(sample, named=False).product(one.formula), *whole), Rule("add the exponents", routine=True)
        )
    rule = "split the sum" if sample.identities else "the extremes decide" if moving else "collect the factors"
    chain.equals(times(product, *whole), Rule(rule))
    return Factor(head, product, moving)


@operation
def joint_density(draft: Draft, part: Part, exact: bool = False) -> Measure:
    """Prior times likelihood. If `exact`, it is the density of the data too, whatever they are."""
    if draft.joint.irregular:
        head, logarithm, local = draft.run(collapsed_likelihood, [v for unit in part.local for v in unit.latent])
        priors = [replace(draft.run(own_density, v, exact), spans=()) for v in reversed(part.priors)]
        data = [Factor(head, as_product_of(logarithm))] if priors or not local else []
        return Measure((*[replace(f, spans=()) if priors else f for f in local], *data, *priors), part.spans, part.data)
    if part.local and not part.priors:  # no unknown is shared, so the other observations do not matter
        return replace(draft.run(_with_latent, part.local[0], True), given=part.data)
    for v in part.priors:
        state_constant(draft, v, exact)
    likelihoods = [draft.run(likelihood, unit, not exact) for unit in part.units]
    local = [_local_density(draft.setting, unit) for unit in part.local]
    priors = [replace(draft.run(own_density, v, exact), spans=()) for v in reversed(part.priors)]
    return Measure((*local, *likelihoods, *priors), part.spans, part.data)


def _local_density(setting: Setting, unit: Unit) -> Factor:
    """With no steps, since those for one observation are on the page already."""
    joint, one = _with_latent(setting, unit, False).value, observation(setting, unit).value
    return Factor(local_term(setting, unit), div(joint.formula, one.formula), joint.constraints)


def sampling_as_written(setting: Setting) -> Measure:
    """The distribution of one observation of each kind, given the parameters."""
    found = observations(setting.joint)[::-1]
    if any(unit.inner for unit in found):
        raise Stuck(say("an average over whole groups of observations"))
    return Measure.of(Factor(u.one(setting), u.one(setting), (), tuple(v.span for v in u.data[::-1])) for u in found)


@operation
def sampling(draft: Draft) -> Measure:
    """`sampling_as_written`, with its formulas."""
    return Measure.of([draft.run(observation, unit) for unit in observations(draft.joint)][::-1])
