"""Conclusions that follow from the statement before them: a root of an equation, and the family of a kernel."""

from __future__ import annotations

import re
from dataclasses import replace

from symbayes.notes.abstract import Abstract
from symbayes.notes.context import Statement
from symbayes.notes.laws import is_family, law_key
from symbayes.notes.letters import LETTERS, letters_in, names_in
from symbayes.notes.link import Claimed
from symbayes.notes.slips import Kind, repairs
from symbayes.numeric.verdict import HOLDS, Verdict
from symbayes.syntax.chains import RelationChain
from symbayes.syntax.tree import Node, renamed, subtrees, symbol

_CONCLUDING = re.compile(
    r"(?i)\b(so|thus|hence|then|therefore|gives?|giving|yields?|solv\w+|get|obtain|implies|i\.e)\b|\bthat\W*$"
)


def _before(link: Claimed) -> Statement | None:
    """The statement that this one is drawn from."""
    own = link.statement
    last = link.context.statements[own.place - 1] if own.place else None
    if last is None or last.place in link.context.bugs:
        return None
    if last.formula is own.formula:
        return last
    is_next = link.context.position[id(own.formula)] - link.context.position[id(last.formula)] < 4
    return last if is_next and len(own.formula.before) < 160 and last.formula.section == own.formula.section else None


def kernel_link(link: Claimed) -> Claimed | None:
    """For `θ | y ∼ Beta(a, b)` after a chain of kernels of p(θ | y): the link from the last kernel to that family."""
    last, chain = _before(link), link.statement.chain
    family = link.context.first_reading(chain.sides[1])
    if link.k or not (last and family and is_family(family)) or r"\propto" not in [s.text for s in last.chain.signs]:
        return None
    if law_key(last.chain.sides[0]).partition("(")[2].removesuffix(")") != law_key(chain.sides[0]):
        return None
    signs = [chain.signs[0]._replace(text=r"\propto")] * 2
    sides = [last.chain.sides[0], last.chain.sides[-1], chain.sides[1]]
    return Claimed(link.context, replace(link.statement, chain=RelationChain(sides, signs)), 1)


def _is_plain(tree: Node | None) -> bool:
    return tree is not None and not any(part.kind in ("call", "derivative", "integral") for part in subtrees(tree))


def as_a_root(link: Claimed) -> Verdict | None:
    """For `t = ...` just after an equation in t and the same other letters."""
    last, own, read = _before(link), link.statement, link.context.first_reading
    if last is None or {s.text for s in (*last.chain.signs, *own.chain.signs)} != {"="}:
        return None
    name, *values = map(read, own.chain.sides)
    ends = [tree for tree in map(read, last.chain.sides) if tree and _is_plain(tree)][-2:]
    first = next((k for k, tree in enumerate(values) if _is_plain(tree)), None)
    if not name or name.kind not in LETTERS or first != link.k or len(ends) < 2 or not (value := values[link.k]):
        return None
    t = next((text for text in (name.text, name.text.replace("_hat", "")) if text in names_in(*ends)), None)
    hats = {x.text: symbol(x.text.replace("_hat", "")) for x in letters_in(value) if x.text not in names_in(*ends)}
    # Estimates are related in the same way as what they estimate.
    value = renamed(value, {text: plain for text, plain in hats.items() if plain.text != text})
    is_drawn = (
        last.formula is own.formula
        and own.formula.display
        or any(map(_CONCLUDING.search, (own.formula.before, last.formula.after)))
    )
    if t is None or not is_drawn or any(end.text == t for end in ends) or names_in(*ends) - {t} != names_in(value):
        return None

    def equation(root: Node) -> Abstract:
        return Abstract((renamed(ends[0], {t: root}), renamed(ends[1], {t: root})))

    def solves(root: Node) -> bool | None:
        return (trial := equation(root)).tried(trial.premises[0])

    if solves(value):
        if value.kind == "minus" and any(
            s.name == t for stated in link.facts[:6] for s in stated.ranged if s.is_Symbol
        ):
            return None  # it may be the root that the stated range rules out
        return HOLDS if solves(Node("add", (value, value, Node("number", (), "1")))) is False else None
    changes = (r for r in repairs(name, value) if r.sides[0] is name and r.kind not in (Kind.LETTER, Kind.TERM))
    repair = next((r for r in changes if names_in(value) and solves(r.sides[1])), None)
    if repair is None or solves(value) is None:
        return repair and Verdict("wrong", f"the equation before it has no real value there; {repair}", {})
    return equation(value).counterexample(f"these are the sides of the equation before it; {repair}")
