"""The grammar of LaTeX mathematics. Where notation is ambiguous the parser asks which reading to take.

It gives a tree that says only what was written; `notes.meaning` turns that into an expression.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from symbayes.syntax.cursor import (
    BIG,
    BRACKETS,
    MOST_NESTING,
    MOST_TOKENS,
    TOO_DEEP,
    Choose,
    letters_of,
    mentions,
    product_of,
    shallow,
    split_at,
)
from symbayes.syntax.decoration import CLOSE
from symbayes.syntax.operators import Operators
from symbayes.syntax.tex import RUNAWAY, TOO_LONG, TexToken
from symbayes.syntax.tree import OVER_AN_INDEX, Node, Unreadable, number, without_dots

_FUNCTIONS = {
    **{name: name for name in ("log exp sin cos tan sinh cosh tanh erf erfc det tr max min logit").split()},
    **{
        "ln": "log",
        "arcsin": "asin",
        "arccos": "acos",
        "arctan": "atan",
        "trace": "tr",
        "Tr": "tr",
        "sgn": "sign",
        "sign": "sign",
    },
}


def _function_name(token: str) -> str | None:
    return _FUNCTIONS.get(token.removeprefix("\\word{").removesuffix("}").lstrip("\\")) if token[:1] == "\\" else None


def parse(side: Sequence[TexToken], choose: Choose, functions: Mapping[str, bool] | None = None) -> Node:
    """`functions` says of each name that the document defines whether it is a function."""
    items = [token.text for token in side]
    if RUNAWAY in items:
        raise Unreadable(TOO_LONG)
    if len(items) > MOST_TOKENS:
        raise Unreadable(f"it has more than {MOST_TOKENS} tokens")
    return shallow(_Parser(items, choose, functions or {}, items, 0).whole())


class _Parser(Operators):
    def whole(self) -> Node:
        for word, kind in ((r"\choose", "binomial"), (r"\over", "divide")):
            if word in self.items and len(parts := split_at(self.items, word)) == 2:
                return (
                    Node("function", tuple(map(self.sub, parts)), kind)
                    if kind == "binomial"
                    else Node(kind, tuple(map(self.sub, parts)))
                )
        node = self.sum()
        if self.accept(r"\pm"):
            reach = self.sum()
            node = Node("pair", tuple(Node("add", (node, part)) for part in (Node("minus", (reach,)), reach)))
        if self.peek():
            raise Unreadable(f"`{self.peek()}` is not understood")
        return node

    def sum(self) -> Node:
        terms = [self.signed()]
        while self.peek() in ("+", "-"):
            terms.append(self.signed())
            last = terms[-2].args[0] if terms[-2].kind == "minus" else terms[-2]
            if (
                last.kind == "sum"
                and terms[-2].kind != "minus"
                and (
                    mentions(terms[-1], last.text, free_only=True)  # Σ xᵢ - yᵢ
                    or last.args[0].kind == "add"
                    and self.choose("reach of a sum", 2)
                )
            ):
                terms[-2:] = [last._replace(args=(Node("add", (last.args[0], terms[-1])), *last.args[1:]))]
        terms = without_dots(terms, "sum")
        return terms[0] if len(terms) == 1 else Node("add", tuple(terms))

    def signed(self) -> Node:
        negative = False
        while sign := self.accept("+", "-"):
            negative ^= sign == "-"
        node = product_of(self.factors())
        return Node("minus", (node,)) if negative else node

    def starts_factor(self) -> bool:
        text = self.peek()
        if text in ("", "+", "-", r"\pm", ",", "/", "*", r"\cdot", r"\div", *CLOSE) or self.at_differential():
            return False
        return text != "|" or not (self.bars or self.peek(1) == "_")

    def factors(self) -> list[Node]:
        """A term's factors; an explicit dot is kept as a marker, for it may end the reach of a product."""
        found = self.factor()
        while True:
            if self.accept(r"\cdot", "*"):
                found += (
                    []
                    if self.at_differential()
                    else [
                        Node("dot"),
                        *([Node("minus", (product_of(self.factor()),))] if self.accept("-") else self.factor()),
                    ]
                )
            elif self.accept("/", r"\div"):
                below = self.factor()
                if (
                    self.starts_factor()
                    and self.peek() not in (*BIG, r"\frac")
                    and not _function_name(self.peek())
                    and self.choose("a/bc", 2)
                ):
                    while self.starts_factor():
                        below += self.factor()
                found[-1:] = [shallow(Node("divide", (found[-1], product_of(below))))]
            elif self.starts_factor():
                found += self.factor(found)
            elif self.peek() == "|" and self.peek(1) == "_":
                self.at += 1
                found = [shallow(self.evaluated(product_of(found)))]
            else:
                return found

    def factor(self, before: Sequence[Node] = ()) -> list[Node]:
        """One factor; a big operator also returns the factors that turn out to lie beyond its reach."""
        if self.depth > MOST_NESTING:
            raise Unreadable(TOO_DEEP)
        self.depth += 1
        text = self.peek()
        if text in OVER_AN_INDEX and (
            text in BIG or (self.peek(1) == "_" and self.peek(2 + (self.peek(2) == "{")) in tuple("ijk"))
        ):
            found = self.big_operator({name for part in before for name in letters_of(part)})
        elif text == r"\int":
            found = [self.integral()]
        elif text == r"\lim":
            found = [self.limit()]
        elif (place := self.best_place()) is not None:
            found = [place]
        elif name := _function_name(text):
            found = [self.function(name)]
        else:
            found = [self.postfix(self.atom())]
        self.depth -= 1
        return found

    def postfix(self, node: Node) -> Node:
        while True:
            if self.accept("!"):
                if self.peek() == "!":
                    raise Unreadable("a double factorial is not understood")
                node = Node("function", (node,), "factorial")
            elif self.accept("'"):
                node = Node("transpose", (node,))
            elif self.accept(r"\%"):
                node = Node("percent", (node,))
            elif self.accept("^"):
                node = self.raised(node, self.argument())
            else:
                return node
            shallow(node)

    def raised(self, node: Node, above: list[str]) -> Node:
        while above[:1] == ["{"] and above[-1:] == ["}"] and len(above) == 3:
            above = above[1:-1]
        if above in ([r"\top"], [r"\prime"]) or (
            above == ["T"] and (self.everything.count("T") == _count(self.everything, "^", "T") or self.choose("^T", 2))
        ):
            return Node("transpose", (node,))
        return Node("power", (node, self.sub(above)))

    def atom(self) -> Node:
        text = self.peek()
        if text.isdigit() and text.isascii() or (text == "." and self.peek(1).isdigit()):
            digits = re.match(
                r"\d*\.\d+|\d+", "".join(t if len(t) == 1 else " " for t in self.items[self.at : self.at + 402])
            )
            if digits is None or len(digits[0]) > 400:
                raise Unreadable("a number is too long")
            self.at += len(digits[0])
            if (
                self.peek() == r"\frac"
                and all(t.isdigit() or t in "{}" for t in self.items[self.at + 1 : self.at + 7])
                and "." not in digits[0]
                and self.choose("mixed number", 2)
            ):
                return Node("add", (number(digits[0]), self.atom()))
            return number(digits[0])
        if self.items[self.at : self.at + 3] == ["{", "}", "_"]:
            return self.hypergeometric()
        if text in BRACKETS:
            return self.bracket(text)
        if self.accept("|"):
            self.bars += 1
            inside = self.sum()
            self.bars -= 1
            if not self.accept("|"):
                raise Unreadable("a `|` is not understood")
            return Node("function", (inside,), "abs")
        if self.accept(r"\|"):
            end = self.items.index(r"\|", self.at) if r"\|" in self.items[self.at :] else len(self.items)
            inside, self.at = self.sub(self.items[self.at : end]), end + 1
            if self.accept("_") and self.argument() != ["2"]:
                raise Unreadable("this norm is not understood")
            return Node("function", (inside,), "norm")
        if self.accept(r"\frac"):
            return self.fraction(self.argument(), self.argument())
        if self.accept(r"\binom"):
            return Node("function", (self.sub(self.argument()), self.sub(self.argument())), "binomial")
        if self.accept(r"\sqrt"):
            degree = self.sub(self.group()) if self.peek() == "[" else number("2")
            odd = degree.text.isdigit() and int(degree.text) % 2
            return Node("power", (self.sub(self.argument()), Node("divide", (number("1"), degree))), "odd root" * odd)
        if self.accept(r"\dots"):
            return Node("dots")
        if self.accept(r"\nabla"):
            return self.gradient()
        if self.accept(r"\infty"):
            return Node("infinity")
        if re.fullmatch(r"\\word\{(const|cst).*\}", text, re.IGNORECASE):
            self.at += 1
            return Node("constant")
        return self.named()

    def bracket(self, opening: str) -> Node:
        inside = self.group()
        if inside[:1] and inside[0].startswith(r"\env{"):
            if not inside[0].endswith("matrix}"):
                raise Unreadable(f"`{inside[0][5:-1]}` is not understood")
            rows = [[self.sub(cell) for cell in split_at(row, "&")] for row in split_at(inside[1:], "\\\\") if row]
            table = Node("matrix", tuple(Node("row", tuple(row)) for row in rows))
            return Node("function", (table,), "det") if inside[0] == r"\env{vmatrix}" else table
        is_glued = (
            self.peek() == "^" and inside[:1] and inside[0].isdigit() and inside[-1].isalpha() and inside[-2].isdigit()
        )
        if opening == "{" and (self.peek() == "_" or is_glued):  # {\bar x}_n, or {10e}^x
            self.items = [*self.items[: self.at], *inside, *self.items[self.at :]]
            return product_of(self.factor())
        if opening in "([" and len(ends := split_at(inside, ",")) == 2:
            return Node("pair", tuple(map(self.sub, ends)))
        node = self.sub(inside)
        if opening == "[" and self.peek() == "_":
            return self.evaluated(node)
        kind = {r"\lvert": "abs", r"\lfloor": "floor", r"\lceil": "ceiling"}.get(opening)
        return Node("function", (node,), kind) if kind else Node("group", (node,))

    def hypergeometric(self) -> Node:
        self.at += 3
        self.argument()
        if (
            not (self.accept("F") and self.accept("_") and self.argument() and self.peek() == "(")
            or len(groups := split_at(self.group(), ";")) != 3
        ):
            raise Unreadable("this function is not understood")
        above, below, z = ([self.sub(part) for part in split_at(group, ",") if part] for group in groups)
        return Node("function", (number(str(len(above))), *above, *below, *z), "hyper")

    def function(self, name: str) -> Node:
        self.at += 1
        below, above = self.scripts()
        if (below and name != "log") or above == ["-", "1"] and name not in ("sin", "cos", "tan"):
            raise Unreadable(f"this use of `{name}` is not understood")
        name, above = ("a" + name, None) if above == ["-", "1"] else (name, above)
        if self.peek() in ("(", "[", r"\{"):
            args = [self.sub(part) for part in split_at(self.group(), ",")]
            if name == "log" and (self.peek() == "!" or self.peek() == "^" and not self.choose("log(x)^k", 2)):
                args = [self.postfix(args[0])]
        else:
            found = [Node("minus", (product_of(self.factor()),))] if self.accept("-") else self.factor()
            loose = None
            while self.starts_factor() and not _function_name(self.peek()) and self.peek() not in BIG:
                loose = (found[0].kind == "number") != bool(self.choose("log ab", 2)) if loose is None else loose
                if not loose:
                    break
                found += self.factor()
            args = [product_of(found)]
        node = Node("function", (*args, *([self.sub(below)] if below else [])), name)
        return self.postfix(node if above is None else Node("power", (node, self.sub(above))))


def _count(items: list[str], mark: str, letter: str) -> int:
    return len(re.findall(re.escape(mark) + r"\{*" + letter + r"(?:\}|(?<!\{.))", "".join(items)))
