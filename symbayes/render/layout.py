"""From an expression to boxes, once for every format: the order of terms and factors, bars, roots and brackets."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import sympy as sp

from symbayes.algebra.build import (
    HALF,
    MINUS_ONE,
    ONE,
    TWO,
    add,
    base_exponent,
    coefficient,
    depends,
    div,
    factors,
    free,
    looks_negative,
    mul,
    neg,
    node,
    order,
    power,
    size,
    unindexed,
    walk,
)
from symbayes.algebra.matrices import Linear, Monomial, Quad, Total, shape
from symbayes.algebra.nodes import BINDERS, Expr, Indicator, Name
from symbayes.render import functions, matrices
from symbayes.render.boxes import (
    BESIDE,
    CROSS,
    DOT,
    MINUS,
    NEGATIVE,
    PLUS,
    SLASH,
    THIN,
    Box,
    Fence,
    Fraction,
    Glyph,
    Root,
    Row,
    Scripts,
    height,
    plain,
    row,
)
from symbayes.render.notation import Notation, letter
from symbayes.steps.shown import At, Limit, Over, Plus, Slope, Term, Times

Power = tuple[Expr, Expr]
_CONSTANTS: dict[Expr, Box] = {
    sp.pi: letter("pi"), sp.oo: Glyph(r"\infty ", "∞", 1.0), sp.EulerGamma: Scripts(letter("gamma"), letter("E")),
    sp.Catalan: letter("G"),
}  # fmt: skip
_OPEN_ENDED = (sp.Sum, sp.Product, sp.Integral, sp.log, sp.sin, sp.cos, sp.tan)  # they reach to the right


def is_square(e: Expr) -> bool:
    """A symbol or name such as σ², whose root is written σ."""
    return bool(e.label if isinstance(e, Name) else e.name if e.is_Symbol else "") and (
        e.label if isinstance(e, Name) else e.name
    ).endswith("^2")


class Layout:
    """`unknowns` and `data` decide the order of factors; `figures` are numbers to show in place of symbols."""

    def __init__(
        self, notation: Notation, unknowns: Iterable[Expr] = (), data: Iterable[Expr] = (), counts: Iterable[Expr] = ()
    ) -> None:
        self.notation, self.unknowns, self.data, self.counts = (
            notation,
            frozenset(unknowns),
            frozenset(data),
            frozenset(counts),
        )
        self.figures: dict[Expr, Expr] = {}
        self.entry: Box | None = None  # the index with which each vector is shown, if any
        self.flat = False  # in an exponent or a sentence, fractions are written with a slash

    def small(self, e: Expr) -> Box:
        was, self.flat = self.flat, True
        try:
            return self(e)
        finally:
            self.flat = was

    def __call__(self, e: Expr) -> Box:
        if e in self.figures:
            return decimal(self.figures[e])
        if e in _CONSTANTS:
            return _CONSTANTS[e]
        if e == -sp.oo:
            return row(NEGATIVE, _CONSTANTS[sp.oo])
        if e.is_Rational and (e.q == 1 or (e.q % 5 == 0 and 10**12 % e.q == 0)):
            return decimal(e)
        if isinstance(e, (Name, sp.IndexedBase)) or e.is_Symbol or e.is_Indexed:
            box = self.notation.name(e) if isinstance(e, Name) else self.notation.symbol(unindexed(e))
            box = scripted(box, self.small(e.args[1])) if e.is_Indexed else box
            return scripted(box, self.entry) if self.entry and shape(e) else box
        if isinstance(e, Linear):
            return matrices.lay_out(self, e)
        if e.is_Add:
            return self._sum(e)
        if type(e) is Plus:
            return self._signed([self(part) for part in e.args])
        if e.is_Mul or e.is_Pow or e.is_Rational:
            return self._product(e)
        if type(e) is Times:
            return self._times(e.args)
        if type(e) is Over:
            return self.fraction(*map(self, e.args))
        return functions.lay_out(self, e)

    def rank(self, e: Expr) -> int:
        """Numbers, then constants, statistics, the data and the unknowns."""
        if not free(e):
            return 0
        e = coefficient(e)[1]
        return 4 if depends(e, self.unknowns) else 1 if not depends(e, self.data) else 2 if isinstance(e, Name) else 3

    def _sum(self, e: Expr) -> Box:
        numbers = [coefficient(term)[0] for term in e.args]
        denominator = numbers[0].q
        if denominator > 1 and all(c.q == denominator for c in numbers) and not any(map(_has_bar, e.args)):
            sign = MINUS_ONE if looks_negative(e) else ONE
            return row(
                NEGATIVE if sign is MINUS_ONE else None,
                self.fraction(self(mul(sign * denominator, e)), plain(str(denominator))),
            )
        halves = [term for term, c in zip(e.args, numbers) if c.q == denominator and c.p * numbers[0].p > 0]
        if (
            self.flat
            and denominator > 1
            and e.args[0].is_Number
            and 1 < len(halves) < len(e.args)
            and not any(map(_has_bar, halves))
        ):
            return self._signed([self(add(*[term for term in e.args if term not in halves])), self(add(*halves))])
        logs = any(type(f) is sp.log for term in e.args for f in factors(term))

        def place(term: Expr) -> tuple[Any, ...]:
            c, rest = coefficient(term)
            late = logs and len(e.args) > 2 and self.rank(term) < 4
            return (
                late,
                rest is ONE,
                c.p < 0,
                size(rest) > 1 and size(rest),
                self.rank(term),
                rest in self.counts,
                _label(rest),
                order(rest),
            )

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

    def fraction(self, top: Box, bottom: Box) -> Box:
        if not self.flat:
            return Fraction(top, bottom)
        return row(Fence(top) if is_sum(top) else top, SLASH, Fence(bottom) if isinstance(bottom, Row) else bottom)

    def _times(self, parts: tuple[Expr, ...]) -> Box:
        found: list[Box] = []
        sign = False
        for k, part in enumerate(parts):
            if k == 0 and looks_negative(part):
                sign, part = True, neg(part)
                if part is ONE:
                    continue
            box = self(part)
            reaches = _reaches(part) and k + 1 < len(parts)
            box = Fence(box) if is_sum(box) or reaches or (found and _first(box) is NEGATIVE) else box
            quiet = isinstance(part, (Term, Indicator, Slope, At, *BINDERS)) or (k and isinstance(parts[k - 1], Term))
            quiet = quiet or (
                len(factors(part)) == 1
                and (part.is_Function or part.is_Add)
                and not _starts_with_digit(box)
                and not isinstance(_first(box), Fraction)
            )
            found += [THIN if quiet and not _starts_with_digit(box) else DOT, box] if found else [box]
        return row(NEGATIVE if sign else None, *found)

    def _powers(self, e: Expr) -> tuple[Expr, list[Power]]:
        """The coefficient and the factors, with 2, π and a variance brought under one exponent."""
        c, rest = coefficient(e)
        found = [] if rest is ONE else [base_exponent(f) for f in factors(rest)]
        of_pi = next((k for base, k in found if base is sp.pi and not k.is_Integer), None)
        for position, (base, k) in enumerate(found):
            if base.is_Integer and base > 1:
                spare = sp.multiplicity(base, abs(c))
                wanted = of_pi if of_pi is not None and add(of_pi, neg(k)).is_Integer else add(k, sp.Integer(spare))
                shift = add(wanted, neg(k))
                if (
                    (wanted is of_pi and min(spare, 0) <= shift <= max(spare, 0))
                    or (spare < 0 and k is HALF)
                    or not k.is_Number
                ):
                    shift = MINUS_ONE if k is HALF and wanted is not of_pi else shift
                    c, found[position] = c / base**shift, (base, add(k, shift))
            elif base.is_Add and k.is_Integer and (looks_negative(base) or (k.is_even and self._reads_backwards(base))):
                c, found[position] = c * (-1) ** k, (neg(base), k)
        if of_pi is not None and not of_pi.is_Number:
            shared = [
                (b, k)
                for b, k in found
                if not b.is_Add and (k == of_pi or (k == mul(TWO, of_pi) and b.is_Symbol and self.rank(b) != 3))
            ]
            if len(shared) > 1:
                base = mul(*[b if k == of_pi else node(sp.Pow, b, TWO) for b, k in shared])
                found = [(base, of_pi), *[p for p in found if p not in shared]]
        return c, found

    def _reads_backwards(self, base: Expr) -> bool:
        """(x̄ - μ)² reads better as (μ - x̄)², but (x - μ)² stays."""
        negative = [t for t in base.args if looks_negative(t)]
        positive = [t for t in base.args if t not in negative]
        if any(self.rank(t) == 3 and t.is_Atom for t in positive):
            return False
        if any(self.rank(t) == 3 and neg(t).is_Atom for t in negative):
            return True
        return (
            len(negative) == 1
            and any(map(free, positive))
            and self.rank(negative[0]) > max(map(self.rank, positive))
            and size(negative[0]) == 1
        )

    def _place(self, p: Power) -> tuple[Any, ...]:
        base, k = p
        kind = (
            9 if isinstance(base, (*BINDERS, Indicator, Monomial)) or shape(base) else 8 if type(base) is sp.exp else 7 if type(base) in _OPEN_ENDED
            else 0 if type(base) is sp.binomial else 6 if base.is_Function and self.rank(base) == 4
            else 5 if self._is_loose(p) else 4 if base.is_Function else 3 if not k.is_Number else 2 if base.is_Add else 1
        )  # fmt: skip
        return kind, self.rank(base), base.is_Add, base not in self.counts, size(base), _label(base), order(base)

    def _is_loose(self, p: Power) -> bool:
        """The part of a density that is written after its constant."""
        base, k = p
        if (
            type(base) is sp.exp
            or shape(base)
            or (isinstance(base, (*BINDERS, Indicator, Monomial, Quad)) and k is ONE)
        ):
            return True
        return not k.is_Number and (
            self.rank(base) == 4
            or base.is_Mul
            or (self.rank(base) == 3 and not (base.is_Add and self.unknowns) and not base.is_Function)
        )

    def _product(self, e: Expr) -> Box:
        c, found = self._powers(e)
        found.sort(key=self._place)
        loose = [p for p in found if self._is_loose(p)]
        below = [(b, neg(k)) for b, k in found if (b, k) not in loose and looks_negative(k)]
        above = [(b, k) for b, k in found if (b, k) not in loose and not looks_negative(k)]
        sign, top, bottom = NEGATIVE if c.p < 0 else None, abs(c.p), c.q
        if (below or bottom != 1) and above and type(above[0][0]) is sp.binomial and not self.flat:
            return row(
                sign,
                self._side(1, above[:1]),
                THIN,
                self._product(div(mul(ONE if sign is None else MINUS_ONE, e), power(*above[0]))),
            )
        if not below and bottom == 1:
            return row(sign, self._side(top, [*above, *loose], bool(sign)))
        after = self._side(1, loose, True) if loose else None
        if after and (
            self.flat
            or (
                not above
                and top == 1
                and height(after) == 1
                and len(loose) < 4
                and not any(looks_negative(k) for _, k in loose)
                and not any(type(b) in (Indicator, Quad) or shape(b) for b, _ in loose)
            )
        ):
            above, after = [*above, *loose], None
        elif (
            not self.flat
            and len(above)
            and (tall := [p for p in above if height(self._side(1, [p])) > 1 or type(p[0]) is sp.log and not below])
        ):
            above, after = [p for p in above if p not in tall], self._side(1, [*tall, *loose], True)
        if (
            top == 1
            and bottom <= 3
            and above
            and below
            and all(k is HALF for _, k in (*above, *below))
            and bottom == 1
            and not self.flat
        ):
            body: Box = Root(
                Fraction(self._side(1, [(b, ONE) for b, _ in above]), self._side(1, [(b, ONE) for b, _ in below]))
            )
        else:
            body = self.fraction(self._side(top, above), self._side(bottom, below))
        return row(sign, body, THIN if after else None, after)

    def _side(self, number: int, powers: list[Power], fenced: bool = False) -> Box:
        """Factors side by side; square roots share one sign."""
        rooted = [b for b, k in powers if k is HALF]
        if all(map(is_square, rooted)):
            rooted = []
        rest = [p for p in powers if p[0] not in rooted]
        alone = not fenced and number == 1 and len(powers) == 1
        boxes: list[Box] = [decimal(sp.Integer(number))] if number != 1 or not powers else []
        early = sum(self._place(p)[0] < 4 for p in rest)
        for position, (base, k) in enumerate([*rest[:early], *([(None, HALF)] if rooted else []), *rest[early:]], 1):
            if base is None:
                was, self.flat = (
                    self.flat,
                    self.flat or any(map(_has_bar, rooted)) and not any(b.is_Add for b in rooted),
                )
                boxes.append(Root(self._side(1, [(b, ONE) for b in rooted])))
                self.flat = was
                continue
            box = self._power(base, k)
            reaches = k is ONE and _reaches(base) and position < len(rest) + bool(rooted)
            boxes.append(Fence(box) if (is_sum(box) or _first(box) is NEGATIVE) and not alone or reaches else box)
        found = boxes[:1]
        for before, box in zip(boxes, boxes[1:]):
            found += [_between(before, box), box]
        return row(*found)

    def _power(self, base: Expr, k: Expr) -> Box:
        if is_square(base) and k.is_Rational and k.q <= 2 and base not in self.figures:
            look = self(base)
            if isinstance(look, Scripts):
                marks = [g for g in (look.above.items if isinstance(look.above, Row) else ()) if g != plain("2")]
                above = row(*marks, self.small(2 * k) if k is not HALF else None) if marks or k is not HALF else None
                return Scripts(look.base, look.below, above) if look.below or above else look.base
        box = self(base)
        if k is ONE:
            return box
        simple = base.is_Atom and not (base.is_Rational and (base.q > 1 or base.p < 0)) and not isinstance(box, Row)
        if isinstance(box, Scripts) and box.above is None and simple:
            return Scripts(box.base, box.below, self.small(k))
        closed = isinstance(box, Fence) or (
            isinstance(box, Row)
            and isinstance(box.items[-1], Fence)
            and type(base) not in (*_OPEN_ENDED, sp.exp)
            and (base.is_Function or isinstance(base, Term))
        )
        return Scripts(box if closed or (simple and not isinstance(box, Scripts)) else Fence(box), None, self.small(k))


def scripted(box: Box, below: Box) -> Box:
    if isinstance(box, Scripts):
        return Scripts(box.base, row(box.below, plain(",") if box.below else None, below), box.above)
    return Scripts(box, below)


def decimal(number: Expr) -> Box:
    """A number that has a finite decimal form; a power of ten is written as one."""
    value = Decimal(abs(number.p)) if number.q == 1 else Decimal(abs(number.p)) / number.q
    digits = "".join(map(str, value.as_tuple().digits)).rstrip("0")
    box: Box = plain(f"{value:f}")
    if value and (value.adjusted() < -5 or value.adjusted() - len(digits) >= 5):
        ten = Scripts(plain("10"), None, row(NEGATIVE if value < 1 else None, plain(str(abs(value.adjusted())))))
        box = ten if digits == "1" else row(plain(f"{digits[0]}.{digits[1:]}".rstrip(".")), CROSS, ten)
    return row(NEGATIVE if number.p < 0 else None, box)


def _label(e: Expr) -> str:
    return next(
        (
            part.label if isinstance(part, Name) else part.name
            for part in walk(e)
            if isinstance(part, Name) or part.is_Symbol or part.is_Indexed
        ),
        "",
    )


def _has_bar(e: Expr) -> bool:
    return any(looks_negative(base_exponent(f)[1]) or f.is_Function for f in factors(e))


def _reaches(e: Expr) -> bool:
    """Whether what follows would be read as part of it."""
    return any(
        isinstance(f, (sp.Sum, sp.Product, Limit, Monomial, Total))
        or (type(f) in _OPEN_ENDED[3:] and f.args[0].is_Atom)
        for f in (e.args if e.is_Mul else (e,))
    )


def is_sum(box: Box) -> bool:
    return isinstance(box, Row) and any(item in (PLUS, MINUS) for item in box.items)


def _first(box: Box) -> Box:
    return _first(box.items[0]) if isinstance(box, Row) else _first(box.base) if isinstance(box, Scripts) else box


def _starts_with_digit(box: Box) -> bool:
    first = _first(box)
    return isinstance(first, Glyph) and first.latex[:1].isdigit()


def _between(before: Box, box: Box) -> Glyph:
    if _starts_with_digit(box) or (_starts_with_digit(before) and isinstance(_first(box), Fraction)):
        return DOT
    long = any(isinstance(g := _first(b), Glyph) and g.latex.startswith(r"\mathit") for b in (before, box))
    return THIN if long or isinstance(before, (Row, Root)) or isinstance(box, Row) else BESIDE
