"""A LaTeX formula as it was written, and walks over it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

OVER_AN_INDEX = {r"\sum": "sum", r"\prod": "product", r"\max": "largest", r"\min": "smallest"}
BINDING = tuple(OVER_AN_INDEX.values())


class Unreadable(Exception):
    """The argument says what was not understood."""


class Node(NamedTuple):
    kind: str
    args: tuple[Any, ...] = ()
    text: str = ""


def number(text: str) -> Node:
    return Node("number", (), text)


def symbol(name: str) -> Node:
    return Node("symbol", (), name)


def subtrees(tree: Node) -> Iterator[Node]:
    yield tree
    for part in tree.args:
        yield from subtrees(part)


def tree_height(tree: Node) -> int:
    """Without recursion, so that it can tell which trees are too tall for that."""
    level, count = [tree], 0
    while level:
        level, count = [part for node in level for part in node.args], count + 1
    return count


def bare(tree: Node) -> Node:
    return bare(tree.args[0]) if tree.kind == "group" else tree


def renamed(tree: Node, values: dict[str, Node]) -> Node:
    if tree.kind in ("symbol", "member") and tree.text in values:
        return Node("group", (values[tree.text],))
    if tree.kind == "member":
        index = bare(renamed(tree.args[1], values))
        return tree._replace(
            args=(tree.args[0], index), text=f"{tree.args[0].text}_{index.text}" if index != tree.args[1] else tree.text
        )
    inner = {
        k: v
        for k, v in values.items()
        if not (tree.kind in BINDING and k == tree.text or tree.kind == "integral" and k == tree.args[1].text)
    }
    found = tree._replace(args=tuple(part if part.kind == "head" else renamed(part, inner) for part in tree.args))
    return (
        found._replace(text=f"{tree.text}{sorted(inner.items())}") if tree.kind == "call" and found != tree else found
    )
