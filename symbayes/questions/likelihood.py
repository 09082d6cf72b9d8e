"""The density of the data, reduced to its statistics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from symbayes.algebra.build import (
    ONE,
    base_exponent,
    bind,
    call,
    depends,
    div,
    factors,
    mul,
    names,
    neg,
    power,
    unindexed,
)
from symbayes.algebra.facts import NONZERO, NULL, POSITIVE, Relation
from symbayes.algebra.nodes import Expr, Indicator, Labelled
from symbayes.algebra.sample import Plate, Sample
from symbayes.algebra.tidy import spread
from symbayes.calculus.eliminate import Stage, eliminate
from symbayes.calculus.problem import Diverges, Solved, in_front
from symbayes.joint.joint import Variable
from symbayes.numeric.existence import is_finite
from symbayes.questions.statement import density_term, givens
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import Term, over, term, times, total
from symbayes.steps.step import Span, say


@dataclass
class Unit:
    """One observation: observed variables, and the unobserved ones of the same index that they depend on."""

    data: list[Variable]
    latent: list[Variable]

    @property
    def plate(self) -> Plate | None:
        return self.data[0].plate if self.data else self.latent[0].plate

    @property
    def variables(self) -> list[Variable]:
        return [*self.latent, *self.data]

    def given(self, work: Work) -> tuple[Expr, ...]:
        own = [v.symbol for v in self.variables]
        return tuple(dict.fromkeys(s for v in self.variables for s in givens(work, v) if s not in own))

    def joint(self, work: Work) -> Expr:
        return times(*[density_term(work, v, normalised_meaning(work, v)) for v in (*self.data, *self.latent[::-1])])

    def one(self, work: Work) -> Term:
        """The density of one observation."""
        if not self.latent:
            return density_term(work, self.data[0], normalised_meaning(work, self.data[0]))
        meaning = nested(self.joint(work), [v.span for v in self.latent])
        return term("likelihood", [v.symbol for v in self.data], self.given(work), meaning)

    def whole(self, work: Work) -> Term:
        """The density of all the observations."""
        if self.plate is None:
            return self.one(work)
        given = [unindexed(s) for s in self.given(work)]
        return term("likelihood", [v.name for v in self.data], given, bind(sp.Product, self.one(work), *self.plate))


def nested(f: Expr, spans: Sequence[Span]) -> Expr:
    """The integral over these ranges, the first outermost."""
    for span in reversed(spans):
        f = total(f, *span)
    return f


def needs_constant(work: Work, v: Variable) -> bool:
    """A density that is given up to a constant needs it if it is that of data, or if it depends on an unknown."""
    others = (work.unknowns | v.parents) - {v.symbol}
    matters = v in work.joint.observed or any(depends(e, others) for e in (v.density, v.span.lo, v.span.hi))
    return v.unnormalised and not v.improper and matters


def normalised_meaning(work: Work, v: Variable) -> Expr:
    return over(v.density, total(v.density, *v.span)) if needs_constant(work, v) else v.density


def normalised(work: Work, v: Variable, always: bool = False) -> Expr:
    """The density; one given up to a constant is divided by it where that matters."""
    if not (needs_constant(work, v) or (always and v.unnormalised and not v.improper)):
        return v.density
    if not isinstance(v.area, Solved):
        raise Stuck(say("the constant of {}", density_term(work, v)))
    work.assume(v.area.conditions, f"The {'density' if v in work.joint.observed else 'prior'} is proper if {{}}.")
    return div(v.density, v.area.value)


def units(work: Work, variables: Sequence[Variable]) -> list[Unit]:
    found: list[Unit] = []
    for v in variables:
        if v in work.joint.data or v.plate:
            linked = [u for u in found if any(w.symbol in v.parents for w in u.latent)]
            found = [u for u in found if u not in linked]
            unit = Unit([w for u in linked for w in u.data], [w for u in linked for w in u.latent])
            (unit.data if v in work.joint.data else unit.latent).append(v)
            found.append(unit)
    return found


def run(work: Work, stages: list[Stage], what: str) -> list[Stage]:
    """The stages, unless the last one diverges or is stuck."""
    last = stages[-1] if stages else None
    if last and isinstance(last.outcome, Diverges):
        kind = "sum" if last.problem.discrete else "integral"
        if work.check and is_finite(last.problem.shown(), work.space()):
            raise stuck_at(last)  # the numbers contradict the reason, so nothing is claimed
        work.refuse(f"{what}: the {kind} over {{}} diverges, for {{}}", last.problem.t, last.outcome.reason)
    return stages


def stuck_at(stage: Stage) -> Stuck:
    return Stuck(say("{}", stage.problem.shown()))


def integrate_out(work: Work, head: Expr, first: Expr, stage: Stage, reason: str) -> Expr:
    """The lines from `head`, which is `first`, to the value of a stage."""
    if isinstance(stage.outcome, Solved):
        for note in stage.solved.notes:
            work.say(note)
    chain = work.chain(head).starts(first, reason)
    inserted = times(stage.outside, stage.problem.shown())
    links = stage.outcome.links if isinstance(stage.outcome, Solved) else ()
    if links and links[0].reason.words.startswith("collect") and set(names(links[0].formula)) <= set(names(inserted)):
        inserted = in_front(stage.outside, links[0].formula)  # collecting is not worth a line of its own
    if not stage.problem.discrete or not stage.problem.f.has(Indicator):
        chain.equals(inserted, "insert the densities")
    work.tried_where += stage.constraints
    if not isinstance(stage.outcome, Solved):
        raise stuck_at(stage)
    facts, work.facts = work.facts, work.facts.given(stage.solved.conditions)
    value = chain.follow(stage.solved, stage.outside).tidy(stage.product)
    work.facts, work.last_chain = facts, chain
    work.assume(stage.solved.conditions)
    return value


def state_constant(work: Work, v: Variable, always: bool = False) -> None:
    """The integral by which a density that is given up to a constant is divided."""
    if (
        (always or needs_constant(work, v))
        and v.unnormalised
        and isinstance(v.area, Solved)
        and v.area.value is not ONE
    ):
        work.heading("Constant" if v in work.joint.observed else "Prior")
        normalised(work, v, True)
        work.say("The constant of {} is one over", density_term(work, v))
        work.chain(total(v.density, *v.span)).follow(v.area).tidy(v.area.value)


def can_occur(work: Work, density: Expr) -> list[Relation]:
    """That no factor of the density of the data is 0 whatever the unknowns are, as tˣ is at t = 0 < x."""
    found = []
    for base, k in map(base_exponent, factors(spread(density, work.facts))):
        for part in factors(base):
            vanishes = (
                not depends(part, work.unknowns) and work.facts.sign(part) & NULL and not depends(k, work.unknowns)
            )
            if vanishes and not work.facts.nonnegative(neg(k)) and not isinstance(base_exponent(part)[0], Labelled):
                found.append(Relation(power(part, k), POSITIVE if work.facts.nonnegative(part) else NONZERO))
    return found


def observation(work: Work, unit: Unit) -> tuple[Expr, list[Relation]]:
    """One observation's density and support, with its own unobserved variables integrated out."""
    for v in unit.variables:
        state_constant(work, v)
    density = mul(*[normalised(work, v) for v in unit.variables])
    constraints = [r for v in unit.variables for r in v.constraints]
    if unit.latent and not unit.data:
        return ONE, []
    for k, v in enumerate(unit.latent[::-1]):
        others = [*(work.unknowns - {v.symbol})]
        (stage,) = run(
            work,
            eliminate(density, constraints, [[v.symbol]], work.facts, work.name_centres, others),
            "the likelihood is infinite",
        )
        work.heading("One observation")
        left = unit.latent[: len(unit.latent) - k - 1]
        meaning = nested(unit.joint(work), [u.span for u in unit.latent[len(left) :]])
        head = term("likelihood", [u.symbol for u in (*unit.data, *left)], unit.given(work), meaning)
        first = total(
            unit.joint(work) if not k else density,
            *(v.span if not k else (v.symbol, stage.problem.lo, stage.problem.hi, v.span.discrete)),
        )
        density, constraints = integrate_out(work, head, first, stage, "total probability"), list(stage.constraints)
    return density, constraints


def sample_of(work: Work, plate: Plate, named: bool = True) -> Sample:
    return Sample(plate, frozenset(s for s in work.unknowns if not s.is_Indexed), work.facts, named)


def state_identities(work: Work, sample: Sample) -> None:
    for left, right in dict.fromkeys(sample.identities):
        work.say("Deviations from a mean add up to zero, so the sum of squares splits:")
        work.chain(left).equals(right)
    if sample.identities:
        work.say("Hence")


def support(work: Work, unit: Unit, constraints: list[Relation]) -> list[Relation]:
    """The constraints that the observations put on the unknowns."""
    moving = [r for r in constraints if depends(r.expr, work.unknowns)]
    return [sample_of(work, unit.plate).for_all(r) for r in moving] if unit.plate else moving


def likelihood(work: Work, unit: Unit) -> tuple[Expr, list[Relation]]:
    """The density of all of a unit's observations, and the constraints that they put on the unknowns."""
    density, constraints = observation(work, unit)
    moving = support(work, unit, constraints)
    if work.given_data and unit.data and not unit.latent:
        work.observe(can_occur(work, density), aloud=False)
    if unit.plate is None or not unit.data:
        return density, moving
    sample = sample_of(work, unit.plate)
    product = sample.product(density)
    work.heading("Likelihood")
    state_identities(work, sample)
    inside = [call(Indicator, r.expr) for r in constraints if depends(r.expr, work.unknowns)]
    chain = work.chain(unit.whole(work)).equals(bind(sp.Product, times(density, *inside), *unit.plate), "independence")
    whole = [call(Indicator, r.expr) for r in moving]
    if sample.identities:
        chain.equals(times(sample_of(work, unit.plate, False).product(density), *whole), "add the exponents")
    reason = "split the sum" if sample.identities else "the extremes decide" if moving else "collect the factors"
    chain.equals(times(product, *whole), reason)
    return product, moving
