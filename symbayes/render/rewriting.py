"""Formulas that a page shows in another form than the algebra has them."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import call, div, mul, neg
from symbayes.algebra.constants import ONE
from symbayes.algebra.nodes import Expr, Holds, Indicator, Kind, Name
from symbayes.algebra.pieces import negated
from symbayes.algebra.plates import Plate
from symbayes.algebra.relations import NULL, Relation, holds, relations_of
from symbayes.algebra.substitute import swap
from symbayes.algebra.trees import base_exponent, factors, looks_negative, node
from symbayes.render.pen import Pen


def as_shown(pen: Pen, e: Expr) -> Expr:
    """Only the outermost node is rewritten."""
    if e in pen.shown_as:
        return pen.shown_as[e]
    if type(e) is sp.Sum and looks_negative(e.args[0]):
        return neg(node(sp.Sum, neg(e.args[0]), e.args[1]))
    if e.is_Mul or e.is_Pow:
        sums = {
            base: pen.shown_as[base]
            for base, _ in map(base_exponent, factors(e))
            if base in pen.shown_as and isinstance(base, Name)
        }
        e = swap(e, sums) if sums and not pen.figures else e
    return _with_conditions(_with_totals(e, pen.notation.style.sums) if pen.notation.style.sums else e)


def _with_totals(e: Expr, how: str) -> Expr:
    """A product in which a sample's total is written as a "sum" or by its "mean"."""
    for name in (f for f in factors(e) if type(f) is Name and f.kind is Kind.STATISTIC):
        total = next((f for f in factors(name.value) if type(f) is sp.Sum and f.args[0].is_Indexed), None)
        if total is None:
            continue
        count = Plate(*total.args[1]).count
        if how == "sum" and (name.value == total or count in factors(e)):
            return mul(div(e, name), name.value)
        if how == "mean" and name.value == total:
            return mul(div(e, name), count, Name(f"{total.args[0].base}_bar", div(total, count), Kind.STATISTIC))
    return e


def _with_conditions(e: Expr) -> Expr:
    """Two indicators that make an equation are one, and so is 1 minus an indicator."""
    for g in (f.args[0] for f in (e.args if e.is_Mul else ()) if type(f) is Indicator):
        if (other := call(Indicator, neg(g))) in e.args:
            return mul(holds([Relation(g, NULL)]), *[f for f in e.args if f not in (other, call(Indicator, g))])
    if e.is_Add and e.args[0] is ONE and len(e.args) == 2 and e.has(Indicator):
        switch = _with_conditions(neg(e.args[1]))
        if type(switch) is Indicator:
            return holds([Relation(neg(switch.args[0]))])
        if type(switch) is Holds and len(found := relations_of(switch)) == 1:
            return holds([negated(found[0])])
    return e
