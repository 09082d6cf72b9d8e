"""The look of products and powers: the order of factors, what goes under the bar, roots and brackets."""

from __future__ import annotations

from functools import partial
from typing import Any

import sympy as sp

from symbayes.algebra.build import add, div, mul, neg, power
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, TWO
from symbayes.algebra.matrices import Monomial, Quad, Total, is_entry, shape
from symbayes.algebra.nodes import BINDERS, Expr, Indicator, Name, Squared
from symbayes.algebra.trees import base_exponent, coefficient, factors, free, looks_negative, node, order, size, walk
from symbayes.render.boxes import Accent, Box, Fence, Fraction, Glyph, Root, Row, Scripts, height, width
from symbayes.render.glyphs import BESIDE, DOT, NEGATIVE, THIN, literal, row
from symbayes.render.pen import Pen, decimal, is_sum
from symbayes.steps.display import At, Limit, Slope, Term

Power = tuple[Expr, Expr]
_OPEN_ENDED = (sp.Sum, sp.Product, sp.Integral, sp.log, sp.sin, sp.cos, sp.tan)  # they reach to the right


def product(pen: Pen, e: Expr) -> Box:
    """A fraction, and after it the factors that read better on the line."""
    c, found = _powers(pen, e)
    found.sort(key=partial(_place, pen))
    sign = NEGATIVE if c.p < 0 else None
    after = [p for p in found if _is_loose(pen, p)]
    above = [(b, k) for b, k in found if (b, k) not in after and not looks_negative(k)]
    below = [(b, neg(k)) for b, k in found if (b, k) not in after and looks_negative(k)]
    if not below and c.q == 1:
        return row(sign, _side(pen, abs(c.p), [*above, *after], bool(sign)))
    if any(type(b) is sp.Sum for b, _ in below) and all(type(b) is sp.Sum for b, _ in after):
        return row(sign, _quotient(pen, abs(c), [*above, *after], below))
    if above and type(above[0][0]) is sp.binomial and not pen.flat:
        return row(sign, _side(pen, 1, above[:1]), THIN, product(pen, div(neg(e) if sign else e, power(*above[0]))))
    if (
        pen.flat
        or all(k is HALF for _, k in (*above, *after, *below))
        or (not above and abs(c.p) == 1 and _fit_above(pen, after))
    ):
        above, after = [*above, *after], []
    else:
        tall = [p for p in above if _is_tall(pen, p, bool(below)) or (type(p[0]) is sp.log and not below)]
        above, after = [p for p in above if p not in tall], [*tall, *after]
    return row(sign, _quotient(pen, abs(c), above, below), *([THIN, _side(pen, 1, after, True)] if after else []))


def _is_tall(pen: Pen, p: Power, slashed: bool) -> bool:
    """A short sum may stay above a bar, with slashes for its own fractions."""
    if slashed and p[0].is_Add and p[1] is ONE and size(p[0]) < 6 + 3 * p[0].has(sp.Sum):
        return width(pen.small(p[0])) > 10
    return height(_side(pen, 1, [p])) > 1


def _fit_above(pen: Pen, powers: list[Power]) -> bool:
    """Whether these loose factors may take the place of a numerator of 1."""
    awkward = any(looks_negative(k) or type(b) in (Indicator, Quad) or shape(b) for b, k in powers)
    return 0 < len(powers) < 4 and not awkward and height(_side(pen, 1, powers, True)) == 1


def _quotient(pen: Pen, c: Expr, above: list[Power], below: list[Power]) -> Box:
    if c == 1 and above and not pen.flat and all(k is HALF for _, k in (*above, *below)):
        return Root(Fraction(*[_side(pen, 1, [(b, ONE) for b, _ in side]) for side in (above, below)]))
    with pen.slashed(any(base.is_Add and any(map(_divides, base.args)) for base, _ in (*above, *below))):
        sides = _side(pen, c.p, above), _side(pen, c.q, below)
    return pen.fraction(*sides)


def _divides(e: Expr) -> bool:
    return coefficient(e)[0].q > 1 or any(looks_negative(base_exponent(f)[1]) for f in factors(e))


def _is_square(pen: Pen, e: Expr) -> bool:
    """A symbol or name that is printed as a square, such as σ², and whose root is written σ."""
    look = pen(e) if isinstance(e, (Name, Squared)) and e not in pen.figures else None
    above = look.above if isinstance(look, Scripts) else None
    return literal("2") in (above.items if isinstance(above, Row) else [above])


def in_order(pen: Pen, parts: tuple[Expr, ...]) -> Box:
    found: list[Box] = []
    sign = False
    for k, part in enumerate(parts):
        if k == 0 and looks_negative(part):
            sign, part = True, neg(part)
            if part is ONE:
                continue
        box = pen(part)
        reaches = _reaches(part) and k + 1 < len(parts)
        box = Fence(box) if is_sum(box) or reaches or (found and _first(box) is NEGATIVE) else box
        quiet = isinstance(part, (Term, Indicator, Slope, At, *BINDERS)) or (k and isinstance(parts[k - 1], Term))
        bracketed = len(factors(part)) == 1 and (part.is_Function or part.is_Add)
        short = (
            k
            and size(part) < 3
            and (size(parts[k - 1]) < 3 or parts[k - 1].is_Add)
            and not (pen.figures or part.is_Number)
        )
        quiet = (
            quiet
            or (bracketed or short and isinstance(_first(box), (Glyph, Accent)))
            and not isinstance(_first(box), Fraction)
        )
        found += [THIN if quiet and not _starts_with_digit(box) else DOT, box] if found else [box]
    return row(NEGATIVE if sign else None, *found)


def _powers(pen: Pen, e: Expr) -> tuple[Expr, list[Power]]:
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
        elif base.is_Add and k.is_Integer and (looks_negative(base) or (k.is_even and _reads_backwards(pen, base))):
            c, found[position] = c * (-1) ** k, (neg(base), k)
    if of_pi is not None and not of_pi.is_Number:
        shared = [
            (b, k)
            for b, k in found
            if not b.is_Add and (k == of_pi or (k == mul(TWO, of_pi) and b.is_Symbol and pen.rank(b) != 3))
        ]
        if len(shared) > 1:
            base = mul(*[b if k == of_pi else node(sp.Pow, b, TWO) for b, k in shared])
            found = [(base, of_pi), *[p for p in found if p not in shared]]
    return c, found


def _reads_backwards(pen: Pen, base: Expr) -> bool:
    """(x̄ - μ)² reads better as (μ - x̄)², but (x - μ)² stays."""
    negative = [t for t in base.args if looks_negative(t)]
    positive = [t for t in base.args if t not in negative]
    if any(pen.rank(t) == 3 and t.is_Atom for t in positive):
        return False
    if any(pen.rank(t) == 3 and neg(t).is_Atom for t in negative):
        return True
    return (
        len(negative) == 1
        and any(map(free, positive))
        and pen.rank(negative[0]) > max(map(pen.rank, positive))
        and size(negative[0]) == 1
    )


def _place(pen: Pen, p: Power) -> tuple[Any, ...]:
    base, k = p
    kind = (
        9 if isinstance(base, (*BINDERS, Indicator, Monomial)) or shape(base) else 8 if type(base) is sp.exp else 7 if type(base) in _OPEN_ENDED
        else 0 if type(base) is sp.binomial else 6 if base.is_Function and pen.rank(base) == 4
        else 5 if _is_loose(pen, p) else 4 if base.is_Function else 3 if not k.is_Number else 2 if base.is_Add and (k is not ONE or pen.rank(base) > 1) else 1
    )  # fmt: skip
    return (
        kind,
        pen.rank(base),
        base.is_Add,
        base not in pen.counts,
        size(base),
        first_name(base),
        abs(base.args[0]) if base.is_Add and base.args[0].is_Rational else 0,
        order(base),
    )


def _is_loose(pen: Pen, p: Power) -> bool:
    """The part of a density that is written after its constant."""
    base, k = p
    base = (
        neg(base.args[1]) if base.is_Add and len(base.args) == 2 and base.args[0] is ONE and size(base) == 2 else base
    )
    if type(base) is sp.exp or shape(base) or (isinstance(base, (*BINDERS, Indicator, Monomial, Quad)) and k is ONE):
        return True
    return not k.is_Number and (
        pen.rank(base) == 4
        or base.is_Mul
        or (pen.rank(base) == 3 and not (base.is_Add and pen.unknowns) and not base.is_Function)
    )


def _side(pen: Pen, number: int, powers: list[Power], fenced: bool = False) -> Box:
    """Factors side by side; square roots share one sign."""
    rooted = [b for b, k in powers if k is HALF]
    if all(_is_square(pen, b) for b in rooted):
        rooted = []
    rest = [p for p in powers if p[0] not in rooted]
    alone = not fenced and number == 1 and len(powers) == 1
    boxes: list[Box] = [decimal(sp.Integer(number))] if number != 1 or not powers else []
    early = sum(_place(pen, p)[0] < 4 for p in rest)
    for position, (base, k) in enumerate([*rest[:early], *([(None, HALF)] if rooted else []), *rest[early:]], 1):
        if base is None:
            with pen.slashed(any(map(has_bar, rooted)) and not any(b.is_Add for b in rooted)):
                boxes.append(Root(_side(pen, 1, [(b, ONE) for b in rooted])))
            continue
        box = raised(pen, base, k)
        reaches = k is ONE and _reaches(base) and position < len(rest) + bool(rooted)
        boxes.append(Fence(box) if (is_sum(box) or _first(box) is NEGATIVE) and not alone or reaches else box)
    found = boxes[:1]
    for before, box in zip(boxes, boxes[1:]):
        found += [_between(before, box), box]
    return row(*found)


def raised(pen: Pen, base: Expr, k: Expr) -> Box:
    if _is_square(pen, base) and k.is_Rational and k.q <= 2:
        look = pen(base)
        if isinstance(look, Scripts):
            marks = [g for g in (look.above.items if isinstance(look.above, Row) else ()) if g != literal("2")]
            above = row(*marks, pen.small(2 * k) if k is not HALF else None) if marks or k is not HALF else None
            return Scripts(look.base, look.below, above) if look.below or above else look.base
    box = pen(base)
    if k is ONE:
        return box
    simple = (
        (base.is_Atom or is_entry(base))
        and not (base.is_Rational and (base.q > 1 or base.p < 0))
        and not isinstance(box, Row)
    )
    if type(base) in (sp.sin, sp.cos, sp.tan) and isinstance(box, Row) and not looks_negative(k):
        return row(Scripts(box.items[0], None, pen.small(k)), *box.items[1:])
    if isinstance(box, Scripts) and box.above is None and simple:
        return Scripts(box.base, box.below, pen.small(k))
    closed = isinstance(box, Fence) or (
        isinstance(box, Row)
        and isinstance(box.items[-1], Fence)
        and type(base) not in (*_OPEN_ENDED, sp.exp)
        and (base.is_Function or isinstance(base, Term))
    )
    return Scripts(box if closed or (simple and not isinstance(box, Scripts)) else Fence(box), None, pen.small(k))


def first_name(e: Expr) -> str:
    return next((str(part) for part in walk(e) if isinstance(part, Name) or part.is_Symbol or part.is_Indexed), "")


def has_bar(e: Expr) -> bool:
    return any(looks_negative(base_exponent(f)[1]) or f.is_Function for f in factors(e))


def _reaches(e: Expr) -> bool:
    """Whether what follows would be read as part of it."""
    operators = (sp.Sum, sp.Product, Limit, Monomial, Total)
    return any(isinstance(f, operators) or (type(f) in _OPEN_ENDED[3:] and f.args[0].is_Atom) for f in factors(e))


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
