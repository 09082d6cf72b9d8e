"""TeX's tokens, and the expansion of an author's macros."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from symbayes.syntax.letters import GREEK

MOST_EXPANSION = 20_000  # tokens that one use of a macro may grow to
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\s+|#\d|.", re.DOTALL)
_UNICODE = {letter: "\\" + name for name, letter in GREEK.items()} | {
    "−": "-", "–": "-", "×": r"\times", "·": r"\cdot", "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "∞": r"\infty", "µ": r"\mu",
    "∝": r"\propto", "≈": r"\approx", "∑": r"\sum", "∏": r"\prod", "∫": r"\int", "∂": r"\partial", "′": "'", "∣": r"\mid",
    "…": r"\dots", "∈": r"\in", "√": r"\sqrt", "∼": r"\sim", "\ufeff": " ",
}  # fmt: skip
_DEFINERS = (r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareRobustCommand")
RUNAWAY = r"\runaway"  # stands where a macro did not stop growing
TOO_LONG = f"a macro grows to more than {MOST_EXPANSION:,} tokens"


class TexToken(NamedTuple):
    text: str
    line: int
    file: str = ""


def tokens(text: str, line: int = 1, file: str = "") -> list[TexToken]:
    found = []
    for piece in _TOKEN.findall(text):
        if piece in "²³":
            found += [TexToken("^", line, file), TexToken(str("²³".index(piece) + 2), line, file)]
        else:
            found.append(
                TexToken(
                    ("\n\n" if piece.count("\n") > 1 else " ") if piece.isspace() else _UNICODE.get(piece, piece),
                    line,
                    file,
                )
            )
        line += piece.count("\n")
    return found


def text_of(items: list[TexToken] | tuple[TexToken, ...]) -> str:
    pieces = [
        t.text + " " * (t.text[1:].isalpha() and after.text.isalpha())
        for t, after in zip(items, [*items[1:], TexToken("", 0)])
    ]
    return "".join(pieces).strip()


class Stream:
    """Tokens that can be read and pushed back."""

    def __init__(self, items: list[TexToken]) -> None:
        self.stack = items[::-1]

    def peek(self) -> str:
        return self.stack[-1].text if self.stack else ""

    def skip_spaces(self) -> str:
        while self.peek() == " ":
            self.stack.pop()
        return self.peek()

    def argument(self, opening: str = "{", closing: str = "}") -> list[TexToken]:
        """One token, or what stands between the brackets."""
        if self.skip_spaces() != opening:
            return [self.stack.pop()] if self.stack else []
        self.stack.pop()
        found, depth = list[TexToken](), 0
        while self.stack:
            token = self.stack.pop()
            if token.text == closing and not depth:
                break
            depth += (token.text == "{") - (token.text == "}")
            found.append(token)
        return found

    def optional(self, opening: str = "[", closing: str = "]") -> list[TexToken] | None:
        return self.argument(opening, closing) if self.skip_spaces() == opening else None

    def star(self) -> None:
        if self.peek() == "*":
            self.stack.pop()


class Macro(NamedTuple):
    arity: int
    body: list[TexToken]
    default: list[TexToken] | None = None


class Macros:
    """`include` gives the tokens of the file that an `\\input` names."""

    def __init__(self, include: Callable[[TexToken, str], list[TexToken]] | None = None) -> None:
        self.known: dict[str, Macro] = {}
        self.include = include
        self.runaways: list[TexToken] = []

    def expand(self, items: list[TexToken]) -> Iterator[TexToken]:
        stream, floor, grown = Stream(items), -1, 0
        while stream.stack:
            token = stream.stack.pop()
            if len(stream.stack) < floor or floor < 0:  # this token is the author's own, not a macro's
                floor, grown = len(stream.stack), 0
            if token.text[0] != "\\":
                yield token
            elif token.text in self.known:
                body = self._use(token, stream)
                floor, grown = min(floor, len(stream.stack)), grown + max(len(body), 1)
                if grown > MOST_EXPANSION:
                    del stream.stack[floor:]
                    self.runaways.append(token)
                    yield token._replace(text=RUNAWAY)
                else:
                    stream.stack += body[::-1]
            elif token.text in (r"\input", r"\include", r"\subfile") and self.include:
                stream.stack += self.include(token, text_of(stream.argument()))[::-1]
                floor = -1
            elif token.text == r"\usepackage" and self.include:
                stream.optional()
                for name in reversed(text_of(stream.argument()).split(",")):
                    stream.stack += self.include(token, name.strip() + ".sty")[::-1]
                floor = -1
            elif not self._define(token, stream):
                yield token

    def _use(self, token: TexToken, stream: Stream) -> list[TexToken]:
        macro, args = self.known[token.text], []
        if macro.default is not None:
            given = stream.optional()
            args.append(macro.default if given is None else given)
        args += [stream.argument() for _ in range(macro.arity - len(args))]
        body: list[TexToken] = []
        for part in macro.body:
            slot = int(part.text[1]) - 1 if len(part.text) == 2 and part.text[0] == "#" else -1
            body += args[slot] if 0 <= slot < len(args) else [token._replace(text=part.text)]
        return body

    def _define(self, token: TexToken, stream: Stream) -> bool:
        if token.text in _DEFINERS:
            stream.star()
            name, count, default = text_of(stream.argument()), text_of(stream.optional() or []), stream.optional()
            self.known[name] = Macro(int(count) if count in tuple("123456789") else 0, stream.argument(), default)
        elif token.text in (r"\def", r"\gdef"):
            name, pattern = text_of(stream.argument()), []
            while stream.skip_spaces() not in ("{", ""):
                pattern.append(stream.stack.pop().text)
            body = stream.argument()
            if all(part[0] == "#" for part in pattern):
                self.known[name] = Macro(len(pattern), body)
        elif token.text == r"\let":
            name, other = text_of(stream.argument()), stream.argument()
            other = stream.argument() if text_of(other) == "=" else other
            if text_of(other) in self.known:
                self.known[name] = self.known[text_of(other)]
            elif text_of(other) != name:
                self.known[name] = Macro(0, other)
        elif token.text == r"\DeclareMathOperator":
            stream.star()
            name = text_of(stream.argument())
            self.known[name] = Macro(0, [*tokens(r"\operatorname{"), *stream.argument(), *tokens("}")])
        elif token.text == r"\DeclarePairedDelimiter":
            command, left, right = (stream.argument() for _ in range(3))
            self.known[text_of(command)] = Macro(1, [*left, *tokens("#1"), *right])
        elif token.text in (r"\newenvironment", r"\renewenvironment"):
            stream.argument(), stream.optional(), stream.optional(), stream.argument(), stream.argument()
        else:
            return False
        return True
