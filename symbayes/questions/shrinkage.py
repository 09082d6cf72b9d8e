"""A posterior mean as a weighted average of what the data say and the prior's mean."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import add, div, mul, sub
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.nodes import Expr, Kind, Name
from symbayes.algebra.polynomial import expand
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import unfold
from symbayes.algebra.tidy import shortest, tidy
from symbayes.algebra.trees import base_exponent, depends, factors, free, looks_negative, size, terms
from symbayes.calculus.integrate import area_under
from symbayes.distributions.scalar import Normal
from symbayes.probability.draft import Draft
from symbayes.probability.measure import Factor
from symbayes.steps.display import Term, plus, times
from symbayes.steps.outcome import Solved
from symbayes.steps.step import Step


def _state(draft: Draft, mean: Expr, share: Expr, data: Expr, prior: Expr) -> None:
    w = Name("w", share)
    draft.say("The mean is a weighted average of what the data say and the prior mean:")
    average = plus(times(w, data), prior and times(sub(ONE, w), prior))
    draft.items.append(Step(mean, average, where=(Relation(share),)))


def of_normal_mean(draft: Draft, found: Factor) -> None:
    """The weights follow from the variances before and after."""
    prior = draft.joint.variable(found.span.variable)
    if not (prior and found.law and prior.distribution.family is found.law.family is Normal):
        return
    before, after = prior.distribution, found.law.map(lambda e: unfold(e, Kind.PARAMETER))
    share = shortest(sub(ONE, div(after["var"], before["var"])), draft.facts)
    if isinstance(found.law["mean"], Name) and draft.facts.positive(share):
        data = shortest(div(sub(after["mean"], mul(sub(ONE, share), before["mean"])), share), draft.facts)
        _state(draft, found.law["mean"], share, data, before["mean"])


def of_a_ratio(draft: Draft, head: Term, t: Expr, mean: Expr) -> None:
    """(A + a)/(B + b) lies between A/B and a/b. The small letters are the prior's, and a/b has to be its mean."""
    prior, facts = draft.joint.variable(t), draft.facts
    below = div(ONE, mul(*[f for f in factors(mean) if looks_negative(base_exponent(f)[1])]))
    if (
        not (prior and prior.law and not prior.parents and below.is_Add)
        or prior.law.family is Normal
        or size(mean) > 20
    ):
        return
    own = prior.needs - {t}
    above = expand(mul(mean, below))
    a, found = add(*[e for e in terms(above) if free(e) <= own]), area_under(mul(t, prior.density), prior.span, facts)
    if a in (ZERO, above) or not isinstance(found, Solved) or found.conditions or found.value is ZERO:
        return
    b = expand(shortest(div(a, before := tidy(found.value, facts)), facts))
    data, weight = sub(above, a), sub(expand(below), b)
    if depends(sp.Tuple(data, weight), own) or weight is ZERO or not (facts.positive(b) and facts.nonnegative(weight)):
        return
    if depends(estimate := shortest(div(data, weight), facts), draft.setting.data):
        _state(draft, head.denoting(mean), div(weight, below), estimate, before)
