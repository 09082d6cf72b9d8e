"""Special functions in floats. SciPy is imported only when one needs it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable

import mpmath
import numpy as np
import sympy as sp

from symbayes.algebra import nodes
from symbayes.algebra.timing import within
from symbayes.numeric import logs
from symbayes.numeric.logs import Numbers, Signed
from symbayes.numeric.scope import Unevaluable

SECONDS = 1.0  # for one call of one function in mpmath


def scipy(name: str) -> Callable[..., Numbers]:
    def call(*args: Numbers) -> Numbers:
        from scipy import special

        return getattr(special, name)(*args)

    return call


def log_gamma(x: Numbers) -> Signed:
    if np.ndim(x) == 0 and 0 < x < 1e300:
        return 1.0, np.float64(math.lgamma(x))
    if np.min(x) > 0:
        return 1.0, scipy("gammaln")(x)
    return np.where((x <= 0) & (x % 1 == 0), 1.0, scipy("gammasgn")(x)), scipy("gammaln")(x)


def _ratio(above: list[Numbers], below: list[Numbers]) -> Signed:
    return logs.log_product([*map(log_gamma, above), *[(sign, -size) for sign, size in map(log_gamma, below)]])


def _log_incomplete(regularised: str, exact: Callable[..., Numbers]) -> Callable[..., Signed]:
    def call(a: Numbers, x: Numbers) -> Signed:
        size = np.log(scipy(regularised)(a, x)) + log_gamma(a)[1]
        lost = ~(size - log_gamma(a)[1] > -700) & np.isfinite(x) & (x > 0)
        return 1.0, _mend(size, lost, lambda a, x: mpmath.log(exact(a, x)), a, x)

    return call


def _mend(values: Numbers, lost: Numbers, exact: Callable[..., Numbers], *args: Numbers) -> Numbers:
    """Recompute in mpmath the few entries that floats lost."""
    if not 0 < np.count_nonzero(lost) <= 200:
        return np.where(lost, np.nan, values)[()]
    mended, arrays = np.where(lost, np.nan, values), np.broadcast_arrays(*args)

    def each() -> None:
        for index in map(tuple, np.argwhere(lost)):
            with contextlib.suppress(ArithmeticError, ValueError, TypeError, mpmath.libmp.NoConvergence):
                mended[index] = float(exact(*[float(a[index]) for a in arrays]))

    with mpmath.workdps(20):
        within(SECONDS, each)
    return mended


def _by_mpmath(exact: Callable[..., Numbers]) -> Callable[..., Signed]:
    """For a positive function, which is kept as its logarithm."""

    def call(*args: Numbers) -> Signed:
        shape = np.broadcast(*args).shape
        return 1.0, _mend(np.full(shape, np.nan), np.full(shape, True), lambda *x: mpmath.log(exact(*x)), *args)

    return call


def _unless_large(name: str, *args: Numbers) -> Numbers:
    """With a large parameter SciPy's series can be wrong in the first digit, or never return; there, nan."""
    most, far = (25, 1e12) if name in ("hyp2f1", "hyperu") else (1e5, 1e6)
    large = ~(np.max(np.abs(np.broadcast_arrays(*args[:-1])), axis=0) <= most) | ~(np.abs(args[-1]) < far)
    return np.where(large, np.nan, scipy(name)(*[np.where(large, 0.5, x) for x in args]))


def _hyperu(a: Numbers, b: Numbers, z: Numbers) -> Numbers:
    values = _unless_large("hyperu", a, b, z)
    return _mend(values, ~np.isfinite(values), mpmath.hyperu, a, b, z)


def _hyper(p: Numbers, *args: Numbers) -> Numbers:
    p, q = int(p), len(args) - 1 - int(p)
    fast = {(0, 1): "hyp0f1", (1, 1): "hyp1f1", (2, 1): "hyp2f1"}.get((p, q))
    values = np.full(np.broadcast(*args).shape, np.nan)
    if fast:
        values = _unless_large(fast, *args)
    return _mend(values, ~np.isfinite(values), lambda *a: mpmath.hyper(a[:p], a[p:-1], a[-1]), *args)


def _log_bessel(scaled: str, direction: float) -> Callable[..., Signed]:
    exact = mpmath.besseli if direction > 0 else mpmath.besselk

    def call(index: Numbers, z: Numbers) -> Signed:
        sign, size = logs.of(scipy(scaled)(index, z))
        size = size + direction * np.abs(z)
        return sign, _mend(size, ~np.isfinite(size) & (z > 0), lambda *a: mpmath.log(exact(*a)), index, z)

    return call


def _polygamma(k: Numbers, x: Numbers) -> Numbers:
    return scipy("psi")(x) if k == 0 else scipy("polygamma")(int(k), x)


def _extreme(pick: Numbers) -> Callable[..., Numbers]:
    return lambda *args: pick.reduce(np.broadcast_arrays(*args))


def _choose(n: Numbers, k: Numbers) -> Signed:
    if np.min(n) > -1:
        return _ratio([n + 1], [k + 1, n - k + 1])
    sign, size = _ratio([k - n], [k + 1, -n])  # C(n, k) = (-1)ᵏ C(k - n - 1, k)
    usual, whole = _ratio([n + 1], [k + 1, n - k + 1]), (n < 0) & (k % 1 == 0)
    return np.where(whole, sign * (-1.0) ** k, usual[0]), np.where(whole, size, usual[1])


IN_LOGS: dict[type, Callable[..., Signed]] = {
    sp.gamma: log_gamma,
    sp.factorial: lambda x: log_gamma(x + 1),
    sp.beta: lambda a, b: _ratio([a, b], [a + b]),
    sp.binomial: _choose,
    sp.lowergamma: _log_incomplete("gammainc", lambda a, x: mpmath.gammainc(a, 0, x)),
    sp.uppergamma: _log_incomplete("gammaincc", mpmath.gammainc),
    sp.besseli: _log_bessel("ive", 1),
    sp.besselk: _log_bessel("kve", -1),
    sp.cosh: lambda x: (1.0, np.logaddexp(x, -x) - math.log(2)),
    sp.erfc: lambda x: (1.0, scipy("log_ndtr")(-x * math.sqrt(2)) + math.log(2)),
    sp.appellf1: _by_mpmath(mpmath.appellf1),
    nodes.Phi: lambda z: (1.0, scipy("log_ndtr")(z)),
}
PLAIN: dict[type, Callable[..., Numbers]] = {
    **{getattr(sp, name): getattr(np, name) for name in ["sin", "cos", "tan", "sinh", "tanh", "sign", "floor"]},
    **{getattr(sp, "a" + name): getattr(np, "arc" + name) for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{getattr(sp, name): scipy(name) for name in ["erf", "erfinv", "loggamma"]},
    **{kind: kind.numbers for kind in nodes.ScipyQuantile.__subclasses__()},
    sp.Abs: np.abs,
    sp.atan2: np.arctan2,
    sp.ceiling: np.ceil,
    sp.Max: _extreme(np.maximum),
    sp.Min: _extreme(np.minimum),
    sp.polygamma: _polygamma,
    sp.zeta: lambda s, a=1.0: scipy("zeta")(s, a),
    nodes.Indicator: lambda x: (x >= 0) * 1.0,
    nodes.PhiInverse: scipy("ndtri"),
    nodes.BetaI: lambda x, a, b: scipy("betainc")(a, b, x),
    nodes.StudentCdf: lambda t, df: np.where(
        (abs(t) > 1e140) & (abs(t) < np.inf) & (df < 3), np.nan, scipy("stdtr")(df, t)
    )[()],
    nodes.Hyper: _hyper,
    nodes.HyperU: _hyperu,
}


def in_floats(kind: type, *args: Numbers) -> Numbers:
    if kind not in PLAIN:
        raise Unevaluable(f"the function {kind.__name__} cannot be evaluated")
    return PLAIN[kind](*args)
