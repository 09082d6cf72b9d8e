"""The distributions of a sample's statistics, which then stand in for it as variables of their own."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symbayes.algebra.build import add, div, mul, power, sub
from symbayes.algebra.constants import ONE, TWO
from symbayes.algebra.nodes import Expr, Order, SampleMax, SampleMin
from symbayes.algebra.polynomial import degrees, settled
from symbayes.algebra.relations import less
from symbayes.algebra.trees import bind, depends, free_in, node
from symbayes.distributions.scalar import ChiSquared, Normal
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.extremes import order_statistics
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.members import Draws, as_sums
from symbayes.probability.moments import Moments
from symbayes.probability.recognise import stated_law
from symbayes.probability.sums import sum_over
from symbayes.steps.display import over
from symbayes.steps.step import Pair, say

Meanings = dict[Expr, tuple[type, Expr]]  # what each symbol stands for: a reduction, and its general term
Found = tuple[list[Factor], dict[Expr, Expr]]  # the new variables' densities, and the symbols in terms of them


@operation
def in_statistics(
    draft: Draft, samples: Sequence[Draws], expressions: Sequence[Expr]
) -> tuple[list[Factor], list[Expr]]:
    """The densities of new variables, and the expressions in them."""
    whole, meanings = as_sums(sp.Tuple(*expressions), samples)
    densities: list[Factor] = []
    for d in samples:
        own = {s: (kind, body) for s, (kind, other, body) in meanings.items() if other == d}
        if any(depends(body, [other.member for other in samples if other != d]) for _, body in own.values()):
            raise Stuck(say("the distribution of a sum over two samples"))
        members = {
            s: draft.introduce(d.one(s.indices[0], draft.setting.fresh(f"{s.base}_{s.indices[0]}")))
            for s in d.numbered(whole)
        }
        found, values = _of_one_sample(draft, d, own, [f.span.variable for f in members.values()]) if own else ([], {})
        densities += [*found, *members.values()]
        whole = settled(whole, values | {s: f.span.variable for s, f in members.items()})
    return densities, list(whole.args)


def _of_one_sample(draft: Draft, d: Draws, meanings: Meanings, members: list[Expr]) -> Found:
    kinds, bodies = ({meaning[k] for meaning in meanings.values()} for k in (0, 1))
    whole = d.alike and not members
    if kinds == {sp.Sum} and len(meanings) == 1 and (d.alike or not members):
        density, value = draft.run(sum_over, d, bodies.pop(), members)
        return [density], dict.fromkeys(meanings, value)
    ends: dict[type, Expr] = {SampleMin: ONE, SampleMax: d.plate.count}
    ranks = {s: body if kind is Order else ends.get(kind) for s, (kind, body) in meanings.items()}
    if whole and all(ranks.values()) and all(kind is Order or body == d.member for kind, body in meanings.values()):
        density, symbols = draft.run(order_statistics, d, set(ranks.values()))
        return [density], {s: symbols[rank] for s, rank in ranks.items()}
    if whole and kinds == {sp.Sum} and d.is_normal and all(_is_quadratic(body, d) for body in bodies):
        return _of_normal_sample(draft, d, meanings)
    statistics = [
        node(kind, d.member.base, body) if kind is Order else bind(kind, body, *d.plate)
        for kind, body in meanings.values()
    ]
    raise Stuck(say("the joint distribution of {}", [*statistics, *members]))


def _is_quadratic(body: Expr, d: Draws) -> bool:
    """In the member, with coefficients that are the same for all."""
    powers = degrees(body, d.member)
    return powers is not None and max(powers) <= 2 and d.plate.i not in free_in(powers.values())


def _of_normal_sample(draft: Draft, d: Draws, meanings: Meanings) -> Found:
    law = d.density.law
    assert law
    n, x = d.plate.count, d.member
    mean, v = draft.setting.fresh(f"{x.base}_bar"), draft.setting.fresh("V", "W")
    draft.heading("Sample mean and variance")
    draft.require([less(ONE, n)], "Take {}.")
    scatter = over(bind(sp.Sum, power(sub(x, mean), TWO), *d.plate), law["var"])
    draft.aside(
        "An orthogonal map turns the sample into its mean and {} other independent normal variables.", sub(n, ONE)
    )
    draft.aside("So the mean {} and {} are independent, with", mean, Pair(v, "=", scatter))
    laws = {mean: Normal(law["mean"], var=div(law["var"], n)), v: ChiSquared(sub(n, ONE))}
    found = [d.statistic(draft, t, own) for t, own in laws.items()]
    draft.items += map(stated_law, found)
    totals = n, mul(n, mean), add(mul(law["var"], v), mul(n, power(mean, TWO)))  # of the powers 0, 1 and 2

    def total(body: Expr) -> Expr:
        return add(*[mul(c, totals[k]) for k, c in (degrees(body, x) or {}).items()])

    return found, {s: total(body) for s, (_, body) in meanings.items()}


@operation
def normal_statistic(draft: Draft, measure: Measure, d: Draws, g: Expr) -> Factor:
    """A new variable for an expression that is linear in normal samples."""
    draft.heading("Distribution")
    moments, t = (Moments(draft, measure, "the distribution does not exist"), draft.setting.fresh("T", "R", "W"))
    found = d.statistic(draft, t, Normal(moments.mean(g), var=moments.variance(g)))
    draft.say("A linear function of independent normal variables is normal. So, with {},", Pair(t, "=", g))
    draft.items.append(stated_law(found))
    return found
