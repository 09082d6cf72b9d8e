"""Where the terms that hold one member are largest: the M step of EM."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import div, mul, power, sub
from symbayes.algebra.constants import INFINITE, ONE, TWO, ZERO
from symbayes.algebra.differentiate import diff
from symbayes.algebra.matrices import Domain, Gradient, Listed, det, domain, dot, inverse, scalar_part, shape
from symbayes.algebra.multilinear import entry
from symbayes.algebra.nodes import Expr, Kind, Table
from symbayes.algebra.pieces import Piece
from symbayes.algebra.plates import Plates
from symbayes.algebra.relations import NONNEGATIVE, Relation
from symbayes.algebra.tidy import tidy
from symbayes.algebra.trees import depends, free, names, node, size
from symbayes.calculus.eliminate import span_of
from symbayes.calculus.maximise import Place, maximise
from symbayes.probability.draft import Draft, Stuck, operation, refuse
from symbayes.probability.kernels import Kernel, Member, is_normal_kernel, kernel_in, with_bounds
from symbayes.probability.network import Network
from symbayes.probability.updates import Update, at_member
from symbayes.steps.display import Term, at, plus, slope
from symbayes.steps.rules import DIFFERENTIATE
from symbayes.steps.step import Definition, Pair, Proportion, Span, Step, say


@operation
def best(draft: Draft, m: Member, pieces: list[Piece], whole: Term) -> tuple[Update, Expr | None]:
    """The kernel, and its maximiser if that has a formula. `whole` is the function that the pieces are from."""
    t, (span, pieces) = m.t, with_bounds(m, pieces)
    if span != m.span or m.span.discrete:
        raise Stuck(say("the maximum in {}, which the data bound or which is a whole number", t))
    kernel = kernel_in(m, pieces)
    if t not in free(kernel.log):
        refuse("the likelihood does not depend on {}", t)
    head = whole.denoting(kernel.log, args=(t,))
    draft.change(
        claims=(
            *draft.setting.claims,
            Proportion(at_member(node(sp.exp, whole), t), node(sp.exp, kernel.log), variables=(t,)),
        )
    )
    draft.say("The terms of {} that involve {} are", whole, t)
    draft.items.append(Definition(head, kernel.log))
    found = Update(m, span, kernel.log, head=head)
    if not kernel.is_standard:
        return found, None
    solve = {Domain.REAL: _of_vector, Domain.SIMPLEX: _of_simplex, Domain.DEFINITE: _of_definite}[domain(t)]
    return found, (solve if shape(t) else _of_number)(draft, m, kernel, head)


def _is_zero_at(draft: Draft, score: Expr, t: Expr, value: Expr, scale: Expr = ONE) -> None:
    """Beside `scale`, so that rounding is not compared with 0."""
    draft.change(claims=(*draft.setting.claims, Step(plus(scale, at(score, {t: value})), scale)))


def _of_number(draft: Draft, m: Member, kernel: Kernel, head: Term) -> Expr | None:
    t, score = m.t, diff(kernel.log, m.t)
    draft.chain(slope(head, t)).equals(score, DIFFERENTIATE)
    if is_normal_kernel(m, kernel) and INFINITE.issuperset(m.span[1:3]):
        value = tidy(div(kernel.natural.get(t, ZERO), mul(-TWO, kernel.natural[power(t, TWO)])), m.facts)
    else:
        facts = m.facts.given(Relation(e) for e in names(kernel.log) if m.facts.nonnegative(e))
        (peak,) = maximise(kernel.log, [t], m.span.constraints, facts, lambda _, e: e, True)
        if peak.missing:
            refuse("the expected log-likelihood has no maximum: {}", peak.missing)
        if peak.estimate is None or peak.place is not Place.ROOT:
            return None
        value = peak.estimate
        if peak.conditions:
            draft.aside("Suppose that {}.", list(peak.conditions))
    _is_zero_at(draft, score, t, value)
    draft.say("This changes sign once, from positive to negative, so the maximum is at its root:")
    return value


def _of_vector(draft: Draft, m: Member, kernel: Kernel, head: Term) -> Expr:
    t, precision, pull = m.t, kernel.natural["precision"], kernel.natural["pull"]
    draft.chain(node(Gradient, head, t)).equals(sub(pull, dot(precision, t)), DIFFERENTIATE)
    draft.assume([Relation(det(precision))], "Suppose that {}.")
    draft.say("The function is concave, and this is 0 at")
    return dot(inverse(precision), *scalar_part(pull))


def _of_simplex(draft: Draft, m: Member, kernel: Kernel, head: Term) -> Expr:
    ((plate, count),), t = kernel.natural.items(), m.t
    own, whole = entry(t, plate.i), m.tables.grand_total(count, plate, m.facts)
    named = m.tables.define(whole, m.plates, "lambda kappa nu", Kind.PARAMETER)
    multiplier, whole = (
        Table.made(named.label, named.value, Kind.DESCRIBED, named.plates),
        whole if size(whole) == 1 else named,
    )
    draft.aside(
        "The entries of {} add up to 1. With a Lagrange multiplier {}, the maximum has {}.",
        t,
        multiplier,
        Pair(div(count, own), "=", multiplier),
    )
    draft.aside("Summing over {} gives {}.", plate.i, Pair(named, "=", named.value))
    if not m.facts.given(Plates([plate]).constraints, [plate.i]).nonnegative(count):
        draft.aside("This needs {}; otherwise the function has no maximum.", Relation(count, NONNEGATIVE))
    return node(Listed, div(count, whole), node(sp.Tuple, *plate))


def _of_definite(draft: Draft, m: Member, kernel: Kernel, head: Term) -> Expr:
    natural = dict(kernel.natural)
    k, ((own, matrix),) = natural.pop("exponent"), natural.items()
    draft.say("Among positive definite matrices, this is largest at")
    return dot(TWO, k, inverse(matrix)) if own == m.t else div(matrix, mul(-TWO, k))


def parameter(draft: Draft, net: Network, name: Expr) -> Member:
    """One with no prior, over the range that the model leaves it."""
    t, plates = draft.setting.space.member(name), draft.setting.space.plates_of(name)
    own = [r for r in draft.facts.relations if t in free(r.expr) and not depends(r.expr, draft.unknowns - {t})]
    span = (
        Span(t, -sp.oo, sp.oo, False)
        if shape(t)
        else span_of(t, [r for r in own if not depends(r.expr, draft.setting.data)], draft.facts)
    )
    return Member(span, plates, draft.facts.given(plates.constraints, plates.indices), net.tables)
