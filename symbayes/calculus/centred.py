"""Kernels with a location: normal, Student, Laplace, von Mises, and the product of two Cauchy kernels."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import add, call, div, exp, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.differentiate import diff, normal_density
from symbayes.algebra.nodes import Expr, Phi, StudentCdf
from symbayes.algebra.polynomial import degrees, expand, linear
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import shortest, spread
from symbayes.algebra.trees import factors, free, looks_negative
from symbayes.calculus.kernels import by_kernel, integral_rule
from symbayes.calculus.log_linear import complete_square, pieces
from symbayes.calculus.problem import Problem
from symbayes.distributions import scalar as families
from symbayes.steps.display import times, total
from symbayes.steps.outcome import Diverges, Outcome, in_one_step, undecided
from symbayes.steps.rules import COMPLETING, collecting
from symbayes.steps.step import Link, Pair, Rule, say
from symbayes.syntax.expressions import formula

_Z = sp.Dummy("z")


def _polynomial(p: Problem) -> tuple[Expr, dict[Expr, Expr]]:
    """The polynomial factors, and the other powers."""
    whole = {b: k for b, k in p.form.powers.items() if k.is_Integer and 0 < k <= 16 and degrees(b, p.t)}
    return mul(*map(power, whole, whole.values())), {b: k for b, k in p.form.powers.items() if b not in whole}


def _about(polynomial: Expr, t: Expr, centre: Expr) -> dict[int, Expr]:
    return degrees(subs(polynomial, {t: add(centre, _Z)}), _Z) or {}


def _whole_line(p: Problem) -> bool:
    return p.lo in INFINITE and p.hi in INFINITE


def _mirrored(z: Expr) -> Expr:
    """Minus (c - m)/s is (m - c)/s."""
    gap = next((f for f in factors(z) if f.is_Add and any(map(looks_negative, f.args))), None)
    return mul(div(z, gap), neg(gap)) if gap and not looks_negative(z) else neg(z)


def mass_between(cdf: type, lo: Expr, hi: Expr, *shape: Expr) -> Expr:
    """For a symmetric distribution; an upper tail is written as a lower one, which does not cancel."""
    if hi in INFINITE:
        return ONE if lo in INFINITE else call(cdf, _mirrored(lo), *shape)
    return sub(call(cdf, hi, *shape), ZERO if lo in INFINITE else call(cdf, lo, *shape))


def _normal_moments(lo: Expr, hi: Expr, most: int) -> list[Expr]:
    """∫ zᵏ φ(z) dz for k up to `most`, by parts."""
    moments = [mass_between(Phi, lo, hi)]
    for k in range(1, most + 1):
        ends = [ZERO if z in INFINITE else mul(power(z, sp.Integer(k - 1)), normal_density(z)) for z in (lo, hi)]
        moments.append(add(sub(*ends), mul(sp.Integer(k - 1), moments[k - 2])))
    return moments


def _squaring(quadratic: Expr, t: Expr) -> Rule:
    return COMPLETING if sum(t in free(piece) for piece in pieces(quadratic, t)) != 1 else Rule("take out the constant")


def normal(p: Problem) -> Outcome:
    """A polynomial, or one normal distribution function, times the exponential of a quadratic."""
    form, t, facts = p.form, p.t, p.inside
    if power(t, TWO) not in form.terms or len(form.terms) > 1 + (t in form.terms):
        return None
    polynomial, others = _polynomial(p)
    probit = next((linear(b.args[0], t) for b, k in others.items() if type(b) is Phi and k is ONE), None)
    if others and not (probit and len(others) == 1 and polynomial is ONE and _whole_line(p)):
        return None
    square = complete_square(form.exponent, t, facts)
    if square is None or (not facts.positive(neg(square.scale)) and INFINITE.isdisjoint({p.lo, p.hi})):
        return None
    precision = mul(-TWO, square.scale)
    needs = undecided([Relation(precision)], p.facts)
    if isinstance(needs, Diverges):
        return needs if not p.facts.nonnegative(precision) or _whole_line(p) else None
    mean, var = p.name(t, {"mean": square.centre, "var": div(ONE, precision)}).values()
    sd = spread(sqrt(var), facts.given(needs))
    lo, hi = (end if end in INFINITE else div(sub(end, mean), sd) for end in (p.lo, p.hi))
    about = _about(polynomial, t, mean)
    moments = _normal_moments(lo, hi, max(about))
    average = add(*[mul(c, power(sd, sp.Integer(k)), moments[k]) for k, c in about.items()])
    if probit:
        average = formula("Phi((a*m + b)/sqrt(1 + a^2*v))", a=probit[0], b=probit[1], m=mean, v=var)
    kernel = mul(polynomial, *others, formula("exp(-(t - m)^2/(2*v))", t=t, m=mean, v=var))
    law = None
    if polynomial is ONE and not others and _whole_line(p):
        law = families.Normal(mean, var=var)
    elif polynomial is ONE and (p.lo, mean, p.hi) == (ZERO, ZERO, sp.oo):
        law = families.HalfNormal(var=var)
    elif polynomial == t and (p.lo, mean, p.hi) == (ZERO, ZERO, sp.oo):
        law = families.Rayleigh(sd)
    rule = integral_rule("normal integral", "exp(-(t - a)^2/(2*b))", "sqrt(2*pi*b)")
    scale, root = mul(form.constant, exp(square.rest)), formula("sqrt(2*pi*v)", v=var)
    if polynomial is ONE and (probit or _whole_line(p)):
        first, last = (
            solved := by_kernel(p, scale, Link(kernel, COMPLETING), Link(mul(root, average), rule), needs, law)
        ).links
        first = first._replace(rule=_squaring(add(*[f.args[0] for f in factors(p.f) if type(f) is sp.exp]), t))
        return replace(solved, links=(first, last._replace(cancels=True)))
    how = "the normal distribution function" if polynomial is ONE else "integrate by parts"
    how = ("odd powers integrate to 0" if _whole_line(p) else "integrate") if max(about) == 1 else how
    solved = by_kernel(p, scale, Link(kernel, COMPLETING), Link(mul(root, average), Rule(how)), needs, law)
    z = p.fresh("z u w")
    if (mean, var) == (ZERO, ONE):
        return solved
    inside = times(
        add(*[mul(c, power(mul(sd, z), sp.Integer(k))) for k, c in about.items()]), formula("exp(-z^2/2)", z=z)
    )
    standardised = Rule("standardise", say("substitute {}", Pair(z, "=", div(sub(t, mean), sd))))
    middle = Link(times(mul(scale, sd), total(inside, z, lo, hi, False)), standardised, True)
    return replace(solved, links=(solved.links[0], middle, solved.links[1]._replace(cancels=True)))


def student(p: Problem) -> Outcome:
    """A polynomial times a power of a positive quadratic."""
    polynomial, others = _polynomial(p)
    if p.form.terms or len(others) != 1 or (polynomial is not ONE and not _whole_line(p)):
        return None
    ((base, k),), t, facts = others.items(), p.t, p.inside
    square = complete_square(base, t, facts) if base.is_Add else None
    if square is None or not facts.nonnegative(square.scale) or facts.nonnegative(neg(square.rest)):
        return None
    df = sub(mul(-TWO, k), ONE)
    if not (_whole_line(p) or facts.positive(df)):
        return None
    degree = sp.Integer(max(degrees(polynomial, t) or [0]))
    needs = undecided([Relation(square.scale), Relation(square.rest), Relation(sub(df, degree))], p.facts)
    if isinstance(needs, Diverges):
        return needs
    letters = {"df": df, "mean": square.centre, "var": shortest(div(square.rest, mul(square.scale, df)), facts)}
    df, loc, var = p.name(t, letters).values()
    scale = spread(sqrt(var), facts.given(needs))
    lo, hi = (end if end in INFINITE else div(sub(end, loc), scale) for end in (p.lo, p.hi))
    moments = [
        mul(c, formula("(d*v)^((k + 1)/2)*beta((k + 1)/2, (d - k)/2)", d=df, v=var, k=sp.Integer(j)))
        for j, c in _about(polynomial, t, loc).items()
        if j % 2 == 0
    ]
    kernel = mul(polynomial, formula("(1 + (t - m)^2/(d*v))^(-(d + 1)/2)", t=t, m=loc, d=df, v=var))
    rule = integral_rule("Student integral", "(1 + t^2/c)^(-a)", "sqrt(c)*beta(1/2, a - 1/2)")
    law = families.Cauchy(loc, scale) if df is ONE else families.StudentT(df, loc, scale=scale)
    return by_kernel(
        p, mul(p.form.constant, power(square.rest, k)), Link(kernel, _squaring(base, t)),
        Link(mul(add(*moments), mass_between(StudentCdf, lo, hi, df)), rule), needs,
        law if polynomial is ONE and _whole_line(p) else None,
    )  # fmt: skip


def two_cauchys(p: Problem) -> Outcome:
    """A polynomial of at most second degree over two positive quadratics."""
    polynomial, others = _polynomial(p)
    found = degrees(polynomial, p.t) or {}
    if p.form.terms or not _whole_line(p) or list(others.values()) != [MINUS_ONE] * 2 or max(found) > 2:
        return None
    letters, scale = dict[Expr, Expr](), p.form.constant
    for base, centre, width in zip(others, "mn", "ab"):
        square = complete_square(base, p.t, p.inside)
        if square is None or not (p.inside.positive(square.scale) and p.inside.positive(square.rest)):
            return None
        letters |= {centre: square.centre, width: spread(sqrt(div(square.rest, square.scale)), p.inside)}
        scale = div(scale, square.scale)
    value = formula(
        "pi*(c*(a + b) + d*(m*b + n*a) + e*(b*(m^2 + a^2) + a*(n^2 + b^2)))/(a*b*((m - n)^2 + (a + b)^2))",
        **letters, **{letter: found.get(k, ZERO) for k, letter in enumerate("cde")},
    )  # fmt: skip
    return in_one_step(scale, value, Rule("sum the residues in the upper half-plane"))


def laplace(p: Problem) -> Outcome:
    """∫ exp(-|t - m|/b) dt = 2b."""
    if p.form.powers or len(p.form.terms) != 1 or not _whole_line(p):
        return None
    ((statistic, c),) = p.form.terms.items()
    line = linear(statistic.args[0], p.t) if type(statistic) is sp.Abs else None
    if line is None or line[0] not in (ONE, MINUS_ONE) or not p.facts.positive(neg(c)):
        return None
    b = neg(div(ONE, c))
    return by_kernel(
        p, p.form.constant, Link(p.form.kernel, collecting(p.t)),
        Link(mul(TWO, b), integral_rule("Laplace integral", "exp(-abs(t - a)/b)", "2*b")), (),
        families.Laplace(neg(div(line[1], line[0])), b),
    )  # fmt: skip


def von_mises(p: Problem) -> Outcome:
    """∫ exp(a cos t + b sin t) dt = 2π I₀(√(a² + b²)) over a period."""
    form, cos, sin = p.form, call(sp.cos, p.t), call(sp.sin, p.t)
    if form.powers or not form.terms or not form.terms.keys() <= {cos, sin} or sub(p.hi, p.lo) != mul(TWO, sp.pi):
        return None
    a, b = form.terms.get(cos, ZERO), form.terms.get(sin, ZERO)
    length = spread(sqrt(shortest(add(power(a, TWO), power(b, TWO)), p.facts)), p.facts)
    rule = integral_rule("von Mises integral", "exp(kappa*cos(t - m))", "2*pi*besseli(0, kappa)", "-pi pi")
    mu, kappa = p.name(p.t, {"mean": call(sp.atan2, b, a), "kappa": length}).values()
    return by_kernel(
        p, form.constant, Link(formula("exp(k*cos(t - m))", k=kappa, t=p.t, m=mu), Rule("write as one cosine")),
        Link(formula("2*pi*besseli(0, k)", k=kappa), rule), (),
        families.VonMises(mu, kappa) if p.hi is sp.pi else None,
    )  # fmt: skip


def by_parts(p: Problem) -> Outcome:
    """∫ P(t) e^(bt) dt = e^(bt) (P/b - P′/b² + P″/b³ - ...), for a polynomial P and between any limits."""
    whole, others = _polynomial(p)
    b = p.form.terms.get(p.t)
    if others or b is None or len(p.form.terms) > 1 or p.form.offset is not ZERO:
        return None
    decays = {p.lo: p.facts.positive(b), p.hi: p.facts.positive(neg(b))}
    if not any(decays.values()) or not all(decays[end] for end in decays if end in INFINITE):
        return None
    parts, derivative = list[Expr](), expand(whole)
    while derivative is not ZERO:
        parts.append(div(derivative, mul(b, power(neg(b), sp.Integer(len(parts))))))
        derivative = diff(derivative, p.t)
    lo, hi = (ZERO if end in INFINITE else subs(mul(add(*parts), exp(mul(b, p.t))), {p.t: end}) for end in (p.lo, p.hi))
    return in_one_step(p.form.constant, sub(hi, lo), Rule("integrate by parts"))


def polynomial(p: Problem) -> Outcome:
    """A polynomial between finite limits, whatever their signs."""
    whole, others = _polynomial(p)
    if others or p.form.terms or not INFINITE.isdisjoint({p.lo, p.hi}):
        return None
    value = add(*[
        formula("c*(h^k - l^k)/k", c=c, k=sp.Integer(k + 1), l=p.lo, h=p.hi) for k, c in (degrees(whole, p.t) or {}).items()
    ])  # fmt: skip
    return in_one_step(p.form.constant, value, Rule("integrate each power"))
