"""Looking over a range: where a function is 0, where its mass gathers, and whether it dies away at the ends.

As in `quadrature`, a function gets its nodes along a new first axis, and every other axis is a separate problem.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from symbayes.numeric.logs import Numbers
from symbayes.numeric.quadrature import Range
from symbayes.numeric.scope import Unevaluable

Function = Callable[[Numbers], Numbers]
FAINT = 60.0  # a peak whose logarithm is so far below the highest holds no mass
MOST_PEAKS = 200  # of one integral; an eighth as many of each in a batch
MOST_ZEROS = 8


def column(values: Numbers, ndim: int) -> Numbers:
    return np.reshape(values, (-1,) + (1,) * ndim)


def stacked(rows: list[Numbers]) -> Numbers:
    """Arrays joined along their first axis, and sorted along it."""
    rest = np.broadcast_shapes(*[row.shape[1:] for row in rows])
    return np.sort(np.concatenate([np.broadcast_to(row, (len(row), *rest)) for row in rows]), axis=0)


def zeros(g: Function, span: Range, ndim: int, landmarks: Callable[[], list[Numbers]]) -> Numbers:
    """Where `g` changes sign in the range. A problem with fewer changes than another has some points besides."""
    x = span.place(column([-0.5, 0.3, 1.1, -3.0, 3.0, -20.0, 20.0], ndim))[0]
    y = g(x)
    rise = (y[1] - y[0]) / (x[1] - x[0])
    slack = 1e-9 * (np.abs(y) + np.abs(y[0]) * (1 + 1e-5 * np.abs((x - x[0]) / (x[1] - x[0]))))
    if np.all((np.abs(y[0] + rise * (x - x[0]) - y) <= slack) | (span.lo == span.hi)):
        root = x[:1] - y[:1] / rise
        root = root - g(root) / rise  # a distant root has lost digits
        return np.clip(np.where(np.isfinite(root), root, x[:1]), span.lo, span.hi)
    beside = [np.clip(x + side * (1e-12 * abs(x) + 1e-100), span.lo, span.hi) for x in landmarks() for side in (-1, 1)]
    for count in (81, 8001):  # a pole is a change of sign too, and a function that oscillates gets a closer look
        y = g(x := nodes(span, beside, ndim, count))
        changes = (y[1:] > 0) != (y[:-1] > 0)
        if ndim or changes.sum() <= 3:
            break
    index = np.argsort(~changes, axis=0, kind="stable")[: min(changes.sum(axis=0).max(), MOST_ZEROS if ndim else count)]
    x = np.broadcast_to(x, y.shape)
    left, right, before, after = (np.take_along_axis(a, k, axis=0) for a in (x, y) for k in (index, index + 1))
    left, right, side = np.where(after == 0, right, left), np.where(before == 0, left, right), before > 0
    for _ in range(56 if len(index) else 0):
        middle = (left + right) / 2
        stays = (g(middle) > 0) == side
        left, right = np.where(stays, middle, left), np.where(stays, right, middle)
    return left


def nodes(span: Range, landmarks: list[Numbers], ndim: int, count: int) -> Numbers:
    """A grid over the whole range, the landmarks, and the points halfway between all of these."""
    u = np.sinh(column(np.linspace(-4.1, 4.1, count), ndim))
    x = stacked([span.place(np.clip(u, span.first, span.last))[0], *landmarks])
    return stacked([x, (x[1:] + x[:-1]) / 2])


def summits(values: Numbers) -> Numbers:
    """Which values are local maxima along the first axis; of equal neighbours, the first counts."""
    padding = np.full((1, *values.shape[1:]), -np.inf)
    padded = np.concatenate([padding, values, padding])
    rises, falls = padded[1:] > padded[:-1], padded[1:] < padded[:-1]
    place = np.where(rises | falls, column(np.arange(len(rises)), values.ndim - 1), len(rises) - 1)
    next_change = np.minimum.accumulate(place[::-1], axis=0)[::-1]
    return rises[:-1] & np.take_along_axis(falls, next_change, axis=0)[1:]


def peaks(log_f: Function, span: Range, x: Numbers) -> Numbers:
    """The nodes at which the mass of `f` gathers. A problem with fewer peaks than another repeats its highest."""
    size = np.nan_to_num(log_f(x) + span.slope(x), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
    heights = np.where(summits(size) & (size > size.max(axis=0) - FAINT), size, -np.inf)
    if (count := np.isfinite(heights).sum(axis=0).max()) > MOST_PEAKS and size.ndim == 1:
        raise Unevaluable(f"the integrand has more than {MOST_PEAKS} peaks")
    ranked = np.argsort(-heights, axis=0)[: min(count, MOST_PEAKS if size.ndim == 1 else MOST_PEAKS // 8)]
    ranked = np.where(np.isfinite(np.take_along_axis(heights, ranked, axis=0)), ranked, ranked[:1])
    return np.take_along_axis(np.broadcast_to(x, size.shape), ranked, axis=0)


def fails_to_decay(log_f: Function, span: Range, ndim: int) -> Numbers:
    """Whether `f` fails to die away towards an end, however small it is there beside the rest."""
    found = False
    for end, inwards in ((span.first, 1), (span.last, -1)):
        far = np.minimum(np.abs(end), 150) + np.zeros((1,) * (ndim + 1))
        probes = [np.minimum(far, 30) - step for step in (0, 1, 2.3, 4)] + [far - step for step in (0, 1, 2.3, 4)]
        x, slope = span.place(-inwards * np.concatenate(probes))
        size = log_f(x) + slope
        near, beyond = ((size[k] >= size[k + 1 : k + 4].max(axis=0) - 1e-5) & (size[k] > -1e9) for k in (0, 4))
        cancelled = (
            (size[4] == -np.inf) & (size[0] > -1e9) & (size[0] >= size[1:4].max(axis=0) - 1e-2)
        )  # as in 1 - |1 - t|
        found = found | cancelled | (np.where(size[4] < np.inf, beyond & (near | (size[4] > size[0])), near))
    return found & (span.lo < span.hi)


def crossing(f: Callable[[float], float], span: Range) -> float:
    """Where an increasing function of one number reaches 0; an end, if that is nearer to it than floats can tell."""
    from scipy import optimize

    def mapped(u: float) -> float:
        x = float(span.place(np.float64(u))[0])
        margin = 1e-11 * abs(x)
        value = -1.0 if x <= span.lo + margin else 1.0 if x >= span.hi - margin else f(x)
        if np.isnan(value):
            raise Unevaluable("the distribution function could not be evaluated")
        return value

    way, near = 1 if mapped(0.0) < 0 else -1, 0.0
    for far in (1, 2, 4, 8, 12, 16, 22, 32, 64, 128, 300, 700):
        if way * mapped(way * far) >= 0:
            root = optimize.brentq(mapped, near, way * far, xtol=1e-30, rtol=1e-14, maxiter=300, disp=False)
            return float(span.place(np.float64(root))[0])
        near = way * far
    if np.isinf(end := span.hi if way > 0 else span.lo):
        raise Unevaluable("a quantile is beyond the range of floats")
    return float(end)
