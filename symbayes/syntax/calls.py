"""Names in LaTeX, with their scripts; calls of them; and the events inside P(...)."""

from __future__ import annotations

import re

from symbayes.syntax.cursor import ACCENTS, FONTS, Cursor, plain, product_of, split_at
from symbayes.syntax.decoration import CLOSE
from symbayes.syntax.letters import GREEK
from symbayes.syntax.tree import Node, Unreadable, number, symbol

_USUALLY_FUNCTIONS = set(("f g h p q F G H P E V L M I J ell pi phi Phi varphi Pr l u w T Q R S K U").split())


class Calls(Cursor):
    def name(self) -> str:
        text = self.peek()
        self.at += 1
        if text in ACCENTS or text in FONTS:
            inner = self.inner(self.argument())
            name = "1" if inner.accept("1") else inner.name()
            if inner.peek() == "_":  # \bar{x_n}
                self.items = [*self.items[: self.at], *inner.items[inner.at :], *self.items[self.at :]]
            elif inner.peek():
                raise Unreadable(f"what stands under `{text}` is not understood")
            return (
                f"{name}_{ACCENTS[text]}"
                if text in ACCENTS
                else name
                if text in FONTS[:5] or name in "EPVN1"
                else f"{name}_cal"
            )
        if text.startswith(r"\word{"):
            return text[6:-1]
        if (len(text) == 1 and text.isalpha()) or text[1:] in GREEK:
            return text.lstrip("\\")
        if text == r"\unclosed":
            raise Unreadable("a bracket is not closed")
        raise Unreadable(f"`{text}` is not understood" if text else "a side is missing or ends too soon")

    def named(self) -> Node:
        """A symbol with its scripts, or a call."""
        start, name, primes, below, above = self.at, self.name(), 0, None, None
        while self.peek() in ("'", "_", "^"):
            mark = self.accept("'", "_", "^")
            script = [r"\prime"] if mark == "'" else self.argument()
            if mark == "_" and below is None:
                below = script
            elif mark != "_" and script[:1] == [r"\prime"]:
                primes, rest = primes + script.count(r"\prime"), [t for t in script if t != r"\prime"]
                above = rest or above
            elif mark == "^" and (
                script in (["*"], [r"\star"])
                or (name.isupper() and self.peek() == "(" and re.fullmatch(r"(?!T$)[A-Z+]+", plain(script)))
                or (script[:1] == ["("] and script[-1:] == [")"] and len(script) < 4)
                or script[0:1]
                and script[0].startswith((r"\word", r"\text"))
            ):
                name += "^" + plain(script)
            elif mark == "^" and above is None:
                above = script
            else:
                raise Unreadable("a double script is not understood")
        node = (
            symbol(name + "'" * primes)
            if below is None
            else Node(
                "member", (symbol(name + "'" * primes), self.index(below)), f"{name + chr(39) * primes}_{plain(below)}"
            )
        )
        if (
            name == "E"
            and self.items[start] == r"\word{E}"
            and self.peek() not in ("(", "[", r"\{")
            and self.starts_factor()
        ):
            begin, body = self.at, product_of(self.factors())
            head = Node("head", (symbol(name), self.index(below) if below else Node("none"), number("0")), name)
            return Node(
                "call", (head, Node("marks"), body), f"E_{plain(below or [])}({plain(self.items[begin : self.at])})"
            )
        if name == "Gamma" and self.peek() == "{" and self.peek(1) == "(":
            inside = self.group()
            self.items = [*self.items[: self.at], *inside, *self.items[self.at :]]
        if name in ("O", "o", "O_cal") and self.peek() == "(":
            return Node("order", (), plain(self.group()))
        if self.peek() in ("(", "[", r"\{") and (call := self.call(name, below, primes, above, start)):
            return call
        if name == "1" or (
            len(name) > 1 and self.items[start].startswith(r"\word") and name[0].isupper() and name in ("Var", "Cov")
        ):
            raise Unreadable(f"`{name}` without brackets is not understood")
        if primes == 1 and self.choose("prime is transpose", 2):
            node = Node(
                "transpose",
                (
                    symbol(name)
                    if below is None
                    else node._replace(args=(symbol(name), node.args[1]), text=node.text.replace("'", "")),
                ),
            )
        return node if above is None else self.raised(node, above)

    def index(self, below: list[str]) -> Node:
        if len(parts := split_at(below, ",")) > 1 or r"\sim" in below:
            return Node("label", tuple(map(self.or_label, split_at(below, ",", r"\sim"))), plain(below))
        if "(" in below:
            return Node("label", (self.or_label(below),) * (below[0] != "("), plain(below))
        return self.or_label(parts[0])

    def event(self, items: list[str]) -> Node:
        """What stands in P(...): relations, and sets with their unions, intersections and complements."""
        for kind, signs in (("or", (r"\cup", r"\text{ or }")), ("and", (r"\cap", r"\text{ and }"))):
            if len(parts := split_at(items, *signs)) > 1:
                return Node(kind, tuple(map(self.event, parts)))
        if len(sides := _relation_parts(items)) > 1:
            return Node("indicator", tuple(Node("side", (self.or_label(part),), sign) for part, sign in sides))
        for mark in (["^", "c"], ["^", "{", "c", "}"], ["^", "C"], ["^", r"\complement"]):
            if items[-len(mark) :] == mark:
                return Node("not", (self.event(items[: -len(mark)]),))
        if (
            items[:1] in (["("], [r"\{"])
            and len(split_at(items, *CLOSE)) == 2
            and items[-1] in CLOSE
            and len(items) > 2
        ):
            return self.event(items[1:-1])
        return self.or_label(items)

    def or_label(self, items: list[str]) -> Node:
        try:
            return self.sub(items)
        except Unreadable:
            return Node("label", (), plain(items))

    def call(self, name: str, below: list[str] | None, primes: int, above: list[str] | None, start: int) -> Node | None:
        """`f(x)` is a call and `n(n - 1)` a product; where either could be meant, both are readings."""
        before, opening, inside = self.at, self.peek(), self.group()
        head = name + (f"_{plain(below)}" if below else "")
        if name in ("KL", "D"):
            inside = re.sub(r"\| \||\\\||\\parallel|\\mid \\mid", ";", " ".join(inside)).split()
        groups = split_at(inside, ",", ";", r"\mid", *["|"] * (len(split_at(inside, "|")) == 2))
        relational = (
            len(split_at(inside, "=", "<", ">", r"\le", r"\ge", r"\in", r"\ne", r"\cap", r"\cup", r"\parallel", r"\|"))
            > 1
        )
        if name == "1" and relational:
            return Node(
                "indicator", tuple(Node("side", (self.sub(part),), sign) for part, sign in _relation_parts(inside))
            )
        certain = (
            len(groups) > 1
            or relational
            or name in ("Gamma", "E", "Var", "Cov", "Pr")
            or name == "P"
            and "P" not in self.functions
            and not self._is_also_plain(start)
            or self.items[start].startswith(r"\word")
        )
        certain = bool(
            certain
            or (name in ("psi", "Phi", "zeta") or (primes and name in _USUALLY_FUNCTIONS))
            and opening == "("
            and not self._is_also_plain(start)
        )
        if not certain:
            simple = (
                len(inside) == 1
                or not any(t in ("+", "-", r"\frac", "/", r"\cdot") for t in inside)
                and len(split_at(inside, "^")) < 3
                and name in _USUALLY_FUNCTIONS
            )
            factor = self.functions.get(head) is False and ("+" in inside or "-" in inside)
            likely = self.functions.get(head) or (
                not factor and not self._is_also_plain(start) and (simple or name in _USUALLY_FUNCTIONS)
            )
            is_sequence = opening == "[" and name[0].isupper() and len(inside) < 8 and r"\frac" not in inside
            likely = likely if opening == "(" else is_sequence and not self._is_also_plain(start)
            is_open = likely or len(inside) == 1 and inside[0].isupper() and opening == "("
            if (above and above != ["-", "1"]) or not is_open or bool(likely) == bool(self.choose(f"{head}(", 2)):
                self.at = before
                return None
        label = f"{head}{chr(39) * primes}({plain(inside)})"
        try:
            is_chance = relational or name in ("P", "Pr")
            args = (
                tuple(map(self.event, groups)) if is_chance else (self.sub(groups[0]), *map(self.or_label, groups[1:]))
            )
        except Unreadable:
            args = ()
        marks = "".join(t for t in _separators(inside, groups)).replace(r"\mid", "|")
        inverse = above == ["-", "1"]
        node = Node(
            "call",
            (
                Node(
                    "head",
                    (symbol(name), self.index(below) if below else Node("none"), number(str(primes))),
                    head + "^-1" * inverse,
                ),
                Node("marks", (), marks),
                *args,
            ),
            label.replace("(", "^-1(", inverse),
        )
        return node if above is None or inverse else Node("power", (node, self.sub(above)))

    def _is_also_plain(self, start: int) -> bool:
        """Whether this letter stands somewhere in the formula with no bracket after it."""
        items, letter = self.everything, self.items[start]
        following = ([*items[k + 1 : k + 4], "", "", ""] for k, t in enumerate(items) if t == letter)
        return any(
            a not in ("(", "[", "_", "'", "^") or (a == "^" and b.isdigit() and c != "(") for a, b, c, *_ in following
        )


def _separators(items: list[str], groups: list[list[str]]) -> list[str]:
    return [items[sum(len(g) + 1 for g in groups[: k + 1]) - 1] for k in range(len(groups) - 1)]


def _relation_parts(items: list[str]) -> list[tuple[list[str], str]]:
    groups = split_at(items, "=", "<", ">", r"\le", r"\ge", r"\ne")
    return list(zip(groups, ["", *_separators(items, groups)]))
