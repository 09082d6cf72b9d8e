"""The largest and the least member of a sample, from the distribution function of one member."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from symbayes.algebra.build import mul, power, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, TWO
from symbayes.algebra.nodes import Expr, SampleMax, SampleMin
from symbayes.algebra.relations import less
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import shortest, tidy
from symbayes.calculus.cases import with_indicators
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.events import chance_below
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.members import Draws
from symbayes.steps.display import Role, slope, term, times
from symbayes.steps.rules import DIFFERENTIATE
from symbayes.steps.step import Definition, Pair, Rule, say


@operation
def extremes_of(draft: Draft, d: Draws, kinds: Collection[type]) -> tuple[Factor, dict[type, Expr]]:
    """The density of one extreme or of both, and the symbol for each."""
    n, y = d.plate.count, draft.setting.fresh("y", "w")
    member = draft.introduce(d.density.renamed({d.member: y}))
    draft.heading("Extremes")
    draft.say("For any one member {},", y)
    c = draft.setting.fresh("c", "z")
    below = draft.run(chance_below, Measure.of([member], d.given), c).formula
    places: dict[type, object] = {SampleMax: n if n.is_Atom else "n", SampleMin: 1}
    symbols = {
        kind: draft.setting.fresh(f"{d.member.base}_({place})") for kind, place in places.items() if kind in kinds
    }
    own = [(member.renamed({y: t}), with_indicators(subs(below, {c: t}))) for t in symbols.values()]
    found = _both(draft, d, *own[0], *own[1]) if len(own) == 2 else _one(draft, d, *own[0], c, SampleMax in kinds)
    return draft.introduce(found), symbols


def _one(draft: Draft, d: Draws, member: Factor, below: Expr, c: Expr, largest: bool) -> Factor:
    """`member` and `below` are one member's density and distribution function, at the extreme."""
    n, t = d.plate.count, member.span.variable
    each = below if largest else tidy(sub(ONE, below), draft.facts)
    event = term("P", [Pair(t, "≤" if largest else ">", c)], d.given, ONE)
    opening = "The largest member {} is at most {}" if largest else "The least member {} is above {}"
    draft.aside(
        opening + " just when all {} are, so {}. Hence", t, c, n, Pair(event, "=", power(subs(each, {t: c}), n))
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
    return replace(member, name=head, formula=formula, law=None)


def _both(draft: Draft, d: Draws, top: Factor, below_top: Expr, bottom: Factor, below_bottom: Expr) -> Factor:
    if top.span.discrete:
        raise Stuck(say("the joint distribution of the extremes of a discrete sample"))
    n, spans = d.plate.count, (top.span._replace(lo=bottom.span.variable), bottom.span)
    draft.require([less(ONE, n)], "Take {}.")
    draft.say("One member is the least, another is the largest, and the rest lie between them:")
    rest = power(shortest(sub(below_top, below_bottom), draft.facts), sub(n, TWO))
    formula = mul(n, sub(n, ONE), top.formula, bottom.formula, rest)
    head = term(Role.LIKELIHOOD, [bottom.span.variable, top.span.variable], d.given, formula)
    draft.items.append(Definition(head, formula))
    return Factor(head, formula, (*spans[0].constraints, *spans[1].constraints), spans)
