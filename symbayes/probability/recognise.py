"""Naming the family of a density."""

from __future__ import annotations

from dataclasses import replace

from symbayes.algebra.constants import INFINITE, ONE
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Cases, Expr
from symbayes.algebra.substitute import subs
from symbayes.calculus.eliminate import region
from symbayes.calculus.integrate import family_of
from symbayes.calculus.problem import Problem
from symbayes.distributions.family import Distribution
from symbayes.distributions.scalar import Bernoulli
from symbayes.probability.draft import Draft, operation
from symbayes.probability.measure import Factor
from symbayes.steps.display import at, term
from symbayes.steps.rules import INSERT, INSERT_DENSITIES, SIMPLIFY
from symbayes.steps.step import Distributed, Law, Pair, Rule


def law_of(density: Factor, facts: Facts) -> Distribution | None:
    t, _, _, discrete, atoms = density.span
    lo, hi, _, unsolved = region(t, density.constraints, facts, discrete)
    if unsolved or atoms or len(density.spans) > 1 or density.formula.has(Cases):
        return None
    return family_of(Problem(density.formula, t, lo, hi, facts, discrete), density.proper)


@operation
def recognise(draft: Draft, density: Factor, rule: Rule | None = None, start: Expr | None = None) -> Factor:
    """With its family, and in that family's own form, if it has one. With a `rule`, the density is stated first,
    perhaps as the next line after `start`."""
    law, t = (
        law_of(density, draft.facts) if density.proper and not density.proportional else None,
        density.span.variable,
    )
    if rule and density.proportional:
        draft.chain(density.name).proportional([t], density.formula, rule, density.span)
    elif rule:
        whole_line = INFINITE.issuperset(density.span[1:3]) and not density.span.discrete
        chain = draft.chain(density.name) if start is None else draft.chain(start, continues=True)
        chain.equals(
            law.density(t) if law else density.formula,
            rule if start is None else INSERT_DENSITIES,
            None if whole_line else density.span,
        )
    elif law and law.family is Bernoulli:
        chance = term("P", [Pair(t, "=", ONE)], density.name.label.given, at(density.name, {t: ONE}))
        draft.chain(chance).equals(subs(density.formula, {t: ONE}), INSERT).equals(law["p"], SIMPLIFY)
    if rule and not law:
        draft.mark_result()
    return name_family(draft, density, law, "This is") if law else density


def stated_law(density: Factor) -> Distributed:
    assert density.law
    law = Law(density.span.variable, density.name.label.given, density.law)
    return Distributed(density.name, density.formula, law=law)


def name_family(draft: Draft, density: Factor, law: Distribution, opening: str) -> Factor:
    density = replace(density, formula=law.density(density.span.variable), law=law)
    draft.say(f"{opening} {law.family.spoken} distribution:")
    draft.items.append(replace(stated_law(density), final=True))
    return density
