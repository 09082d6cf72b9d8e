"""Numbers that can be trusted: a running estimate of rounding error, more digits where it is large, and for
integrals two rules that have to agree."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.constants import MINUS_ONE
from symbayes.algebra.matrices import Arrangements, Linear, MultiBeta, Positive, Quad, shape
from symbayes.algebra.nodes import (
    BINDERS,
    BetaI,
    Cases,
    Expr,
    Holds,
    Hyper,
    HyperU,
    Indicator,
    Labelled,
    Phi,
    Quantile,
    SampleExtreme,
)
from symbayes.algebra.trees import free, memo, node
from symbayes.numeric import logs, special
from symbayes.numeric.floats import Floats, needs_logs
from symbayes.numeric.integrands import has_slope, hoisted, is_slow, nesting, other_tail
from symbayes.numeric.linear import dense, matrix
from symbayes.numeric.logs import Numbers
from symbayes.numeric.precise import Precise
from symbayes.numeric.quadrature import Care, Range
from symbayes.numeric.scope import PRODUCTS, SUMS, Point, Unevaluable
from symbayes.steps.display import At, Over, Slope, at, plus, times

EPSILON = math.log(2.0**-52)
SMALLEST = math.log(1e-307)  # below this, floats lose their digits
ENOUGH = math.log(1e-8)  # the relative error that is accepted; the estimate errs on the large side
AT_WORST = math.log(1e-6)  # and where more digits do not help
LADDER = ((40, 200), (120, 50_000), (450, 50_000))  # digits, and the longest sum that is taken at that precision
AGREEMENT = (1e-8, 1e-6, 1e-5, 1e-3)  # relative, by the number of nested integrals
_SHAKEN = sp.Dummy("shaken")
_STEPS = (sp.sign, sp.floor, sp.ceiling, Indicator, Holds)
_OF_GAMMAS = (sp.beta, sp.binomial, sp.lowergamma, sp.uppergamma, BetaI)


def error(scope: Floats | Precise, e: Expr) -> Numbers:
    """The logarithm of how far the value of `e` may be off through rounding."""
    if isinstance(scope, Precise) and e in scope.rough:
        return error(scope.twin if scope.twin and scope.parent is None else scope.floats(), e)
    scope, key = scope.home(e), ("error", e)
    if key not in scope.cache:
        scope.cache[key] = _error(scope, e)
    return scope.cache[key]


def relative_error(scope: Floats | Precise, e: Expr) -> Numbers:
    """As a logarithm. An exact 0 has none, and nor has what is too small for a float, error and all."""
    size, off = scope.size(e), error(scope, e)
    return np.where(np.maximum(size, off) <= SMALLEST + 1, -np.inf, off - size)[()]


def _largest(*parts: Numbers) -> Numbers:
    return functools.reduce(np.fmax, parts)


def _reach(scope: Floats | Precise, e: Expr) -> Numbers:
    """The logarithm of the most that `e` may be."""
    return np.fmax(scope.size(e), error(scope, e))


def _share(scope: Floats | Precise, e: Expr) -> Numbers:
    """The relative error, at most 1."""
    return np.where(error(scope, e) == np.inf, 0.0, error(scope, e) - _reach(scope, e))[()]


def _pole(scope: Floats | Precise, e: Expr) -> Numbers:
    """The error is unbounded where a denominator cannot be told from 0."""
    return np.where(_share(scope, e) > -1, np.inf, -np.inf)


def _rounding(scope: Floats | Precise, e: Expr) -> Numbers:
    """The relative error that this node adds. What is kept as a logarithm is off in proportion to that."""
    if isinstance(scope, Precise):
        return -scope.mp.prec * math.log(2)
    if type(e) in (MultiBeta, Arrangements):
        return EPSILON + 3 + np.log1p(np.abs(dense(matrix(scope, e.args[0]))).sum(axis=(-1, -2)))
    if type(e) in _OF_GAMMAS:
        return EPSILON + 3 + np.fmax(0, _largest(*map(scope.size, e.args)))
    if type(e) in (Hyper, HyperU):
        return np.log((1e-7 if is_slow(e) else 1e-13) + 1e-14 * np.abs(scope.size(e)))
    if type(e) in special.PLAIN or (isinstance(e, Linear) and not isinstance(e, Positive)):
        return EPSILON + 3
    return EPSILON + np.log1p(np.abs(np.nan_to_num(scope.size(e), neginf=0))) if needs_logs(e) else EPSILON


def _error(scope: Floats | Precise, e: Expr) -> Numbers:
    kind, args = type(e), e.args
    if e in scope.values or e.is_Indexed or not args and not isinstance(e, Labelled):
        value = scope.value(e)
        return np.where(value % 1 == 0, -np.inf, scope.size(e) + _rounding(scope, sp.pi))[()]
    if isinstance(e, Labelled):
        return error(scope, e.value)
    if other_tail(e) != e:
        return error(scope, other_tail(e))
    if kind in _STEPS:
        return -np.inf
    if kind is Cases:
        return (
            error(scope, scope.chosen(e)) if isinstance(scope, Precise) else scope.select(e, lambda v: error(scope, v))
        )
    if kind is At:
        t, value = args[1]
        inside = error(scope.inner({t: scope.given(value)}), args[0])
        inside = np.fmax(inside, _pole(scope, value)) if type(value) is Quantile else inside  # it may have underflowed
        return inside if shape(t) else np.fmax(inside, _shaken(scope, e, value, at(args[0], {t: _SHAKEN})))
    inherited, own = _inherited(scope, e), scope.size(e) + _rounding(scope, e)
    if kind is Phi:  # at an end that is infinite
        inherited = np.where(scope.size(args[0]) == np.inf, -np.inf, inherited)
    if kind in (sp.Add, sp.Mul) or kind is sp.Sum and args[0].is_Indexed:  # whole numbers stay exact
        own = np.where((inherited == -np.inf) & (own < 0), -np.inf, own)
    return np.fmax(inherited, own)


def _inherited(scope: Floats | Precise, e: Expr) -> Numbers:
    """The error that the errors of the arguments cause."""
    kind, args = type(e), e.args
    if kind in (*SUMS, sp.Max, sp.Min, sp.Abs):
        return _largest(*[error(scope, a) for a in args])
    if kind is Slope:
        return error(scope, args[0]) - int(args[2]) * np.log(np.asarray(scope.step(e), dtype=float))
    if kind in PRODUCTS:
        if isinstance(scope, Precise) and (zeros := scope.vanishing(e)):
            return error(scope, zeros[0])
        if not np.any(scope.size(e) == -np.inf):
            return scope.size(e) + _largest(*[error(scope, a) - scope.size(a) for a in args])
        zero = functools.reduce(np.logical_or, [_reach(scope, a) == -np.inf for a in args])
        return np.where(
            zero, -np.inf, sum(_reach(scope, a) for a in args) + _largest(*[_share(scope, a) for a in args])
        )
    if kind is Over:
        return _largest(
            error(scope, args[0]) - scope.size(args[1]), scope.size(e) + _share(scope, args[1]), _pole(scope, args[1])
        )
    if kind is sp.Pow:
        k = np.asarray(scope.value(args[1]), dtype=float)
        base = k * _reach(scope, args[0]) + scope.size(args[1]) + _share(scope, args[0])
        exponent = scope.size(e) + np.log(np.abs(scope.size(args[0]))) + error(scope, args[1])
        return _largest(base, exponent, np.where(k < 0, _pole(scope, args[0]), -np.inf))
    if kind is sp.exp:
        return scope.size(e) + (off := error(scope, args[0])) + np.exp(off)
    if kind is sp.log:
        return np.fmax(_share(scope, args[0]), _pole(scope, args[0]))
    if kind in (sp.Sum, sp.Product) and not nesting(e) or isinstance(e, SampleExtreme):
        return _over_terms(scope, e)
    if kind is Quantile:
        return _of_quantile(scope, e)
    if isinstance(e, Linear):
        return _of_residual(scope, e) if kind is Quad and args[0].is_Add and isinstance(scope, Floats) else -np.inf
    if isinstance(e, BINDERS):
        return _of_integral(scope, e) if kind in (sp.Integral, sp.Sum) else -np.inf
    moved = [_shaken(scope, e, a, node(kind, *args[:k], _SHAKEN, *args[k + 1 :])) for k, a in enumerate(args)]
    exact = isinstance(scope, Precise) or needs_logs(e)
    return _largest(*moved, -np.inf if exact else np.where(scope.size(e) < SMALLEST, SMALLEST, -np.inf))


def _of_residual(scope: Floats, e: Expr) -> Numbers:
    """A quadratic form in a difference of vectors, which may cancel."""
    whole, *parts = (np.abs(dense(matrix(scope, u))).max(axis=(-1, -2)) for u in (e.args[0], *e.args[0].args))
    return scope.size(e) + EPSILON + np.log(_largest(*parts) / whole)


def _over_terms(scope: Floats | Precise, e: Expr) -> Numbers:
    body, limits = e.args
    of = _share if type(e) is sp.Product else error
    if isinstance(scope, Precise):
        scope.value(e)  # which keeps the scopes of its terms
        worst = _largest(-np.inf, *[of(inner, body) for inner in scope.cache["terms", e]])
    else:
        inner = scope.some_terms(limits, 256)
        worst = np.fmax.reduce(scope.spanning(of(inner, body), len(inner.values[limits[0]])), axis=0)
    count = np.log(np.fmax(np.asarray(scope.value(sub(limits[2], limits[1])), dtype=float), 1))
    return worst + count / 2 + (scope.size(e) if type(e) is sp.Product else 0)


def _of_integral(scope: Any, e: Expr) -> Numbers:
    """The rule's own error apart. Far out in a tail, all the mass may lie between two floats."""
    size, (constant, rest), (t, lo, hi) = scope.size(e), hoisted(e), e.args[1]
    found = [size + np.log(1e-11 * np.minimum(np.abs(size), 1e100) ** 1.5), size + _share(scope, constant)]
    if type(e) is sp.Sum:  # its terms may cancel
        found.append(
            scope.size(constant) + scope.home(rest).cache.get(("largest term", rest), -np.inf) + math.log(1e-13)
        )
    if nesting(e) == 1 and type(e) is sp.Sum:
        inner, count, _ = scope.counting(e.args[1], 128)
        found.append(np.fmax.reduce(scope.spanning(error(inner, e.args[0]), count), axis=0))
    if nesting(e) == 1 and type(e) is sp.Integral and not shape(t):
        x, slope = Range(scope.value(lo), scope.value(hi)).place(scope.column(np.linspace(-12, 12, 25)))
        found.append(np.fmax.reduce(error(scope.along(t, x), e.args[0]) + slope, axis=0))
    return _largest(*found)


def _of_quantile(scope: Any, e: Expr) -> Numbers:
    """As good as the distribution function is there, beside the smaller tail."""
    cdf, (t, _, _), q, step = e.args
    there, level = scope.inner({t: scope.value(e)}), abs(scope.value(q))
    miss = -np.inf if step else np.log(abs(there.value(cdf) - scope.value(q)))
    share = np.maximum(error(there, cdf), miss) - np.log(min(level, 1 - level) or 1.0)
    return np.where(share < ENOUGH, -np.inf, np.inf) if step else share + np.maximum(scope.size(e), SMALLEST)


def _shaken(scope: Floats | Precise, e: Expr, argument: Expr, twin: Expr) -> Numbers:
    """How far `e` moves when an argument moves towards 0 by its error; `twin` has `_SHAKEN` in that place."""
    if not np.any((off := error(scope, argument)) > -np.inf):
        return -np.inf
    x, exp = scope.value(argument), scope.mp.exp if isinstance(scope, Precise) else np.exp
    inner = scope.inner({_SHAKEN: x + (1 - 2 * (x > 0)) * exp(off + 1)})
    return np.nan_to_num(inner.size(plus(twin, times(MINUS_ONE, e))), nan=np.inf, posinf=np.inf, neginf=-np.inf)


def by_formula(e: Expr, point: Point, twin: Floats) -> tuple[Numbers, float]:
    """The value, as an mpmath number at as many digits as it takes, and the logarithm of its relative error.

    That is small, unless both the value and its error are too small for a float.
    """
    off, reason = np.inf, "the formula is undefined there"
    for digits, most_terms in LADDER:
        scope, last = Precise(point, digits, twin=twin, most_terms=most_terms), digits == LADDER[-1][0]
        try:
            value, off, was = scope.value(e), relative_error(scope, e), off
        except Unevaluable:  # a denominator may have cancelled to 0
            continue
        stalled = bool(scope.rough) and digits > LADDER[0][0] and off >= was - 1
        if off < (AT_WORST if stalled else ENOUGH if scope.rough else EPSILON):
            return value, error(scope, e) - scope.size(e) if value else -np.inf
        if last and scope.mp.isinf(value) and not scope.rough:
            return value, -np.inf
        reason = "the formula loses its digits to cancellation"
        if stalled:
            break
    raise Unevaluable(reason)


def by_quadrature(e: Expr, point: Point) -> logs.Signed:
    """The value of a formula with integrals, if two rules with different nodes agree on it."""
    a, b = (Floats(point, care).log(e) for care in (Care.CAREFUL, Care.OTHERWISE))
    if np.any(np.isnan(a[1]) | np.isnan(b[1])):
        raise Unevaluable("the quadrature did not converge, and the answer may not exist")
    gap = logs.log_add(a, (-b[0], b[1]))[1]
    agree = (a[1] == b[1]) & (a[0] == b[0]) | (
        gap <= a[1] + math.log(AGREEMENT[max(min(nesting(e), 3), 2 * has_slope(e))])
    )
    if not np.all(agree):
        doubt = _doubt(e, point, a)
        if not np.all(agree | (np.maximum(a[1], gap) <= doubt) & (not has_slope(e) or nesting(e) > 0)):
            raise Unevaluable("two rules of quadrature do not agree")
        return a[0], np.where(agree, a[1], -np.inf)[()]  # its parts cancel, to their own accuracy
    return a


def _doubt(e: Expr, point: Point, value: logs.Signed) -> Numbers:
    """How far the value moves when each integral moves by its own uncertainty."""
    shaken = Floats(point, Care.CAREFUL, noise=1.0).log(e)
    return logs.log_add(value, (-shaken[0], shaken[1]))[1]


@memo
def may_cancel(e: Expr, variables: frozenset[Expr]) -> bool:
    """Whether `e` has a sum of anything but constants and multiples of the variables."""
    if free(e).isdisjoint(variables) or e.is_Symbol or e.is_Indexed:
        return False
    if isinstance(e, Labelled):
        return may_cancel(e.value, variables)
    if isinstance(e, SUMS):
        parts = [f for term in e.args for f in sp.Mul.make_args(term) if not free(f).isdisjoint(variables)]
        return not all(f.is_Symbol for f in parts)
    return any(may_cancel(a, variables) for a in e.args)
