"""`sb.verify`, on formulas that fool the usual tools."""

import pytest
import sympy as sp
from cases import POISSON
from notes_cases import AWKWARD, NEARLY_TRUE, VALUELESS
from sympy import Integral, Rational, Sum, exp, log, oo, pi, sqrt

import symbayes as sb

x, u = sp.symbols("x u")
a, b = sp.symbols("a b", positive=True)
n, i, k = sp.symbols("n i k", integer=True)
y, A, B = sp.IndexedBase("y"), sp.MatrixSymbol("A", n, n), sp.MatrixSymbol("B", n, n)
bar, peak = Sum(y[i], (i, 1, n)) / n, Integral(exp(-5000 * (x - 10**4) ** 2), (x, -oo, oo))

TRUE = [
    (sqrt(x**2), abs(x)),
    (sqrt(x**2), x, x > 0),
    (peak, sqrt(2 * pi) / 100),
    (Integral(x ** (a - 1) * (1 - x) ** (b - 1), (x, 0, 1)), sp.beta(a, b)),
    (Integral(x**30 * exp(-100 * x), (x, 0, oo)), sp.factorial(30) / 100**31),
    (Integral(x**99999 * (1 - x) ** 199999, (x, 0, 1)), sp.beta(10**5, 2 * 10**5, evaluate=False)),
    (Integral((x * (1 - x)) ** Rational(-9, 10), (x, 0, 1)), sp.beta(Rational(1, 10), Rational(1, 10))),
    (Integral(exp(a * sp.cos(x)), (x, -pi, pi)), 2 * pi * sp.besseli(0, a)),
    (Sum(500**k / sp.factorial(k), (k, 0, oo)), exp(500)),
    (Sum(1 / k**2, (k, 1, oo)), pi**2 / 6),
    (Sum((-1) ** (k + 1) / k, (k, 1, oo)), log(2)),
    (Sum((y[i] - bar) ** 2, (i, 1, n)), Sum(y[i] ** 2, (i, 1, n)) - n * bar**2),
    (sp.Product(exp(y[i]), (i, 1, n)), exp(n * bar)),
    (sp.Derivative(sp.gamma(a), a), sp.gamma(a) * sp.digamma(a)),
    (sp.Limit(sp.sin(a * x) / x, x, 0), a),
    (sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1, 0),
    (sp.Inverse(A * B), B.I * A.I),
    (sp.Determinant(A * B), sp.Determinant(A) * sp.Determinant(B)),
    (r"\int_0^1 t^{a-1} dt", "1/a", "a > 0"),
    (r"\sum_{i=1}^n (x_i-\bar x)", "0"),
    (r"\Gamma(a+1)", a * sp.gamma(a)),
]
FALSE = [
    (sqrt(x**2), x),
    (log(x**2), 2 * log(x)),
    (exp(-200) * x, 2 * exp(-200) * x),
    (x + exp(-200), x),
    (log(1 + exp(-200)) * exp(200), 0),
    (peak, 0),
    (Integral(exp(-u * x), (x, 0, oo)), 1 / u),
    (Sum((y[i] - bar) ** 2, (i, 1, n)), Sum(y[i] ** 2, (i, 1, n)) - bar**2),
    (A * B, B * A),
    (sp.Max(x, -100), x),
]
NOT_TRUE = [(Integral(x / (1 + x**2), (x, -oo, oo)), 0), (Sum(2**k, (k, 0, oo)), -1), ("E[X]", "1")]


@pytest.mark.parametrize("case", TRUE, ids=range(len(TRUE)))
def test_holds(case):
    assert sb.verify(*case[:2], assume=case[2:] or None)


@pytest.mark.parametrize("case", FALSE, ids=range(len(FALSE)))
def test_wrong(case):
    assert sb.verify(*case).status == "wrong"


@pytest.mark.parametrize("case", NOT_TRUE, ids=range(len(NOT_TRUE)))
def test_what_has_no_value_is_not_confirmed(case):
    assert not sb.verify(*case)


def test_the_verdict_says_how_the_sides_differ():
    assert "factor" in repr(sb.verify((x + 1) ** 2, 2 * x**2 + 4 * x + 2))
    assert "sign" in repr(sb.verify(x - u, u - x))
    assert all(abs(value) <= 2 for value in sb.verify((x + u) ** 2, x**2 + u**2).counterexample.values())


def test_proportionality():
    assert sb.verify(r"x^2 e^{-x} \propto a x^2 e^{1-x}", proportional="x")
    assert sb.verify(r"x^2 e^{-x} \propto x e^{-x}", proportional="x").status == "wrong"
    assert sb.verify(r"x - x \propto e^x", proportional="x").status == "wrong"
    assert sb.verify(r"\min(x, 500) \propto x", proportional="x").status == "wrong"


def test_a_claim_about_a_derivation():
    model = sb.Model.parse(POISSON)
    assert model.mean().verify(r"\frac{a+n\bar x}{b+n}")
    assert model.mean().verify(r"\frac{a+\sum_i x_i}{b+n+1}").status == "wrong"
    assert model.posterior().verify(sb.Gamma(sp.Symbol("a"), rate=sp.Symbol("b"))).status == "wrong"
    assert model.jeffreys("lambda").verify("3/sqrt(lambda)")


@pytest.mark.parametrize("relation, assume", NEARLY_TRUE)
def test_what_fails_anywhere_in_its_range_is_wrong(relation, assume):
    assert sb.verify(relation, assume=assume).status == "wrong"


@pytest.mark.parametrize("relation, assume", VALUELESS)
def test_what_does_not_exist_equals_nothing(relation, assume):
    assert not sb.verify(relation, assume=assume)


@pytest.mark.parametrize("relation, assume", AWKWARD)
def test_what_is_awkward_but_true_holds(relation, assume):
    assert sb.verify(relation, assume=assume)


def test_a_side_of_a_jump_that_cannot_be_evaluated_is_not_passed_over():
    assert not sb.verify(r"\int_0^a \lfloor x \rfloor dx", "0", assume="0 < a < 1.1")
    assert not sb.verify(r"\sum_{i=1}^n \lfloor i/10^9 \rfloor", "0")


def test_the_sides_of_a_sympy_limit():
    found = [sb.verify(sp.Limit(abs(x) / x, x, 0, side), 1).status for side in ("+", "-", "+-")]
    assert found == ["holds", "wrong", "wrong"]


def test_a_float_is_a_rounded_number():
    assert "digits" in sb.verify(sqrt(2), 1.414).reason
    assert sb.verify(sqrt(2), 1.415).status == "wrong"
