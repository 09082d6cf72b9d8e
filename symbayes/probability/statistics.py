"""The distributions of a sample's statistics, which then stand in for it as variables of their own."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import add, div, exp, mul, neg, power, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr, SampleMax, SampleMin
from symbayes.algebra.plates import Plates
from symbayes.algebra.polynomial import collect, degrees, expand
from symbayes.algebra.relations import Relation, holds, less
from symbayes.algebra.substitute import rebuild, subs
from symbayes.algebra.tidy import shortest, tidy
from symbayes.algebra.trees import base_exponent, bind, depends, factors, free, node, size
from symbayes.calculus.integrate import area_under
from symbayes.distributions.family import Distribution, Family
from symbayes.distributions.scalar import ChiSquared, Normal
from symbayes.probability.densities import sample_of
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.expect import expect
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.members import Draws, as_sums
from symbayes.probability.push import push_forward
from symbayes.steps.display import Role, over, plus, slope, term, times
from symbayes.steps.outcome import Solved
from symbayes.steps.rules import DIFFERENTIATE, INDEPENDENCE, OVER_THE_EVENT
from symbayes.steps.step import Definition, Distributed, Law, Pair, Rule, Span, say
from symbayes.syntax.expressions import formula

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
            s: _new(draft, d.one(s.indices[0], draft.setting.fresh(f"{s.base}_{s.indices[0]}")))
            for s in d.numbered(whole)
        }
        found, values = _of_one_sample(draft, d, own, members) if own else ([], {})
        densities += [*found, *members.values()]
        whole = _settled(whole, values | {s: f.span.variable for s, f in members.items()})
    return densities, list(whole.args)


def _settled(e: Expr, values: dict[Expr, Expr]) -> Expr:
    """With the values put in, and multiplied out wherever that cancels something."""
    if e in values or not depends(e, values):
        return values.get(e, e)
    e = rebuild(e, lambda part: _settled(part, values))
    return min((e, expand(e)), key=size) if e.is_Add else e


def _new(draft: Draft, density: Factor) -> Factor:
    draft.know(density.constraints, [s.variable for s in density.spans if s.discrete], density.variables[::-1])
    draft.change(unknowns=draft.unknowns.union(density.variables))
    return density


def _of_law(draft: Draft, t: Expr, law: Distribution, d: Draws) -> Factor:
    span = Span(t, *law.support(), law.family.discrete)
    draft.require([r for _, r in law.requirements() if not depends(r.expr, draft.unknowns)], "Take {}.")
    return _new(
        draft,
        Factor(
            term(Role.LIKELIHOOD, [t], d.density.name.label.given, law.density(t)),
            law.density(t),
            span.constraints,
            (span,),
            law,
        ),
    )


def _of_one_sample(draft: Draft, d: Draws, meanings: Meanings, members: dict[Expr, Factor]) -> Found:
    kinds, law = {kind for kind, _ in meanings.values()}, d.density.law
    if kinds == {sp.Sum} and len(meanings) == 1 and (d.alike or not members):
        ((symbol, (_, body)),) = meanings.items()
        return _of_sum(draft, d, symbol, body, members)
    if (
        d.alike
        and not members
        and not d.density.span.atoms
        and sp.Sum not in kinds
        and all(body == d.member for _, body in meanings.values())
    ):
        return _of_extremes(draft, d, meanings)
    powers = [degrees(body, d.member) for _, body in meanings.values()]
    if (
        d.alike
        and not members
        and kinds == {sp.Sum}
        and law
        and law.family is Normal
        and all(p and max(p) <= 2 and not depends(sp.Tuple(*p.values()), [d.plate.i]) for p in powers)
    ):
        return _of_normal_sample(draft, d, law, meanings)
    raise Stuck(
        say(
            "the joint distribution of {}",
            [*[bind(kind, body, *d.plate) for kind, body in meanings.values()], *members],
        )
    )


def _of_normal_sample(draft: Draft, d: Draws, law: Distribution, meanings: Meanings) -> Found:
    n, x, name = d.plate.count, d.member, d.member.base.name
    mean, v = draft.setting.fresh(name + "_bar"), draft.setting.fresh("V", "W")
    draft.heading("Sample mean and variance")
    draft.require([less(ONE, n)], "Take {}.")
    scatter = bind(sp.Sum, power(sub(x, mean), TWO), *d.plate)
    draft.aside(
        "An orthogonal change of variables turns the sample into its mean and {} more independent normal variables. So the mean {} and {} are independent, with",
        sub(n, ONE),
        mean,
        Pair(v, "=", over(scatter, law["var"])),
    )
    laws = {mean: Normal(law["mean"], var=div(law["var"], n)), v: ChiSquared(sub(n, ONE))}
    found = [_of_law(draft, t, own, d) for t, own in laws.items()]
    draft.items += [
        Distributed(f.name, f.formula, law=Law(f.span.variable, f.name.label.given, own))
        for f, own in zip(found, laws.values())
    ]
    totals = n, mul(n, mean), add(mul(law["var"], v), mul(n, power(mean, TWO)))
    return found, {
        s: add(*[mul(c, totals[k]) for k, c in (degrees(body, x) or {}).items()]) for s, (_, body) in meanings.items()
    }


def _of_extremes(draft: Draft, d: Draws, meanings: Meanings) -> Found:
    """From the distribution function: the largest is at most c just when all are."""
    n, name, x = d.plate.count, d.member.base, draft.setting.fresh("y", "w")
    d = d._replace(density=_new(draft, d.density.renamed({d.member: x})))
    one = Measure.of([d.density], d.density.name.label.given)
    draft.heading("Extremes")
    draft.say("For any one member {},", x)
    c, span = draft.setting.fresh("c", "z"), d.density.span
    draft.know(span._replace(variable=c).constraints, [c] * span.discrete, [c])
    head = one.averaged("P", [Pair(x, "≤", c)], holds([less(x, c, False)]))
    below = draft.run(
        expect, one, Factor(ONE, ONE, (less(x, c, False),)), head, "the probability does not exist", OVER_THE_EVENT
    ).formula
    last = n if n.is_Atom else "n"
    symbols = {
        kind: draft.setting.fresh(f"{name}_({last if kind is SampleMax else 1})") for kind, _ in meanings.values()
    }
    own = {kind: d.density.renamed({x: t}) for kind, t in symbols.items()}
    cdf = {kind: subs(below, {c: t}) for kind, t in symbols.items()}
    values = {s: symbols[kind] for s, (kind, _) in meanings.items()}
    if len(own) == 2:
        if span.discrete:
            raise Stuck(say("the joint distribution of the extremes of a discrete sample"))
        top, bottom = own[SampleMax], own[SampleMin]
        draft.require([less(ONE, n)], "Take {}.")
        draft.say("One member is the least, another is the largest, and the rest lie between them:")
        between_them = power(shortest(sub(cdf[SampleMax], cdf[SampleMin]), draft.facts), sub(n, TWO))
        formula = mul(n, sub(n, ONE), top.formula, bottom.formula, between_them)
        spans = top.span._replace(lo=bottom.span.variable), bottom.span
        head = term(Role.LIKELIHOOD, [bottom.span.variable, top.span.variable], one.given, formula)
        draft.items.append(Definition(head, formula))
        return [_new(draft, Factor(head, formula, (*spans[0].constraints, *spans[1].constraints), spans))], values
    ((kind, density),) = own.items()
    t, largest = density.span.variable, kind is SampleMax
    _new(draft, density)
    each = cdf[kind] if largest else tidy(sub(ONE, cdf[kind]), draft.facts)
    word, sign = ("largest", "≤") if largest else ("least", ">")
    draft.aside(
        f"The {word} member {{}} is {'at most' if largest else 'above'} {{}} just when all {{}} are, so {{}}. Hence",
        t,
        c,
        n,
        Pair(term("P", [Pair(t, sign, c)], one.given, ONE), "=", power(subs(each, {t: c}), n)),
    )
    if span.discrete:
        change = sub(power(each, n), power(tidy((sub if largest else add)(each, density.formula), draft.facts), n))
        meaning = formula = change if largest else neg(change)
    else:
        meaning = times(ONE if largest else MINUS_ONE, slope(power(each, n), t))
        formula = mul(n, power(each, sub(n, ONE)), density.formula)
    head, formula = density.name.denoting(meaning), tidy(formula, draft.facts)
    draft.chain(head).equals(formula, Rule("take the difference") if span.discrete else DIFFERENTIATE)
    return [replace(density, name=head, formula=formula, law=None)], values


def _of_sum(draft: Draft, d: Draws, symbol: Expr, body: Expr, members: dict[Expr, Factor]) -> Found:
    """The members that are named apart are left out of the sum, so that it is independent of them."""
    sign = MINUS_ONE if draft.facts.nonnegative(neg(body)) else ONE
    lo = d.density.span.lo if body == d.member and d.alike else ZERO
    shift = ZERO if lo in INFINITE else lo
    y, one = sub(mul(sign, body), shift), d.density
    if y != d.member or not one.law:
        u = draft.setting.fresh("y", "w", "z")
        (one,) = draft.run(push_forward, Measure.of([one], one.name.label.given, role=Role.LIKELIHOOD), y, u).factors
    count, t = sub(d.plate.count, sp.Integer(len(members))), draft.setting.fresh("T", "R", "W")
    law = one.law and one.law.widened()
    adds = law and _additive(law.family)
    if not law or not adds or depends(sp.Tuple(*[law[p] for p in _letters(law.family) if p not in adds]), [d.plate.i]):
        raise Stuck(say("the distribution of {}", bind(sp.Sum, body, *d.plate)))

    def total(e: Expr) -> Expr:
        return mul(count, e) if d.plate.i not in free(e) else sample_of(draft.setting, Plates([d.plate])).total(e)

    summed = law.family(**{p: total(law[p]) if p in adds else law[p] for p in _letters(law.family)})
    draft.heading("The sum")
    apart = [subs(y, {d.member: f.span.variable}) for f in members.values()]
    draft.aside(
        "Put {}. Its terms are independent, so their generating functions multiply.",
        Pair(t, "=", plus(bind(sp.Sum, y, *d.plate), *map(neg, apart))),
    )
    found = _of_law(draft, t, summed, d)
    s = draft.setting.fresh("t", "s", "z")
    each, needs = _generating(law.family, s, law)
    whole, _ = _generating(law.family, s, summed)
    draft.know(needs, new=[s])
    draft.chain(Measure.of([one], one.name.label.given).averaged("E", [e := exp(mul(s, one.span.variable))], e)).equals(
        each
    )
    product = node(sp.Pow, each, count) if d.plate.i not in free(each) else bind(sp.Product, each, *d.plate)
    draft.chain(Measure.of([found], one.name.label.given).averaged("E", [e := exp(mul(s, t))], e)).equals(
        product, INDEPENDENCE
    ).equals(whole)
    draft.say(f"This is the generating function of {summed.family.spoken} distribution:")
    draft.items.append(Distributed(found.name, found.formula, law=Law(t, one.name.label.given, summed)))
    return [found], {symbol: mul(sign, add(t, *apart, mul(d.plate.count, shift)))}


def _letters(family: Family) -> list[str]:
    """Of each parameter's alternatives, the one that its density is written in."""
    used = {s.name for s in free(formula(family.density))} if isinstance(family.density, str) else set()
    return [next((name for name in slot.names if name in used), slot.names[0]) for slot in family.slots]


_T = sp.Symbol("t")


@functools.cache
def _general(family: Family) -> Solved | None:
    """The generating function of the family's general member."""
    law, x = family(**{p: sp.Symbol(p) for p in _letters(family)}), sp.Symbol("x")
    if family.arrays or any(free(end) - set(map(sp.Symbol, family.counts.split())) for end in law.support()):
        return None
    facts = Facts().given([r for _, r in law.requirements()], map(sp.Symbol, family.counts.split()))
    found = area_under(mul(exp(mul(_T, x)), law.density(x)), Span(x, *law.support(), family.discrete), facts)
    return replace(found, value=tidy(found.value, facts.given(found.conditions))) if isinstance(found, Solved) else None


def _generating(family: Family, t: Expr, law: Distribution) -> tuple[Expr, list[Relation]]:
    general, values = _general(family), {_T: t} | {sp.Symbol(p): law[p] for p in _letters(family)}
    assert general
    return subs(general.value, values), [r.map(values) for r in general.conditions]


def _additive(family: Family) -> list[str]:
    """The parameters in which the logarithm of the generating function is linear, if it has no other term."""
    if (general := _general(family)) is None:
        return []
    parts = [(exp(ONE), f.args[0]) if type(f) is sp.exp else base_exponent(f) for f in factors(general.value)]
    adds = [s for s in map(sp.Symbol, _letters(family)) if not any(s in free(base) for base, _ in parts)]
    linear_in_them = all(set(collect(expand(k), *adds)) <= set(adds) for _, k in parts)
    return [s.name for s in adds] if adds and linear_in_them else []
