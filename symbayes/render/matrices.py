"""The look of matrices. A product or sum over a vector's entries is written with an index j."""

from __future__ import annotations

from typing import TYPE_CHECKING

from symbayes.algebra import matrices as m
from symbayes.algebra.build import ONE, replace, walk
from symbayes.algebra.nodes import Expr
from symbayes.render.boxes import (
    BESIDE,
    BIG,
    NEGATIVE,
    Box,
    Fence,
    Glyph,
    Row,
    Scripts,
    Table,
    joined,
    plain,
    row,
    word,
)
from symbayes.render.notation import letter

if TYPE_CHECKING:
    from symbayes.render.layout import Layout

_TRANSPOSED, _ONE, _J = Glyph(r"\top ", "T", 0.78), Glyph(r"\mathbf{1}", "𝟙", 0.58), letter("j")
_SPACE = Glyph(" ", " ", 0)


def _factor(layout: Layout, e: Expr) -> Box:
    return Fence(layout(e)) if e.is_Add or e.is_Mul else layout(e)


def _raised(layout: Layout, e: Expr, mark: Box) -> Box:
    box = layout(e)
    if isinstance(box, Scripts) and box.above is None:
        return Scripts(box.base, box.below, mark)
    return Scripts(Fence(box) if isinstance(box, (Row, Scripts)) else box, None, mark)


def _entries(layout: Layout, e: Expr) -> Box:
    was, layout.entry = layout.entry, _J
    try:
        return layout.small(replace(e, {part: ONE for part in walk(e) if type(part) is m.Ones}))
    finally:
        layout.entry = was


def lay_out(layout: Layout, e: Expr) -> Box:
    kind, args = type(e), e.args
    if kind is m.Dot:
        return joined([_factor(layout, a) for a in args], BESIDE)
    if kind in (m.Flip, m.Inverse):
        return _raised(layout, args[0], _TRANSPOSED if kind is m.Flip else row(NEGATIVE, plain("1")))
    if kind in (m.Eye, m.Ones):
        return letter("I") if kind is m.Eye else _ONE
    if kind is m.OneHot:
        return (
            row(_ONE, Fence(row(layout(args[0]), plain("="), _J), "{", "}"))
            if layout.entry
            else Scripts(letter("e"), layout.small(args[0]))
        )
    if kind is m.Entries:
        table = (
            Table(tuple(tuple(map(layout, cells)) for cells in args))
            if len(args[0]) > 1
            else Fence(joined(layout(cells[0]) for cells in args))
        )
        return Scripts(table, layout.entry) if layout.entry else table
    if kind is m.Hessian:
        return row(Scripts(Glyph(r"\nabla ", "∇", 0.83), None, plain("2")), layout(args[0]))
    if kind is m.Quad:
        middle = [] if type(args[1]) is m.Eye else [_factor(layout, args[1])]
        return joined([_raised(layout, args[0], _TRANSPOSED), *middle, _factor(layout, args[0])], BESIDE)
    if kind is m.Trace:
        return row(word("tr"), Fence(joined([_factor(layout, a) for a in args if type(a) is not m.Eye], BESIDE)))
    if kind is m.Det:
        return Fence(layout(args[0]), "|", "|")
    if kind is m.MultiGamma:
        return row(Scripts(letter("Gamma"), layout.small(args[1])), Fence(layout(args[0])))
    if kind is m.MultiBeta:
        return row(letter("B"), Fence(layout(args[0])))
    if kind is m.Least:
        return row(Scripts(word("min"), _J), Fence(_entries(layout, args[0])))
    each = _entries(layout, args[0])
    over = Scripts(
        BIG["sum" if kind is m.Total else "product"], row(_J, plain("="), plain("1")), layout.small(m.rows(args[0]))
    )
    if kind is m.Total:
        return row(over, _SPACE, Fence(each) if args[0].is_Add else each)
    if kind is m.Arrangements:
        return layout.fraction(row(Fence(layout(m.total(args[0]))), plain("!")), row(over, _SPACE, each, plain("!")))
    power = _entries(layout, args[1])
    return row(
        over,
        _SPACE,
        Scripts(each.base, each.below, power)
        if isinstance(each, Scripts) and not each.above
        else Scripts(Fence(each), None, power),
    )
