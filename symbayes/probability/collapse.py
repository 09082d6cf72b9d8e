"""Integrating a variable out of the log density: what is left is the constant of its conditional."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import add, exp, mul, sub
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.pieces import Piece, all_settled, resolved
from symbayes.algebra.plates import Plates
from symbayes.algebra.substitute import unfold
from symbayes.algebra.tidy import shortest
from symbayes.algebra.trees import bind, free, node, terms
from symbayes.joint.variable import Variable
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.kernels import Member
from symbayes.probability.network import Network
from symbayes.probability.updates import Update, apart_from, conditional, member_of, terms_about
from symbayes.render.terminal import words
from symbayes.steps.display import over, plus, term, times
from symbayes.steps.step import Rule, Step, say


@operation
def collapsed(draft: Draft, net: Network, v: Variable) -> tuple[Network, Update]:
    """The network without a variable, and that variable's distribution given the rest."""
    m, name = member_of(draft, net, v, means=False), v.name
    if len([u for u in draft.joint.variables if u.name == name]) > 1 or any(
        name in free(apart_from(p.total(), m.t)) for p in terms_about(m, net.terms)
    ):
        raise Stuck(say("the integral over {}, whose members depend on one another", name))
    draft.heading(f"Without {words(say('{}', name))}")
    found = draft.run(conditional, net, m)
    if found.log_total is None or found.density is None:
        raise Stuck(say("the integral over {}", m.t))
    log_total = resolved(unfold(found.log_total), m.facts)
    draft.say(f"So the {'sum' if v.span.discrete else 'integral'} of that kernel over {{}} is", m.t)
    kernel = (
        bind(sp.Sum, exp(found.log_kernel), *found.values)
        if found.values
        else over(exp(found.log_kernel), found.density)
    )
    draft.chain(term("Z", (), (), kernel, below=m.t)).equals(
        as_product_of(m.tables.named(log_total, m.plates, m.facts, False)), Rule("the constant of that distribution")
    )
    gained = [Piece(Plates(), (), unfold(found.log_total, Kind.PARAMETER)), *found.constants]
    gained = [p.for_each(m.plates) for p in gained]
    gained += [p for p in net.terms_of(p for p in net.pieces if name in p.symbols) if name not in p.symbols]
    gained = [p.of(resolved(unfold(p.body), m.facts)) if p.plates == m.plates else p for p in _one_fraction(m, gained)]
    pieces = (
        *[p for p in net.pieces if name not in p.symbols],
        *all_settled((part for p in gained for part in p.terms()), draft.facts),
    )
    whole = node(sp.exp, plus(*[p.total() for p in pieces]))
    draft.change(
        claims=(*draft.setting.claims, Step(net.whole, times(whole, m.plates.bind(sp.Product, found.density))))
    )
    return replace(net, pieces=pieces, whole=whole), found


def _one_fraction(m: Member, pieces: list[Piece]) -> list[Piece]:
    """With the member's own rational terms as one, since large parts of those cancel."""
    own = [p.of(e) for p in pieces if p[:2] == (m.plates, ()) for e in terms(p.body)]
    rational = [p for p in own if not p.body.has(sp.log, sp.Sum)]
    together = Piece(m.plates, (), shortest(add(*[p.body for p in rational]), m.facts))
    return [together, *[p for p in own if p not in rational], *[p for p in pieces if p[:2] != (m.plates, ())]]


def as_product_of(logarithm: Expr) -> Expr:
    """The exponential, with a sum of logarithms as a product."""
    sums = [e for e in terms(logarithm) if type(e) is sp.Sum and e.args[0].has(sp.log)]
    return mul(exp(sub(logarithm, add(*sums))), *[node(sp.Product, exp(e.args[0]), e.args[1]) for e in sums])


@operation
def without(draft: Draft, net: Network, variables: Sequence[Variable]) -> tuple[Network, list[Update]]:
    """Children first, or in any order that works."""
    left = [v for v in reversed(draft.joint.variables) if v in variables]
    done: list[Update] = []
    while left:
        failures = []
        for v in left:
            try:
                net, found = draft.run(collapsed, net, v)
            except Stuck as stuck:
                failures.append(stuck)
            else:
                left.remove(v)
                done.append(found)
                break
        else:
            raise failures[0]
    return net, done
