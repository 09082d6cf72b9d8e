"""A decimal stands for every number that rounds to it."""

from __future__ import annotations

from fractions import Fraction

from symbayes.algebra.nodes import Expr
from symbayes.numeric.precise import Precise
from symbayes.syntax.tree import Node, bare


def last_place(tree: Node) -> Fraction:
    """One unit in the last place of a side that is just a rounded number; else 0."""
    tree = bare(tree)
    if tree.kind in ("minus", "percent"):
        inner = last_place(tree.args[0])
        return inner if tree.kind == "minus" else (inner or Fraction(1)) / 100
    if (
        tree.kind == "multiply"
        and len(tree.args) == 2
        and tree.args[1].kind == "power"
        and tree.args[1].args[0].text == "10"
        and tree.args[0].kind == "number"
    ):
        k = tree.args[1].args[1]
        k = (
            -int(k.args[0].text)
            if k.kind == "minus" and k.args[0].text.isdigit()
            else int(k.text)
            if k.text.isdigit()
            else 0
        )
        return (last_place(tree.args[0]) or Fraction(1)) * Fraction(10) ** max(-300, min(k, 300))
    return (
        Fraction(1, 10 ** len(tree.text.partition(".")[2]))
        if tree.kind == "number" and "." in tree.text
        else Fraction(0)
    )


def rounds_to(a: Expr, b: Expr, unit: Fraction) -> bool:
    """Whether two numbers are at most half a unit apart. Raises `Unevaluable`."""
    scope = Precise({}, 450)
    return bool(abs(scope.value(a) - scope.value(b)) <= scope.number(unit) * 0.500000001)
