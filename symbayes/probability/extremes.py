"""The order statistics of a sample, from the distribution function of one member."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping
from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import add, call, div, mul, neg, power, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.nodes import BetaI, Expr, Indicator
from symbayes.algebra.relations import less
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import shortest, tidy
from symbayes.algebra.trees import bind, depends, free, free_in, order, size
from symbayes.calculus.cases import with_indicators
from symbayes.distributions.scalar import Binomial
from symbayes.errors import ModelError
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.events import chance_below
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.members import Draws
from symbayes.steps.display import Role, slope, term, times
from symbayes.steps.rules import DEFINITION, DIFFERENTIATE
from symbayes.steps.step import Definition, Pair, Rule, say


@operation
def order_statistics(draft: Draft, d: Draws, wanted: Collection[Expr]) -> tuple[Factor, dict[Expr, Expr]]:
    """The joint density of the members with these ranks, and the symbol for each."""
    if d.density.span.atoms:
        raise Stuck(say("the order statistics of a sample with a point mass"))
    n, y = d.plate.count, draft.setting.fresh("y", "w")
    ranks = _in_order(draft, wanted, n)
    member = draft.introduce(d.density.renamed({d.member: y}))
    draft.heading("Extremes" if {ONE, n}.issuperset(ranks) else "Order statistics")
    draft.show(y, d.member)
    draft.say("For one observation,")
    c = draft.setting.fresh("c", "z")
    below = draft.run(chance_below, Measure.of([member], d.given), c).formula
    symbols = {k: draft.setting.fresh(f"{d.member.base}_({str(k).replace(' ', '')})") for k in ranks}
    own = {k: (member.renamed({y: t}), with_indicators(subs(below, {c: t}))) for k, t in symbols.items()}
    if len(ranks) > 1:
        found = _several(draft, d, own)
    elif ranks[0] in (ONE, n):
        found = _one(draft, d, *own[ranks[0]], c, ranks[0] == n)
    else:
        found = _inner(draft, d, *own[ranks[0]], c, ranks[0])
    return draft.introduce(found), symbols


def _in_order(draft: Draft, wanted: Collection[Expr], n: Expr) -> list[Expr]:
    """Where the facts leave their order open, numbers come first and ranks that grow with the sample last."""
    ranks = sorted(
        wanted, key=lambda k: (k == n, depends(k, free(n)), bool(free(k)), size(k) * bool(free(k)), order(k))
    )
    ranks.sort(key=lambda k: sum(bool(draft.facts.decide(less(j, k))) for j in wanted) if k != n else len(wanted))
    letters = sorted(free_in(ranks).difference(draft.setting.space.letters), key=order)
    draft.know(integers=letters, new=letters)
    needs = [less(ONE, ranks[0], False), *itertools.starmap(less, itertools.pairwise(ranks)), less(ranks[-1], n, False)]
    if not all(map(draft.facts.is_integer, ranks)) or any(draft.facts.decide(r) is False for r in needs):
        raise ModelError(f"the rank of an order statistic is a whole number from 1 to {n}")
    draft.require(needs, "Take {}.")
    return ranks


def _one(draft: Draft, d: Draws, member: Factor, below: Expr, c: Expr, largest: bool) -> Factor:
    """`member` and `below` are one member's density and distribution function, at the extreme."""
    n, t = d.plate.count, member.span.variable
    each = below if largest else tidy(sub(ONE, below), draft.facts)
    event = term("P", [Pair(t, "≤" if largest else ">", c)], d.given, ONE)
    opening = "The maximum {} is at most {}" if largest else "The minimum {} exceeds {}"
    draft.aside(
        opening + " exactly when every observation " + ("is" if largest else "does") + ", so {}. Hence",
        t,
        c,
        Pair(event, "=", power(subs(each, {t: c}), n)),
    )
    side = ONE if largest else MINUS_ONE
    if member.span.discrete:
        before = tidy(sub(each, mul(side, member.formula)), draft.facts)
        meaning = formula = mul(side, sub(power(each, n), power(before, n)))
    else:
        meaning = times(side, slope(power(each, n), t))
        formula = mul(n, power(each, sub(n, ONE)), with_indicators(member.formula))
    head, formula = member.name.denoting(meaning), tidy(formula, draft.facts.given(member.constraints))
    draft.chain(head).equals(formula, Rule("take the difference") if member.span.discrete else DIFFERENTIATE)
    below = power(each, n) if largest else sub(ONE, power(each, n))
    return replace(
        member, name=head, formula=formula, law=None, below=None if below.has(Indicator) else (formula, below)
    )


def _inner(draft: Draft, d: Draws, member: Factor, below: Expr, c: Expr, k: Expr) -> Factor:
    n, t, j = d.plate.count, member.span.variable, draft.setting.fresh("j", "m", "l")
    draft.aside(
        "The order statistic {} is at most {} exactly when at least {} of the {} observations are, and their number is binomial.",
        t,
        c,
        k,
        n,
    )

    def tail(p: Expr) -> Expr:
        return bind(sp.Sum, Binomial(n, p).density(j), j, k, n)

    if member.span.discrete:
        ends = below, tidy(sub(below, member.formula), draft.facts)
        meaning, formula = sub(*map(tail, ends)), sub(*[call(BetaI, p, k, add(n, neg(k), ONE)) for p in ends])
    else:
        meaning, formula = slope(tail(below), t), _density(draft, n, {k: (member, below)})
    draft.chain(head := member.name.denoting(meaning)).starts(meaning, DEFINITION).equals(
        formula, Rule("the terms telescope")
    )
    return replace(member, name=head, formula=formula, law=None)


def _density(draft: Draft, n: Expr, own: Mapping[Expr, tuple[Factor, Expr]]) -> Expr:
    """A multinomial count of the members that fall below, between and above those with the ranks."""
    counts = [add(b, neg(a), MINUS_ONE) for a, b in itertools.pairwise((ZERO, *own, add(n, ONE)))]
    shares = [sub(b, a) for a, b in itertools.pairwise((ZERO, *[below for _, below in own.values()], ONE))]
    each = [div(power(shortest(p, draft.facts), m), call(sp.factorial, m)) for p, m in zip(shares, counts)]
    formula = mul(call(sp.factorial, n), *each, *[with_indicators(f.formula) for f, _ in own.values()])
    return tidy(formula, draft.facts.given(r for f, _ in own.values() for r in f.constraints))


def _several(draft: Draft, d: Draws, own: Mapping[Expr, tuple[Factor, Expr]]) -> Factor:
    if d.density.span.discrete:
        raise Stuck(say("the joint distribution of the order statistics of a discrete sample"))
    members = [f for f, _ in own.values()]
    spans = [members[0].span, *[b.span._replace(lo=a.span.variable) for a, b in itertools.pairwise(members)]]
    draft.know(constraints := tuple(r for span in spans[::-1] for r in span.constraints))
    draft.say("One member is at each of these places, and the others fall below, between and above them:")
    formula = _density(draft, d.plate.count, own)
    head = term(Role.LIKELIHOOD, [span.variable for span in spans], d.given, formula)
    draft.items.append(Definition(head, formula))
    return Factor(head, formula, constraints, tuple(spans[::-1]))
