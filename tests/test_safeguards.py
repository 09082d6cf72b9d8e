"""A fault is put into the engine on purpose, and the user must not get a wrong answer from it.

Faults go in at the lowest layers, and only the public interface is watched.
"""

import dataclasses
import math
import re
import sys

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats
from sympy.core.cache import clear_cache

import symbayes as sb
from symbayes.algebra import conversion, differentiate
from symbayes.algebra.build import mul
from symbayes.algebra.constants import TWO
from symbayes.calculus import kernels, maximise
from symbayes.steps.step import say

parse = sb.Model.parse
COUNT = "t ~ Gamma(a, rate=b); x ~ Poisson(t)"


@pytest.fixture
def fault(monkeypatch):
    """Replaces an object in every module that has imported it. No cached result crosses from one test to the next."""

    def put(original, faulty):
        for module in [module for name, module in sys.modules.items() if name.startswith("symbayes.")]:
            for name in [name for name, value in vars(module).items() if value is original]:
                monkeypatch.setattr(module, name, faulty)
        clear_cache()

    yield put
    clear_cache()


@pytest.fixture
def gamma_integral(fault):
    """Changes the gamma integral's row of the table."""

    def change(**fields):
        rows = kernels.ELEMENTARY
        fault(rows, [dataclasses.replace(row, **fields) if row.name == "gamma integral" else row for row in rows])

    return change


@pytest.fixture
def peaks(fault):
    """Changes each maximum that the calculus finds."""

    def change(how):
        original = maximise._peak
        fault(original, lambda *args: how(original(*args)))

    return change


def number(question, **values):
    try:
        return question().evaluate(**values)
    except sb.NoClosedForm as error:
        return error.evaluate(**values)


@pytest.mark.parametrize("question", ["marginal", "mean", "variance", "predictive"])
def test_a_wrong_kernel_fails_the_check(gamma_integral, question):
    gamma_integral(value="gamma(a + 1)/b^a")
    with pytest.raises(sb.CheckFailed, match="bug in symbayes"):
        getattr(parse(COUNT), question)()


def test_an_error_of_one_part_in_ten_thousand_fails_the_check(gamma_integral):
    gamma_integral(value="10001/10000*gamma(a)/b^a")
    with pytest.raises(sb.CheckFailed):
        parse(COUNT).marginal()


def test_an_unchecked_derivation_says_so_and_a_later_check_finds_its_fault(gamma_integral):
    gamma_integral(value="2*gamma(a)/b^a")
    derivation = parse(COUNT).marginal(check=False)
    assert derivation.text().endswith("The steps were not checked.")
    report = derivation.check(2)
    assert not report and "wrong" in repr(report)


def test_a_failed_check_reaches_the_command_line(gamma_integral, run, monkeypatch):
    gamma_integral(value="2*gamma(a)/b^a")
    monkeypatch.delenv("SYMBAYES_DEBUG")
    status, printed = run("derive", COUNT, "marginal")
    assert status != 0 and "bug in symbayes" in printed and "▶" not in printed


@pytest.mark.parametrize(
    "model, factor",
    [
        pytest.param(COUNT, "1 + Heaviside(a - 40)", id="beyond a corner"),
        pytest.param(COUNT, "1 + (a/60)^16", id="at large values"),
        pytest.param("t ~ Gamma(a, rate=1); x ~ Poisson(t)", "1 + 1/(1 + (20*a)^12)", id="at small values"),
        pytest.param("t ~ Exponential(rate=b); x ~ Poisson(t)", "1 + a^(-60)", id="at a count of 0"),
    ],
)
def test_a_kernel_that_is_wrong_only_at_awkward_values_fails_the_check(gamma_integral, model, factor):
    gamma_integral(value=f"({factor})*gamma(a)/b^a")
    with pytest.raises(sb.CheckFailed):
        parse(model).marginal()


def test_a_wrong_family_fails_the_check(gamma_integral):
    gamma_integral(law=lambda a, b: sb.Gamma(a, scale=b))
    with pytest.raises(sb.CheckFailed):
        parse(COUNT).posterior()


@pytest.mark.parametrize("question", ["marginal", "posterior", "mean", "interval", "mle"])
def test_a_result_that_is_spoilt_on_its_way_out_fails_the_check(fault, question):
    model, original = parse(COUNT), conversion.to_sympy
    fault(original, lambda *args: -original(*args))
    with pytest.raises(sb.CheckFailed):
        getattr(model, question)()


@pytest.mark.parametrize("model", ["x ~ Uniform(0, t)", "x[i] ~ Uniform(0, t) for i in 1..n"])
def test_an_estimate_that_is_no_maximum_fails_the_check(peaks, model):
    peaks(lambda peak: dataclasses.replace(peak, estimate=mul(TWO, peak.estimate)))
    with pytest.raises(sb.CheckFailed):
        parse(model).mle("t")


def test_an_estimate_outside_the_range_fails_the_check(peaks):
    peaks(lambda peak: dataclasses.replace(peak, estimate=mul(sp.S.Half, peak.estimate)))
    with pytest.raises(sb.CheckFailed):
        parse("x ~ Uniform(0, t)").mle("t")


def test_a_maximum_that_is_only_local_fails_the_check(fault):
    def positive_side(peak, holes, facts, interior):
        return maximise._peak(dataclasses.replace(peak, lo=sp.S.Zero), facts, interior)

    fault(maximise._around, positive_side)
    with pytest.raises(sb.CheckFailed):
        parse("m ~ Flat(); x ~ Normal(m, var=m^2)").mle()


def test_an_expansion_about_a_maximum_with_a_slope_fails_the_check(fault):
    """For x < 0 the maximum is at the end m = 0. Every equation holds there, and only the approximation is wrong."""
    original = maximise._peak
    fault(original, lambda peak, facts, interior: original(peak, facts, False))
    with pytest.raises(sb.CheckFailed):
        parse("assume m >= 0; x ~ Normal(m, sd=1)").expansion("m")


@pytest.mark.parametrize("question", ["expansion", "normal_approximation", "fisher"])
def test_a_wrong_curvature_fails_the_check(fault, question):
    model, original = parse("x ~ Poisson(t)"), differentiate.diff
    fault(original, lambda e, t: mul(TWO, original(e, t)) if e == 1 / t else original(e, t))
    with pytest.raises(sb.CheckFailed):
        getattr(model, question)("t")


UNIFORM = "t ~ Uniform(0, 1); x ~ Bernoulli(1/2); observe x"
AREA = sp.sin(1) - sp.cos(1)  # under t·sin t, which no rule of ours integrates


def test_a_right_answer_of_sympys_is_taken(monkeypatch):
    monkeypatch.setattr(sp, "integrate", lambda *args: AREA)
    mean = parse(UNIFORM).mean("t*sin(t)")
    assert mean.result == AREA and "by SymPy" in mean.text()


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize("slip", [-1, sp.Rational(1001, 1000)], ids=["sign", "small error"])
def test_a_wrong_answer_of_sympys_is_not_taken(monkeypatch, slip, check):
    monkeypatch.setattr(sp, "integrate", lambda *args: slip * AREA)
    with pytest.raises(sb.NoClosedForm) as caught:
        parse(UNIFORM).mean("t*sin(t)", check=check)
    assert caught.value.evaluate(x=1) == pytest.approx(float(AREA))


def test_a_false_claim_of_divergence_is_withheld(gamma_integral):
    gamma_integral(needs="a < 0")
    assert number(parse(COUNT).marginal, a=2, b=3, x=1) == pytest.approx(stats.nbinom.pmf(1, 2, 3 / 4))


def test_a_false_claim_that_there_is_no_maximum_is_withheld(peaks):
    peaks(lambda peak: dataclasses.replace(peak, estimate=None, missing=say("it keeps growing")))
    assert number(parse("m ~ Flat(); x ~ Normal(m, sd=1)").mle, x=3) == pytest.approx(3)


CAUCHY = "t ~ Flat(); x[i] ~ Cauchy(t, 1) for i in 1..n"
LOGISTIC = "t ~ Flat(); x[i] ~ Bernoulli(expit(t*u[i])) for i in 1..n"
# A question with no formula, values at which it has no answer, and values at which it has this one.
EXISTENCE = {
    "a mean whose tails cancel": (CAUCHY, "mean", (), {"x": [1]}, {"x": [1, 3]}, 2),
    "an infinite variance": (CAUCHY, "variance", (), {"x": [1]}, {"x": [1, 3]}, 2),
    "an improper posterior": (LOGISTIC, "marginal", (), {"x": [1, 0], "u": [1, -1]}, {"x": [1, 0], "u": [1, 1]}, 1),
    "separated data": (LOGISTIC, "mle", (), {"x": [1, 1], "u": [1, 1]}, {"x": [1, 1, 0], "u": [1, 1, 1]}, math.log(2)),
    "a pole far out in the tail": (
        "t ~ Gamma(2, rate=1); x ~ Poisson(t)", "mean", ("1/(t - c)^2",), {"x": 0, "c": 40}, {"x": 0, "c": -1},
        integrate.quad(lambda t: stats.gamma.pdf(t, 2, scale=0.5) / (t + 1) ** 2, 0, np.inf)[0],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", EXISTENCE)
def test_a_numerical_answer_is_given_only_where_it_exists(name):
    model, question, arguments, without, with_answer, answer = EXISTENCE[name]
    with pytest.raises(sb.NoClosedForm) as caught:
        getattr(parse(model), question)(*arguments)
    assert caught.value.evaluate(**with_answer) == pytest.approx(answer)
    with pytest.raises((sb.DoesNotExist, sb.NoClosedForm)):
        caught.value.evaluate(**without)


def variance_of_root(x):
    """Of √t, for t ~ Gamma(x + 1, rate 2)."""
    with mpmath.workdps(60):
        return float((x + 1 - mpmath.rf(x + 1, 0.5) ** 2) / 2)


@pytest.mark.parametrize("x", [10**5, 10**7, 10**9, 10**12])
def test_a_formula_that_cancels_is_evaluated_with_more_digits(x):
    variance = parse("t ~ Gamma(1, rate=1); x ~ Poisson(t)").variance("sqrt(t)")
    assert variance.evaluate(x=x) == pytest.approx(variance_of_root(x), rel=1e-12)
    assert variance.lambdify()(x) == pytest.approx(variance_of_root(x), rel=1e-7)
    assert variance.lambdify()(np.array([1, x])) == pytest.approx([variance_of_root(1), variance_of_root(x)], rel=1e-7)


@pytest.mark.parametrize(
    "prior, text, latex",
    [("Uniform(0, 2)", "γ", r"\gamma"), ("Pareto(shape=1, minimum=2)", "Γ", r"\Gamma")],
    ids=["lower", "upper"],
)
def test_an_incomplete_gamma_function_is_printed_with_its_own_letter(prior, text, latex):
    marginal = parse(f"t ~ {prior}; x ~ Poisson(t)").marginal()
    assert set(re.findall("[γΓ]", marginal.text())) == {text}
    assert set(re.findall(r"\\[gG]amma", marginal.latex())) == {latex}
    assert set(re.findall(r"\\[gG]amma", marginal.markdown())) == {latex}
