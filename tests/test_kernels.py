"""Every row of the table of kernels, and every named series, against mpmath. A row is tested by being listed."""

import functools
import random

import mpmath
import pytest
import sympy as sp

from symbayes.algebra.constants import ONE
from symbayes.algebra.conversion import to_sympy
from symbayes.algebra.facts import Facts
from symbayes.algebra.substitute import subs
from symbayes.calculus import kernels
from symbayes.calculus.integrate import integrate
from symbayes.calculus.problem import Problem
from symbayes.numeric.precise import Precise
from symbayes.steps.outcome import Diverges, Solved
from symbayes.syntax.expressions import conditions, formula

ROWS = [*kernels.ELEMENTARY, *kernels.SPECIAL]
NATURAL = "t^P*(1 - t)^Q*(1 + Z*t)^R*(1 + W*t)^V*exp(A/t + B*t + C*t^2)"
EXPONENTS = [-4.5, -3, -2.5, -1.5, -1, -0.5, 0, 0.5, 1, 2, 3.5]
COEFFICIENTS = [-3, -1.25, -0.75, -0.25, 0.25, 0.5, 1, 2.5]
ENDS = [-2, -0.5, 0, 0.25, 0.625, 1, 1.5, 3]
POINTS = 8
T = sp.Symbol("t")
MPMATH = vars(mpmath) | {
    "oo": mpmath.inf,
    "lowergamma": lambda a, x: mpmath.gammainc(a, 0, x),
    "uppergamma": mpmath.gammainc,
    "betainc": lambda a, b, x: mpmath.betainc(a, b, 0, x, regularized=True),
}


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: f"{row.name}, {row.limits}")


@functools.cache
def compiled(text):
    return compile(text.replace("^", "**"), text, "eval")


def number(text, values):
    """A formula of the table, read by Python and evaluated by mpmath."""
    return eval(compiled(text), MPMATH, values)


def met(text, values):
    return all(number(part, values) for part in text.split(", ") if part)


def natural(values, t):
    return number(NATURAL, dict.fromkeys("PQRVZWABC", 0) | values | {"t": t})


@functools.cache
def draws(row):
    """Seeded values that meet the row's conditions, zeros and negative ones included."""
    chance, found = random.Random(row.value), {}
    for _ in range(3000):
        values = {s: mpmath.mpf(chance.choice(EXPONENTS if s in "PQRV" else COEFFICIENTS)) for s in sorted(row.accepts)}
        values |= {s: mpmath.mpf(chance.choice(ENDS)) for s in row.limits.split() if s in "lh"}
        values |= {letter: number(text, values) for letter, text in row.definitions.items()}
        lo, hi = (mpmath.mpf(number(end, values)) for end in row.limits.split())
        inner = max(lo, -100) + 1e-9, min(hi, 100) - 1e-9
        if lo < hi and met(row.needs, values) and all(met(row.when, values | {"t": t}) for t in inner):
            found[str(values)] = values, lo, hi
        if len(found) == 10 * POINTS:
            break
    assert len(found) >= POINTS, "too few of the values meet this row's conditions"
    return list(found.values())


def quadrature(values, lo, hi):
    with mpmath.workdps(20):
        return mpmath.quad(functools.partial(natural, values), [lo, hi])


@functools.cache
def cases(row):
    return [(*case, quadrature(*case)) for case in draws(row)[:POINTS]]


def inside(lo, hi):
    lo = lo if mpmath.isfinite(lo) else min(hi, 0) - 2
    return [lo + share * (min(hi, lo + 3) - lo) for share in (0.3, 0.8)]


def exact(x):
    return sp.Rational(float(x)) if mpmath.isfinite(x) else sp.oo * int(mpmath.sign(x))


def applied(row, values, lo, hi):
    found = {s: exact(values[s]) for s in row.accepts}
    f = formula(NATURAL, **dict.fromkeys("PQRVZWABC", sp.S.Zero) | found)
    return row.apply(Problem(f, T, exact(lo), exact(hi), Facts()), found, ONE)


def close(x):
    return pytest.approx(complex(x), rel=1e-8, abs=0)


@each(ROWS)
def test_a_rows_value_is_its_integral(row):
    for values, _, _, integral in cases(row):
        assert complex(number(row.value, values)) == close(integral), values


@each(ROWS)
def test_a_rows_letters_turn_the_natural_form_into_its_integrand(row):
    for values, lo, hi, _ in cases(row):
        for t in inside(lo, hi):
            assert complex(number(row.integrand, values | {"t": t})) == close(natural(values, t)), values


@each(ROWS)
def test_a_row_solves_the_integrals_that_meet_its_conditions(row):
    for values, lo, hi, integral in cases(row):
        solved = applied(row, values, lo, hi)
        assert isinstance(solved, Solved) and not solved.conditions, values
        assert complex(Precise({}, 30).value(solved.value)) == close(integral), values


@each([row for row in ROWS if row.law])
def test_the_family_that_a_row_names_has_the_normalised_integrand_as_its_density(row):
    members = [(*case, law) for case in draws(row) if (law := applied(row, *case).law)]
    assert members
    for values, lo, hi, law in members[:POINTS]:
        integral = quadrature(values, lo, hi)
        assert law.support() == (exact(lo), exact(hi))
        for t in inside(lo, hi):
            density = to_sympy(subs(law.density(T), {T: exact(t)})).evalf()
            assert complex(density) == close(natural(values, t) / integral), values


@pytest.mark.parametrize(
    "integrand, lo, hi",
    [
        ("1/t", "0", "1"),
        ("1/t", "1", "oo"),
        ("t/(1 - t)", "0", "1"),
        ("exp(-t)/t", "0", "oo"),
        ("t*exp(t)", "0", "oo"),
        ("exp(-1/t)/t", "0", "oo"),
        ("exp(-t)", "-oo", "0"),
        ("t/(1 + t)^2", "0", "oo"),
        ("t*exp(-t + 1/t)", "0", "oo"),
    ],
)
def test_the_table_gives_no_value_to_a_divergent_integral(integrand, lo, hi):
    problem = Problem(formula(integrand), T, formula(lo), formula(hi), Facts())
    assert not isinstance(kernels.from_table(problem), Solved)
    assert isinstance(integrate(problem), Diverges)


# The name of the rule, the term, the limits, and what is known. The sums are done with their letters in them.
SERIES = [
    ("one term for each value", "z^t*(t + a)", "0 5", ""),
    ("exponential series", "z^t/factorial(t)", "0 oo", ""),
    ("exponential series", "(t^2 + a)*z^t/factorial(t)", "0 oo", ""),
    ("exponential series", "z^t/factorial(t)", "1 oo", ""),
    ("tail of the exponential series", "z^t/factorial(t)", "n oo", "z > 0"),
    ("geometric series", "z^t", "0 oo", "-1 < z < 1"),
    ("geometric series", "z^t", "n oo", "0 < z < 1"),
    ("negative binomial series", "gamma(t + a)*z^t/factorial(t)", "0 oo", "-1 < z < 1"),
    ("negative binomial series", "t*z^t", "1 oo", "-1 < z < 1"),
    ("binomial theorem", "binomial(n, t)*z^t", "0 n", ""),
    ("binomial theorem", "t^2*binomial(n, t)*z^t", "0 n", "z > 0"),
    ("logarithmic series", "z^t/t", "1 oo", "-1 < z < 1, z != 0"),
    ("Vandermonde's identity", "binomial(n, t)*gamma(t + a)*gamma(n - t + 2)", "0 n", ""),
    ("Gauss's sum", "gamma(t + a)*gamma(t + 3/2)/(gamma(t + a + 15/2)*factorial(t))", "0 oo", ""),
    ("hypergeometric series", "z^t/(factorial(t)*gamma(t + a))", "0 oo", ""),
    ("hypergeometric series", "z^t/factorial(2*t)", "0 oo", ""),
    ("sum of powers", "t^3 + a*t", "1 n", ""),
    ("geometric sum", "z^t", "1 n", "z < 1"),
    ("Hurwitz zeta function", "(2*t + a)^(-13/2)", "1 oo", ""),
]
LETTERS = [(0.5, 0.25, 2), (3, -0.5, 5), (1.25, 0, 3), (2, 0.75, 14), (1, 2.5, 7), (0.75, -3, 4)]


@pytest.mark.parametrize("name, term, limits, known", SERIES)
def test_a_series_has_the_sum_of_its_terms(name, term, limits, known):
    facts = Facts().given(conditions(", ".join(filter(None, ["a > 0, n >= 2", known]))), [sp.Symbol("n")])
    solved = integrate(Problem(formula(term), T, *map(formula, limits.split()), facts, discrete=True))
    assert name in str(solved.links) and not solved.conditions
    points = [dict(zip("azn", map(mpmath.mpf, point))) for point in LETTERS]
    for values in [values for values in points if met(known, values)]:
        lo, hi = (number(end, values) for end in limits.split())
        total = mpmath.fsum(number(term, values | {"t": mpmath.mpf(t)}) for t in range(int(lo), int(min(hi, 400)) + 1))
        got = to_sympy(subs(solved.value, {sp.Symbol(s): exact(x) for s, x in values.items()})).evalf()
        assert complex(got) == close(total), values
