"""Sums, products, integrals, limits, derivatives and maxima in LaTeX."""

from __future__ import annotations

import re

from symbayes.syntax.calls import Calls
from symbayes.syntax.cursor import letters_of, mentions, plain, product_of, split_at
from symbayes.syntax.tree import OVER_AN_INDEX, Node, Unreadable, number, subtrees, symbol

_ARROWS = {r"\to": "", r"\downarrow": "+", r"\searrow": "+", r"\uparrow": "-", r"\nearrow": "-"}


class Operators(Calls):
    def big_operator(self, before: set[str]) -> list[Node]:
        """`before` are the letters of the factors in front of it."""
        kind = OVER_AN_INDEX[self.accept(*OVER_AN_INDEX)]
        below, above = self.scripts()
        if below and (over := self.over_a_set(kind, below, above)):
            return [over]
        parts = split_at(below or [], "=", r"\ge")
        if below and len(parts) == 1 and below[0].isdigit():
            raise Unreadable(f"a {kind} does not name its index")
        if below and (len(parts) > 2 or len(parts[0]) != 1):
            raise Unreadable(f"the range of a {kind} is not understood")
        found = self.factors()
        index = (
            parts[0][0].lstrip("\\")
            if below
            else next((i for i in "ijktl" if any(mentions(f, i, subscript=True) for f in found)), None)
        )
        if index is None:
            raise Unreadable(f"a {kind} has no index")
        stop = next(
            (
                k
                for k, f in enumerate(found)
                if k and f.kind in ("sum", "product") and not mentions(f, index, free_only=True)
            ),
            len(found),
        )
        least = max((k + 1 for k in range(stop) if mentions(found[k], index, free_only=True)), default=1)
        dot = next((k for k in range(least, stop) if found[k].kind == "dot"), stop)
        cuts = (
            (dot, least, stop)
            if kind == "product"
            else (least, least, least)
            if mentions(found[least - 1], index)
            else (dot,) * 3
        )
        if kind == "product" and dot == least + 1 and found[least].kind != "call" and letters_of(found[least]) & before:
            cuts = (dot, dot, stop)  # a lone factor that was meant to be outside would stand with its like, in front
        cut = cuts[self.choose("reach of a product", 3)] if len(set(cuts)) > 1 else cuts[0]
        lo = self.sub(parts[1]) if len(parts) == 2 else Node("none")
        hi = self.sub(above) if above else Node("infinity") if r"\ge" in (below or ()) else Node("none")
        return [Node(kind, (product_of(found[:cut]), lo, hi), index), *found[cut:]]

    def over_a_set(self, kind: str, below: list[str], above: list[str] | None) -> Node | None:
        """Over `x \\in S`, `x'`, `i, j`, `i \\ne j` or `i < j`."""
        members, hi = split_at(below, r"\in"), self.sub(above) if above else Node("none")
        letters = [self.or_label(part) for part in split_at(members[0], ",", r"\ne", "<")]
        if len(below) == 1 or len(members) > 2 or any(x.kind not in ("symbol", "member") for x in letters):
            return None
        body, hi = product_of(self.factors()), Node("label", (), plain(members[1])) if len(members) == 2 else hi
        if r"\ne" in below or "<" in below:
            body = Node("multiply" if kind == "sum" else "power", (body, self.event(members[0])))
            outer = re.search(
                rf"\\(sum|prod)_\{{?\\?{re.escape(letters[-1].text)}(=|\}}|\^|\\sum)", "".join(self.everything)
            )
            letters = letters[: 2 - (bool(outer) != bool(self.choose("the second index is fixed", 2)))]
        for x in reversed(letters):
            body = Node(kind, (body, Node("none"), hi), x.text)
        return body

    def integral(self) -> Node:
        self.at += 1
        below, above = self.scripts()
        ends = [self.sub(split_at(end, "=")[-1]) for end in (below, above)] if below and above else [Node("none")] * 2
        if below and not above:
            ends = (
                [Node("minus", (Node("infinity"),)), Node("infinity")]
                if plain(below) == "R"
                else [Node("label", (), plain(below))] * 2
            )
        if (
            self.items[self.at : self.at + 3] == [r"\frac", "{", "d"] and self.peek(4) == "}" and self.peek(6) != "d"
        ):  # ∫ dx/x
            variable, self.at = self.sub([self.peek(3)]), self.at + 5
            return Node("integral", (Node("divide", (number("1"), self.sub(self.argument()))), variable, *ends))
        self.integrals += 1
        is_in_front = self.at_differential()  # ∫ dx f(x)
        body = number("1") if is_in_front else self.sum()
        if not self.at_differential():
            letters = list(dict.fromkeys(p for p in subtrees(body) if p.kind == "symbol" and p.text not in ("e", "pi")))
            if self.peek() or not (letters and below and above) or "d" in self.everything:
                raise Unreadable("an integral has no `d`")
            self.integrals -= 1
            return Node(
                "integral", (body, letters[self.choose("variable of an integral", min(3, len(letters)))], *ends)
            )
        self.integrals, self.at = self.integrals - 1, self.at + 1
        variable = self.variable()
        body = product_of(self.factors()) if is_in_front and self.starts_factor() else body
        return Node("integral", (body, variable, *ends))

    def variable(self) -> Node:
        name = self.name()
        below, above = self.scripts()
        node = (
            symbol(name)
            if below is None
            else Node("member", (symbol(name), self.index(below)), f"{name}_{plain(below)}")
        )
        return node if above is None else Node("power", (node, self.sub(above)))

    def evaluated(self, body: Node) -> Node:
        below, above = self.scripts()
        parts = [split_at(part, "=") for part in split_at(below or [], ",")]
        if above is not None:
            ends = [self.sub(split_at(end, "=")[-1]) for end in (below or [], above)]
            return Node("between", (body, *ends), self.sub(parts[0][0]).text if len(parts[0]) == 2 else "")
        if any(len(part) != 2 for part in parts):
            raise Unreadable("the place of evaluation is not understood")
        for variable, value in parts:
            body = Node("at", (body, self.sub(variable), self.sub(value)))
        return body

    def limit(self) -> Node:
        self.at += 1
        below = self.scripts()[0] or []
        parts = split_at(below, *_ARROWS)
        if len(parts) != 2:
            raise Unreadable("a limit is not understood")
        side = next((t for t in parts[1][1:] if t in "+-"), "") if parts[1][-1:] in (["+"], ["-"], ["}"]) else ""
        point = (
            parts[1][: parts[1].index("^")]
            if side and "^" in parts[1]
            else parts[1][:-1]
            if parts[1][-1:] == [side]
            else parts[1]
        )
        return Node(
            "limit", (self.signed(), self.sub(parts[0]), self.sub(point)), side or _ARROWS[below[len(parts[0])]]
        )

    def fraction(self, top: list[str], bottom: list[str]) -> Node:
        if top == bottom[:1] == [r"\delta"] and len(bottom) == 2:
            top, bottom = ["d"], ["d", bottom[1]]
        if not (
            top[:1] == bottom[:1] and top[:1] in (["d"], [r"\partial"]) and len(bottom) > 1 and bottom[1] not in "+-^"
        ):
            return Node("divide", (self.sub(top), self.sub(bottom)))
        above, below = (self.inner(items) for items in (top[1:], bottom))
        order, by = plain(above.argument()) if above.accept("^") else "1", []
        while below.accept("d", r"\partial"):
            by.append(below.postfix(below.sub(below.group())) if below.peek() == "(" else below.variable())
        if len(by) == 1 and order != "1" and by[0].kind == "power" and by[0].args[1].text == order and order in "234":
            by = [by[0].args[0]] * int(order)
        if below.peek() or str(len(by)) != order:
            raise Unreadable("a derivative is not understood")
        if above.peek():
            body = self.sub(above.items[above.at :])
        else:
            found = self.factor()
            body = product_of(
                found
                if not (self.starts_factor() or self.peek() in ("/", r"\cdot")) or self.choose("reach of d/dx", 2)
                else self._rest(found)
            )
        for variable in by:
            body = Node("derivative", (body, variable))
        return body

    def _rest(self, found: list[Node]) -> list[Node]:
        if self.accept("/"):
            return [Node("divide", (product_of(found), product_of(self.factor())))]
        self.accept(r"\cdot")
        return [*found, *self.factors()]

    def gradient(self) -> Node:
        below, above = self.scripts()
        if not below or above:
            raise Unreadable("a gradient does not name its variable")
        return Node("derivative", (product_of(self.factors()), self.sub(below)))

    def best_place(self) -> Node | None:
        """`\\arg\\max_t f`, or `\\max_t f`."""
        words = re.sub(r"\\word|[\\{} ]", "", self.peek() + self.peek(1) * (self.peek() == r"\arg"))
        if words not in ("argmax", "argmin", "max", "min") or self.peek(1 + (self.peek() == r"\arg")) != "_":
            return None
        self.at += 1 + (self.peek() == r"\arg")
        variable = self.sub(self.scripts()[0] or [])
        return Node("best", (self.sum(), variable), words)
