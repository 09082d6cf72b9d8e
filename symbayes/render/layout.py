"""From an expression to boxes, once for every format: symbols, numbers, and the order of terms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import sympy as sp

from symbayes.algebra.build import add, mul
from symbayes.algebra.constants import MINUS_ONE, ONE
from symbayes.algebra.matrices import Linear, shape
from symbayes.algebra.nodes import Expr, Kind, Name, Table
from symbayes.algebra.substitute import put
from symbayes.algebra.trees import coefficient, factors, looks_negative, order, size, unindexed
from symbayes.render import functions, matrices, products
from symbayes.render.boxes import Box, Glyph, Row, Scripts
from symbayes.render.glyphs import BESIDE, MINUS, NEGATIVE, PLUS, joined, literal, row, scripted
from symbayes.render.notation import letter
from symbayes.render.pen import Pen, decimal
from symbayes.render.rewriting import as_shown
from symbayes.steps.display import Over, Plus, Times

_CONSTANTS: dict[Expr, Box] = {
    sp.pi: letter("pi"), sp.oo: Glyph(r"\infty ", "∞", 1.0), sp.EulerGamma: Scripts(letter("gamma"), letter("E")),
    sp.Catalan: letter("G"),
}  # fmt: skip


class Layout(Pen):
    def __call__(self, e: Expr) -> Box:
        if e in self.figures:
            return decimal(self.figures[e])
        if e in _CONSTANTS:
            return _CONSTANTS[e]
        if e == -sp.oo:
            return row(NEGATIVE, _CONSTANTS[sp.oo])
        if e.is_Rational and (e.q == 1 or (e.q % 5 == 0 and 10**12 % e.q == 0)):
            return decimal(e)
        if (e.is_Symbol or e.is_Indexed) and (moment := self.moments.get(unindexed(e))):
            return self(moment.changed(partial(put, values=dict(zip(moment.value.args[1:], e.args[1:])))))
        if isinstance(e, Table):
            return self._table(e)
        if (other := as_shown(self, e)) != e:
            return self(other)
        if isinstance(e, (Name, sp.IndexedBase)) or e.is_Symbol or e.is_Indexed:
            box = self.notation.name(e) if isinstance(e, Name) else self.notation.symbol(unindexed(e))
            box = self.notation.small_letter(box) if unindexed(e) in self.lowered else box
            if e.is_Indexed:
                box = scripted(box, self._indices(e.indices))
            return scripted(box, self.entry) if self.entry and shape(e) else box
        if isinstance(e, Linear):
            return matrices.matrix_box(self, e)
        if e.is_Add:
            return self._sum(e)
        if type(e) is Plus:
            return self._signed([self(part) for part in e.args])
        if e.is_Mul or e.is_Pow or e.is_Rational:
            return products.product(self, e)
        if type(e) is Times:
            return products.in_order(self, e.args)
        if type(e) is Over:
            return self.fraction(*map(self, e.args))
        return functions.function_box(self, e)

    def names_in(self, e: Expr) -> Iterator[Name]:
        """Those that are shown, each after the ones that its definition shows."""
        if (other := as_shown(self, e)) != e:
            yield from self.names_in(other)
        elif isinstance(e, Name):
            e = e.general if isinstance(e, Table) else e
            yield from self.names_in(e.value) if e.kind is not Kind.DESCRIBED else ()
            yield e
        elif not e.is_Indexed:
            yield from (name for part in e.args for name in self.names_in(part))

    def _indices(self, indices: Sequence[Expr]) -> Box:
        return joined(map(self.small, indices), literal(",") if any(len(str(i)) > 1 for i in indices) else BESIDE)

    def _table(self, e: Table) -> Box:
        """The member that it leaves out goes above."""
        box, own = self.notation.name(e), len(e.indices) - e.omitted
        box = scripted(box, self._indices(e.indices[:own])) if own else box
        if not e.omitted:
            return box
        above = row(NEGATIVE, self._indices(e.indices[own:]))
        return Scripts(box.base, box.below, above) if isinstance(box, Scripts) else Scripts(box, None, above)

    def _sum(self, e: Expr) -> Box:
        numbers = [coefficient(term)[0] for term in e.args]
        denominator = numbers[0].q
        if denominator > 1 and all(c.q == denominator for c in numbers) and not any(map(products.has_bar, e.args)):
            sign = MINUS_ONE if looks_negative(e) else ONE
            return row(
                NEGATIVE if sign is MINUS_ONE else None,
                self.fraction(self(mul(sign * denominator, e)), literal(str(denominator))),
            )
        halves = [term for term, c in zip(e.args, numbers) if c.q == denominator and c.p * numbers[0].p > 0]
        if (
            self.flat
            and denominator > 1
            and e.args[0].is_Number
            and 1 < len(halves) < len(e.args)
            and not any(map(products.has_bar, halves))
        ):
            return self._signed([self(add(*[term for term in e.args if term not in halves])), self(add(*halves))])
        logs = any(type(f) is sp.log for term in e.args for f in factors(term))

        def place(term: Expr) -> tuple[Any, ...]:
            c, rest = coefficient(term)
            late = logs and len(e.args) > 2 and self.rank(term) < 4
            coarse = late, rest is ONE, c.p < 0, size(rest) > 1 and size(rest), self.rank(term)
            return *coarse, rest in self.counts, products.first_name(rest), order(rest)

        ordered = sorted(e.args, key=place)
        number = e.args[0]
        if number.is_Rational and number.p > 0:
            first = coefficient(ordered[0])
            simple = size(first[1]) == 1 and (self.rank(first[1]) < 4 or first[1] in self.counts)
            if (
                first[0].p < 0
                or (
                    number is ONE
                    and not simple
                    and not self.flat
                    and self.rank(e) > 2
                    and not any(isinstance(f, Name) for f in factors(first[1]))
                )
                or (number is ONE and type(first[1]) is sp.exp)
            ):
                ordered = [number, *[term for term in ordered if term is not number]]
        return self._signed([self(term) for term in ordered])

    @staticmethod
    def _signed(boxes: list[Box]) -> Box:
        found = [boxes[0]]
        for box in boxes[1:]:
            negative = isinstance(box, Row) and box.items[0] is NEGATIVE
            found += [MINUS, row(*box.items[1:])] if isinstance(box, Row) and negative else [PLUS, box]
        return row(*found)
