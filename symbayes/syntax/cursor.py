"""A place in the tokens of a LaTeX formula, and what each part of its grammar needs."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from symbayes.syntax.chains import split
from symbayes.syntax.decoration import CLOSE, OPEN
from symbayes.syntax.letters import GREEK
from symbayes.syntax.tex import TexToken
from symbayes.syntax.tree import BINDING, Node, Unreadable, subtrees, tree_height, without_dots

MOST_NESTING, MOST_TOKENS = 40, 4_000
TOO_DEEP = f"it is nested more than {MOST_NESTING} deep"
Choose = Callable[[Any, int], int]  # a question, and how many answers it has
ACCENTS = {r"\bar": "bar", r"\hat": "hat", r"\tilde": "tilde"}
FONTS = tuple((r"\mathbf \boldsymbol \bm \vec \pmb \mathcal \mathbb \mathscr \mathds \mathbbm").split())
_ARGUMENTS = dict.fromkeys((*FONTS, *ACCENTS, r"\sqrt"), 1) | {r"\frac": 2, r"\binom": 2}
BRACKETS = {
    "(": ")",
    "[": "]",
    r"\{": r"\}",
    "{": "}",
    r"\lvert": r"\rvert",
    r"\lfloor": r"\rfloor",
    r"\lceil": r"\rceil",
}
BIG = (r"\sum", r"\prod", r"\int", r"\lim")


class Cursor(ABC):
    def __init__(
        self, items: list[str], choose: Choose, functions: Mapping[str, bool], everything: list[str], depth: int
    ) -> None:
        if depth > MOST_NESTING:
            raise Unreadable(TOO_DEEP)
        self.items, self.choose, self.functions, self.everything, self.depth = (
            items,
            choose,
            functions,
            everything,
            depth,
        )
        self.at = self.integrals = self.bars = 0

    def peek(self, ahead: int = 0) -> str:
        return self.items[self.at + ahead] if self.at + ahead < len(self.items) else ""

    def accept(self, *texts: str) -> str:
        if (text := self.peek()) in texts:
            self.at += 1
            return text
        return ""

    def sub(self, items: list[str]) -> Node:
        return type(self)(items, self.choose, self.functions, self.everything, self.depth).whole()

    def group(self) -> list[str]:
        """The inside of a bracket, or else one token."""
        opening = self.peek()
        if not opening:
            raise Unreadable("it ends too soon")
        self.at += 1
        if opening not in BRACKETS:
            return [opening]
        start, depth = self.at, 1
        while depth:
            if not self.peek():
                raise Unreadable(f"`{opening}` is not closed")
            depth += (self.peek() in OPEN) - (self.peek() in CLOSE)
            self.at += 1
        if self.items[self.at - 1] != BRACKETS[opening]:
            raise Unreadable(f"`{opening}` is closed by `{self.items[self.at - 1]}`")
        return self.items[start : self.at - 1]

    def argument(self) -> list[str]:
        if self.peek() in BRACKETS and self.peek() != "{":
            raise Unreadable(f"`{self.peek()}` alone is the argument of a command")
        start, due = self.at, 1
        if self.peek() not in _ARGUMENTS:
            return self.group()
        while due:  # a command that stands without braces brings its own arguments
            due += _ARGUMENTS.get(self.peek(), 0) - 1
            self.group()
        return self.items[start : self.at]

    def scripts(self) -> tuple[list[str] | None, list[str] | None]:
        found: dict[str, list[str]] = {}
        while self.peek() in ("_", "^") and self.peek() not in found:
            mark = self.accept("_", "^")
            found[mark] = self.argument()
        return found.get("_"), found.get("^")

    def at_differential(self) -> bool:
        return (
            bool(self.integrals)
            and self.peek() == "d"
            and (self.peek(1).isalpha() or self.peek(1)[1:] in GREEK or self.peek(1) in FONTS)
        )

    def inner(self, items: list[str]) -> Self:
        return type(self)(items, self.choose, self.functions, self.everything, self.depth + 1)

    @abstractmethod
    def whole(self) -> Node: ...

    @abstractmethod
    def sum(self) -> Node: ...

    @abstractmethod
    def signed(self) -> Node: ...

    @abstractmethod
    def factors(self) -> list[Node]: ...

    @abstractmethod
    def factor(self, before: Sequence[Node] = ()) -> list[Node]: ...

    @abstractmethod
    def postfix(self, node: Node) -> Node: ...

    @abstractmethod
    def raised(self, node: Node, above: list[str]) -> Node: ...

    @abstractmethod
    def starts_factor(self) -> bool: ...


def shallow(tree: Node) -> Node:
    """A level of brackets takes a few nodes; a/b/c/... nests without any."""
    if tree_height(tree) > 5 * MOST_NESTING:
        raise Unreadable(TOO_DEEP)
    return tree


def product_of(factors: list[Node]) -> Node:
    kept = without_dots([f for f in factors if f.kind != "dot"], "product")
    return kept[0] if len(kept) == 1 else Node("multiply", tuple(kept))


def letters_of(tree: Node) -> set[str]:
    return {part.text for part in subtrees(tree) if part.kind == "symbol"} - {"e"}


def split_at(items: list[str], *separators: str) -> list[list[str]]:
    return [[t.text for t in part] for part in split([TexToken(t, 0) for t in items], *separators)]


def plain(items: list[str]) -> str:
    """A spelling under which the same label is the same text."""
    return re.sub(r"\\(?:word|text|math[a-z]+)|[\\{} ]", "", "".join("|" if t == r"\mid" else t for t in items))


def mentions(node: Node, index: str, free_only: bool = False, subscript: bool = False) -> bool:
    if node.kind == "symbol":
        return node.text == index and not subscript
    if node.kind in BINDING and node.text == index and (free_only or subscript):
        return False
    if node.kind == "call" and re.search(rf"_{index}\b", node.text):
        return True
    inside = subscript and node.kind != "member"
    return any(mentions(a, index, free_only, inside) for a in (node.args[1:] if node.kind == "member" else node.args))
