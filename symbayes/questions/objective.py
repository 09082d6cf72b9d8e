"""What an estimate maximises: the log-likelihood, or the logarithm of the posterior density."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from symbayes.algebra.build import add, log
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Kind, Name
from symbayes.algebra.polynomial import assemble
from symbayes.algebra.relations import NULL, Relation
from symbayes.algebra.tidy import gather_logs, log_of
from symbayes.algebra.trees import depends, size
from symbayes.numeric.optimise import ArgMax
from symbayes.probability.condition import posterior
from symbayes.probability.densities import bounds_from, joint_density, observation, sample_of, state_identities
from symbayes.probability.draft import Draft, operation
from symbayes.probability.expect import linear_terms
from symbayes.probability.likelihoods import collapsed_likelihood
from symbayes.probability.measure import Measure
from symbayes.probability.parts import observations, parts
from symbayes.probability.setting import Setting
from symbayes.steps.display import Term, plus, slope, term, times
from symbayes.steps.rules import BAYES, INDEPENDENCE, TAKE_LOGARITHMS
from symbayes.steps.step import Rule


@dataclass(frozen=True)
class Objective:
    """A function of some variables: its name, its formula, and the constraints on them."""

    head: Term
    formula: Expr
    variables: Sequence[Expr]
    constraints: Sequence[Relation] = ()
    what: str = "likelihood"

    def derivative(self, *variables: Expr) -> Expr:
        """ℓ′ and ℓ″ for one variable, partial derivatives for several."""
        found = slope(self.head, *variables)
        return found if len(self.variables) > 1 else self.head.denoting(found, primes=len(variables))

    def search(self, facts: Facts) -> ArgMax | None:
        """For numbers; there is none for a vector."""
        if any(map(shape, self.variables)):
            return None
        return ArgMax(self.head, tuple(self.variables), tuple(self.constraints), facts)


def log_likelihood_as_written(setting: Setting, variables: list[Expr]) -> Objective:
    head = term("ell", variables, (), log(times(*[unit.whole(setting) for unit in observations(setting.joint)])))
    plates = [(r, setting.space.plates.used_by(r.expr)) for r in setting.range_of(variables)]
    return Objective(head, head, variables, [sample_of(setting, own).for_all(r) if own else r for r, own in plates])


@operation
def log_likelihood(draft: Draft, variables: list[Expr]) -> Objective:
    if draft.joint.irregular:
        _, formula, _ = draft.run(collapsed_likelihood)
        return Objective(term("ell", variables, (), formula), formula, variables, draft.setting.support(variables))
    written = log_likelihood_as_written(draft.setting, variables)
    shown, reduced, bounds, samples = [], [], list[Relation](), []
    for unit in observations(draft.joint):
        one = draft.run(observation, unit, given=True)
        samples.append(sample := sample_of(draft.setting, unit.plates))
        logarithm = gather_logs(log_of(one.formula, draft.facts))
        shown.append(unit.plates.bind(sp.Sum, logarithm))
        reduced.append(sample.total(logarithm) if unit.plates else logarithm)
        bounds += bounds_from(sample, one)
    draft.heading("Log-likelihood")
    for sample in samples:
        state_identities(draft, sample)
    if bounds:
        draft.aside("The likelihood is 0 unless {}. In that range,", [Relation(r.expr, r.sign | NULL) for r in bounds])
    chain = draft.chain(written.head).equals(
        plus(*shown), INDEPENDENCE if len(shown) > 1 or samples[0].plates else TAKE_LOGARITHMS
    )
    chain.equals(add(*reduced), Rule("collect the terms"))
    proper = [r for r in draft.setting.needed if depends(r.expr, variables) and not depends(r.expr, draft.setting.data)]
    draft.change(needed=tuple(r for r in draft.setting.needed if r not in proper))  # they are the range of the search
    return Objective(written.head, add(*reduced), variables, [*written.constraints, *proper, *bounds])


@operation
def log_posterior(draft: Draft, variables: list[Expr]) -> Objective:
    """Up to a constant."""
    found = [part for part in parts(draft.joint, variables) if part.has(variables)]
    if sum(len(part.spans) for part in found) > len(variables):
        density = draft.run(posterior, variables)
    else:
        density = Measure.product([draft.run(joint_density, part) for part in found])
    varying: dict[Expr, Expr] = {}
    for c, statistic in linear_terms(add(*[log_of(f.formula, draft.facts) for f in density.factors]), variables):
        varying[statistic] = add(varying.get(statistic, ZERO), c)
    constant, formula = varying.pop(ONE, ZERO), assemble(varying)
    constant = Name("C", constant, Kind.ESTIMATE) if size(constant) > 1 else constant
    draft.heading("Log-posterior")
    draft.say("Maximise the logarithm of the posterior density, up to a constant.")
    head = term("g", variables, (), log(density.name))
    draft.chain(head).equals(head.value, BAYES).equals(plus(formula, constant), TAKE_LOGARITHMS)
    return Objective(head, formula, variables, density.constraints, "posterior density")
