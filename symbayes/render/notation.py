"""What each symbol, name and density looks like. Distinct things look distinct."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from symbayes.algebra.nodes import Expr, Name
from symbayes.render.boxes import Accent, Box, Glyph, Scripts, plain, row, text_width
from symbayes.render.style import Style
from symbayes.syntax.letters import GREEK, key_of, spelled

_WIDE = {"m": 0.88, "w": 0.74, "M": 1.08, "W": 1.08, "i": 0.35, "j": 0.47, "l": 0.32, "t": 0.37, "n": 0.6, "s": 0.47}
_HEADS = {
    "prior": "pi p q", "posterior": "pi p q", "likelihood": "f p g", "marginal": "m f p g", "predictive": "f p g",
    "g": "g h q", "I": "I J", "ell": "ell L",
}  # fmt: skip


def letter(text: str, upright: bool = False) -> Glyph:
    """A Greek letter, one Latin letter, digits, or a word."""
    if text in GREEK:
        return Glyph(rf"\{text} ", GREEK[text], 0.8 if text[0].isupper() else 0.6)
    if text.isascii() and (len(text) == 1 or not any(c.isalpha() for c in text) or text[0] == "("):
        return Glyph(text, text, sum(_WIDE.get(c, 0.8 if c.isupper() else 0.54) for c in text))
    safe = "".join(map(_ascii, text)).replace("_", r"\_")
    return Glyph(rf"\math{'rm' if upright else 'it'}{{{safe}}}", text, text_width(safe) * 1.05)


def _ascii(character: str) -> str:
    """pdflatex has no mathematics font for other alphabets."""
    base = unicodedata.normalize("NFKD", character)[0]
    return base if base.isascii() else f"u{ord(character):04x}"


def from_name(name: str, generated: bool = False) -> Box:
    """`sigma0`, `x_bar`, `tau_n^2`, `a'` and the like."""
    name, _, power = spelled(name).partition("^")
    primes, (stem, *marks) = name.count("'"), re.sub(r"^(\w)bar$", r"\1_bar", name.replace("'", "")).split("_")
    if not stem:
        return letter(name)
    if match := re.fullmatch(r"(\D+)(\d+)", stem):
        stem, marks = match[1], [match[2], *marks]
    base: Box = letter(stem)
    for accent in ("bar", "hat", "tilde"):
        base = Accent(accent, base) if accent in marks else base
    below = [
        row(*map(letter, mark)) if generated and stem in "ST" and len(mark) == 2 else letter(mark, upright=True)
        for mark in marks
        if mark and mark not in ("bar", "hat", "tilde")
    ]
    above = row(*[Glyph(r"\prime ", "′", 0.3)] * primes, plain(power) if power else None) if primes or power else None
    if not below and not above:
        return base
    return Scripts(base, row(*[part for b in below for part in (plain(","), b)][1:]) if below else None, above)


class Notation:
    """One for each page, so that a name keeps its look from one derivation to the next."""

    def __init__(self, style: Style, symbols: Iterable[Expr] = ()) -> None:
        self.style = style
        self.latex = {key_of(key): value for key, value in style.symbols.items()}
        self.renamed = {key_of(key): value for key, value in style.names.items()}
        self.looks: dict[Any, Box] = {}
        self.taken: set[Box] = set()
        self.reserve(symbols)

    def reserve(self, symbols: Iterable[Expr]) -> None:
        """The user's symbols have the first claim on their looks."""
        for s in symbols:
            if s.name not in self.looks:
                box = self._chosen(s.name) or from_name(s.name)
                self.looks[s.name] = box if box not in self.taken else letter(s.name)
                self.taken.add(self.looks[s.name])

    def _chosen(self, name: str) -> Box | None:
        key = key_of(name)
        stem = key.removesuffix("^2")
        if key in self.latex or stem in self.latex:
            latex = self.latex.get(key) or self.latex[stem]
            text = re.sub(r"\\([A-Za-z]+)|[{}]", lambda m: GREEK.get(m[1] or "", ""), latex)
            glyph = Glyph(
                latex + " " if re.fullmatch(r"\\?[A-Za-z]+", latex) else f"{{{latex}}}",
                text,
                0.62 * len(re.sub(r"[_^ ]", "", text)),
                "raw",
            )
            return glyph if key in self.latex else Scripts(glyph, None, plain("2"))
        if key in self.renamed or stem in self.renamed:
            return from_name(self.renamed.get(key) or self.renamed[stem] + "^2")
        return None

    def symbol(self, s: Expr) -> Box:
        return self.looks.get(s.name) or from_name(s.name)

    def name(self, name: Name) -> Box:
        if name not in self.looks:
            stem, hat, power = name.label.partition("^")
            numbered = name.kind != "parameter" and "_" not in stem
            labels = (stem + (f"_{k + 1}" if numbered and k else "'" * k) + hat + power for k in itertools.count())
            boxes = (self._chosen(label) or from_name(label, generated=True) for label in labels)
            self.looks[name] = next(box for box in boxes if box not in self.taken)
            self.taken.add(self.looks[name])
        return self.looks[name]

    def head(self, role: str) -> Box:
        if role in self.style.letters:
            return from_name(self.style.letters[role])
        choices = [from_name(name) for name in _HEADS.get(role, role).split()]
        return self._chosen(role) or next((box for box in choices if box not in self.taken), choices[0])
