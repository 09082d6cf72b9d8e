"""The averages and the entropy of one member, under the distribution that its update gives it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import add, div, exp, log, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import HALF, INFINITE, MINUS_ONE, ONE, TWO
from symbayes.algebra.differentiate import digamma, normal_density
from symbayes.algebra.facts import Facts, cases
from symbayes.algebra.matrices import Domain, Listed, columns, component, det, domain, dot, rows, shape
from symbayes.algebra.multilinear import entry
from symbayes.algebra.nodes import Expr
from symbayes.algebra.pieces import Piece, solved_for
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.polynomial import expand
from symbayes.algebra.relations import relations_of
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import log_of
from symbayes.algebra.trees import bind, indices_of, node, size
from symbayes.distributions.family import Distribution, Summary
from symbayes.distributions.vector import Dirichlet, MultivariateNormal
from symbayes.errors import NoClosedForm
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.field import Field, Moment
from symbayes.probability.measure import Measure
from symbayes.probability.moments import Moments, moment_term
from symbayes.probability.updates import Update, grouped_sum, normal_mass, standardised
from symbayes.render.terminal import words
from symbayes.steps.step import Definition, Step, say


@operation
def moments_under(draft: Draft, found: Update, wanted: Sequence[Moment]) -> dict[Moment, Expr]:
    """The formula of each, for the update's member. That of a label's chances is left to its weights."""
    t, values = found.t, dict[Moment, Expr]()
    for m in wanted:
        statistic, own = subs(m.statistic, {m.member: t}), m.at(t, *m.plates.indices[len(indices_of(t)) :])
        values[m] = _of_listed(found, statistic) if found.is_listed else _moment(draft, found, statistic, m.is_variance)
        draft.items.append(Definition(own, values[m]))
    return values


def _of_listed(found: Update, statistic: Expr) -> Expr:
    assert found.density
    return subs(found.density, {found.t: solved_for(relations_of(statistic)[0], found.t) if found.values else ONE})


def _moment(draft: Draft, found: Update, statistic: Expr, is_variance: bool) -> Expr:
    t, law = found.t, found.law
    if found.density is None:
        raise Stuck(say("the average of {} under {}, which is no standard distribution", statistic, found.head))
    if law and law.parts and statistic == t:
        return _of_truncated(found, law.parts[0], is_variance)
    if law and law.family is Dirichlet:
        place = component(statistic.args[0] if type(statistic) is sp.log else statistic)
        assert place
        each, limits = entry(law["alpha"], place[1]), law["alpha"].args[1]
        whole = found.member.name(
            "a", found.member.tables.grand_total(law["alpha"].args[0], Plate(*limits), found.member.facts)
        )
        if type(statistic) is sp.log:
            return sub(digamma(each), digamma(whole))
        return (
            div(mul(each, sub(whole, each)), mul(power(whole, TWO), add(whole, ONE)))
            if is_variance
            else div(each, whole)
        )
    own = Draft(
        replace(
            draft.setting, facts=found.member.facts.given([r for _, r in law.requirements()] if law else ()), needed=()
        )
    )
    moments = Moments(own, Measure.of([found.factor]), f"the average of {words(say('{}', statistic))} does not exist")
    value = moments.variance(statistic) if is_variance else moments.mean(statistic)
    if not shape(t) and not found.span.discrete:
        head = moment_term(moments.measure, Summary.VARIANCE if is_variance else Summary.MEAN, statistic)
        draft.change(claims=(*draft.setting.claims, Step(head, value, where=own.setting.needed)))
    return dot(cases([(ONE, own.setting.needed)], sp.nan, Facts()), value) if own.setting.needed else value


def _of_truncated(found: Update, law: Distribution, is_variance: bool) -> Expr:
    """The mean or the variance of a normal between two ends."""
    m, (_, lo, hi, *_) = found.member, found.span
    log_mass = m.name("L", log(normal_mass(law, lo, hi)))
    ends = [(side, standardised(law, end)) for side, end in ((ONE, lo), (MINUS_ONE, hi)) if end not in INFINITE]
    heights = [(z, mul(side, normal_density(z), exp(neg(log_mass)))) for side, z in ends]
    shift = m.name("g", add(*[height for _, height in heights]))
    if not is_variance:
        return add(law["mean"], mul(sqrt(law["var"]), shift))
    return mul(law["var"], add(ONE, *[mul(z, height) for z, height in heights], neg(power(shift, TWO))))


@operation
def summary_under(draft: Draft, found: Update, is_variance: bool) -> Expr:
    """The member's mean or variance; that of each entry, if it has entries."""
    t = found.t
    if not shape(t) or domain(t) is Domain.DEFINITE and not is_variance:
        return _moment(draft, found, t, is_variance)
    assert found.law
    if columns(t) is not ONE:
        raise NoClosedForm(words(say("there is no formula here for the variances of the entries of {}", t)))
    plate = found.member.entries()
    if domain(t) is Domain.SIMPLEX:
        each = _moment(draft, found, entry(t, plate.i), is_variance)
    else:
        each = entry(found.law["cov"], plate.i, plate.i) if is_variance else entry(found.law["mean"], plate.i)
    return node(Listed, each, node(sp.Tuple, *plate))


def entropy_under(field: Field, found: Update) -> Expr:
    """In terms of the member's own averages."""
    t, m = found.t, found.member
    if found.is_listed:
        chances = [field.chances(t).at(t, found.values.i)] if found.values else [field.mean(t), sub(ONE, field.mean(t))]
        return neg(Plates([found.values] if found.values else []).bind(sp.Sum, add(*[mul(r, log(r)) for r in chances])))
    if found.law and found.law.family is MultivariateNormal:
        return mul(HALF, add(log(det(found.law["cov"])), mul(rows(t), add(ONE, log(mul(TWO, sp.pi))))))
    facts = m.facts.given([r for _, r in found.law.requirements()] if found.law else ())
    log_density = sub(found.log_kernel, found.log_total) if shape(t) else log_of(found.density, facts)
    own = [p.of(neg(p.body)) for p in Piece(Plates(), (), log_density).terms()]
    pieces = [*field.expected([p for p in own if t in p.symbols], facts), *[p for p in own if t not in p.symbols]]
    return grouped_sum(pieces, facts) if shape(t) else add(*[p.total() for p in pieces])


def with_moments(draft: Draft, found: Update, entropy: Expr, moments: Mapping[Moment, Expr]) -> Expr:
    """The entropy with the formulas of those averages, if that is shorter."""
    if found.is_listed or shape(found.t):
        return entropy
    opened = subs(entropy, {m.at(found.t): e for m, e in moments.items()})
    if not found.span.discrete:
        direct = bind(sp.Integral, neg(mul(found.density, log(found.density))), *found.span[:3])
        draft.change(claims=(*draft.setting.claims, Step(direct, opened)))
    return grouped_sum([Piece(Plates(), (), min((expand(opened), opened, entropy), key=size))], draft.facts)
