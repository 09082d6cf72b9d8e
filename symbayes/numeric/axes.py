"""Scopes of NumPy arrays, in which each index, and each variable of integration, runs along a new first axis."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

import numpy as np
import sympy as sp

from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plate
from symbayes.algebra.trees import depends, free, memo
from symbayes.numeric.logs import Numbers
from symbayes.numeric.scope import Point, Scope, Tensor, Unevaluable
from symbayes.numeric.survey import column

MOST_ENTRIES = 30_000_000
GOLDEN = (5**0.5 - 1) / 2  # its multiples, modulo 1, are evenly spread and follow no pattern of the data


@memo
def only_subscript(e: Expr, i: Expr) -> bool:
    """Whether `i` does nothing in `e` but pick members of samples of numbers."""
    if i not in free(e) or (e.is_Indexed and e.indices == (i,) and not shape(e)):
        return True
    return isinstance(e, (sp.Add, sp.Mul, sp.Pow, sp.Function)) and all(only_subscript(part, i) for part in e.args)


class Axes(Scope):
    def __init__(self, values: Point) -> None:
        super().__init__({s: np.float64(v) if isinstance(v, (int, float)) else v for s, v in values.items()})
        self.ndim = max((v.ndim for s, v in values.items() if type(v) is np.ndarray and s.is_Symbol), default=0)
        self.entries = 1
        self.run: tuple[Expr, int] | None = None  # an index that counts up by one, and where it starts
        self.weight: Numbers = None  # of this scope's values in the integral around it, as a logarithm

    def along(self, t: Expr, nodes: Numbers) -> Self:
        """A scope in which `t` runs along a new first axis."""
        child = self.inner({t: nodes})
        child.ndim, child.entries, child.run, child.weight = self.ndim + 1, self.entries * len(nodes), None, None
        if child.entries > MOST_ENTRIES:
            raise Unevaluable("too many nested sums and integrals")
        return child

    def column(self, values: Numbers) -> Numbers:
        return column(values, self.ndim)

    def spanning(self, values: Numbers, count: int) -> Numbers:
        """Values from an inner scope, with its axis even where they do not vary along it."""
        if np.ndim(values) == self.ndim + 1 and len(values) == count:
            return values
        return np.broadcast_to(values, np.broadcast_shapes(np.shape(values), (count,) + (1,) * self.ndim))

    def counting(self, limits: Expr, most: float = np.inf, body: Expr | None = None) -> tuple[Self, int, Numbers]:
        """A scope in which the index counts up from its lower limit, the count, and which entries are in range."""
        lo, hi = np.ceil(self.value(limits[1]) - 1e-9), self.value(limits[2]) + 1e-9
        count = min(np.max(np.nan_to_num(hi - lo, nan=-1.0, posinf=np.inf)), most - 1) // 1 + 1
        if not count * self.entries <= MOST_ENTRIES:
            raise Unevaluable("a sum or product has too many terms")
        if np.ndim(lo) == np.ndim(hi) == 0 and count > 0:
            unread = count > 1000 and body is not None and only_subscript(body, limits[0])  # `member` takes slices
            k = np.broadcast_to(-1e18, int(count)) if unread else np.arange(lo, lo + count)
            scope = self.along(limits[0], self.column(k))
            scope.run = limits[0], int(lo)
            return scope, len(k), True
        k = self.column(np.arange(float(max(count, 1)))) + lo
        return self.along(limits[0], np.minimum(k, np.maximum(lo, np.floor(hi)))), len(k), k <= hi

    def some_terms(self, limits: Expr, most: int) -> Self:
        """A scope in which the index takes all its values or, where they are too many, `most` of them."""
        lo, hi = (self.value(end) for end in limits[1:])
        if np.max(hi - lo) < most:
            return self.counting(limits)[0]
        return self.along(limits[0], lo + np.floor(self.column(np.arange(most) * GOLDEN % 1) * (hi - lo + 1)))

    def over(self, plates: Iterable[Plate]) -> Self:
        """A scope with an axis for each plate, in this order."""
        scope, left = self, list(plates)
        while left:  # a ragged range has to wait for the index that it uses, so its axis comes before that one's
            plate = next(p for p in reversed(left) if not depends(p.hi, [other.i for other in left]))
            left.remove(plate)
            scope = scope.counting(plate)[0]
        return scope

    def member(self, tensor: Tensor, indices: tuple[Expr, ...]) -> Numbers:
        if self.run and (self.run[0],) == indices and not tensor.batch:
            start, nodes = self.run[1] - tensor.firsts[0], self.values[indices[0]]
            if 0 <= start <= len(tensor.values) - len(nodes):
                return tensor.values[start : start + len(nodes)].reshape(nodes.shape)
        return tensor.at(map(self.value, indices))
