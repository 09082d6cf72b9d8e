"""The table of kernels. An entry is for one integral, never for a pair of prior and likelihood."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symbayes.algebra.build import call, div, exp, mul, power, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.nodes import Expr, Hyper
from symbayes.algebra.polynomial import expand_if_shorter, linear, same
from symbayes.algebra.relations import NONNEGATIVE, POSITIVE, Relation
from symbayes.algebra.tidy import shortest, spread
from symbayes.algebra.trees import free, memo, size, terms
from symbayes.calculus.problem import Problem
from symbayes.distributions import scalar as families
from symbayes.distributions.family import Distribution
from symbayes.steps.display import Letter, general, times, total
from symbayes.steps.outcome import Diverges, Outcome, Solved, in_one_step, undecided
from symbayes.steps.rules import collecting
from symbayes.steps.step import Link, Pair, Rule
from symbayes.syntax.expressions import conditions, formula

Natural = dict[str, Expr]
LARGEST_POWER = 500  # beyond it a hypergeometric series takes too long to sum, and quadrature serves better


def natural(p: Problem) -> tuple[Natural, Expr] | None:
    """The integrand as `scale · t^P (1-t)^Q (1+Zt)^R (1+Wt)^V exp(A/t + Bt + Ct²)`; what is absent is left out."""
    form, t, facts = p.form, p.t, p.inside
    found, scale = dict[str, Expr](), [form.constant, exp(form.offset)]
    letters = {power(t, MINUS_ONE): "A", t: "B", power(t, TWO): "C"}
    for statistic, c in form.terms.items():
        if statistic not in letters:
            return None
        found[letters[statistic]] = c
    spare = [("W", "V"), ("Z", "R")]
    for base, k in form.powers.items():
        line = linear(base, t)
        if base == t:
            found["P"] = k
        elif line is None or not facts.positive(line[1]) or not (k.is_Integer or facts.nonnegative(base)):
            return None
        else:
            z = shortest(div(*line), facts)
            scale.append(power(line[1], k))
            if z is MINUS_ONE and "Q" not in found:
                found["Q"] = k
            elif spare:
                found |= dict(zip(spare.pop(), (z, k)))
            else:
                return None
    return found, mul(*scale)


@dataclass(frozen=True)
class Kernel:
    """∫ integrand dt = value between the limits, where `needs` holds; a limit `l` or `h` is any finite one.

    `letters` gives each letter in terms of `natural`'s, of which those in `must` have to be present. The entry is
    used only where `when` is known to hold; `needs` is necessary too, so where it fails the integral diverges.
    """

    name: str
    integrand: str
    limits: str
    value: str
    letters: str
    must: str = ""
    needs: str = ""
    when: str = "t > 0"
    law: Callable[..., Distribution | None] | None = None

    @cached_property
    def definitions(self) -> dict[str, str]:
        return dict(part.split(" = ") for part in self.letters.split(", ") if part)

    @cached_property
    def accepts(self) -> frozenset[str]:
        return frozenset(s.name for text in self.definitions.values() for s in free(formula(text)))

    def _limits(self, p: Problem) -> dict[str, Expr] | None:
        found = {}
        for pattern, end in zip(self.limits.split(), (p.lo, p.hi)):
            if pattern in "lh" and end not in INFINITE:
                found[pattern] = end
            elif formula(pattern) != end:
                return None
        return found

    @property
    def is_quoted(self) -> bool:
        """An integral whose value needs no special function is not stated."""
        return bool(re.search(r"gamma|beta|bessel|hyp", self.value))

    @cached_property
    def rule(self) -> Rule:
        rule = integral_rule(self.name, self.integrand, self.value, self.limits, self.needs)
        return rule if self.is_quoted else Rule(self.name)

    def apply(self, p: Problem, found: Natural, scale: Expr) -> Outcome:
        if not self.accepts >= found.keys() >= set(self.must) or (limits := self._limits(p)) is None:
            return None
        values = dict.fromkeys(self.accepts, ZERO) | found
        letters = {letter: _short(formula(text, **values)) for letter, text in self.definitions.items()}
        unsure = [r for r in conditions(self.when, t=p.t, **letters, **limits) if not p.inside.decide(r)]
        if unsure and not (
            p.special
            and all(
                r.sign == POSITIVE and p.t not in free(r.expr) and p.facts.sign(r.expr) == NONNEGATIVE for r in unsure
            )
        ):
            return None  # at a pinch, what is known to be nonnegative is assumed not to be 0
        needs = undecided([*conditions(self.needs, **letters, **limits), *unsure], p.facts)
        if isinstance(needs, Diverges):
            return needs
        unnamed, letters = formula(self.integrand, t=p.t, **letters, **limits), p.name(p.t, letters)
        kernel, value = (formula(text, t=p.t, **letters, **limits) for text in (self.integrand, self.value))
        value = min((value, spread(value, p.facts.given(needs))), key=size) if "besselk" in self.value else value
        given = [Pair(Letter(letter), "=", v) for letter, v in letters.items()]
        spelled_out = self.is_quoted and sum(map(size, letters.values())) < 7
        rule = self.rule.saying(self.name + ", {}", given) if spelled_out else self.rule
        law = self.law(**letters, **limits) if self.law else None
        solved = by_kernel(p, scale, Link(kernel, collecting(p.t)), Link(value, rule), needs, law)
        first = Link(times(scale, p.shown(unnamed)), collecting(p.t))
        return replace(solved, unnamed=unnamed, links=(first, *solved.links[1:]))


@memo
def integral_rule(name: str, integrand: str, value: str, limits: str = "-oo oo", needs: str = "") -> Rule:
    lo, hi = map(formula, limits.split())
    identity = Pair(general(total(formula(integrand), formula("t"), lo, hi, False)), "=", general(formula(value)))
    return Rule(name, identity=identity, conditions=tuple(Relation(general(r.expr), r.sign) for r in conditions(needs)))


def by_kernel(
    p: Problem, scale: Expr, kernel: Link, value: Link, needs: tuple[Relation, ...], law: Distribution | None
) -> Solved:
    """The integrand is `scale` times a kernel, whose integral is known."""
    links = Link(times(scale, p.shown(kernel.formula)), kernel.rule), Link(times(scale, value.formula), value.rule)
    return Solved(mul(scale, value.formula), links, needs, kernel, value.formula, law)


def _short(e: Expr) -> Expr:
    return expand_if_shorter(e) if size(e) < 25 else e


_POWER, _FALLING = ("t^(a - 1)", "a = P + 1"), ("t^(-a - 1)", "a = -P - 1")
_GAMMA = "t^(a - 1)*exp(-b*t)", "a = P + 1, b = -B"
_BETA = "t^(a - 1)*(1 - t)^(b - 1)", "a = P + 1, b = Q + 1"
_PRIME = "t^(a - 1)*(1 + z*t)^(-a - b)", "a = P + 1, b = -R - P - 1, z = Z"


def _rows(name: str, shape: tuple[str, str], must: str, *rows: tuple[str, str, str, str]) -> list[Kernel]:
    """One integrand between several limits; a row is (limits, value, needs, when)."""
    return [Kernel(name, shape[0], limits, value, shape[1], must, needs, when) for limits, value, needs, when in rows]


def _of_second_kind(a: Expr, b: Expr, z: Expr) -> Distribution | None:
    if z is ONE or a is ONE:
        return families.BetaPrime(a, b) if z is ONE else families.Lomax(shape=b, scale=div(ONE, z))
    return families.F(mul(TWO, a), mul(TWO, b)) if same(z, div(a, b)) else None


ELEMENTARY = [
    Kernel("integral of a constant", "1", "l h", "h - l", "", when="", law=lambda l, h: families.Uniform(l, h)),  # noqa: E741
    Kernel("Beta integral", _BETA[0], "0 1", "beta(a, b)", _BETA[1], "", "a > 0, b > 0", law=families.Beta),
    Kernel(
        "gamma integral", _GAMMA[0], "0 oo", "gamma(a)/b^a", _GAMMA[1], "B", "a > 0, b > 0",
        law=lambda a, b: families.Gamma(a, rate=b) if a is not ONE else families.Exponential(rate=b),
    ),
    Kernel(
        "inverse-gamma integral", "t^(-a - 1)*exp(-b/t)", "0 oo", "gamma(a)/b^a", "a = -P - 1, b = -A", "A",
        "a > 0, b > 0", law=lambda a, b: families.InverseGamma(a, b),
    ),
    Kernel(
        "integrate the power", _FALLING[0], "l oo", "1/(a*l^a)", _FALLING[1], "P", "a > 0, l > 0",
        law=lambda a, l: families.Pareto(shape=a, minimum=l),  # noqa: E741
    ),
    Kernel("integrate to a logarithm", "1/t", "l h", "log(h/l)", "a = P + 1", "P", "l > 0", "t > 0, a == 0"),
    *_rows(
        "power integral", _POWER, "P",
        ("0 h", "h^a/a", "a > 0", "t > 0"),
        ("l h", "(h^a - l^a)/a", "", "t > 0, a > 0"),
        ("l h", "(l^a - h^a)/(-a)", "l > 0", "t > 0, a < 0"),
        ("l h", "(h^a - l^a)/a", "l > 0, a != 0", "t > 0"),
    ),
    *_rows(
        "integrate the exponential", ("exp(-b*t)", "b = -B"), "B",
        ("l oo", "exp(-b*l)/b", "b > 0", ""),
        ("l h", "(exp(-b*l) - exp(-b*h))/b", "", "b > 0"),
    ),
    *_rows(
        "exponential integral", ("exp(b*t)", "b = B"), "B",
        ("-oo h", "exp(b*h)/b", "b > 0", ""),
        ("l h", "(exp(b*h) - exp(b*l))/b", "b != 0", ""),
    ),
    *_rows(
        "incomplete gamma integral", _GAMMA, "B",
        ("0 h", "lowergamma(a, b*h)/b^a", "a > 0", "b > 0"),
        ("l oo", "uppergamma(a, b*l)/b^a", "b > 0", "t > 0, a > 0"),
        ("l oo", "uppergamma(a, b*l)/b^a", "", "l > 0, b > 0"),
        ("l h", "(lowergamma(a, b*h) - lowergamma(a, b*l))/b^a", "", "t > 0, a > 0, b > 0"),
        ("l h", "(uppergamma(a, b*l) - uppergamma(a, b*h))/b^a", "", "l > 0, b > 0"),
        ("l oo", "uppergamma(a, b*l)/b^a", "b > 0", "l > 0"),
    ),
    *_rows(
        "incomplete Beta integral", _BETA, "Q",
        ("0 h", "beta(a, b)*betainc(a, b, h)", "a > 0", "t < 1, b > 0"),
        ("l 1", "beta(a, b)*betainc(b, a, 1 - l)", "b > 0", "t > 0, a > 0"),
        ("l h", "beta(a, b)*(betainc(a, b, h) - betainc(a, b, l))", "", "0 < t < 1, a > 0, b > 0"),
    ),
    Kernel(
        "Beta integral of the second kind", _PRIME[0], "0 oo", "beta(a, b)/z^a", _PRIME[1], "R", "a > 0, b > 0",
        "z > 0", law=_of_second_kind,
    ),
    *_rows(
        "incomplete Beta integral of the second kind", _PRIME, "R",
        ("0 h", "beta(a, b)*betainc(a, b, z*h/(1 + z*h))/z^a", "a > 0", "z > 0, b > 0"),
        ("l oo", "beta(a, b)*betainc(b, a, 1/(1 + z*l))/z^a", "b > 0", "t > 0, z > 0, a > 0"),
        (
            "l h", "beta(a, b)*(betainc(a, b, z*h/(1 + z*h)) - betainc(a, b, z*l/(1 + z*l)))/z^a", "",
            "t > 0, z > 0, a > 0, b > 0",
        ),
    ),
    Kernel(
        "Bessel integral", "t^(a - 1)*exp(-b*t - c/t)", "0 oo", "2*(c/b)^(a/2)*besselk(a, 2*sqrt(b*c))",
        "a = P + 1, b = -B, c = -A", "AB", "b > 0, c > 0",
        law=lambda a, b, c: families.InverseGaussian(formula("sqrt(c/b)", b=b, c=c), mul(TWO, c)) if a == -sp.S.Half
        else families.GeneralisedInverseGaussian(a, mul(TWO, b), mul(TWO, c)),
    ),
]  # fmt: skip

SPECIAL = [
    Kernel(
        "Kummer integral", "t^(a - 1)*(1 - t)^(b - 1)*exp(z*t)", "0 1", "beta(a, b)*hyp1f1(a, a + b, z)",
        "a = P + 1, b = Q + 1, z = B", "B", "a > 0, b > 0",
    ),
    Kernel(
        "Euler integral", "t^(a - 1)*(1 - t)^(b - 1)*(1 - z*t)^(-c)", "0 1", "beta(a, b)*hyp2f1(c, a, a + b, z)",
        "a = P + 1, b = Q + 1, c = -R, z = -Z", "R", "a > 0, b > 0, z < 1",
    ),
    Kernel(
        "Tricomi integral", "t^(a - 1)*(1 + z*t)^c*exp(-b*t)", "0 oo", "gamma(a)*hyperu(a, a + c + 1, b/z)/z^a",
        "a = P + 1, b = -B, c = R, z = Z", "RB", "a > 0, b > 0", "z > 0",
    ),
    Kernel(
        "Gauss hypergeometric integral", "t^(a - 1)*(1 + z*t)^(-b)*(1 + w*t)^(-c)", "0 oo",
        "beta(a, b + c - a)*hyp2f1(c, a, b + c, 1 - w/z)/z^a", "a = P + 1, b = -R, c = -V, z = Z, w = W", "RV",
        "a > 0, b + c > a", "z > 0, w > 0",
    ),
    Kernel(
        "Picard integral", "t^(a - 1)*(1 - t)^(b - 1)*(1 - z*t)^(-c)*(1 - w*t)^(-d)", "0 1",
        "beta(a, b)*appellf1(a, c, d, a + b, z, w)", "a = P + 1, b = Q + 1, c = -R, d = -V, z = -Z, w = -W", "RV",
        "a > 0, b > 0", "-1 < z < 1, -1 < w < 1",
    ),
    Kernel(
        "parabolic cylinder integral", "t^(a - 1)*exp(-b*t^2 + z*t)", "0 oo",
        "(gamma(a/2)*hyp1f1(a/2, 1/2, z^2/(4*b)) + z/sqrt(b)*gamma((a + 1)/2)*hyp1f1((a + 1)/2, 3/2, z^2/(4*b)))"
        "/(2*b^(a/2))", "a = P + 1, b = -C, z = B", "BC", "a > 0, b > 0",
    ),
]  # fmt: skip


def from_table(p: Problem) -> Outcome:
    """The first entry that fits."""
    found = natural(p)
    if found is None:
        return None
    # With every factor present and none a polynomial, no move could make a special kernel elementary.
    full = not any(k.is_Integer and k > 0 for base, k in p.form.powers.items() if base != p.t)
    large = any(t.is_Number and abs(t) > LARGEST_POWER for k in p.form.powers.values() for t in terms(k))
    special = [k for k in SPECIAL if not large and (p.special or (full and k.accepts == found[0].keys()))]
    for kernel in (*ELEMENTARY, *special):
        if (outcome := kernel.apply(p, *found)) is not None:
            return outcome
    return None


def of_hypergeometric(p: Problem) -> Outcome:
    """Term by term, a Beta or a gamma kernel adds a parameter to a hypergeometric series in z·t."""
    form = p.form
    series = [base for base, k in form.powers.items() if type(base) is Hyper and k is ONE]
    line = linear(series[0].args[-1], p.t) if p.special and len(series) == 1 else None
    if line is None or line[1] is not ZERO or any(p.t in free(a) for a in series[0].args[:-1]):
        return None
    inner = from_table(p.but(f=mul(form.constant, div(form.kernel, series[0]))))
    if not isinstance(inner, Solved) or inner.law is None:
        return None
    (count, *parameters, _), z, law = series[0].args, line[0], inner.law
    if law.family is families.Beta:
        added = call(Hyper, count + 1, law["a"], *parameters, formula("a + b", **law.letters()), z)
    elif law.family in (families.Gamma, families.Exponential) and p.facts.positive(sub(law["rate"], z)):
        added = call(Hyper, count + 1, law.letters().get("shape", ONE), *parameters, div(z, law["rate"]))
    else:
        return None
    return in_one_step(ONE, mul(inner.value, added), Rule("integrate the series term by term"), inner.conditions)
