"""A decimal stands for every number that rounds to it."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from symbayes.algebra.nodes import Expr
from symbayes.numeric.precise import Precise
from symbayes.numeric.scope import Unevaluable
from symbayes.syntax.tree import Node, bare, subtrees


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


def has_decimals(tree: Node) -> bool:
    return any(part.kind == "percent" or (part.kind == "number" and "." in part.text) for part in subtrees(tree))


def within_rounding(trees: Sequence[Node], sides: Sequence[Expr], per_cent: bool) -> bool:
    """Whether two numbers differ by no more than the rounding of their decimals could explain."""
    try:
        left, right = map(Precise({}).value, sides)
    except Unevaluable:
        return False
    decimals = [
        p.text for tree in trees if not last_place(tree) for p in subtrees(tree) if p.kind == "number" and "." in p.text
    ]
    inherited = sum(0.5 / int(d.replace(".", "")) for d in decimals if len(d.replace(".", "").lstrip("0")) > 1)
    to_a_whole = any(side.is_Integer and abs(side) > 20 for side in sides) and not all(
        side.is_Integer for side in sides
    )
    unit = float(max(map(last_place, trees))) or 0.5 * to_a_whole
    if abs(left - right) <= 1.5 * unit + 2 * inherited * abs(right):
        return True
    return per_cent and bool(left and abs(right / left - 100) < 2 or right and abs(left / right - 100) < 2)
