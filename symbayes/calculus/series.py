"""Sums over an integer: short ones term by term, the others by the ratio of successive terms."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from symbayes.algebra.build import add, call, div, exp, mul, neg, power, separate, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.gammas import gammas_in
from symbayes.algebra.nodes import Expr, Hyper
from symbayes.algebra.polynomial import degrees, expand, linear, same, together
from symbayes.algebra.relations import NONZERO, Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import shortest, spread, tidy
from symbayes.algebra.trees import base_exponent, bind, factors, free, node
from symbayes.calculus.cases import at_point
from symbayes.calculus.problem import Problem
from symbayes.distributions import scalar as families
from symbayes.distributions.family import Distribution
from symbayes.steps.display import over, plus, times
from symbayes.steps.outcome import Diverges, Outcome, Solved, in_one_step, undecided
from symbayes.steps.step import Link, Pair, Rule, say
from symbayes.syntax.expressions import formula

MOST_LISTED = 12


def is_short(lo: Expr, hi: Expr) -> bool:
    return bool(lo.is_Integer and hi.is_Integer and hi - lo < MOST_LISTED)


def term_by_term(p: Problem) -> Outcome:
    """The values go in before any sign is used: a term may be 0⁰."""
    if not (is_short(p.lo, p.hi) or p.lo == p.hi):
        return None
    values = [tidy(at_point(p.f, p.t, add(p.lo, sp.Integer(k))), p.facts) for k in range(sub(p.hi, p.lo) + 1)]
    is_binary = (p.lo, p.hi) == (ZERO, ONE) and add(*values) is not ZERO
    law = families.Bernoulli(tidy(div(values[1], add(*values)), p.facts)) if is_binary else None
    return Solved(
        add(*values), (Link(plus(*values), Rule("term by term", say("one term for each value of {}", p.t))),), law=law
    )


@dataclass
class Ratio:
    """Term k + 1 over term k is z·Π(k + a)/Π(k + b), apart from a polynomial factor."""

    z: Expr = ONE
    above: list[Expr] = field(default_factory=list)
    below: list[Expr] = field(default_factory=list)
    polynomial: Expr = ONE

    def take(self, factor: Expr, t: Expr) -> bool:
        base, k = (exp(ONE), factor.args[0]) if type(factor) is sp.exp else base_exponent(factor)
        if t not in free(base):
            line = linear(k, t)
            self.z = mul(self.z, power(base, line[0])) if line else self.z
            return line is not None
        if not k.is_Integer or abs(k) > 16:
            return False
        if found := gammas_in(base):
            return all(self._gamma(argument, j * k.p, t) for argument, j in found if t in free(argument))
        if k > 0 and degrees(base, t):
            self.polynomial = mul(self.polynomial, factor)
            return True
        if line := linear(base, t):
            root = div(line[1], line[0])
            return self._gamma(add(t, root, ONE), k.p, t) and self._gamma(add(t, root), -k.p, t)
        return False

    def _gamma(self, argument: Expr, exponent: int, t: Expr) -> bool:
        line = linear(argument, t)
        if line is None or not line[0].is_Integer or abs(line[0]) > 4:
            return False
        slope, intercept = line
        steps = range(slope) if slope > 0 else range(slope, 0)
        exponent = exponent if slope > 0 else -exponent
        self.z = mul(self.z, power(slope, sp.Integer(exponent * len(steps))))
        side = self.above if exponent > 0 else self.below
        side += [div(add(intercept, sp.Integer(j)), slope) for j in steps] * abs(exponent)
        return True


def _hypergeometric(
    above: list[Expr], below: list[Expr], z: Expr, count: Expr | None, facts: Facts
) -> tuple[Expr, str]:
    """The series, which stops after `count` steps if that is given, and the name of its sum."""
    shape = len(above), len(below)
    if shape == (0, 0):
        return exp(z), "exponential series"
    if shape == (1, 0):
        name = "binomial theorem" if count else "geometric series" if above == [ONE] else "negative binomial series"
        return power(shortest(sub(ONE, z), facts), neg(above[0])), name
    if shape == (2, 1) and z is ONE:
        a, b = sorted(above, key=lambda e: count is None or not same(e, neg(count)))
        if count is None:
            gauss = "gamma(c)*gamma(c - a - b)/(gamma(c - a)*gamma(c - b))"
            return formula(gauss, a=a, b=b, c=below[0]), "Gauss's sum"
        for c, d in ((below[0], sub(below[0], b)), (add(ONE, a, neg(below[0])), add(ONE, a, b, neg(below[0])))):
            if facts.positive(c) and facts.positive(d):
                return formula("gamma(d - a)*gamma(c)/(gamma(d)*gamma(c - a))", a=a, c=c, d=d), "Vandermonde's identity"
    if (above, below) == ([ONE, ONE], [TWO]):
        return formula("-log(1 - z)/z", z=z), "logarithmic series"
    if (above, below) == ([ONE], [TWO]):
        return formula("(exp(z) - 1)/z", z=z), "exponential series"
    if above == [ONE] and len(below) == 1 and facts.positive(sub(below[0], ONE)) and facts.positive(z):
        return formula(
            "(b - 1)*z^(1 - b)*exp(z)*lowergamma(b - 1, z)", b=below[0], z=z
        ), "tail of the exponential series"
    return call(Hyper, sp.Integer(len(above)), *above, *below, z), "hypergeometric series"


def _law(above: list[Expr], below: list[Expr], z: Expr, count: Expr | None, facts: Facts) -> Distribution | None:
    if not above and not below:
        return families.Poisson(z)
    if len(above) == 1 and not below:
        if count:
            return families.Binomial(count, shortest(div(neg(z), sub(ONE, z)), facts))
        chance = shortest(sub(ONE, z), facts)
        return families.Geometric(chance, start=ZERO) if above == [ONE] else families.NegativeBinomial(above[0], chance)
    if count and z is ONE and (len(above), len(below)) == (2, 1):
        a, b = expand(add(*above, count)), expand(add(ONE, neg(count), neg(below[0])))
        return families.BetaBinomial(count, a, b) if facts.positive(a) and facts.positive(b) else None
    return None


def by_ratio(p: Problem) -> Outcome:
    """Σ P(k)·tₖ for a hypergeometric term tₖ and a polynomial P, which is expanded in falling powers."""
    t, facts, ratio = p.t, p.facts, Ratio()
    constant, varying = separate(together(spread(p.f, p.inside)), [t])
    if p.lo == -sp.oo or not all(ratio.take(factor, t) for factor in factors(varying) if factor is not ONE):
        return None
    above, below = [expand(add(a, p.lo)) for a in ratio.above] + [ONE], [expand(add(b, p.lo)) for b in ratio.below]
    for a in list(above):
        if a in below:
            above.remove(a)
            below.remove(a)
    z, count = shortest(ratio.z, facts), None if p.hi == sp.oo else sub(p.hi, p.lo)
    first = tidy(subs(div(varying, ratio.polynomial), {t: p.lo}), facts)
    if count is not None and not any(same(a, neg(count)) for a in above):
        return (
            _finite_geometric(p, mul(constant, first), z, ratio.polynomial) if (above, below) == ([ONE], []) else None
        )
    if first is ZERO or any(facts.is_integer(b) and not facts.positive(b) and count is None for b in below):
        return None
    values = [
        subs(ratio.polynomial, {t: add(p.lo, sp.Integer(j))})
        for j in range(max(degrees(ratio.polynomial, t) or [0]) + 1)
    ]
    needs = undecided(_convergence(above, below, z, len(values) - 1, facts) if count is None else [], facts)
    if isinstance(needs, Diverges):
        return needs
    parts, laws, weight = [], [], ONE
    for j in map(sp.Integer, range(len(values))):
        shifted = [add(a, j) for a in above], [add(b, j) for b in below]
        value, name = _hypergeometric(*shifted, z, count and sub(count, j), facts.given(needs))
        parts.append(mul(expand(values[0]), weight, value))
        laws.append(_law(*shifted, z, count and sub(count, j), facts))
        values = [sub(b, a) for a, b in zip(values, values[1:])]
        weight = div(mul(weight, z, *shifted[0]), mul(j + 1, *shifted[1]))
    law = laws[0] if ratio.polynomial is ONE else None
    rule = Rule(name, say(name + ", from {}", p.lo) if p.lo is not ZERO else None)
    solved = in_one_step(mul(constant, first), add(*parts), rule, needs)
    if name == "binomial theorem":
        solved = replace(solved, links=(solved.links[0]._replace(cancels=True),))
    elif law and law.family in (families.Poisson, families.Geometric) and p.lo is ZERO and z.is_Mul:
        own = over(node(sp.Pow, z, t), call(sp.factorial, t)) if not above else node(sp.Pow, z, t)
        gathering = Link(times(mul(constant, first), p.shown(own)), Rule("gather the powers"))
        solved = replace(solved, links=(gathering, *solved.links))
    if all(laws) and (1 < len(parts) < 4 or len(parts) == 1 and p.lo is not ZERO):
        totals = [tidy(mul(constant, first, part), facts.given(needs)) for part in parts]
        solved = replace(solved, links=_shifted(p, totals, laws, Rule(name), facts.given(needs)))
    if law and law.family is families.Geometric and p.lo is ONE:
        return replace(solved, law=families.Geometric(law["p"], start=ONE))
    return replace(solved, law=law, of=sub(t, p.lo) if law and p.lo is not ZERO else None)


def _shifted(p: Problem, totals: list[Expr], laws: list[Any], rule: Rule, facts: Facts) -> tuple[Link, ...]:
    """The lines of a sum whose jth part, with its index shifted by j, is a multiple of the jth law's mass function."""
    k, sums, values, shifts = p.fresh("k j l"), [], [], []
    for j, (value, law) in enumerate(zip(totals, laws)):
        if value is not ZERO:
            c, kernel = separate(law.density(k), [k])
            sums.append(times(outside := tidy(mul(value, c), facts), bind(sp.Sum, kernel, k, *law.support())))
            values.append(times(outside, div(ONE, c)))
            shifts.append(Pair(k, "=", sub(p.t, add(p.lo, sp.Integer(j)))))
    falling = [
        mul(*[sub(p.t, add(p.lo, sp.Integer(i))) for i in range(j)]) for j, e in enumerate(totals) if e is not ZERO
    ]
    how = (
        say("put {}", shifts[0])
        if len(shifts) == 1
        else say("split into multiples of {}, and shift each index", falling)
    )
    return Link(plus(*sums), Rule("shift the index", how)), Link(plus(*values), rule)


def hypergeometric(p: Problem) -> Outcome:
    """A series that lacks only its first few terms is the whole one without them."""
    found = by_ratio(p)
    if not (isinstance(found, Solved) and found.value.has(Hyper) and is_short(ONE, p.lo) and p.lo > 0):
        return found
    facts = p.facts.without(lambda r: p.t in free(r.expr))
    with contextlib.suppress(ZeroDivisionError):
        whole = by_ratio(p.but(lo=ZERO, facts=facts))
        if isinstance(whole, Solved) and not whole.value.has(Hyper):
            first = [neg(tidy(subs(p.f, {p.t: sp.Integer(k)}), facts)) for k in range(p.lo)]
            rule = Rule(whole.links[-1].rule.name).saying(
                whole.links[-1].rule.name + ", less the terms before {}", p.lo
            )
            return Solved(add(whole.value, *first), (Link(plus(whole.value, *first), rule),), whole.conditions)
    return found


def _convergence(above: list[Expr], below: list[Expr], z: Expr, degree: int, facts: Facts) -> list[Relation]:
    if len(above) <= len(below):
        return []
    if len(above) > len(below) + 1:
        return [Relation(MINUS_ONE)]
    if z is ONE:
        return [Relation(add(*below, *map(neg, above), sp.Integer(-degree)))]
    return [Relation(sub(ONE, z)), Relation(add(ONE, z))]


def _finite_geometric(p: Problem, first: Expr, z: Expr, polynomial: Expr) -> Outcome:
    count = add(p.hi, neg(p.lo), ONE)
    if z is ONE:
        values = [
            subs(polynomial, {p.t: add(p.lo, sp.Integer(j))}) for j in range(max(degrees(polynomial, p.t) or [0]) + 1)
        ]
        parts, choose = [], count
        for j in map(sp.Integer, range(1, len(values) + 1)):  # Newton: Σ P = Σ ΔʲP(0)·C(count, j + 1)
            parts.append(mul(expand(values[0]), choose))
            values, choose = [sub(b, a) for a, b in zip(values, values[1:])], div(mul(choose, sub(count, j)), j + 1)
        value = mul(first, shortest(add(*parts), p.facts))
        law = families.DiscreteUniform(p.lo, p.hi) if polynomial is ONE else None
        return Solved(value, (Link(value, Rule("sum of powers")),), law=law)
    if polynomial is not ONE or p.facts.sign(sub(ONE, z)) & ~NONZERO:
        return None
    value = formula("c*(1 - z^n)/(1 - z)", c=first, z=z, n=count)
    return in_one_step(ONE, value, Rule("geometric sum"))


def zeta(p: Problem) -> Outcome:
    """Σ (k + c)⁻ˢ from any first term is Hurwitz's zeta function."""
    if p.form.terms or len(p.form.powers) != 1 or p.hi != sp.oo:
        return None
    ((base, k),) = p.form.powers.items()
    line = linear(base, p.t)
    if line is None or not (p.inside.positive(line[0]) and p.inside.positive(base)):
        return None
    needs = undecided([Relation(sub(neg(k), ONE))], p.facts)
    if isinstance(needs, Diverges):
        return needs
    value = mul(p.form.constant, power(line[0], k), call(sp.zeta, neg(k), add(p.lo, div(line[1], line[0]))))
    return in_one_step(ONE, value, Rule("the Hurwitz zeta function"), needs)


def as_it_stands(p: Problem) -> Outcome:
    """A finite sum is a formula."""
    return None if {p.lo, p.hi} & {sp.oo, -sp.oo} else Solved(p.shown(), ())
