"""The constructors, the signs and the door to SymPy, against arithmetic that rewrites nothing."""

import contextlib
import itertools
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from symbayes.algebra import build, nodes
from symbayes.algebra.conversion import Symbols, to_sympy
from symbayes.algebra.facts import Facts
from symbayes.algebra.relations import ANY, NEGATIVE, NONNEGATIVE, NONPOSITIVE, NONZERO, NULL, POSITIVE, Relation, holds
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import bind, node
from symbayes.syntax.expressions import conditions, formula

mp = mpmath.mp.clone()
mp.dps = 50
X, Y = sp.symbols("x y")
HALF = Fraction(1, 2)
NUMBERS = [0, 1, -1, 2, -2, 3, 4, 12, HALF, -HALF, Fraction(3, 2), Fraction(-2, 3)]
GRID = list(itertools.product([-2, -1, -HALF, 0, HALF, 1, 3], [-3, -1, 0, Fraction(1, 4), 1, 2]))


class Undefined(Exception):
    """No real value, or one too large or too small to judge."""


def real(function, *args):
    """A value within rounding of an integer is that integer, so that a step or a sign of it is right."""
    try:
        value = mp.mpmathify(function(*args))
    except (ZeroDivisionError, ValueError):
        raise Undefined from None
    if not isinstance(value, mp.mpf) or not abs(value) < 1e30:
        raise Undefined
    return mp.nint(value) if abs(value - mp.nint(value)) < 1e-42 else value


# A tree is a letter, a number, or a name and its arguments. For each name: our constructor, and the arithmetic.
ARITHMETIC = {
    "add": (build.add, lambda a, b: a + b),
    "sub": (build.sub, lambda a, b: a - b),
    "mul": (build.mul, lambda a, b: a * b),
    "div": (build.div, lambda a, b: a / b),
    "power": (build.power, mp.power),
}
UNARY = {
    "neg": (build.neg, lambda a: -a),
    "sqrt": (build.sqrt, mp.sqrt),
    "exp": (build.exp, mp.exp),
    "log": (build.log, mp.log),
}
FUNCTIONS = {
    sp.Abs: abs, sp.sign: mp.sign, sp.floor: mp.floor, sp.ceiling: mp.ceil, sp.gamma: mp.gamma, sp.sin: mp.sin,
    sp.cos: mp.cos, sp.atan: mp.atan, sp.tanh: mp.tanh, sp.cosh: mp.cosh, sp.erf: mp.erf, nodes.Phi: mp.ncdf,
    nodes.Indicator: lambda a: int(a >= 0), sp.Max: max, sp.Min: min,
}  # fmt: skip
OPERATIONS = ARITHMETIC | UNARY | {k: (lambda *a, k=k: build.call(k, *a), f) for k, f in FUNCTIONS.items()}
NODES = FUNCTIONS | {
    sp.Add: lambda *a: mp.fsum(a), sp.Mul: lambda *a: mp.fprod(a), sp.Pow: mp.power, sp.exp: mp.exp, sp.log: mp.log,
    sp.erfc: mp.erfc, sp.sinh: mp.sinh, sp.asinh: mp.asinh,
}  # fmt: skip


def built(tree):
    if isinstance(tree, tuple):
        return OPERATIONS[tree[0]][0](*map(built, tree[1:]))
    return sp.Symbol(tree) if isinstance(tree, str) else sp.Rational(tree)


def meant(tree, point):
    if not isinstance(tree, tuple):
        number = Fraction(point["xy".index(tree)] if isinstance(tree, str) else tree)
        return mp.mpf(number.numerator) / number.denominator
    args = [meant(part, point) for part in tree[1:]]
    if any(
        abs(a) > (8 if tree[0] in ("power", "exp", sp.gamma, sp.cosh, sp.erf, nodes.Phi) else 1e6) for a in args[-1:]
    ):
        raise Undefined
    if 0 < abs(value := real(OPERATIONS[tree[0]][1], *args)) < 1e-9 or abs(value) > 1e9:
        raise Undefined
    return value


def value_of(e, point):
    """Of an expression, node by node."""
    if e.is_Symbol or e.is_Rational:
        return meant(e.name if e.is_Symbol else Fraction(e.p, e.q), point)
    if e.is_Pow and e.base is sp.zoo:  # SymPy's way to write a power of 0
        return real(mp.power, 0, -value_of(e.exp, point))
    if e.is_NumberSymbol:
        return {sp.pi: mp.pi, sp.E: mp.e}[e] + 0
    return real(NODES[type(e)], *[value_of(a, point) for a in e.args])


def defined(tree, points=GRID):
    found = {}
    for point in points:
        with contextlib.suppress(Undefined):
            found[point] = meant(tree, point)
    return found


def sign_of(value):
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else NULL


def mismatches(tree, change=lambda e: e):
    """The points at which the tree has a value, and what was built from it has another."""
    values = defined(tree)
    e = change(built(tree)) if values else None
    return [(e, point) for point, want in values.items() if abs(value_of(e, point) - want) > 1e-20 * (1 + abs(want))]


def trees(binary, unary, leaves=6):
    def grow(parts):
        return st.tuples(st.sampled_from(binary), parts, parts) | st.tuples(st.sampled_from(unary), parts)

    leaf = st.sampled_from(["x", "y"] * 6 + NUMBERS)
    return grow(st.recursive(leaf, grow, max_leaves=leaves // 2))


POWERS = trees([*ARITHMETIC], [*UNARY, sp.Abs], 8)
SMOOTH = trees([*ARITHMETIC], [*UNARY, nodes.Phi, sp.atan])
EVERYTHING = trees([*ARITHMETIC, sp.Max, sp.Min], [*UNARY, *[f for f in FUNCTIONS if f not in (sp.Max, sp.Min)]])


@settings(derandomize=True, max_examples=400)
@given(POWERS)
def test_sums_products_and_powers_keep_their_value(tree):
    assert not mismatches(tree)


@settings(derandomize=True, max_examples=400)
@given(EVERYTHING)
def test_functions_keep_their_value(tree):
    assert not mismatches(tree)


@pytest.mark.parametrize(
    "base", ["x", (sp.Abs, "x"), ("mul", "x", "y"), ("mul", -2, "x"), ("exp", "x"), 0, -2, 12, HALF]
)
def test_powers_of_powers_keep_their_value(base):
    for j, k in itertools.product([-2, -1, 0, HALF, 2, 3, "y"], repeat=2):
        assert not mismatches(("power", ("power", base, j), k))
        assert not mismatches(("mul", ("power", base, j), ("power", base, k)))


@pytest.mark.parametrize("kind", [f for f in FUNCTIONS if f not in (sp.Max, sp.Min)])
def test_special_values_are_right(kind):
    for argument in [*NUMBERS, Fraction(7, 2), ("neg", "x"), ("sub", -1, "x")]:
        assert not mismatches((kind, argument))


@settings(derandomize=True, max_examples=100)
@given(POWERS, st.sampled_from(NUMBERS))
def test_putting_in_a_number_keeps_the_value(tree, x):
    for point, want in defined(tree, [(x, y) for y in (-1, 0, 2)]).items():
        assert abs(value_of(subs(built(tree), {X: sp.Rational(x)}), point) - want) < 1e-20 * (1 + abs(want))


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.fractions(-9, 9, max_denominator=9), min_size=3, max_size=3), st.integers(0, 5))
def test_arithmetic_on_fractions_is_exact(numbers, k):
    a, b, c = numbers
    assert built(("sub", ("mul", ("power", a, k), b), ("add", c, a))) == sp.Rational(a**k * b - (c + a))


def test_a_division_by_zero_has_no_value():
    with pytest.raises(ZeroDivisionError):
        build.div(X, build.sub(Y, Y))


KNOWN = [
    "x > 0", "x >= 0", "x < 0", "x <= 0", "x != 0", "x == 0", "x > 1", "x >= 1", "x < 1", "x <= 1", "x >= -1", "y > 0",
    "y >= 0", "y < 0", "y <= 0", "y >= 1", "y < 1", "x < y", "x <= y", "x > y", "x >= y", "x + y > 0", "x*y > 0",
]  # fmt: skip


def false_signs(tree, known, whole=False):
    """The points that meet the facts, at which the tree has a sign that the facts were said to exclude."""
    points = [(x, y) for x, y in GRID if all(eval(text, {"x": x, "y": y}) for text in known) and not (whole and x % 1)]
    values = defined(tree, points)
    facts = Facts().given([r for text in known for r in conditions(text)], [X] * whole)
    claimed = facts.sign(built(tree)) if values else ANY
    return [(built(tree), claimed, point) for point, value in values.items() if not sign_of(value) & claimed]


@settings(derandomize=True, max_examples=600)
@given(POWERS | EVERYTHING, st.sampled_from(GRID), st.lists(st.sampled_from(KNOWN), max_size=7), st.booleans())
def test_a_claimed_sign_holds_wherever_the_facts_do(tree, point, candidates, whole):
    known = [text for text in candidates if eval(text, dict(zip("xy", point)))]
    assert not false_signs(tree, known, whole)


@pytest.mark.parametrize("known", [[], *[[text] for text in KNOWN[:11]], ["x >= 0", "y >= 0"], ["x <= 0", "x <= y"]])
def test_the_sign_of_each_operation_holds_at_zero_and_on_both_sides_of_it(known):
    binary = [*ARITHMETIC, sp.Max, sp.Min]
    simple = [(kind, "x") for kind in OPERATIONS if kind not in binary]
    simple += [(kind, "x", other) for kind in binary for other in ("y", -1, 0, 2, 3)]
    for tree in simple:
        assert not false_signs(tree, known)
        assert not false_signs(("sub", 1, tree), known)


@pytest.mark.parametrize(
    "text, known, sign",
    [
        ("x*(1 - x)", "0 < x < 1", POSITIVE),
        ("x*(1 - x)", "0 <= x <= 1", NONNEGATIVE),
        ("log(x)", "0 < x < 1", NEGATIVE),
        ("x - y", "0 <= x <= y", NONPOSITIVE),
        ("y - x + 1", "0 <= x <= y", POSITIVE),
        ("x^3", "x != 0", NONZERO),
        ("x^2", "y > 0", NONNEGATIVE),
        ("x*y", "x == 0", NULL),
        ("1 - exp(-x)", "x > 0", POSITIVE),
        ("x - y", "x > 0, y > 0", ANY),
    ],
)
def test_a_sign_that_follows_from_the_facts_is_found(text, known, sign):
    assert Facts().given(conditions(known)).sign(formula(text)) == sign


@settings(derandomize=True, max_examples=100)
@given(SMOOTH)
def test_plain_sympy_has_the_same_value(tree):
    assert not mismatches(tree, to_sympy)


def number(e, x, y):
    """By SymPy alone."""
    return float(e.subs({X: sp.Rational(x), Y: sp.Rational(y)}).doit().evalf())


I, J = sp.symbols("i j")  # noqa: E741
ONE, THREE = sp.Integer(1), sp.Integer(3)
REALS, SHARES = [-1.5, 0, 0.25, 2], [0.125, 0.5, 0.75]
SIGNS = [POSITIVE, NONNEGATIVE, NULL, NONZERO, NEGATIVE, NONPOSITIVE]
TRIANGLE = bind(sp.Sum, build.mul(I, bind(sp.Sum, build.power(X, I), I, ONE, THREE)), I, ONE, THREE)
# One of our nodes, its value, and the values of x to try; y is 1/4 and 2.
OURS = {
    "Phi": (node(nodes.Phi, X), lambda x, y: stats.norm.cdf(x), REALS),
    "PhiInverse": (node(nodes.PhiInverse, X), lambda x, y: stats.norm.ppf(x), SHARES),
    "BetaI": (node(nodes.BetaI, X, Y, THREE), lambda x, y: stats.beta.cdf(x, y, 3), [0, *SHARES, 1]),
    "StudentCdf": (node(nodes.StudentCdf, X, Y), stats.t.cdf, REALS),
    "HyperU": (formula("hyperu(y, 2/3, x)"), lambda x, y: mpmath.hyperu(y, 2 / 3, x), SHARES),
    "1F1": (formula("hyp1f1(y, 3, x)"), lambda x, y: special.hyp1f1(y, 3, x), REALS),
    "2F1": (formula("hyp2f1(y, 1/2, 3, -x)"), lambda x, y: special.hyp2f1(y, 0.5, 3, -x), SHARES),
    "BetaQuantile": (node(nodes.BetaQuantile, X, Y, THREE), lambda x, y: stats.beta.ppf(x, y, 3), SHARES),
    "GammaQuantile": (node(nodes.GammaQuantile, X, Y), stats.gamma.ppf, SHARES),
    "StudentQuantile": (node(nodes.StudentQuantile, X, Y), stats.t.ppf, SHARES),
    "Indicator": (formula("Heaviside(x - y)"), lambda x, y: x >= y, REALS),
    "Cases": (
        node(nodes.Cases, X, holds(conditions("0 <= x < y")), Y, holds(conditions("x >= 0")), THREE),
        lambda x, y: x if 0 <= x < y else y if x >= 0 else 3,
        REALS,
    ),
    "Name": (build.mul(X, nodes.Name("m", formula("x - y"))), lambda x, y: x * (x - y), REALS),
    "Sum in a Sum": (TRIANGLE, lambda x, y: 6 * (x + x**2 + x**3), REALS),
    "Product": (bind(sp.Product, formula("x - i"), I, ONE, THREE), lambda x, y: np.prod(x - np.r_[1:4]), REALS),
    "Integral": (bind(sp.Integral, J, J, X, Y), lambda x, y: (y * y - x * x) / 2, REALS),
    "SampleMax": (bind(nodes.SampleMax, formula("x*i"), I, ONE, THREE), lambda x, y: max(x, 3 * x), REALS),
    "SampleMin": (bind(nodes.SampleMin, formula("x*i"), I, ONE, THREE), lambda x, y: min(x, 3 * x), REALS),
    "large gamma": (formula("x*gamma(2001)/gamma(2000)"), lambda x, y: 2000 * x, REALS),
    **{
        f"Holds {sign}": (holds([Relation(formula("x - y"), sign)]), lambda x, y, s=sign: s & sign_of(x - y) > 0, REALS)
        for sign in SIGNS
    },
}


@pytest.mark.parametrize("name", OURS)
def test_each_of_our_nodes_keeps_its_value_in_plain_sympy(name):
    ours, want, xs = OURS[name]
    for x, y in itertools.product(xs, [0.25, 2]):
        assert number(to_sympy(ours), x, y) == pytest.approx(float(want(x, y)), rel=1e-8), (x, y)


def test_a_stretch_becomes_an_interval():
    assert to_sympy(node(nodes.Stretch, build.neg(X), THREE)).subs(X, 2) == sp.Interval(-2, 3)


def test_a_multiple_of_an_incomplete_beta_survives_lambdify():
    function = sp.lambdify(X, to_sympy(formula("1 - 3*betainc(2, 5, x)")))
    assert function(0.25) == pytest.approx(1 - 3 * stats.beta.cdf(0.25, 2, 5))


THEIRS = [
    sp.Piecewise((X, X < Y), (Y, sp.Eq(X, Y)), (-1, True)),
    sp.Piecewise((1, sp.Or(X < 0, X >= Y)), (X + 2, True)),
    sp.Piecewise((1, sp.And(X > 0, X <= Y)), (2, sp.Ne(X, 0)), (3, True)),
    sp.Heaviside(X - Y, 1),
    sp.hyper([Y, 1], [3, 4], X),
    sp.betainc(2, 3, Y / 4, (X + 2) / 5),
    sp.betainc_regularized(Y, 3, sp.Rational(1, 8), (X + 2) / 5),
    sp.Sum(X * I - J, (I, 1, J), (J, 1, 3)),
    sp.E * X - 0.1 * sp.sqrt(X**2) / Y,
]


@pytest.mark.parametrize("theirs", THEIRS, ids=str)
def test_a_users_expression_keeps_its_value_on_the_way_in_and_out(theirs):
    symbols = Symbols()
    back = symbols.give(symbols.take(theirs))
    for x, y in itertools.product(REALS, [0.25, 2]):
        assert number(back, x, y) == pytest.approx(number(theirs, x, y)), (x, y)


@pytest.mark.parametrize("relation", [sp.Lt, sp.Le, sp.Gt, sp.Ge, sp.Eq, sp.Ne])
def test_a_condition_keeps_its_truth_on_the_way_in_and_out(relation):
    symbols = Symbols()
    (ours,) = symbols.take_condition(relation(X - 1, -Y))
    for x, y in GRID:
        assert symbols.give_relation(ours).subs({X: x, Y: y}) == relation(x - 1, -y)


def test_a_condition_is_given_with_no_negative_term():
    (relation,) = conditions("1 - x - y > 0")
    assert Symbols().give_relation(relation) == sp.Gt(1, X + Y)


@pytest.mark.parametrize(
    "flag, sign",
    [("positive", POSITIVE), ("negative", NEGATIVE), ("nonnegative", NONNEGATIVE), ("nonpositive", NONPOSITIVE)],
)
def test_a_symbols_assumption_becomes_a_fact(flag, sign):
    symbols, theirs = Symbols(), sp.Symbol("x", **{flag: True})
    ours = symbols.take(theirs)
    assert Facts().given(symbols.relations).sign(ours) == sign
    assert symbols.give(ours) == theirs


A, B, V = sp.MatrixSymbol("A", 2, 2), sp.MatrixSymbol("B", 2, 2), sp.MatrixSymbol("v", 2, 1)
ENTRIES = {A: [[2, -1], [0, 3]], B: [[1, 4], [-2, 0]], V: [[-1], [2]]}


@pytest.mark.parametrize("theirs", [A * B - 2 * B.T, A.I * V, A**-2, sp.Trace(A * B), sp.Determinant(A + B)], ids=str)
def test_a_matrix_keeps_its_value_on_the_way_in_and_out(theirs):
    symbols, entries = Symbols(), {name: sp.ImmutableMatrix(rows) for name, rows in ENTRIES.items()}
    assert symbols.give(symbols.take(theirs)).subs(entries).doit() == theirs.subs(entries).doit()
