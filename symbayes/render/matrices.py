"""The look of matrices. A product or sum over a vector's entries is written with an index j."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra import matrices as m
from symbayes.algebra.constants import ONE
from symbayes.algebra.multilinear import blocks_in, opened_form
from symbayes.algebra.nodes import Expr
from symbayes.algebra.substitute import put, subs, swap
from symbayes.algebra.trees import node, walk
from symbayes.render.boxes import Box, Fence, Glyph, Row, Scripts, Table
from symbayes.render.glyphs import (
    BESIDE,
    BIG,
    BOLD_ONE,
    DOTS,
    NEGATIVE,
    SPACE,
    THIN,
    joined,
    literal,
    row,
    scripted,
    word,
)
from symbayes.render.notation import letter
from symbayes.render.pen import Pen
from symbayes.render.rewriting import as_shown

_TRANSPOSED = Glyph(r"\top ", "T", 0.78)


_NABLA = Glyph(r"\nabla ", "∇", 0.83)


def _factor(pen: Pen, e: Expr) -> Box:
    return Fence(pen(e)) if e.is_Add or e.is_Mul else pen(e)


def _raised(pen: Pen, e: Expr, mark: Box) -> Box:
    box = pen(e)
    if isinstance(box, Scripts) and box.above is None:
        return Scripts(box.base, box.below, mark)
    return Scripts(Fence(box) if isinstance(box, (Row, Scripts)) else box, None, mark)


def _part(pen: Pen, above: Expr | None, e: Expr, beside: Expr | None) -> Box:
    """A component or a block, by the places that pick its rows and its columns."""
    if not (above or beside):
        return _factor(pen, e)
    if m.rows(e) is ONE and not above:
        return _raised(
            pen, m.dot(m.transpose(beside) if type(beside) is m.OneHot else beside, m.transpose(e)), _TRANSPOSED
        )
    places = [
        joined(
            (Fence(pen.small(a)) if a.is_Add and len(p.args) > 2 else pen.small(a) for a in p.args[:-1]),
            Glyph("{:}", ":", 0.28),
        )
        if p
        else Glyph(r"\cdot ", "·", 0.28)
        for p in (above, beside)[: 1 + (m.columns(e) is not ONE)]
    ]
    short = all(p and type(p) is m.OneHot and len(str(p.args[0])) == 1 for p in (above, beside))
    box = pen(e)
    return scripted(
        box if e.is_Atom or e.is_Indexed else Fence(box, "[", "]"), joined(places, BESIDE if short else literal(","))
    )


def _index(pen: Pen) -> Box:
    return next((box for box in map(letter, "jlcr") if box not in pen.notation.taken), letter("j"))


def _entries(pen: Pen, e: Expr) -> Box:
    was, pen.entry = pen.entry, _index(pen)
    try:
        return pen.small(swap(e, {part: ONE for part in walk(e) if type(part) is m.Ones}))
    finally:
        pen.entry = was


def _over_entries(pen: Pen, operator: str, v: Expr) -> Box:
    return Scripts(BIG[operator], row(_index(pen), literal("="), literal("1")), pen.small(m.rows(v)))


def log_of_powers(pen: Pen, e: Expr) -> Box:
    """The logarithm of a `Monomial`, as a sum."""
    base, power = (Fence(_entries(pen, a)) if a.is_Add else _entries(pen, a) for a in e.args)
    return row(_over_entries(pen, "sum", e.args[0]), SPACE, power, THIN, word("log"), Glyph(" ", " ", 0.17), base)


def matrix_box(pen: Pen, e: Expr) -> Box:
    kind, args = type(e), e.args
    if kind is m.Dot:
        return joined([_part(pen, *block) for block in blocks_in(args)], BESIDE)
    if kind is m.Sole or kind is m.Quad and type(args[0]) is m.OneHot:
        return pen(m.dot(*opened_form(e)))
    if kind is m.Listed:
        f, (k, lo, hi) = args
        if pen.entry:
            return pen(subs(f, {k: sp.Symbol(pen.entry.text)}) if isinstance(pen.entry, Glyph) else f)
        return Fence(joined([pen(put(f, {k: lo})), DOTS, pen(put(f, {k: hi}))]))
    if kind is m.Zeros:
        return literal("0")
    if kind is m.Pick:
        return _part(pen, e, node(m.Eye, args[2]), None)
    if kind in (m.Diag, m.Vec):
        return row(word("diag" if kind is m.Diag else "vec"), Fence(pen(args[0])))
    if kind is m.Kron:
        return Fence(joined([_factor(pen, a) for a in args], Glyph(r" \otimes ", " ⊗ ", 1.23)))
    if kind is m.Blocks:
        return Table(tuple(tuple(map(pen, line)) for line in args))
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
    if kind in (m.Gradient, m.Hessian):
        return row(Scripts(_NABLA, pen(args[1]), literal("2") if kind is m.Hessian else None), THIN, pen(args[0]))
    if kind is m.Quad:
        middle = [] if type(args[1]) is m.Eye else [_factor(pen, args[1])]
        return joined([_raised(pen, args[0], _TRANSPOSED), *middle, _factor(pen, args[0])], BESIDE)
    if kind is m.Trace:
        return row(word("tr"), Fence(pen(m.dot(*args)) if type(args[1]) is not m.Eye else pen(args[0])))
    if kind is m.Det:
        return Fence(pen(args[0]), "|", "|")
    if kind is m.MultiGamma:
        return row(Scripts(letter("Gamma"), pen.small(args[1])), Fence(pen(args[0])))
    if kind is m.MultiBeta:
        return row(letter("B"), Fence(pen(args[0])))
    if kind is m.Least:
        return row(Scripts(word("min"), _index(pen)), Fence(_entries(pen, args[0])))
    each = _entries(pen, args[0])
    over = _over_entries(pen, "sum" if kind is m.Total else "product", args[0])
    if kind is m.Total:
        return row(over, SPACE, Fence(each) if args[0].is_Add else each)
    if kind is m.Arrangements:
        return pen.fraction(
            pen(node(sp.factorial, as_shown(pen, m.entry_sum(args[0])))), row(over, SPACE, each, literal("!"))
        )
    power = _entries(pen, args[1])
    if isinstance(each, Scripts) and not each.above:
        return row(over, SPACE, Scripts(each.base, each.below, power))
    return row(over, SPACE, Scripts(Fence(each), None, power))
