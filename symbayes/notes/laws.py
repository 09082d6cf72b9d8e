"""A mean, a variance or a probability under a distribution that the text states, written out as a sum or an integral."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from symbayes.notes.letters import CHANCES, MOMENTS, halves, head_of, is_capital, letters_in
from symbayes.notes.meaning import DENSITIES
from symbayes.syntax.tex import TexToken, text_of
from symbayes.syntax.tree import Node, bare, number, spelled, subtrees

_ZERO, _ONE, _TWO, _ALL = number("0"), number("1"), number("2"), Node("infinity")


def law_key(side: Sequence[TexToken]) -> str:
    """`X`, `X_i` or `X|theta`."""
    return re.sub(r"[\\{} ]", "", text_of(list(side)).replace(r"\mid", "|"))


def is_family(tree: Node) -> bool:
    """`Gamma(a, b)`, with no variable."""
    if tree.kind != "call" or not tree.args[2:] or tree.args[1].text.strip(",") or tree.args[0].args[1].kind != "none":
        return False
    return (
        head_of(tree).lower() in DENSITIES
        and head_of(tree) not in ("n", "exp")
        and (head_of(tree), len(tree.args)) != ("Gamma", 3)
    )


def density_at(family: Node, x: Node) -> Node:
    found = family._replace(args=(family.args[0], Node("marks", (), ";" + family.args[1].text), x, *family.args[2:]))
    return found._replace(text=spelled(found))


def _support(family: Node) -> tuple[Node, Node, bool]:
    """Its ends, and whether it is of whole numbers."""
    name, first = head_of(family).lower(), family.args[2]
    if name.startswith("u"):
        return first, family.args[-1], False
    if name.startswith(("bin", "ber")):
        return _ZERO, first if name.startswith("bin") else _ONE, True
    if name.startswith("n"):
        return Node("minus", (_ALL,)), _ALL, False
    return _ZERO, _ONE if name.startswith("be") else _ALL, name.startswith("po")


def by_its_law(call: Node, law_of: Callable[[str], Node | None]) -> Node | None:
    """None unless it is an operator on one random variable whose family is known."""
    if call.kind != "call" or head_of(call) not in (*MOMENTS, *CHANCES) or call.args[0].args[1].kind != "none":
        return None
    own, given, _ = halves(call)
    suffix = "|" * bool(given) + ",".join(spelled(a) for a in given)
    letters = dict.fromkeys(x for a in own for x in letters_in(a))
    random = [x for x in letters if is_capital(x.text) or law_of(x.text + suffix)]
    if len(own) != 1 or len(random) != 1 or any(part.kind in ("call", "sum", "label") for part in subtrees(own[0])):
        return None
    (x,), (body,) = random, own
    if (family := law_of(x.text + suffix)) is None or not is_family(family):
        return None
    if any(is_capital(p.text) or law_of(p.text) for a in family.args[2:] for p in letters_in(a)) and not given:
        return None  # a parameter is random too
    lo, hi, is_whole = _support(family)

    def mean(g: Node) -> Node:
        term = Node("multiply", (g, density_at(family, x)))
        return Node("sum", (term, lo, hi), x.text) if is_whole else Node("integral", (term, x, lo, hi))

    if head_of(call) in CHANCES:
        sides = [bare(side.args[0]) for side in body.args] if body.kind == "indicator" else []
        if len(sides) == 2 and body.args[1].text == "=":
            return density_at(family, sides[1]) if is_whole and sides[0] == x else None
        return mean(body) if sides else None
    variance = Node("add", (mean(Node("power", (body, _TWO))), Node("minus", (Node("power", (mean(body), _TWO)),))))
    deviation = Node("power", (variance, Node("divide", (_ONE, _TWO))))
    return {"mean": mean(body), "variance": variance, "deviation": deviation}.get(MOMENTS[head_of(call)])
