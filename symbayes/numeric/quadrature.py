"""A vectorised double-exponential rule that works in logarithms.

The range is mapped to the real line, and the nodes are centred on the mode and scaled by its width, pass after
pass, until the rule's own spectrum shows that it has converged. The integrand gets its nodes along a new first
axis, so every other axis is a separate integral. What does not converge is nan.
"""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symbayes.numeric import logs
from symbayes.numeric.logs import Numbers, Signed

Integrand = Callable[[Numbers, Numbers], Signed]  # takes the nodes, and the logarithm of their weights
NEGLIGIBLE = 1e-11


class Effort(NamedTuple):
    tolerance: float  # for the spectrum near the grid's own frequency; the error is far smaller if f is smooth
    passes: int
    nodes: int
    most_nodes: int
    error: float  # the most that an accepted result is taken to be off by
    at_worst: float = 0.0  # the tolerance once the passes are used up, for an integrand that rounding has made rough


class Care(enum.Enum):
    """The effort for one, two and three nested integrals. The two careful rules have no node in common."""

    SKETCH = (Effort(1e-4, 5, 97, 97, 1.0, np.inf),) * 3  # a value even where it has not converged
    BATCH = Effort(1e-4, 5, 97, 200, 1e-6), Effort(3e-4, 3, 65, 65, 1e-5), Effort(3e-3, 2, 41, 41, 1e-4)
    ROUTINE = Effort(1e-4, 16, 129, 600, 1e-7), Effort(3e-4, 6, 65, 200, 1e-6), Effort(3e-3, 5, 41, 60, 1e-4)
    CAREFUL = Effort(1e-9, 24, 257, 5000, 1e-8, 1e-6), Effort(1e-5, 12, 97, 400, 1e-6), Effort(3e-3, 7, 45, 90, 1e-4)
    OTHERWISE = Effort(1e-9, 24, 200, 4000, 1e-8, 1e-6), Effort(1e-5, 12, 80, 320, 1e-6), Effort(3e-3, 7, 40, 80, 1e-4)


class Range:
    """The map from the real line onto lo..hi, and how far along the line floats can follow it."""

    def __init__(self, lo: Numbers, hi: Numbers, reach: float = 300.0) -> None:
        self.lo, self.hi, self.reach = lo, hi, reach
        self.has_lo, self.has_hi = bool(np.isfinite(lo).any()), bool(np.isfinite(hi).any())
        width = hi - lo if self.has_lo and self.has_hi else 1.0
        self.first = -self._reach(lo, width) if self.has_lo else -300.0
        self.last = self._reach(hi, width) if self.has_hi else reach

    @staticmethod
    def _reach(end: Numbers, width: Numbers) -> Numbers:
        return np.fmin(np.fmax(np.log(width / (np.abs(end) * 1e-11)), 5.0), 300.0)

    def cut(self, cuts: Numbers) -> list[Range]:
        """The pieces between sorted points, without those that are empty."""
        ends = itertools.pairwise([self.lo, *cuts, self.hi])
        return [Range(lo, hi, self.reach) for lo, hi in ends if np.any(lo < hi)]

    def place(self, u: Numbers) -> tuple[Numbers, Numbers]:
        """The point, and the logarithm of the map's slope, taken at the point as it was rounded."""
        lo, hi = self.lo, self.hi
        if self.has_lo and self.has_hi:
            near = (hi - lo) / (1 + np.exp(np.abs(u)))
            x = np.where(u < 0, lo + near, hi - near)
        else:
            x = lo + np.exp(u) if self.has_lo else hi - np.exp(-u) if self.has_hi else np.sinh(u)
        return x, self.slope(x)

    def slope(self, x: Numbers) -> Numbers:
        lo, hi = self.lo, self.hi
        if self.has_lo and self.has_hi:
            return np.log((x - lo) * ((hi - x) / (hi - lo)))
        return np.log(x - lo if self.has_lo else hi - x if self.has_hi else np.hypot(1, x))

    def sample(self, f: Integrand, u: Numbers) -> Signed:
        """The mapped integrand. Where floats cannot follow, it goes on as a power of the distance from the end."""
        below, above = self.first - u, u - self.last
        if below.max() <= 0 and above.max() <= 0:
            x, slope = self.place(u)
            sign, size = f(x, slope)
            return sign, size + slope
        nodes = np.empty((len(u) + 4, *np.broadcast_shapes(below.shape, above.shape)[1:]))
        nodes[:-4] = np.clip(u, self.first, self.last)
        nodes[-4], nodes[-3], nodes[-2], nodes[-1] = self.first + 2, self.first + 4, self.last - 2, self.last - 4
        x, slope = self.place(nodes)
        sign, size = f(x, slope)
        reached = self._back(x, nodes)
        size, far = size + slope + self._curve(reached), np.abs(reached) + self._curve(reached)
        found, top = size[:-4], np.fmax.reduce(size, axis=0)
        for beyond, last_three in ((below > 0, [0, -4, -3]), (above > 0, [-5, -2, -1])):
            if beyond.any():
                found = np.where(
                    beyond, _continued(far[last_three], size[last_three], np.abs(u) + self._curve(u), top), found
                )
        return sign[:-4] if np.ndim(sign) == size.ndim and len(sign) > 1 else sign, found - self._curve(u)

    def _back(self, x: Numbers, u: Numbers) -> Numbers:
        """Where on the line the point is, now that it has been rounded."""
        if not (self.has_lo or self.has_hi):
            return u
        return (np.log(x - self.lo) if self.has_lo else 0.0) - (np.log(self.hi - x) if self.has_hi else 0.0)

    def _curve(self, u: Numbers) -> Numbers:
        """By how much |u| falls short of minus the logarithm of the distance from the nearer end."""
        return np.log1p(np.exp(-np.abs(u))) if self.has_lo and self.has_hi else 0.0


def _continued(x: Numbers, y: Numbers, at: Numbers, top: Numbers) -> Numbers:
    """The straight line through the first two of three points; nan where it matters that the third is off it."""
    outer, inner = (np.nan_to_num((y[k] - y[k + 1]) / (x[k] - x[k + 1]), nan=0, posinf=0, neginf=0) for k in (0, 1))
    line = y[0] + outer * (at - x[0])
    bend, height = np.abs(outer - inner) * (at - x[0]) ** 2, np.exp(np.minimum(line - top, 0))
    heavy = (bend > 0.1) & (at - x[0] > 100) & (height > 1e-9)  # a power of a logarithm: low, but with a long reach
    return np.where((bend * height > 1e-5) | heavy, np.nan, line)


@functools.cache
def _grid(count: int) -> tuple[Numbers, Numbers]:
    k = np.arange(count)
    return k / (count - 1), np.stack([np.cos(0.8 * np.pi * k), np.sin(0.8 * np.pi * k)])


def double_exponential(
    f: Integrand, span: Range, ndim: int, effort: Effort, weight: Numbers = None
) -> tuple[Signed, Numbers]:
    """The integral of `f` over the range, and the logarithm of the integral of its size.

    `weight` is the logarithm of what each result is multiplied by in an outer integral: one that is negligible
    there need not converge.
    """
    count = effort.nodes
    centre, width, start, stop = 0.0, 1.5, -22.0 if span.has_lo else -9.0, 22.0 if span.has_hi else 9.0
    for attempt in range(effort.passes):
        along, waves = _grid(count)
        first, last = np.arcsinh((start - centre) / width), np.arcsinh((stop - centre) / width)
        t = first + (last - first) * along.reshape((-1,) + (1,) * ndim)
        u = centre + width * np.sinh(t)
        sign, size = span.sample(f, u)
        undefined = np.isnan(size) | (size == np.inf)
        size = np.where(undefined, -np.inf, size)
        weighted = size + np.log(np.cosh(t) * (width * (last - first) / (count - 1)))
        top = weighted.max(axis=0)
        empty = top == -np.inf
        weights = np.exp(weighted - np.where(empty, 0.0, top))
        mass, signed = weights.sum(axis=0), sign * weights
        ripple = np.hypot(*(waves @ signed.reshape(count, -1))).reshape(mass.shape)
        is_open = weights[0] > NEGLIGIBLE, weights[-1] > NEGLIGIBLE
        tolerance = max(effort.tolerance, effort.at_worst * (count >= effort.most_nodes))
        done = (ripple <= tolerance * mass) & ~is_open[0] & ~is_open[1]
        if weight is not None and attempt:
            share = np.nan_to_num(top + weight, nan=-np.inf, neginf=-np.inf)
            done = done | _negligible(share, done, ndim)
        if done.all():
            break
        u = np.broadcast_to(u, size.shape)
        centre, was = take(u, size.argmax(axis=0)), width
        left, right = _around(u, size > size.max(axis=0) - 1)
        width = np.clip((right - left) / 2, 1e-15, 10.0)
        left, right = _around(u, weights > NEGLIGIBLE / 100)
        start = np.where(is_open[0], centre - 6 * (centre - left) - 30, left)
        stop = np.where(is_open[1], centre + 6 * (right - centre) + 30, right)
        if attempt and (attempt > effort.passes - 5 or (done | (width > was / 3)).all()):
            if count >= effort.most_nodes and attempt > 3:
                break
            count = min(2 * count - 1, effort.most_nodes)
    if undefined.any():
        counts = weights > 1e-9
        done &= ~((undefined[1:] & counts[:-1]) | (undefined[:-1] & counts[1:])).any(axis=0)
        done &= ~(empty & undefined.any(axis=0)) | (span.lo == span.hi)
    done |= effort.at_worst == np.inf
    sign, size = logs.of(signed.sum(axis=0))
    return (sign, np.where(done, size + top, np.nan)), np.where(empty & ~done, np.nan, np.log(mass) + top)


def _negligible(share: Numbers, done: Numbers, ndim: int) -> Numbers:
    """Beside the largest settled one, along the axes of the outer integrals."""
    share = np.broadcast_to(share, np.broadcast_shapes(share.shape, done.shape))
    small = share < np.where(done, share, -np.inf).max(axis=0, keepdims=True) - 28
    extra = tuple(k for k in range(ndim) if done.shape[k] == 1)
    return small.all(axis=extra, keepdims=True)


def take(u: Numbers, index: Numbers) -> Numbers:
    return u[index] if u.ndim == 1 else np.take_along_axis(u, index[None], axis=0)[0]


def _around(u: Numbers, chosen: Numbers) -> tuple[Numbers, Numbers]:
    """The nodes just outside the chosen ones."""
    last = len(u) - 1
    return take(u, np.maximum(chosen.argmax(axis=0) - 1, 0)), take(
        u, np.minimum(last + 1 - chosen[::-1].argmax(axis=0), last)
    )
