"""The sum of independent terms, from the product of their generating functions."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import add, exp, mul, neg, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.polynomial import collect, expand
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import tidy
from symbayes.algebra.trees import base_exponent, bind, factors, free, node
from symbayes.calculus.integrate import area_under
from symbayes.distributions.family import Distribution, Family, Summary
from symbayes.probability.densities import sample_of
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.members import Draws
from symbayes.probability.moments import moment_term
from symbayes.probability.push import push_forward
from symbayes.probability.recognise import name_family
from symbayes.probability.setting import Setting
from symbayes.steps.display import Role, Term, plus
from symbayes.steps.outcome import Solved
from symbayes.steps.rules import INDEPENDENCE
from symbayes.steps.step import Pair, Span, say
from symbayes.syntax.expressions import formula


@operation
def sum_over(draft: Draft, d: Draws, body: Expr, members: Sequence[Expr]) -> tuple[Factor, Expr]:
    """The density of a new variable, and the sum of `body` in terms of it.

    The `members` that are named apart are left out of it, so that it is independent of them.
    """
    sign = MINUS_ONE if draft.facts.nonnegative(neg(body)) else ONE
    lo = d.density.span.lo
    shift = lo if body == d.member and d.alike and lo not in INFINITE else ZERO
    y, one = sub(mul(sign, body), shift), d.density  # a term that starts at 0 is likelier to have a family
    if y != d.member or not one.law:
        alone = Measure.of([one], d.given, role=Role.LIKELIHOOD)
        (one,) = draft.run(push_forward, alone, y, draft.setting.fresh("y", "w", "z")).factors
    count, law = sub(d.plate.count, sp.Integer(len(members))), one.law and one.law.widened()
    if not law or not (summed := _summed(draft.setting, law, d.plate, count)):
        raise Stuck(say("the distribution of {}", bind(sp.Sum, body, *d.plate)))
    t, apart = draft.setting.fresh("T", "R", "W"), [subs(y, {d.member: member}) for member in members]
    draft.heading("The sum")
    definition = Pair(t, "=", plus(bind(sp.Sum, y, *d.plate), *map(neg, apart)))
    draft.aside("Put {}. Its terms are independent, so their generating functions multiply.", definition)
    found, s = d.statistic(draft, t, summed), draft.setting.fresh("t", "s", "z")
    each, needs = _generating(law, s)
    draft.know(needs, new=[s])
    draft.chain(_name(one, s)).equals(each)
    product = bind(sp.Product, each, *d.plate) if d.plate.i in free(each) else node(sp.Pow, each, count)
    chain, theirs = draft.chain(_name(found, s)).equals(product, INDEPENDENCE), _generating(summed, s)[0]
    if d.plate.i in free(each) or type(each) is sp.exp:
        chain.equals(theirs)
    name_family(draft, found, summed, "This is the generating function of")
    return found, mul(sign, add(t, *apart, mul(d.plate.count, shift)))


def _name(density: Factor, s: Expr) -> Term:
    return moment_term(
        Measure.of([density], density.name.label.given), Summary.MEAN, exp(mul(s, density.span.variable))
    )


def _summed(setting: Setting, law: Distribution, plate: Plate, count: Expr) -> Distribution | None:
    """The parameters that add are totalled. The others have to be the same for every term."""
    adds, letters = _additive(law.family), {p: law[p] for p in _letters(law.family)}
    if not adds or any(plate.i in free(e) for p, e in letters.items() if p not in adds):
        return None
    for p, e in ((p, letters[p]) for p in adds):
        letters[p] = sample_of(setting, Plates([plate])).total(e) if plate.i in free(e) else mul(count, e)
    return law.family(**letters)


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


def _generating(law: Distribution, t: Expr) -> tuple[Expr, list[Relation]]:
    """The generating function, and where it is finite."""
    family = law.family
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
