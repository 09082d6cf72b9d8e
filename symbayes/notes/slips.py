"""Small slips of the pen. If undoing one makes a failing relation true, it was meant as an identity."""

from __future__ import annotations

from collections.abc import Iterator

from symbayes.syntax.tree import Node, number, subtrees

_TWO = number("2")


def _changes(tree: Node, letters: list[Node]) -> Iterator[Node]:
    kind, args = tree.kind, tree.args
    if kind in ("symbol", "member"):
        yield from (other for other in letters if other != tree)
    if kind == "number" and tree.text.isdigit():
        yield from (number(str(k)) for k in (int(tree.text) + 1, int(tree.text) - 1, 2 * int(tree.text)) if k >= 0)
    if kind in ("symbol", "member", "group", "divide", "function", "call"):
        yield Node("power", (tree, _TWO))
    if kind in ("minus", "power", "function", "transpose"):
        yield args[0]
    if kind in ("divide", "multiply") or tree.text == "binomial":
        yield tree._replace(args=args[::-1])
    if kind == "add":
        yield Node("multiply", args)
    for k, part in enumerate(args if kind in ("add", "multiply") else ()):
        yield tree._replace(args=(*args[:k], *args[k + 1 :]))
        for scaled in _scaled(part) if kind == "add" else ():
            yield tree._replace(args=(*args[:k], scaled, *args[k + 1 :]))
    if kind in ("power", "function") and args:
        yield from (tree._replace(args=(*args[:-1], scaled)) for scaled in _scaled(args[-1]))
    if kind == "power":
        yield from (
            tree._replace(args=(args[0], Node("add", (args[1], one))))
            for one in (number("1"), Node("minus", (number("1"),)))
        )


def _scaled(tree: Node) -> Iterator[Node]:
    yield from (Node("minus", (tree,)), Node("multiply", (_TWO, tree)), Node("divide", (tree, _TWO)))


def _within(tree: Node, letters: list[Node]) -> Iterator[Node]:
    yield from _changes(tree, letters)
    for k, part in enumerate(() if tree.kind == "member" else tree.args):
        for changed in _within(part, letters) if part.kind not in ("head", "marks") else ():
            yield tree._replace(args=(*tree.args[:k], changed, *tree.args[k + 1 :]))


def repairs(left: Node, right: Node) -> Iterator[tuple[Node, Node]]:
    """The two sides with one small change to either."""
    inside = {
        id(part)
        for side in (left, right)
        for tree in subtrees(side)
        if tree.kind in ("member", "head")
        for a in tree.args
        for part in subtrees(a)
    }
    letters = list(
        dict.fromkeys(
            part
            for side in (left, right)
            for part in subtrees(side)
            if part.kind in ("symbol", "member") and id(part) not in inside
        )
    )
    for changed in (*_scaled(right), *_within(right, letters)):
        yield left, changed
    for changed in _within(left, letters):
        yield changed, right
