"""The tokens of the model language, each with its place."""

from __future__ import annotations

import re
from typing import NamedTuple

from symbayes.errors import ModelError

MOST_CHARACTERS = 100_000
_SAME_AS = {
    "−": "-", "–": "-", "—": "-", "×": "*", "·": "*", "⋅": "*", "∗": "*", "÷": "/", "**": "^", "≤": "<=", "≥": ">=",
    "≠": "!=", "∼": "~", "˜": "~", "…": "..", "...": "..", "∈": "in", "∞": "oo", "\r": "\n", "\r\n": "\n", "’": "'",
}  # fmt: skip
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TOKEN = re.compile(
    rf"""(?P<space>[^\S\r\n]+|[\ufeff\u200b]|\#[^\r\n]*)
    |(?P<number>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<string>"[^"]*")
    |(?P<raised>[{_SUPERSCRIPTS}]+)
    |(?P<name>∞|∈|[^\W\d{_SUPERSCRIPTS}](?:[^\W{_SUPERSCRIPTS}]|[\u0302\u0304])*)
    |(?P<sign>\r\n|\*\*|\.{{1,3}}|[<>=!]=|[-+*/^~=<>()\[\]{{}},;:&|!'’@\r\n−–—×·⋅∗÷≤≥≠∼˜…])""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int


class Tokens:
    """A cursor over the tokens of a text. Line breaks inside brackets are skipped."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        if len(text) > MOST_CHARACTERS:
            raise ModelError(f"the text is longer than {MOST_CHARACTERS} characters")
        self.source, self.first_line, self.items, self.position = text, first_line, list[Token](), 0
        at = depth = 0
        while at < len(text):
            match = _TOKEN.match(text, at)
            if match is None:
                raise self.error(_strange(text[at]), at)
            kind, word = match.lastgroup or "", _SAME_AS.get(match[0], match[0])
            depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
            if kind == "raised":
                digits = "".join(str(_SUPERSCRIPTS.index(c)) for c in word)
                self.items += [Token("sign", "^", at), Token("number", digits, at)]
            elif kind != "space" and not (word == "\n" and depth > 0):
                self.items.append(Token(kind, word, at))
            at = match.end()
        self.items.append(Token("end", "", len(text.rstrip())))

    def peek(self, ahead: int = 0) -> Token:
        return self.items[min(self.position + ahead, len(self.items) - 1)]

    def next(self) -> Token:
        self.position += 1
        return self.peek(-1)

    def accept(self, *texts: str) -> str:
        """Step over the next token if it is one of these, and return its text."""
        return self.next().text if self.peek().text in texts else ""

    def expect(self, text: str, hint: str = "") -> None:
        if not self.accept(text):
            raise self.unexpected(f"`{text}`", hint)

    def unexpected(self, wanted: str, hint: str = "") -> ModelError:
        token = self.peek()
        found = "the end of the line" if token.text in ("", "\n") else f"`{token.text}`"
        hint = "use ( ) for grouping" if token.text == "{" else hint
        return self.error(f"expected {wanted}, not {found}" + (f"; {hint}" if hint else ""), token.start)

    def error(self, message: str, at: int) -> ModelError:
        """An error that shows its line and points at its column."""
        before = re.split(r"\r\n|\r|\n", self.source[:at])
        line = before[-1] + re.split(r"[\r\n]", self.source[at:])[0]
        column = len(before[-1].lstrip("\ufeff"))
        shown = "".join(c if c.isprintable() else " " for c in line.lstrip("\ufeff"))[max(0, column - 70) : column + 70]
        place = f"line {self.first_line + len(before) - 1}, column {column + 1}"
        return ModelError(f"{place}: {message}\n    {shown}\n    {' ' * min(column, 70)}^")


def _strange(character: str) -> str:
    if "\udc80" <= character <= "\udcff" or character == "\0":
        return "this is not UTF-8 text; save the file as UTF-8"
    hints = {"\\": "write `theta` and `a/b`, not LaTeX", "%": "a comment starts with #"}
    return f"the character {character!r} has no meaning here" + (f"; {hints[character]}" if character in hints else "")
