"""Whether two formulas agree at a point. A mismatch counts only if it survives a far more careful look."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.substitute import unfold
from symbayes.algebra.trees import walk
from symbayes.numeric import logs
from symbayes.numeric.accuracy import AGREEMENT, error
from symbayes.numeric.floats import Floats
from symbayes.numeric.integrands import has_slope, nesting
from symbayes.numeric.linear import dense, matrix
from symbayes.numeric.logs import Numbers, Signed
from symbayes.numeric.precise import Precise, is_exact
from symbayes.numeric.scope import Point, Unevaluable

DIGITS = (40, 100, 500)


class Mismatch(NamedTuple):
    left: Numbers
    right: Numbers


def _close(a: Signed, b: Signed, tolerance: float) -> Numbers:
    return (a[0] == b[0]) & (abs(a[1] - b[1]) <= tolerance + 1e-14 * abs(a[1]))


def screen(left: Expr, right: Expr, floats: Floats) -> tuple[Numbers, Numbers]:
    """For a batch: where the sides agree, and how suspect each point is. That is 0 where a side has no value."""
    a, b = floats.log(left), floats.log(right)
    tolerance = max(AGREEMENT[min(max(nesting(left), nesting(right)), 3)], 1e-6 * (has_slope(left) or has_slope(right)))
    agree = _close(a, b, tolerance) | (a[1] == -np.inf) & (b[1] == -np.inf)
    if np.all(agree):
        return agree, 0.0
    gap = logs.log_add(a, (-b[0], b[1]))[1]
    suspect = ~agree & (gap > np.fmax(error(floats, left), error(floats, right)) + 3)
    return agree, np.where(suspect, np.exp(np.nan_to_num(gap - np.maximum(a[1], b[1]))), 0.0)


def compare(left: Expr, right: Expr, floats: Floats, point: Point) -> Mismatch | None:
    """None if they agree; raises `Unevaluable` if numbers cannot tell. `floats` is a scope for the point."""
    if shape(left) or shape(right):
        return _matrices(left, right, floats)
    depth = max(nesting(left), nesting(right))
    tolerance = AGREEMENT[min(depth, 3)]
    try:
        a, b = floats.log(left), floats.log(right)
        if np.isfinite(a[1]) and _close(a, b, tolerance):
            return None
    except Unevaluable:
        if depth > 1:
            raise
    if depth or not (is_exact(left) and is_exact(right)):
        return _with_noise(left, right, point, max(tolerance, 1e-6))
    return precisely(left, right, point, 1e-12)


def roughly(left: Expr, right: Expr, floats: Floats) -> Mismatch | None:
    """What floats alone say."""
    if shape(left) or shape(right):
        return _matrices(left, right, floats)
    a, b = floats.log(left), floats.log(right)
    if not (a[1] < np.inf and b[1] < np.inf):
        raise Unevaluable("the formula is undefined there")
    same = _close(a, b, AGREEMENT[min(max(nesting(left), nesting(right)), 3)]) and np.isfinite(a[1])
    return None if same else Mismatch(float(logs.number_of(a)), float(logs.number_of(b)))


def exactly(left: Expr, right: Expr, point: Point, deep: bool) -> Mismatch | None:
    """For formulas with no integral or series. With `deep`, a difference in the 200th digit counts."""
    a, b = _both(left, right, Precise(point, 260 if deep else 40))
    if (
        a
        and b
        and abs(a - b)
        <= abs(b) * (1e-200 if deep and not _differences(left, right) else 1e-9 if _differences(left, right) else 1e-25)
        < float("inf")
    ):
        return None
    return precisely(left, right, point, 0.0)


def _differences(*expressions: Expr) -> bool:
    return any(map(has_slope, expressions))


def _unless_rounding(left: Expr, right: Expr, scope: Precise) -> Mismatch:
    """Some functions have only the accuracy of floats, and some formulas lose more digits than there are."""
    a, b = _both(left, right, scope)
    if scope.mp.log(abs(a - b)) <= np.fmax(error(scope, left), error(scope, right)) + 3:
        raise Unevaluable("the numerical error is as large as the difference")
    return Mismatch(a, b)


def _matrices(left: Expr, right: Expr, floats: Floats) -> Mismatch | None:
    """Entries are judged against the largest one."""
    a, b = (np.asarray(dense(matrix(floats, e)) if shape(e) else floats.value(e)) for e in (left, right))
    gap, scale = (
        np.abs(a - b).max(),
        max(np.abs(a).max(), np.abs(b).max(), 1e-2) if shape(left) and shape(right) else 1.0,
    )
    if gap <= 1e-5 * scale:
        return None
    if not gap > 1e-3 * scale:
        raise Unevaluable("the numerical error is as large as the difference")
    return Mismatch(a.tolist(), b.tolist())


def _both(left: Expr, right: Expr, scope: Precise) -> tuple[Numbers, Numbers]:
    a, b = scope.value(left), scope.value(right)
    if a != a or b != b:
        raise Unevaluable("the formula is undefined there")
    return a, b


def precisely(left: Expr, right: Expr, point: Point, tolerance: float) -> Mismatch | None:
    """Raise the precision until the difference is settled. Rounding error shrinks with it; a mistake does not."""
    gap = was = None
    for digits in DIGITS:
        a, b = _both(left, right, scope := Precise(point, digits))
        if a == b and (digits == DIGITS[-1] or (a and tolerance)):
            return None
        was, gap = gap or was, abs(a - b)
        if a and b and gap < tolerance * abs(b) < float("inf"):
            return None
    rounding = gap is not None and (gap * 10**30 < was if was else gap * 10**450 < max(abs(a), abs(b), 1))
    return None if rounding else _unless_rounding(left, right, scope)


def _is_extreme(sides: Iterable[Expr], scope: Precise) -> bool:
    """Whether some part of the sides is so large or so small that an integral may have lost it altogether."""
    parts = [part for e in sides for part in walk(unfold(e)) if not isinstance(part, sp.Tuple) and not shape(part)]
    for part in parts:
        with contextlib.suppress(Unevaluable):
            if not nesting(part) and not isinstance(part, sp.IndexedBase) and 200 < abs(scope.size(part)) < np.inf:
                return True
    return False


def _with_noise(left: Expr, right: Expr, point: Point, tolerance: float) -> Mismatch | None:
    """With integrals in play, shake each by its possible error and see how far the sides move."""
    a, b = _both(left, right, scope := Precise(point, 60))
    if a == b or abs(a - b) <= tolerance * abs(b) < float("inf"):
        return None
    ends = [
        end for e in (left, right) for part in walk(unfold(e)) if type(part) is sp.Integral for end in part.args[1][1:]
    ]
    in_logs = any(part.is_Pow and part.args[0].has(sp.log) for e in (left, right) for part in walk(unfold(e)))
    in_logs &= any(isinstance(x, float) and abs(x) > 30 for x in point.values())  # a narrow peak near e to that power
    if (
        in_logs
        or (has_slope(right) and not b)  # a tail so far out that its integral lost it
        or 0 < max(abs(a), abs(b)) < 1e-300
        or _is_extreme(ends if 0 < abs(a * b) < float("inf") else (left, right), scope)
    ):
        raise Unevaluable("the numbers there are beyond the range of floats")
    c, d = _both(left, right, Precise(point, 60, noise=1.0))
    shake = 20 * (abs(c - a) + abs(d - b))
    if abs(a - b) > shake and abs(a - b) > 10 * tolerance * max(abs(a), abs(b)) or float("inf") in (abs(a), abs(b)):
        return _unless_rounding(left, right, scope)
    if max(abs(a), abs(b)) <= shake:
        return None  # both are 0, to the accuracy of their parts
    raise Unevaluable("the numerical error is as large as the difference")
