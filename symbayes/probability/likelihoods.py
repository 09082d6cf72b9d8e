"""The density of the data, where members are read by labels or lags: the indexed unknowns are integrated out in turn."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symbayes.algebra.build import add, mul
from symbayes.algebra.constants import ONE
from symbayes.algebra.nodes import Expr
from symbayes.algebra.pieces import piece_of, resolved
from symbayes.algebra.plates import Plates
from symbayes.algebra.polynomial import collect
from symbayes.algebra.substitute import rebuild
from symbayes.algebra.trees import depends, free, node, order
from symbayes.joint.variable import Variable
from symbayes.probability.collapse import without
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.measure import Factor
from symbayes.probability.network import NEVER, Network, as_product, pieces_of
from symbayes.steps.display import Role, Term, over, term, times
from symbayes.steps.step import Rule, say


@operation
def collapsed_likelihood(draft: Draft, wanted: Sequence[Variable] = ()) -> tuple[Term, Expr, list[Factor]]:
    """Its name and its logarithm, given the unknowns that have no index; and the density of a wanted member, given those."""
    joint, net = draft.joint, Network.of(draft)
    shared = [v for v in joint.unknowns if not v.plates and not v.symbol.is_Indexed]
    priors = [p for v in shared for p in pieces_of(draft, v, net.tables)]
    if len(wanted) > 1 or any(
        p.body == NEVER or p.members({v.name for v in joint.unknowns if v not in shared}) and p in priors
        for p in net.pieces
    ):
        raise Stuck(say("this question, in which ranges or members are tied to one another"))
    net, _ = draft.run(without, net, [v for v in joint.unknowns if v not in (*shared, *wanted)])
    net, own = draft.run(without, net, wanted)
    unknowns = sorted((s for s in draft.unknowns if s.is_Symbol), key=order)
    totals: dict[Expr, list[Expr]] = {}
    for piece in net.terms_of(p for p in net.pieces if p not in priors):
        for c, statistic in _collected(piece.body, unknowns):
            is_outside = not depends(statistic, piece.plates.indices)
            totals.setdefault(statistic if is_outside else ONE, []).append(
                piece.of(c if is_outside else mul(c, statistic)).total()
            )
    formula = add(*[mul(statistic, _named(draft, net, add(*parts), unknowns)) for statistic, parts in totals.items()])
    meaning = over(net.whole, times(*[as_product(draft, v) for v in shared]))
    head = term(Role.LIKELIHOOD, draft.setting.data, [s for s in unknowns if s in free(formula)], meaning)
    draft.heading("Likelihood")
    draft.chain(node(sp.log, head)).equals(formula, Rule("collect the terms"))
    return head, formula, [u.factor for u in own]


def _collected(e: Expr, unknowns: Sequence[Expr]) -> list[tuple[Expr, Expr]]:
    """Each coefficient, and the function of the unknowns that it multiplies."""
    if not unknowns:
        return [(e, ONE)]
    return [
        (c, mul(own, rest))
        for own, part in collect(e, unknowns[0]).items()
        for c, rest in _collected(part, unknowns[1:])
    ]


def _named(draft: Draft, net: Network, e: Expr, unknowns: Sequence[Expr], plates: Plates = Plates()) -> Expr:
    """A sum that holds an unknown is no statistic, and gets no name."""
    e = e if plates else resolved(e, draft.facts)
    if type(e) is not sp.Sum:
        return rebuild(e, lambda part: _named(draft, net, part, unknowns, plates))
    piece = piece_of(e)
    if depends(e, unknowns) or piece.body.has(sp.Sum):
        return piece.of(_named(draft, net, piece.body, unknowns, Plates((*plates, *piece.plates)))).total()
    return net.tables.named(e, plates, draft.facts.given(plates.constraints, plates.indices), False)
