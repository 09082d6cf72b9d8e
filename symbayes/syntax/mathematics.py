"""The grammar of LaTeX mathematics. Where notation is ambiguous the parser asks which reading to take.

It gives a tree that says only what was written; `notes.meaning` turns that into an expression.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from symbayes.syntax.chains import split
from symbayes.syntax.decoration import CLOSE, OPEN
from symbayes.syntax.letters import GREEK
from symbayes.syntax.tex import RUNAWAY, TOO_LONG, TexToken
from symbayes.syntax.tree import (
    BINDING,
    OVER_AN_INDEX,
    Node,
    Unreadable,
    number,
    subtrees,
    symbol,
    tree_height,
    without_dots,
)

MOST_NESTING, MOST_TOKENS = 40, 4_000
_TOO_DEEP = f"it is nested more than {MOST_NESTING} deep"
Choose = Callable[[Any, int], int]  # a question, and how many answers it has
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
_ACCENTS = {r"\bar": "bar", r"\hat": "hat", r"\tilde": "tilde"}
_FONTS = tuple((r"\mathbf \boldsymbol \bm \vec \pmb \mathcal \mathbb \mathscr \mathds \mathbbm").split())
_ARGUMENTS = dict.fromkeys((*_FONTS, *_ACCENTS, r"\sqrt"), 1) | {r"\frac": 2, r"\binom": 2}
_BRACKETS = {
    "(": ")",
    "[": "]",
    r"\{": r"\}",
    "{": "}",
    r"\lvert": r"\rvert",
    r"\lfloor": r"\rfloor",
    r"\lceil": r"\rceil",
}
_ARROWS = {r"\to": "", r"\downarrow": "+", r"\searrow": "+", r"\uparrow": "-", r"\nearrow": "-"}
_BIG = (r"\sum", r"\prod", r"\int", r"\lim")
_USUALLY_FUNCTIONS = set(("f g h p q F G H P E V L M I J ell pi phi Phi varphi Pr l u w T Q R S K U").split())


def _function_name(token: str) -> str | None:
    return _FUNCTIONS.get(token.removeprefix("\\word{").removesuffix("}").lstrip("\\")) if token[:1] == "\\" else None


def parse(side: Sequence[TexToken], choose: Choose, functions: Mapping[str, bool] | None = None) -> Node:
    """`functions` says of each name that the document defines whether it is a function."""
    items = [token.text for token in side]
    if RUNAWAY in items:
        raise Unreadable(TOO_LONG)
    if len(items) > MOST_TOKENS:
        raise Unreadable(f"it has more than {MOST_TOKENS} tokens")
    return _shallow(_Parser(items, choose, functions or {}, items, 0).whole())


def _shallow(tree: Node) -> Node:
    """A level of brackets takes a few nodes; a/b/c/... nests without any."""
    if tree_height(tree) > 5 * MOST_NESTING:
        raise Unreadable(_TOO_DEEP)
    return tree


class _Parser:
    def __init__(
        self, items: list[str], choose: Choose, functions: Mapping[str, bool], everything: list[str], depth: int
    ) -> None:
        if depth > MOST_NESTING:
            raise Unreadable(_TOO_DEEP)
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
        return _Parser(items, self.choose, self.functions, self.everything, self.depth).whole()

    def whole(self) -> Node:
        for word, kind in ((r"\choose", "binomial"), (r"\over", "divide")):
            if word in self.items and len(parts := _split(self.items, word)) == 2:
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
                    _mentions(terms[-1], last.text, free_only=True)  # Σ xᵢ - yᵢ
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
        node = _product(self.factors())
        return Node("minus", (node,)) if negative else node

    def starts_factor(self) -> bool:
        text = self.peek()
        if text in ("", "+", "-", r"\pm", ",", "/", "*", r"\cdot", r"\div", *CLOSE) or self.at_differential():
            return False
        return text != "|" or not (self.bars or self.peek(1) == "_")

    def at_differential(self) -> bool:
        return (
            bool(self.integrals)
            and self.peek() == "d"
            and (self.peek(1).isalpha() or self.peek(1)[1:] in GREEK or self.peek(1) in _FONTS)
        )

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
                        *([Node("minus", (_product(self.factor()),))] if self.accept("-") else self.factor()),
                    ]
                )
            elif self.accept("/", r"\div"):
                below = self.factor()
                if (
                    self.starts_factor()
                    and self.peek() not in (*_BIG, r"\frac")
                    and not _function_name(self.peek())
                    and self.choose("a/bc", 2)
                ):
                    while self.starts_factor():
                        below += self.factor()
                found[-1:] = [_shallow(Node("divide", (found[-1], _product(below))))]
            elif self.starts_factor():
                found += self.factor(found)
            elif self.peek() == "|" and self.peek(1) == "_":
                self.at += 1
                found = [_shallow(self.evaluated(_product(found)))]
            else:
                return found

    def evaluated(self, body: Node) -> Node:
        below, above = self.scripts()
        parts = [_split(part, "=") for part in _split(below or [], ",")]
        if above is not None:
            ends = [self.sub(_split(end, "=")[-1]) for end in (below or [], above)]
            return Node("between", (body, *ends), self.sub(parts[0][0]).text if len(parts[0]) == 2 else "")
        if any(len(part) != 2 for part in parts):
            raise Unreadable("the place of evaluation is not understood")
        for variable, value in parts:
            body = Node("at", (body, self.sub(variable), self.sub(value)))
        return body

    def group(self) -> list[str]:
        """The inside of a bracket, or else one token."""
        opening = self.peek()
        if not opening:
            raise Unreadable("it ends too soon")
        self.at += 1
        if opening not in _BRACKETS:
            return [opening]
        start, depth = self.at, 1
        while depth:
            if not self.peek():
                raise Unreadable(f"`{opening}` is not closed")
            depth += (self.peek() in OPEN) - (self.peek() in CLOSE)
            self.at += 1
        if self.items[self.at - 1] != _BRACKETS[opening]:
            raise Unreadable(f"`{opening}` is closed by `{self.items[self.at - 1]}`")
        return self.items[start : self.at - 1]

    def argument(self) -> list[str]:
        if self.peek() in _BRACKETS and self.peek() != "{":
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

    def factor(self, before: Sequence[Node] = ()) -> list[Node]:
        """One factor; a big operator also returns the factors that turn out to lie beyond its reach."""
        if self.depth > MOST_NESTING:
            raise Unreadable(_TOO_DEEP)
        self.depth += 1
        text = self.peek()
        if text in OVER_AN_INDEX and (
            text in _BIG or (self.peek(1) == "_" and self.peek(2 + (self.peek(2) == "{")) in tuple("ijk"))
        ):
            found = self.big_operator({name for part in before for name in _letters(part)})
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

    def best_place(self) -> Node | None:
        """`\\arg\\max_t f`, or `\\max_t f`."""
        words = re.sub(r"\\word|[\\{} ]", "", self.peek() + self.peek(1) * (self.peek() == r"\arg"))
        if words not in ("argmax", "argmin", "max", "min") or self.peek(1 + (self.peek() == r"\arg")) != "_":
            return None
        self.at += 1 + (self.peek() == r"\arg")
        variable = self.sub(self.scripts()[0] or [])
        return Node("best", (self.sum(), variable), words)

    def gradient(self) -> Node:
        below, above = self.scripts()
        if not below or above:
            raise Unreadable("a gradient does not name its variable")
        return Node("derivative", (_product(self.factors()), self.sub(below)))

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
            _shallow(node)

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
        if text in _BRACKETS:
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
            rows = [[self.sub(cell) for cell in _split(row, "&")] for row in _split(inside[1:], "\\\\") if row]
            table = Node("matrix", tuple(Node("row", tuple(row)) for row in rows))
            return Node("function", (table,), "det") if inside[0] == r"\env{vmatrix}" else table
        is_glued = (
            self.peek() == "^" and inside[:1] and inside[0].isdigit() and inside[-1].isalpha() and inside[-2].isdigit()
        )
        if opening == "{" and (self.peek() == "_" or is_glued):  # {\bar x}_n, or {10e}^x
            self.items = [*self.items[: self.at], *inside, *self.items[self.at :]]
            return _product(self.factor())
        if opening in "([" and len(ends := _split(inside, ",")) == 2:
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
            or len(groups := _split(self.group(), ";")) != 3
        ):
            raise Unreadable("this function is not understood")
        above, below, z = ([self.sub(part) for part in _split(group, ",") if part] for group in groups)
        return Node("function", (number(str(len(above))), *above, *below, *z), "hyper")

    def name(self) -> str:
        text = self.peek()
        self.at += 1
        if text in _ACCENTS or text in _FONTS:
            inner = _Parser(self.argument(), self.choose, self.functions, self.everything, self.depth + 1)
            name = "1" if inner.accept("1") else inner.name()
            if inner.peek() == "_":  # \bar{x_n}
                self.items = [*self.items[: self.at], *inner.items[inner.at :], *self.items[self.at :]]
            elif inner.peek():
                raise Unreadable(f"what stands under `{text}` is not understood")
            return (
                f"{name}_{_ACCENTS[text]}"
                if text in _ACCENTS
                else name
                if text in _FONTS[:5] or name in "EPVN1"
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
                or (script[:1] == ["("] and script[-1:] == [")"] and len(script) < 4)
                or script[0:1]
                and script[0].startswith((r"\word", r"\text"))
            ):
                name += "^" + _plain(script)
            elif mark == "^" and above is None:
                above = script
            else:
                raise Unreadable("a double script is not understood")
        node = (
            symbol(name + "'" * primes)
            if below is None
            else Node(
                "member", (symbol(name + "'" * primes), self.index(below)), f"{name + chr(39) * primes}_{_plain(below)}"
            )
        )
        if (
            name == "E"
            and self.items[start] == r"\word{E}"
            and self.peek() not in ("(", "[", r"\{")
            and self.starts_factor()
        ):
            begin, body = self.at, _product(self.factors())
            head = Node("head", (symbol(name), self.index(below) if below else Node("none"), number("0")), name)
            return Node(
                "call", (head, Node("marks"), body), f"E_{_plain(below or [])}({_plain(self.items[begin : self.at])})"
            )
        if name == "Gamma" and self.peek() == "{" and self.peek(1) == "(":
            inside = self.group()
            self.items = [*self.items[: self.at], *inside, *self.items[self.at :]]
        if name in ("O", "o", "O_cal") and self.peek() == "(":
            return Node("order", (), _plain(self.group()))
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
        if len(parts := _split(below, ",")) > 1 or r"\sim" in below:
            return Node("label", tuple(map(self.or_label, _split(below, ",", r"\sim"))), _plain(below))
        if "(" in below:
            return Node("label", (self.or_label(below),) * (below[0] != "("), _plain(below))
        return self.or_label(parts[0])

    def event(self, items: list[str]) -> Node:
        """What stands in P(...): relations, and sets with their unions, intersections and complements."""
        for kind, signs in (("or", (r"\cup", r"\text{ or }")), ("and", (r"\cap", r"\text{ and }"))):
            if len(parts := _split(items, *signs)) > 1:
                return Node(kind, tuple(map(self.event, parts)))
        if len(sides := _relation_parts(items)) > 1:
            return Node("indicator", tuple(Node("side", (self.or_label(part),), sign) for part, sign in sides))
        for mark in (["^", "c"], ["^", "{", "c", "}"], ["^", "C"], ["^", r"\complement"]):
            if items[-len(mark) :] == mark:
                return Node("not", (self.event(items[: -len(mark)]),))
        if items[:1] in (["("], [r"\{"]) and len(_split(items, *CLOSE)) == 2 and items[-1] in CLOSE and len(items) > 2:
            return self.event(items[1:-1])
        return self.or_label(items)

    def or_label(self, items: list[str]) -> Node:
        try:
            return self.sub(items)
        except Unreadable:
            return Node("label", (), _plain(items))

    def call(self, name: str, below: list[str] | None, primes: int, above: list[str] | None, start: int) -> Node | None:
        """`f(x)` is a call and `n(n - 1)` a product; where either could be meant, both are readings."""
        before, opening, inside = self.at, self.peek(), self.group()
        head = name + (f"_{_plain(below)}" if below else "")
        if name in ("KL", "D"):
            inside = re.sub(r"\| \||\\\||\\parallel|\\mid \\mid", ";", " ".join(inside)).split()
        groups = _split(inside, ",", ";", r"\mid", *["|"] * (len(_split(inside, "|")) == 2))
        relational = (
            len(_split(inside, "=", "<", ">", r"\le", r"\ge", r"\in", r"\ne", r"\cap", r"\cup", r"\parallel", r"\|"))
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
                and len(_split(inside, "^")) < 3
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
        label = f"{head}{chr(39) * primes}({_plain(inside)})"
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

    def function(self, name: str) -> Node:
        self.at += 1
        below, above = self.scripts()
        if (below and name != "log") or above == ["-", "1"] and name not in ("sin", "cos", "tan"):
            raise Unreadable(f"this use of `{name}` is not understood")
        name, above = ("a" + name, None) if above == ["-", "1"] else (name, above)
        if self.peek() in ("(", "[", r"\{"):
            args = [self.sub(part) for part in _split(self.group(), ",")]
            if name == "log" and (self.peek() == "!" or self.peek() == "^" and not self.choose("log(x)^k", 2)):
                args = [self.postfix(args[0])]
        else:
            found = [Node("minus", (_product(self.factor()),))] if self.accept("-") else self.factor()
            loose = None
            while self.starts_factor() and not _function_name(self.peek()) and self.peek() not in _BIG:
                loose = (found[0].kind == "number") != bool(self.choose("log ab", 2)) if loose is None else loose
                if not loose:
                    break
                found += self.factor()
            args = [_product(found)]
        node = Node("function", (*args, *([self.sub(below)] if below else [])), name)
        return self.postfix(node if above is None else Node("power", (node, self.sub(above))))

    def big_operator(self, before: set[str]) -> list[Node]:
        """`before` are the letters of the factors in front of it."""
        kind = OVER_AN_INDEX[self.accept(*OVER_AN_INDEX)]
        below, above = self.scripts()
        if below and (over := self.over_a_set(kind, below, above)):
            return [over]
        parts = _split(below or [], "=", r"\ge")
        if below and len(parts) == 1 and below[0].isdigit():
            raise Unreadable(f"a {kind} does not name its index")
        if below and (len(parts) > 2 or len(parts[0]) != 1):
            raise Unreadable(f"the range of a {kind} is not understood")
        found = self.factors()
        index = (
            parts[0][0].lstrip("\\")
            if below
            else next((i for i in "ijktl" if any(_mentions(f, i, subscript=True) for f in found)), None)
        )
        if index is None:
            raise Unreadable(f"a {kind} has no index")
        stop = next(
            (
                k
                for k, f in enumerate(found)
                if k and f.kind in ("sum", "product") and not _mentions(f, index, free_only=True)
            ),
            len(found),
        )
        least = max((k + 1 for k in range(stop) if _mentions(found[k], index, free_only=True)), default=1)
        dot = next((k for k in range(least, stop) if found[k].kind == "dot"), stop)
        cuts = (
            (dot, least, stop)
            if kind == "product"
            else (least, least, least)
            if _mentions(found[least - 1], index)
            else (dot,) * 3
        )
        if kind == "product" and dot == least + 1 and found[least].kind != "call" and _letters(found[least]) & before:
            cuts = (dot, dot, stop)  # a lone factor that was meant to be outside would stand with its like, in front
        cut = cuts[self.choose("reach of a product", 3)] if len(set(cuts)) > 1 else cuts[0]
        lo = self.sub(parts[1]) if len(parts) == 2 else Node("none")
        hi = self.sub(above) if above else Node("infinity") if r"\ge" in (below or ()) else Node("none")
        return [Node(kind, (_product(found[:cut]), lo, hi), index), *found[cut:]]

    def over_a_set(self, kind: str, below: list[str], above: list[str] | None) -> Node | None:
        """Over `x \\in S`, `x'`, `i, j`, `i \\ne j` or `i < j`."""
        members, hi = _split(below, r"\in"), self.sub(above) if above else Node("none")
        letters = [self.or_label(part) for part in _split(members[0], ",", r"\ne", "<")]
        if len(below) == 1 or len(members) > 2 or any(x.kind not in ("symbol", "member") for x in letters):
            return None
        body, hi = _product(self.factors()), Node("label", (), _plain(members[1])) if len(members) == 2 else hi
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
        ends = [self.sub(_split(end, "=")[-1]) for end in (below, above)] if below and above else [Node("none")] * 2
        if below and not above:
            ends = (
                [Node("minus", (Node("infinity"),)), Node("infinity")]
                if _plain(below) == "R"
                else [Node("label", (), _plain(below))] * 2
            )
        if (
            self.items[self.at : self.at + 3] == [r"\frac", "{", "d"] and self.peek(4) == "}" and self.peek(6) != "d"
        ):  # ∫ dx/x
            variable, self.at = self.sub([self.peek(3)]), self.at + 5
            return Node("integral", (Node("divide", (number("1"), self.sub(self.argument()))), variable, *ends))
        self.integrals += 1
        body = number("1") if self.at_differential() else self.sum()
        if not self.at_differential():
            letters = list(dict.fromkeys(p for p in subtrees(body) if p.kind == "symbol" and p.text not in ("e", "pi")))
            if self.peek() or not (letters and below and above) or "d" in self.everything:
                raise Unreadable("an integral has no `d`")
            self.integrals -= 1
            return Node(
                "integral", (body, letters[self.choose("variable of an integral", min(3, len(letters)))], *ends)
            )
        self.integrals, self.at = self.integrals - 1, self.at + 1
        return Node("integral", (body, self.variable(), *ends))

    def variable(self) -> Node:
        name = self.name()
        below, above = self.scripts()
        node = (
            symbol(name)
            if below is None
            else Node("member", (symbol(name), self.index(below)), f"{name}_{_plain(below)}")
        )
        return node if above is None else Node("power", (node, self.sub(above)))

    def limit(self) -> Node:
        self.at += 1
        below = self.scripts()[0] or []
        parts = _split(below, *_ARROWS)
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
        above, below = (
            _Parser(items, self.choose, self.functions, self.everything, self.depth + 1) for items in (top[1:], bottom)
        )
        order, by = _plain(above.argument()) if above.accept("^") else "1", []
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
            body = _product(
                found
                if not (self.starts_factor() or self.peek() in ("/", r"\cdot")) or self.choose("reach of d/dx", 2)
                else self._rest(found)
            )
        for variable in by:
            body = Node("derivative", (body, variable))
        return body

    def _rest(self, found: list[Node]) -> list[Node]:
        if self.accept("/"):
            return [Node("divide", (_product(found), _product(self.factor())))]
        self.accept(r"\cdot")
        return [*found, *self.factors()]


def _product(factors: list[Node]) -> Node:
    kept = without_dots([f for f in factors if f.kind != "dot"], "product")
    return kept[0] if len(kept) == 1 else Node("multiply", tuple(kept))


def _letters(tree: Node) -> set[str]:
    return {part.text for part in subtrees(tree) if part.kind == "symbol"} - {"e"}


def _split(items: list[str], *separators: str) -> list[list[str]]:
    return [[t.text for t in part] for part in split([TexToken(t, 0) for t in items], *separators)]


def _separators(items: list[str], groups: list[list[str]]) -> list[str]:
    return [items[sum(len(g) + 1 for g in groups[: k + 1]) - 1] for k in range(len(groups) - 1)]


def _relation_parts(items: list[str]) -> list[tuple[list[str], str]]:
    groups = _split(items, "=", "<", ">", r"\le", r"\ge", r"\ne")
    return list(zip(groups, ["", *_separators(items, groups)]))


def _count(items: list[str], mark: str, letter: str) -> int:
    return len(re.findall(re.escape(mark) + r"\{*" + letter + r"(?:\}|(?<!\{.))", "".join(items)))


def _plain(items: list[str]) -> str:
    """A spelling under which the same label is the same text."""
    return re.sub(r"\\(?:word|text|math[a-z]+)|[\\{} ]", "", "".join("|" if t == r"\mid" else t for t in items))


def _mentions(node: Node, index: str, free_only: bool = False, subscript: bool = False) -> bool:
    if node.kind == "symbol":
        return node.text == index and not subscript
    if node.kind in BINDING and node.text == index and (free_only or subscript):
        return False
    if node.kind == "call" and re.search(rf"_{index}\b", node.text):
        return True
    inside = subscript and node.kind != "member"
    return any(_mentions(a, index, free_only, inside) for a in (node.args[1:] if node.kind == "member" else node.args))
