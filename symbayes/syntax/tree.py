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
            args=(tree.args[0], index),
            text=f"{tree.args[0].text}_{spelled(index)}" if index != tree.args[1] else tree.text,
        )
    inner = {
        k: v
        for k, v in values.items()
        if not (tree.kind in BINDING and k == tree.text or tree.kind == "integral" and k == tree.args[1].text)
    }
    found = tree._replace(args=tuple(part if part.kind == "head" else renamed(part, inner) for part in tree.args))
    return found._replace(text=spelled(found)) if tree.kind == "call" and found != tree else found


def without_dots(parts: list[Node], kind: str) -> list[Node]:
    """`a_1 + a_2 + \\dots + a_n` is a sum, and likewise for a product."""
    k = next((k for k, part in enumerate(parts) if part.kind == "dots"), 0)
    ends: set[tuple[Node, Node]] = set()
    if not 0 < k < len(parts) - 1 or (body := _general(parts[k - 1], parts[k + 1], ends)) is None or len(ends) != 1:
        return parts
    ((lo, hi),) = ends
    if not lo.text.isdigit() or hi.text.isdigit() and int(hi.text) <= int(lo.text):
        return parts
    return [*parts[: k - 1], Node(kind, (body, lo, hi), _RUNNING.text), *parts[k + 2 :]]


_RUNNING = Node("symbol", (), "i'")


def _general(a: Node, b: Node, ends: set[tuple[Node, Node]]) -> Node | None:
    """The term of which both are cases. `ends` gets each pair of subscripts in which they differ."""
    if a == b:
        return a
    if a.kind == b.kind == "member" and a.args[0] == b.args[0]:
        ends.add((a.args[1], b.args[1]))
        return Node("member", (a.args[0], _RUNNING), f"{a.args[0].text}_{_RUNNING.text}")
    if (a.kind, len(a.args)) != (b.kind, len(b.args)) or not a.args or a.kind != "call" and a.text != b.text:
        return None
    args = [_general(*pair, ends) for pair in zip(a.args, b.args)]
    found = None if None in args else a._replace(args=tuple(args))
    return found._replace(text=spelled(found)) if found and found.kind == "call" else found


def spelled(tree: Node) -> str:
    """In plain text, for a message."""
    kind, parts = tree.kind, list(map(spelled, tree.args))
    tight = [
        f"({text})" if part.kind in ("add", "minus", "multiply", "divide") else text
        for part, text in zip(tree.args, parts)
    ]
    if kind == "call":
        marks = [*[f" {mark} " if mark == "|" else f"{mark} " for mark in tree.args[1].text], ""]
        return f"{tree.args[0].text}({''.join(map(''.join, zip(parts[2:], marks)))})" if parts[2:] else tree.text
    if kind in BINDING:
        return f"{kind}_{tree.text}({parts[0]})"
    if kind in _FORMS:
        return _FORMS[kind].format(*tight)
    if kind == "add":
        return " + ".join(parts).replace("+ -", "- ")
    if kind == "multiply":
        return " ".join(text if part.kind == "divide" else own for part, text, own in zip(tree.args, parts, tight))
    if kind in ("and", "or"):
        return f" {kind} ".join(parts)
    if kind == "indicator":
        return " ".join(f"{side.text} {spelled(side.args[0])}" for side in tree.args).strip()
    if kind in ("symbol", "member", "number", "label"):
        return tree.text
    return f"{tree.text if kind in ('function', 'best') else kind.replace('group', '')}({', '.join(parts)})"


_FORMS = {
    "minus": "-{}", "divide": "{}/{}", "power": "{}^{}", "transpose": "{}^T", "percent": "{}%", "infinity": "oo",
    "constant": "const", "integral": "∫ {} d{}", "derivative": "d/d{1} {0}", "not": "{}^c",
}  # fmt: skip
