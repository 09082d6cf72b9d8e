"""Where a formula has a value: where it is real, whether it converges, and from which sides a limit is taken."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.constants import INFINITE, ONE
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import BINDERS, BetaI, Cases, Expr, Indicator, PhiInverse
from symbayes.algebra.relations import NONNEGATIVE, Relation, less
from symbayes.algebra.substitute import rebuild
from symbayes.algebra.trees import base_exponent, factors, free, node, walk
from symbayes.numeric.axes import GOLDEN
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import breaks, marks, nesting
from symbayes.numeric.quadrature import Range
from symbayes.numeric.scope import Point, Unevaluable, has_sign
from symbayes.steps.display import Limit

EXTREME = 1e12
_FAR = np.array([20.0, 60.0, 130.0, 280.0])  # on the line onto which a range is mapped


def usual_ranges(parts: Iterable[Expr]) -> Iterator[Relation]:
    for part in parts:
        if part.is_Pow and not part.args[1].is_Integer and not part.args[0].is_Number:
            yield Relation(part.args[0])
        elif type(part) in (sp.log, sp.gamma, sp.beta):
            yield from map(Relation, part.args)
        elif type(part) in (sp.factorial, sp.binomial):
            yield Relation(part.args[0] if type(part) is sp.factorial else sub(*part.args), NONNEGATIVE)
        elif type(part) is sp.Sum and part.args[1][2] == sp.oo:  # a power series converges for small numbers
            yield from (
                less(b, ONE)
                for b, k in map(base_exponent, factors(part.args[0]))
                if part.args[1][0] in free(k) and not part.has(sp.factorial)
            )
        elif type(part) is sp.Integral and not INFINITE & {*part.args[1]}:
            yield less(part.args[1][1], part.args[1][2])
        elif type(part) in (BetaI, PhiInverse):
            yield less(part.args[0], ONE)


def one_sided_at_edges(e: Expr, stated: list[Relation]) -> Expr:
    """A limit at the edge of its variable's range, or of where its formula is real, has only one side."""
    if not any(type(part) is Limit for part in walk(e)):
        return e
    e = rebuild(e, lambda part: one_sided_at_edges(part, stated))
    if type(e) is not Limit or e.args[1][2]:
        return e
    body, (t, point, _) = e.args
    relations = [r for r in stated if free(r.expr) == {t}] + [r for r in usual_ranges(walk(body)) if t in free(r.expr)]

    def is_open(side: int) -> bool:
        with contextlib.suppress(Unevaluable), np.errstate(all="ignore"):
            others = dict.fromkeys(free(e), GOLDEN)  # a value that is no edge of anything
            near = Floats(others | {t: Floats(others).value(point) + side * 1e-6})
            return all(has_sign(near.value(r.expr), r.sign) for r in relations)
        return True

    sides = [side for side in (-1, 1) if is_open(side)]
    return node(Limit, body, node(sp.Tuple, t, point, sp.Integer(sides[0]))) if len(sides) == 1 else e


def diverges(e: Expr, point: Point) -> bool:
    """Whether `e` needs the value of an integral or a series that plainly has none."""
    if not nesting(e) or type(e) is Cases or any(type(f) is Indicator for f in factors(e)):
        return False
    if not isinstance(e, BINDERS):
        return any(diverges(part, point) for part in e.args)
    with contextlib.suppress(Unevaluable):
        sizes = [Floats(point).size(part) for part in _constants(e.args[0], e.args[1][0]) if not shape(part)]
        if any(np.log(EXTREME) < abs(size) < np.inf for size in sizes):
            return False  # the peak may lie further out than we look
        if type(e) is sp.Integral and not shape(e.args[1][0]):
            return _blows_up(e, Floats(point))
        if type(e) is sp.Sum and e.args[1][2] == sp.oo:
            return _persists(e, Floats(point))
    return False


def _never_falls(u: Any, size: Any) -> bool:
    """Whether a logarithm at four distant places rises or is level, and is not bending towards a peak further out.

    The trend is the a of a·u + b·log u + c, through the first three places and through the last three.
    """
    if np.shape(size) != u.shape or not np.all(np.isfinite(size)):
        return np.shape(size) == u.shape and bool(size[-1] == np.inf)
    basis = np.stack([u, np.log(u), np.ones(len(u))], axis=1)
    near, far = (np.linalg.solve(basis[part], size[part])[0] for part in (slice(3), slice(1, 4)))
    return bool(np.all(np.diff(size) > -1e-6) and far > max(near - 1e-5, -1e-6))


def _constants(e: Expr, t: Expr) -> Iterator[Expr]:
    """The largest parts that are free of `t`."""
    if t not in free(e):
        yield e
    elif not isinstance(e, BINDERS) and not e.is_Indexed:
        yield from (part for argument in e.args for part in _constants(argument, t))


def _blows_up(integral: Expr, floats: Floats) -> bool:
    """Towards an end or a pole, with one sign."""
    body, (t, *ends) = integral.args
    whole = Range(*sorted(map(floats.value, ends)))
    poles = sorted(float(x[0]) for x in floats.zeros(marks(body, t, breaks), t, whole) if x.size == 1)
    for span in whole.cut(poles):
        for side in (-1, 1):
            sign, size = span.sample(lambda x, _: floats.along(t, x).log(body), side * _FAR)
            if _never_falls(_FAR, size) and np.ptp(sign) == 0:
                return True
    return False


def _persists(series: Expr, floats: Floats) -> bool:
    """Far out, the terms do not shrink; or they have one sign and shrink no faster than 1/k."""
    body, (k, lo, _) = series.args
    starts = np.abs(floats.value(lo)) + np.array([1e8, 1e9, 1e10, 1e11])
    places = (starts[:, None] + np.arange(12.0)).ravel()
    sign, size = (np.broadcast_to(part, places.shape) for part in floats.along(k, places).log(body))
    largest = size.reshape(len(starts), -1).max(axis=1)
    return _never_falls(np.log(starts), largest + np.log(starts) * (np.ptp(sign) == 0))
