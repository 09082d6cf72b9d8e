"""The look of matrices. A product or sum over a vector's entries is written with an index j."""

from __future__ import annotations

from symbayes.algebra import matrices as m
from symbayes.algebra.constants import ONE
from symbayes.algebra.nodes import Expr
from symbayes.algebra.substitute import swap
from symbayes.algebra.trees import walk
from symbayes.render.boxes import Box, Fence, Glyph, Row, Scripts, Table
from symbayes.render.glyphs import BESIDE, BIG, BOLD_ONE, NEGATIVE, SPACE, joined, literal, row, word
from symbayes.render.notation import letter
from symbayes.render.pen import Pen

_TRANSPOSED = Glyph(r"\top ", "T", 0.78)


def _factor(pen: Pen, e: Expr) -> Box:
    return Fence(pen(e)) if e.is_Add or e.is_Mul else pen(e)


def _raised(pen: Pen, e: Expr, mark: Box) -> Box:
    box = pen(e)
    if isinstance(box, Scripts) and box.above is None:
        return Scripts(box.base, box.below, mark)
    return Scripts(Fence(box) if isinstance(box, (Row, Scripts)) else box, None, mark)


def _index(pen: Pen) -> Box:
    return next((box for box in map(letter, "jlcr") if box not in pen.notation.taken), letter("j"))


def _entries(pen: Pen, e: Expr) -> Box:
    was, pen.entry = pen.entry, _index(pen)
    try:
        return pen.small(swap(e, {part: ONE for part in walk(e) if type(part) is m.Ones}))
    finally:
        pen.entry = was


def matrix_box(pen: Pen, e: Expr) -> Box:
    kind, args = type(e), e.args
    if kind is m.Dot:
        return joined([_factor(pen, a) for a in args], BESIDE)
    if kind in (m.Flip, m.Inverse):
        return _raised(pen, args[0], _TRANSPOSED if kind is m.Flip else row(NEGATIVE, literal("1")))
    if kind in (m.Eye, m.Ones):
        return letter("I") if kind is m.Eye else BOLD_ONE
    if kind is m.OneHot:
        if not pen.entry:
            return Scripts(letter("e"), pen.small(args[0]))
        return row(BOLD_ONE, Fence(row(pen(args[0]), literal("="), _index(pen)), "{", "}"))
    if kind is m.Entries:
        cells = tuple(tuple(map(pen, line)) for line in args)
        table = Table(cells) if len(args[0]) > 1 else Fence(joined(line[0] for line in cells))
        return Scripts(table, pen.entry) if pen.entry else table
    if kind is m.Hessian:
        return row(Scripts(Glyph(r"\nabla ", "∇", 0.83), None, literal("2")), pen(args[0]))
    if kind is m.Quad:
        middle = [] if type(args[1]) is m.Eye else [_factor(pen, args[1])]
        return joined([_raised(pen, args[0], _TRANSPOSED), *middle, _factor(pen, args[0])], BESIDE)
    if kind is m.Trace:
        return row(word("tr"), Fence(joined([_factor(pen, a) for a in args if type(a) is not m.Eye], BESIDE)))
    if kind is m.Det:
        return Fence(pen(args[0]), "|", "|")
    if kind is m.MultiGamma:
        return row(Scripts(letter("Gamma"), pen.small(args[1])), Fence(pen(args[0])))
    if kind is m.MultiBeta:
        return row(letter("B"), Fence(pen(args[0])))
    if kind is m.Least:
        return row(Scripts(word("min"), _index(pen)), Fence(_entries(pen, args[0])))
    each = _entries(pen, args[0])
    start = row(_index(pen), literal("="), literal("1"))
    over = Scripts(BIG["sum" if kind is m.Total else "product"], start, pen.small(m.rows(args[0])))
    if kind is m.Total:
        return row(over, SPACE, Fence(each) if args[0].is_Add else each)
    if kind is m.Arrangements:
        return pen.fraction(row(Fence(pen(m.entry_sum(args[0]))), literal("!")), row(over, SPACE, each, literal("!")))
    power = _entries(pen, args[1])
    if isinstance(each, Scripts) and not each.above:
        return row(over, SPACE, Scripts(each.base, each.below, power))
    return row(over, SPACE, Scripts(Fence(each), None, power))
