"""What the look of a formula depends on besides the formula."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import sympy as sp

from symbayes.algebra.nodes import Expr, Name
from symbayes.algebra.trees import coefficient, depends, free, unindexed
from symbayes.render.boxes import Box, Fence, Fraction, Row, Scripts
from symbayes.render.glyphs import CROSS, MINUS, NEGATIVE, PLUS, SLASH, literal, row
from symbayes.render.notation import Notation


class Pen:
    """`unknowns` and `data` decide the order of factors; `figures` are numbers to show in place of symbols."""

    def __init__(
        self, notation: Notation, unknowns: Iterable[Expr] = (), data: Iterable[Expr] = (), counts: Iterable[Expr] = ()
    ) -> None:
        self.notation = notation
        self.unknowns, self.data, self.counts = map(frozenset, (unknowns, data, counts))
        self.asked: frozenset[Expr] = frozenset()  # the question's own symbols, which come first in a relation
        self.shown_as: dict[Expr, Expr] = {}
        self.capitals: frozenset[Expr] = frozenset()  # the random variables, whose values get small letters
        self.lowered: frozenset[Expr] = frozenset()  # those of them that stand for their values just now
        self.figures: dict[Expr, Expr] = {}
        self.moments: Mapping[Expr, Any] = {}  # a term, for the general member of each name that stands for one
        self.conventions: Collection[
            tuple[str, str]
        ] = ()  # each family of the model, with each parameter that it names
        self.entry: Box | None = None  # the index with which each vector is shown, if any
        self.flat = False  # in an exponent or a sentence, fractions are written with a slash

    @contextlib.contextmanager
    def slashed(self, flat: bool = True) -> Iterator[None]:
        was, self.flat = self.flat, self.flat or flat
        try:
            yield
        finally:
            self.flat = was

    @contextlib.contextmanager
    def as_values(self, variables: Iterable[object]) -> Iterator[None]:
        own = {unindexed(self.shown_as.get(t, t)) for t in variables if isinstance(t, sp.Expr)}
        was, self.lowered = self.lowered, self.lowered | (own & self.capitals)
        try:
            yield
        finally:
            self.lowered = was

    @contextlib.contextmanager
    def as_variables(self, wanted: bool = True) -> Iterator[None]:
        was, self.lowered = self.lowered, frozenset() if wanted else self.lowered
        try:
            yield
        finally:
            self.lowered = was

    def as_variable(self, e: Expr) -> Box:
        with self.as_variables():
            return self.small(e)

    def small(self, e: Expr) -> Box:
        with self.slashed():
            return self(e)

    def __call__(self, e: Expr) -> Box:
        raise NotImplementedError

    def rank(self, e: Expr) -> int:
        """Numbers, then constants, statistics, the data and the unknowns."""
        if not free(e):
            return 0
        e = coefficient(e)[1]
        return 4 if depends(e, self.unknowns) else 1 if not depends(e, self.data) else 2 if isinstance(e, Name) else 3

    def fraction(self, top: Box, bottom: Box) -> Box:
        if not self.flat:
            return Fraction(top, bottom)
        return row(Fence(top) if is_sum(top) else top, SLASH, Fence(bottom) if isinstance(bottom, Row) else bottom)


def decimal(number: Expr) -> Box:
    """A number that has a finite decimal form; a power of ten is written as one."""
    value = Decimal(abs(number.p)) if number.q == 1 else Decimal(abs(number.p)) / number.q
    digits = "".join(map(str, value.as_tuple().digits)).rstrip("0")
    box: Box = literal(f"{value:f}")
    if value and (value.adjusted() < -5 or value.adjusted() - len(digits) >= 5):
        ten = Scripts(literal("10"), None, row(NEGATIVE if value < 1 else None, literal(str(abs(value.adjusted())))))
        box = ten if digits == "1" else row(literal(f"{digits[0]}.{digits[1:]}".rstrip(".")), CROSS, ten)
    return row(NEGATIVE if number.p < 0 else None, box)


def is_sum(box: Box) -> bool:
    return isinstance(box, Row) and any(item in (PLUS, MINUS) for item in box.items)
