"""Small slips of the pen. If undoing one makes a failing relation true, it was meant as an identity."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import StrEnum, auto
from typing import NamedTuple

from symbayes.notes.letters import LETTERS, letters_in
from symbayes.syntax.tree import BINDING, Node, bare, number, spelled, subtrees, symbol

_ONE, _TWO = number("1"), number("2")


class Kind(StrEnum):
    SIGN = auto()
    FACTOR = auto()
    NUMBER = auto()
    POWER = auto()
    ORDER = auto()
    LETTER = auto()
    TERM = auto()


class Repair(NamedTuple):
    """The two sides, with `new` in place of `old` in one of them."""

    kind: Kind
    old: Node
    new: Node
    sides: tuple[Node, Node]

    def __str__(self) -> str:
        old, new = (spelled(bare(part)) for part in (self.old, self.new))
        if len(old) > 70:
            return f"it would hold with another {self.kind} in `{old[:40]} ...`"
        return f"it would hold with `{new}` in place of `{old}`"


def _scaled(tree: Node) -> Iterator[tuple[Kind, Node]]:
    yield Kind.SIGN, tree.args[0] if tree.kind == "minus" else Node("minus", (tree,))
    yield from ((Kind.FACTOR, changed) for changed in (Node("multiply", (_TWO, tree)), Node("divide", (tree, _TWO))))


def _changes(tree: Node, letters: list[Node]) -> Iterator[tuple[Kind, Node]]:
    kind, args = tree.kind, tree.args
    if kind in LETTERS:
        yield from ((Kind.LETTER, other) for other in letters if other.kind in LETTERS and other != tree)
    if kind == "call" and args[2:]:
        heads = (other for other in letters if other.kind == "head" and other != args[0])
        yield from ((Kind.LETTER, tree._replace(args=(head, *args[1:]), text="")) for head in heads)
    if kind == "number" and tree.text.isdigit():
        others = (int(tree.text) + 1, int(tree.text) - 1, 2 * int(tree.text))
        yield from ((Kind.NUMBER, number(str(k))) for k in others if k > 0)
    if kind in (*LETTERS, "group", "divide", "function", "call"):
        yield Kind.POWER, Node("power", (tree, _TWO))
    if kind in ("minus", "power", "function", "transpose"):
        yield {"minus": Kind.SIGN, "power": Kind.POWER}.get(kind, Kind.TERM), args[0]
    if kind in ("divide", "multiply") or tree.text == "binomial":
        yield Kind.ORDER, tree._replace(args=args[::-1])
    if kind == "add":
        yield Kind.TERM, Node("multiply", args)
    for k, part in enumerate(args if kind in ("add", "multiply") else ()):
        is_number = all(x.kind in ("number", "minus", "divide", "group") for x in subtrees(part))
        if is_number or len(list(letters_in(part))) < 2:
            yield (
                Kind.TERM if not is_number else Kind.NUMBER if kind == "add" else Kind.FACTOR,
                tree._replace(args=(*args[:k], *args[k + 1 :])),
            )
        for how, scaled in _scaled(part) if kind == "add" else ():
            yield how, tree._replace(args=(*args[:k], scaled, *args[k + 1 :]))
    if kind in ("power", "function", "divide") and args:
        for how, scaled in _scaled(args[-1]):
            if scaled != Node("divide", (_TWO, _TWO)):
                yield (
                    Kind.POWER if kind == "power" and how is Kind.FACTOR else how,
                    tree._replace(args=(*args[:-1], scaled)),
                )
    if kind == "power" and args[1] == _TWO:
        yield Kind.POWER, tree._replace(args=(args[0], Node("divide", (_ONE, _TWO))))
    for one in (_ONE, Node("minus", (_ONE,))) if kind == "power" else ():
        yield Kind.POWER, tree._replace(args=(args[0], Node("add", (args[1], one))))


def _within(
    tree: Node, letters: list[Node], enters: Callable[[Node, int], bool]
) -> Iterator[tuple[Kind, Node, Node, Node]]:
    """The kind of change, the part before and after it, and the whole."""
    yield from ((kind, tree, new, new) for kind, new in _changes(tree, letters))
    for k, part in enumerate(() if tree.kind == "member" else tree.args):
        if part.kind not in ("head", "marks") and enters(tree, k):
            for kind, old, new, whole in _within(part, letters, enters):
                kind = Kind.POWER if tree.kind == "power" and k and kind in (Kind.FACTOR, Kind.NUMBER) else kind
                whole = tree._replace(args=(*tree.args[:k], whole, *tree.args[k + 1 :]))
                yield kind, old, new, whole._replace(text=spelled(whole)) if tree.kind == "call" else whole


def repairs(left: Node, right: Node, enters: Callable[[Node, int], bool] = lambda *_: True) -> Iterator[Repair]:
    """Each small change to either side, the telling ones first. `enters` says whether a node's kth part may change."""
    later = list[Repair]()
    for repair in _repairs(left, right, enters):
        if repair.kind in (Kind.LETTER, Kind.TERM):
            later.append(repair)
        else:
            yield repair
    yield from later


def _repairs(left: Node, right: Node, enters: Callable[[Node, int], bool]) -> Iterator[Repair]:
    heads = [part for side in (left, right) for part in subtrees(side) if part.kind == "head"]
    indices = [symbol(part.text) for side in (left, right) for part in subtrees(side) if part.kind in BINDING]
    letters = list(dict.fromkeys([*letters_in(left), *letters_in(right), *heads, *indices]))
    yield from (Repair(kind, right, new, (left, new)) for kind, new in _scaled(right))
    yield from (Repair(kind, old, new, (left, whole)) for kind, old, new, whole in _within(right, letters, enters))
    yield from (Repair(kind, old, new, (whole, right)) for kind, old, new, whole in _within(left, letters, enters))
