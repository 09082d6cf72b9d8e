"""One member's distribution, from the terms of the log density that hold it. Gibbs sampling takes those terms at the
current values, and mean field takes their averages."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symbayes.algebra.build import add, call, div, exp, log, mul, neg, power, separate, sqrt, sub
from symbayes.algebra.constants import HALF, INFINITE, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import Facts
from symbayes.algebra.gammas import cancel_gammas
from symbayes.algebra.matrices import Domain, Listed, det, domain, dot, inverse, quad, rows, shape, symbol_like
from symbayes.algebra.nodes import Expr, Hyper, Kind, Phi, Table, With
from symbayes.algebra.pieces import Mask, Piece, about, all_settled, masked, negated, resolved
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.polynomial import expand
from symbayes.algebra.relations import Relation, holds
from symbayes.algebra.substitute import put, subs
from symbayes.algebra.tidy import log_of, shortest
from symbayes.algebra.trees import (
    base_exponent,
    bind,
    depends,
    factors,
    free,
    free_in,
    node,
    order,
    size,
    terms,
    unindexed,
)
from symbayes.calculus.centred import mass_between
from symbayes.calculus.integrate import integrate
from symbayes.calculus.problem import Problem
from symbayes.distributions.compound import Truncated
from symbayes.distributions.family import Distribution
from symbayes.distributions.scalar import Bernoulli, Normal
from symbayes.distributions.vector import Categorical, Dirichlet, InverseWishart, MultivariateNormal, Wishart
from symbayes.joint.variable import Variable
from symbayes.numeric.integrands import is_slow
from symbayes.probability.arrays import NORMALS
from symbayes.probability.draft import RECURRENCE, Chain, Draft, Stuck, operation, refuse
from symbayes.probability.kernels import Kernel, Member, is_normal_kernel, kernel_in, with_bounds
from symbayes.probability.measure import Factor
from symbayes.probability.network import NEVER, Network, is_binary
from symbayes.probability.ranges import check_range
from symbayes.steps.display import Role, Term, at, plus, term, times
from symbayes.steps.outcome import Diverges
from symbayes.steps.rules import COMPLETING, INSERT_DENSITIES, collecting
from symbayes.steps.step import Definition, Distributed, Law, Pair, Proportion, Rule, Span, Step, say


@dataclass(frozen=True)
class Update:
    """`density` is None where the kernel has no known total. If the values are listed, they run over `values`."""

    member: Member
    span: Span
    log_kernel: Expr  # of listed values, in terms of their index
    density: Expr | None = None
    law: Distribution | None = None
    log_total: Expr | None = None
    constants: Sequence[Piece] = ()  # the terms that the kernel leaves out
    values: Plate | None = None
    either: tuple[Expr, Expr] | None = None  # the log kernel at 0 and at 1, if those are all the values
    head: Any = None
    through: Law | None = None  # that of a power or a shift of the member, which has none of its own

    @property
    def t(self) -> Expr:
        return self.span.variable

    @property
    def is_listed(self) -> bool:
        return bool(self.values or self.either)

    @property
    def factor(self) -> Factor:
        """Its name means its own formula, since the steps have tied that to the model."""
        formula = exp(self.log_kernel) if self.density is None else self.density
        return Factor(
            self.head.denoting(formula), formula, self.span.constraints, (self.span,), self.law, self.density is None
        )


def is_listed(m: Member) -> bool:
    """Whether it has few enough values to try each, and the same ones whichever member it is."""
    ends = sp.Tuple(*m.span[1:3])
    return m.span.discrete and not shape(m.t) and INFINITE.isdisjoint(ends) and not depends(ends, m.plates.indices)


def member_of(draft: Draft, net: Network, v: Variable, means: bool = True) -> Member:
    names = {u.name for u in draft.joint.variables} | set(map(unindexed, draft.unknowns))
    lo, hi = (far if depends(end, names) else end for end, far in zip(v.span[1:3], (-sp.oo, sp.oo)))
    lo = ZERO if lo in INFINITE and draft.facts.nonnegative(v.symbol) else lo
    loose = draft.facts.without(lambda r: v.name in free(r.expr) and depends(apart_from(r.expr, v.symbol), names))
    facts = loose.given(v.plates.constraints, v.plates.indices)  # what ties it to others has to come from the terms
    return Member(v.span._replace(lo=lo, hi=hi), v.plates, facts, net.tables, means)


def terms_about(m: Member, terms: Iterable[Piece]) -> list[Piece]:
    return [found for term in terms for found in about(term, m.t, m.facts)]


def as_products(pieces: Sequence[Piece]) -> Expr:
    """The exponential of their sum, with the terms over the same members together."""
    groups: dict[tuple[Plates, Mask], list[Expr]] = {}
    for piece in pieces:
        groups.setdefault((piece.plates, piece.mask), []).append(piece.body)
    return times(*[_product(plates, mask, exp(add(*bodies))) for (plates, mask), bodies in groups.items()])


def grouped_sum(pieces: Sequence[Piece], facts: Facts) -> Expr:
    """Their sum, with the terms over the same members together, and those that are counted last."""
    groups: dict[tuple[Plates, Mask], list[Expr]] = {}
    for p in pieces:
        counted = not p.mask and not depends(p.body, p.plates.indices)
        groups.setdefault((Plates(), ()) if counted else p[:2], []).append(
            resolved(p.total(), facts) if counted else p.body
        )
    totals = [
        Piece(*key, _with_two_pi(add(*groups[key]))).total() for key in sorted(groups, key=lambda key: not key[0])
    ]
    return plus(*totals)


def _with_two_pi(e: Expr) -> Expr:
    for c in (div(part, log(sp.pi)) for part in terms(e) if log(sp.pi) in factors(part)):
        if mul(c, log(TWO)) in terms(e):
            e = add(e, neg(mul(c, log(TWO))), neg(mul(c, log(sp.pi))), mul(c, node(sp.log, mul(TWO, sp.pi))))
    return e


def _product(plates: Plates, mask: Mask, e: Expr) -> Expr:
    if e is ZERO:
        return plates.bind(sp.Product, masked(map(negated, mask)) if len(mask) == 1 else sub(ONE, masked(mask)))
    return plates.bind(sp.Product, node(sp.Pow, e, holds(mask)) if mask else e)


def given_in(draft: Draft, m: Member, pieces: Iterable[Piece]) -> list[Expr]:
    """The variables that the pieces hold, besides the member."""
    used, t = free_in(apart_from(p.total(), m.t) for p in pieces), m.t
    names = dict.fromkeys(
        (*sorted(map(unindexed, draft.unknowns), key=order), *[v.name for v in draft.joint.variables])
    )
    others = Table.made(t.base.name, t.base, Kind.DESCRIBED, m.plates, len(t.indices), t.indices) if t.is_Indexed else t
    return [others if s == unindexed(t) else s for s in names if s in used]


def at_member(e: Expr, t: Expr) -> Expr:
    """So that the checker can change this member, by whatever index `e` reads it."""
    return node(With, e, node(sp.Tuple, t, t)) if t.is_Indexed else e


def apart_from(e: Expr, t: Expr) -> Expr:
    """What a formula holds besides this member."""
    return subs(e, {t: symbol_like(ONE, "", shape(t), domain(t))})


@operation
def conditional(draft: Draft, net: Network, m: Member, role: Role | str = Role.POSTERIOR) -> Update:
    """Given all the other variables of the network."""
    t, found = m.t, terms_about(m, net.terms)
    head = term(role, [t], given_in(draft, m, found), at_member(net.whole, t))
    chain, rule = draft.chain(head), Rule("keep the factors", say("keep the factors in {}", t))
    densities = [p for piece in net.pieces for p in about(piece, t, m.facts)]
    if densities and all(p.name for p in densities):
        chain.proportional([t], at_member(times(*[_product(p.plates, p.mask, p.name) for p in densities]), t), rule)
        rule = INSERT_DENSITIES
    if not any(p.body.has(sp.Sum) and p.body.has(sp.gamma, sp.log) and m.span.discrete for p in found):
        chain.proportional([t], as_products(found), rule)
    update = updated(chain, m, found, head)
    if draft.setting.check and any(p.body == NEVER for p in net.pieces):
        check_range(draft.setting, net, m, update.factor)
    return update


def updated(chain: Chain, m: Member, pieces: list[Piece], head: Term) -> Update:
    """The chain so far is proportional to the exponential of the pieces."""
    draft, before = (
        chain.draft,
        len(chain.draft.items)
        - sum(1 for _ in itertools.takewhile(lambda i: isinstance(i, Step), reversed(chain.draft.items))),
    )
    if m.span.atoms:
        raise Stuck(say("the update of {}, which has a point mass", m.t))
    update = (_of_two if is_binary(m.span) else _of_several if is_listed(m) else _by_kernel)(chain, m, pieces, head)
    if where := tuple(r for p in m.plates if p not in draft.setting.space.plates for r in Plates([p]).constraints):
        draft.items[before:] = [replace(i, where=where) if isinstance(i, Step) else i for i in draft.items[before:]]
    return replace(update, head=head)


def _at_value(m: Member, pieces: list[Piece], value: Expr, *more: Plate, cancel: bool = True) -> Expr:
    """The log kernel there. Gamma functions that differ by a whole number may `cancel`."""
    facts, found = m.facts.given(Plates(more).constraints, Plates(more).indices), []
    for piece in all_settled((p.apart(free(value)).put({m.t: value}) for p in pieces), facts):
        if cancel and not piece.plates and piece.body.has(sp.gamma):
            ratio = cancel_gammas(exp(body := m.total([Piece(Plates(), (), piece.body)], *more)), facts)
            piece = piece.of(body if ratio.has(sp.gamma, sp.beta) else log_of(ratio, facts))
        found.append(piece)
    return m.total(found, *more)


def _of_two(chain: Chain, m: Member, pieces: list[Piece], head: Term) -> Update:
    t, either = m.t, (_at_value(m, pieces, ZERO), _at_value(m, pieces, ONE))
    no, yes = (m.name(letter, exp(e)) for letter, e in zip(("b q", "a p"), either))
    kernel, whole = mul(power(yes, t), power(no, sub(ONE, t))), add(no, yes)
    chain.proportional([t], kernel, Rule("take each value"))
    law = Bernoulli(div(yes, whole))
    chain.draft.say("Divide by the sum of the two:")
    chain.draft.items.append(
        Distributed(head.denoting(div(kernel, whole)), law.density(t), final=True, law=Law(t, head.label.given, law))
    )
    return Update(m, m.span, log_of(kernel, m.facts), div(kernel, whole), law, log(whole), either=either)


def _of_several(chain: Chain, m: Member, pieces: list[Piece], head: Term) -> Update:
    t, values, draft = m.t, m.entries(), chain.draft
    log_kernel = _at_value(m, pieces, values.i, values)
    weight = exp(log_kernel)
    rule = collecting(t)
    if not chain.started:
        ratios = exp(_at_value(m, pieces, values.i, values, cancel=False))
        chain.proportional([t], put(ratios, {values.i: t}), Rule("divide by the same constants without this member"))
        rule = RECURRENCE
    chain.proportional([t], put(weight, {values.i: t}), rule)
    weight = m.name("rho", weight, values)
    other = m.tables.plate(*values[1:], {values.i, *m.plates.indices})
    whole = bind(sp.Sum, put(weight, {values.i: other.i}), *other)
    draft.say("Divide by the sum over its values:")
    chance = term(
        "q" if head.label.head == "q" else "P", [Pair(t, "=", values.i)], head.label.given, div(weight, whole)
    )
    draft.items.append(Definition(chance, chance.value, final=True, over=Span(*values, True)))
    law = Categorical(node(Listed, chance.value, node(sp.Tuple, *values))) if values.lo is ONE else None
    return Update(m, m.span, log_kernel, div(put(weight, {values.i: t}), whole), law, log(whole), values=values)


def _by_kernel(chain: Chain, m: Member, pieces: list[Piece], head: Term) -> Update:
    draft, t, (span, pieces) = chain.draft, m.t, with_bounds(m, pieces)
    kernel, inside = kernel_in(m, pieces), masked(r for r in span.constraints if r not in m.span.constraints)
    chain.proportional([t], times(_shown(m, kernel), inside), collecting(t))
    found = Update(m, span, kernel.log, constants=kernel.constants)
    if kernel.is_standard:
        found = (_of_array if shape(t) else _normal if is_normal_kernel(m, kernel) else _by_integral)(
            draft, found, kernel
        )
    if found.density is None:
        draft.mark_result()
        draft.aside("This is the kernel of no standard distribution.")
        return found
    rule = COMPLETING if found.law and found.law.with_parts()[0].family in NORMALS else Rule("normalise")
    if found.law is None or rule.name != "normalise":
        chain.proportional([t], times(found.density, inside), rule)
    else:
        draft.change(
            claims=(*draft.setting.claims, Proportion(chain.last, times(found.density, inside), variables=(t,)))
        )
    if found.law is None:
        draft.mark_result()
        if found.through:
            of, _, law = found.through
            draft.aside("That is, {}.", Law(of, head.label.given, law))
            slope = ONE if span.discrete else call(sp.Abs, diff(of, t))
            draft.change(
                claims=(
                    *draft.setting.claims,
                    Step(found.density, times(at(law.density(u := sp.Dummy()), {u: of}), slope)),
                )
            )
        return found
    draft.say(
        f"This is the kernel of {found.law.with_parts()[0].family.spoken} distribution"
        + ", truncated" * bool(found.law.parts)
        + ":"
    )
    draft.items.append(
        Distributed(head.denoting(found.density), found.density, final=True, law=Law(t, head.label.given, found.law))
    )
    return found


def _shown(m: Member, kernel: Kernel) -> Expr:
    if type(kernel.log) is sp.Sum and kernel.natural:
        return node(sp.Product, exp(kernel.log.args[0]), kernel.log.args[1])
    return exp(kernel.log)


def _normal(draft: Draft, found: Update, kernel: Kernel) -> Update:
    m, t, (_, lo, hi, *_) = found.member, found.t, found.span
    precision, pull = mul(-TWO, kernel.natural[power(t, TWO)]), kernel.natural.get(t, ZERO)
    _needs(draft, m, [Relation(precision)])
    var = m.name("v", div(ONE, precision))
    centre = shortest(div(pull, precision), m.facts)
    mean = m.name("m", min((mul(var, pull), centre), key=size))
    law, log_total = (
        Normal(mean, var=var),
        add(mul(HALF, precision, power(centre, TWO)), mul(HALF, sub(log(mul(TWO, sp.pi)), log_of(precision, m.facts)))),
    )
    if INFINITE.issuperset((lo, hi)):
        return replace(found, density=law.density(t), law=law, log_total=log_total)
    mass = normal_mass(law, lo, hi)
    return replace(
        found,
        density=div(law.density(t), mass),
        law=Truncated(law, lower=lo, upper=hi),
        log_total=add(log_total, log(mass)),
    )


def standardised(law: Distribution, x: Expr) -> Expr:
    return x if x in INFINITE else div(sub(x, law["mean"]), sqrt(law["var"]))


def normal_mass(law: Distribution, lo: Expr, hi: Expr) -> Expr:
    return mass_between(Phi, standardised(law, lo), standardised(law, hi))


def _by_integral(draft: Draft, found: Update, kernel: Kernel) -> Update:
    m, (t, lo, hi, discrete, _) = found.member, found.span
    if t not in free(kernel.log) and not INFINITE.isdisjoint((lo, hi)):
        refuse("the conditional of {} is improper: nothing bounds it", t)
    outcome = integrate(
        Problem(
            exp(kernel.log),
            t,
            lo,
            hi,
            m.facts,
            discrete,
            lambda _, letters: {k: m.name(k, e) for k, e in letters.items()},
        )
    )
    if isinstance(outcome, Diverges):
        refuse("the conditional of {} is improper, for {}", t, outcome.reason)
    if outcome is None or is_slow(outcome.value) or outcome.value.has(sp.Sum, Hyper):
        return found
    _needs(draft, m, outcome.conditions)
    law = outcome.law if outcome.of is None else None
    density = law.density(t) if law else div(exp(kernel.log), outcome.value)
    if (
        outcome.law
        and outcome.of
        and (t not in free(sub(outcome.of, t)) or base_exponent(outcome.of)[0] == t and lo is ZERO)
    ):
        found = replace(found, through=Law(outcome.of, (), outcome.law))
    return replace(found, density=density, law=law, log_total=log_of(outcome.value, m.facts.given(outcome.conditions)))


def _of_array(draft: Draft, found: Update, kernel: Kernel) -> Update:
    m, t, natural = found.member, found.t, dict(kernel.natural)
    if domain(t) is Domain.REAL:
        cov = m.name("V", inverse(natural["precision"]))
        law = MultivariateNormal(m.name("m", dot(cov, natural["pull"])), cov=cov)
        log_total = mul(HALF, add(quad(natural["pull"], cov), log(det(cov)), mul(rows(t), log(mul(TWO, sp.pi)))))
        _needs(draft, m, [Relation(det(natural["precision"]))])
        return replace(found, density=law.density(t), law=law, log_total=log_total)
    if domain(t) is Domain.SIMPLEX:
        ((plate, exponent),) = natural.items()
        alpha = add(exponent, ONE)
        law = Dirichlet(node(Listed, alpha, node(sp.Tuple, *plate)))
        log_total = sub(
            bind(sp.Sum, log(call(sp.gamma, alpha)), *plate), log(call(sp.gamma, bind(sp.Sum, alpha, *plate)))
        )
        return replace(found, density=law.density(t), law=law, log_total=log_total)
    k, ((own, matrix),) = natural.pop("exponent"), natural.items()
    df, matrix = (
        m.name("nu", expand(mul(ONE if own == t else MINUS_ONE, add(mul(TWO, k), rows(t), ONE)))),
        m.name("Psi", matrix),
    )
    law = Wishart(df, scale=inverse(matrix)) if own == t else InverseWishart(df, scale=matrix)
    _needs(draft, m, [Relation(det(matrix)), *[r for _, r in law.requirements()]])
    constant = separate(law.density(t), [t])[0]
    return replace(
        found, density=law.density(t), law=law, log_total=neg(log_of(constant, m.facts.given([Relation(det(matrix))])))
    )


def _needs(draft: Draft, m: Member, relations: Iterable[Relation]) -> None:
    """Under a proper prior they hold, since the conditional is then proper."""
    v = draft.joint.variable(m.t)
    if v is None or v.improper:
        draft.assume([r for r in relations if not m.facts.decide(r)], "This has a finite total if {}.")
