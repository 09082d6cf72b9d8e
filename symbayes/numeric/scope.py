"""What the two evaluators share: nested scopes, in which each subexpression is computed once."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from symbayes.algebra.constants import ONE
from symbayes.algebra.nodes import Expr, Holds, Indicator, Labelled
from symbayes.algebra.relations import NEGATIVE, NULL, POSITIVE, relations_of
from symbayes.algebra.trees import free, memo
from symbayes.numeric.logs import Numbers
from symbayes.steps.display import At, Plus, Times

Point = dict[Expr, Numbers]  # or a `Tensor`
SUMS, PRODUCTS = (sp.Add, Plus), (sp.Mul, Times)


class Unevaluable(Exception):
    """This formula has no numerical value that can be trusted; the argument says why."""


class Tensor(NamedTuple):
    """The value of a name with indices or a shape. Its axes are the indices, then any rows and columns."""

    values: Numbers
    firsts: tuple[int, ...] = ()  # the least value of each index
    whole: bool = False  # the entries are known to be integers
    batch: bool = False  # a last axis runs over the points of a batch, and the others are padded to the longest

    @property
    def given(self) -> Numbers:
        """As the user gives it: the members of a sample of vectors are rows."""
        return self.values[..., 0] if self.firsts and self.values.shape[len(self.firsts) + 1 :] == (1,) else self.values

    def at(self, indices: Iterable[Numbers]) -> Numbers:
        """A member that does not exist is nan, which a mask may switch off."""
        places = [np.asarray(k - first) for k, first in zip(indices, self.firsts)]
        inside = [(k >= 0) & (k < length) for k, length in zip(places, self.values.shape)]
        batch = [np.arange(self.values.shape[-1])] * self.batch
        if all(k.all() for k in inside):
            return self.values[(*[k.astype(int) for k in places], *batch)]
        if self.batch or not self.values.size:
            raise Unevaluable("an index is out of range")
        found, exists = (
            self.values[tuple(np.where(ok, k, 0).astype(int) for k, ok in zip(places, inside))],
            functools.reduce(operator.and_, inside),
        )
        return np.where(np.reshape(exists, np.shape(exists) + (1,) * (self.values.ndim - len(places))), found, np.nan)[
            ()
        ]


class Between(NamedTuple):
    """Every number from `lo` to `hi`: a maximum that is reached on a whole interval."""

    lo: float
    hi: float


def has_sign(value: Numbers, sign: int) -> Numbers:
    return (value < 0) & bool(sign & NEGATIVE) | (value == 0) & bool(sign & NULL) | (value > 0) & bool(sign & POSITIVE)


@memo
def logarithmic(e: Expr) -> bool:
    if isinstance(e, Labelled):
        return logarithmic(e.value)
    return type(e) is sp.log or (isinstance(e, (*SUMS, *PRODUCTS)) and any(map(logarithmic, e.args)))


@memo
def dominant(parts: tuple[Expr, ...]) -> list[Expr]:
    """The factors that make a product 0 when they are, whatever the others: indicators, and the 0 of 0·log 0."""
    switches = [part for part in parts if isinstance(part, (Indicator, Holds))]
    return switches + [part for part in parts if not logarithmic(part)] * any(map(logarithmic, parts))


class Scope:
    """Values for symbols. A subexpression is evaluated in the outermost scope that binds all that it needs."""

    def __init__(self, values: Point) -> None:
        self.values, self.bound = values, frozenset(values)
        self.parent: Self | None = None
        self.cache: dict[object, Numbers] = {}

    def inner(self, values: Point) -> Self:
        child = copy.copy(self)
        child.values, child.bound, child.parent, child.cache = self.values | values, frozenset(values), self, {}
        return child

    def home(self, e: Expr) -> Self:
        scope, needs = self, free(e)
        while scope.parent is not None and scope.bound.isdisjoint(needs):
            scope = scope.parent
        return scope

    def value(self, e: Expr) -> Numbers:
        if e in self.values:
            return self.values[e]
        scope = self.home(e)
        found = scope.cache.get(e)
        if found is None:
            found = scope.cache[e] = scope.compute(e)
        return found

    def compute(self, e: Expr) -> Numbers:
        if isinstance(e, Labelled):
            return self.value(e.value)
        if type(e) is At:
            return self.inner({e.args[1][0]: self.given(e.args[1][1])}).value(e.args[0])
        if e.is_Symbol or e.is_Indexed:
            if e.is_Indexed and e.args[0] in self.values:
                return self.member(self.values[e.base], e.indices)
            raise Unevaluable(f"{e} has no value")
        method: Callable[[Expr], Any] = getattr(self, "_" + type(e).__name__.lower(), self.function)
        return method(e)

    def given(self, e: Expr) -> Numbers:
        """The value of a scalar or a matrix, in the form in which a scope holds it."""
        raise NotImplementedError

    def member(self, tensor: Tensor, indices: tuple[Expr, ...]) -> Numbers:
        raise NotImplementedError

    def size(self, e: Expr) -> Numbers:
        """The logarithm of the absolute value."""
        raise NotImplementedError

    def _holds(self, e: Expr) -> Numbers:
        met = [has_sign(self.value(r.expr), r.sign) for r in relations_of(e)]
        return functools.reduce(operator.and_, met, True) * self.value(ONE)

    def function(self, e: Expr) -> Numbers:
        raise NotImplementedError
