"""Indices and their ranges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, mul, neg
from symbayes.algebra.constants import ONE
from symbayes.algebra.nodes import Expr, SampleExtreme
from symbayes.algebra.relations import Relation, between
from symbayes.algebra.substitute import unfold
from symbayes.algebra.trees import bind, depends, free, node


class Plate(NamedTuple):
    """An index and its range."""

    i: Expr
    lo: Expr
    hi: Expr

    @property
    def count(self) -> Expr:
        return add(self.hi, neg(self.lo), ONE)


class Plates(tuple[Plate, ...]):
    """The ranges of all of a name's indices, in the order in which it is written. A plain symbol has none."""

    @property
    def indices(self) -> tuple[Expr, ...]:
        return tuple(plate.i for plate in self)

    @property
    def size(self) -> Expr:
        """The number of members."""
        return mul(*[plate.count for plate in self])

    @property
    def firsts(self) -> tuple[int, ...]:
        return tuple(int(plate.lo) for plate in self)

    def member(self, name: Expr) -> Expr:
        return node(sp.Indexed, name, *self.indices) if self else name

    def bind(self, kind: type, body: Expr) -> Expr:
        """The sum, product or extreme over all the members."""
        for plate in reversed(self):
            body = bind(kind, body, *plate)
        return body

    def used_by(self, e: Expr) -> Plates:
        """With those that their ranges use."""
        used = set(free(e))
        for plate in reversed(self):
            used |= free(plate.hi) if plate.i in used else set()
        return Plates(plate for plate in self if plate.i in used)

    @property
    def is_ragged(self) -> bool:
        return any(depends(plate.hi, self.indices) for plate in self)

    @property
    def constraints(self) -> list[Relation]:
        return [r for i, lo, hi in self for r in between(lo, i, hi, False)]

    def without(self, others: Iterable[Plate]) -> Plates:
        return Plates(plate for plate in self if plate not in others)


Ranges = Mapping[Expr, Plates]  # of each indexed name


def every_plate(ranges: Ranges) -> Plates:
    return Plates(dict.fromkeys(plate for plates in ranges.values() for plate in plates))


def ranges_in(e: Expr) -> dict[Expr, Plates]:
    """The ranges of each indexed name that stands under sums, products or extremes over its indices."""

    def search(part: Expr, bound: dict[Expr, Plate]) -> Iterator[tuple[Expr, Plates]]:
        if isinstance(part, (sp.Sum, sp.Product, SampleExtreme)):
            yield from search(part.args[0], bound | {part.args[1][0]: Plate(*part.args[1])})
        elif not part.is_Indexed:
            yield from (found for inner in part.args for found in search(inner, bound))
        elif bound.keys() >= set(part.indices):
            yield part.base, Plates(bound[i] for i in part.indices)

    return dict(search(unfold(e), {}))
