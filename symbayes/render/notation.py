"""What each symbol, name and density looks like. Distinct things look distinct."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from symbayes.algebra.nodes import Expr, Kind, Name
from symbayes.render.boxes import Accent, Box, Glyph, Scripts, text_width
from symbayes.render.characters import in_name
from symbayes.render.glyphs import PRIME, literal, row
from symbayes.render.style import Style
from symbayes.syntax.letters import GREEK, key_of, spelled

_WIDE = {"m": 0.88, "w": 0.74, "M": 1.08, "W": 1.08, "i": 0.35, "j": 0.47, "l": 0.32, "t": 0.37, "n": 0.6, "s": 0.47}
_HEADS = {
    "prior": "pi p q", "posterior": "pi p q", "likelihood": "f p g", "marginal": "m f p g", "predictive": "f p g",
    "g": "g h q", "I": "I J", "ell": "ell L",
}  # fmt: skip
_PARTS = re.compile(r"[^_^]+(_[^_^]+)*(\^[^_^]+)?")  # a stem, its subscripts and its power


def letter(text: str, upright: bool = False) -> Glyph:
    """A Greek letter, one Latin letter, digits, or a word, whose characters are only ever shown."""
    if (name := spelled(text) if len(text) == 1 else text) in GREEK:
        return Glyph(rf"\{name} ", GREEK[name], 0.8 if name[0].isupper() else 0.6)
    if re.fullmatch(r"[0-9]+", text):
        return literal(text)
    if re.fullmatch(r"[A-Za-z]|\([A-Za-z0-9]+\)", text):
        return Glyph(text, text, sum(_WIDE.get(c, 0.8 if c.isupper() else 0.54) for c in text))
    latex = "".join(map(in_name, text))
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    width = 1.05 * text_width(text) + 3.5 * latex.count(r"\langle")
    return Glyph(rf"\math{'rm' if upright else 'it'}{{{latex}}}", shown, width)


def _without_tex(name: str) -> str:
    """The spelling of a name that is written for SymPy's printer, such as `\\hat{\\sigma}_{0}`; other commands stay."""
    name = re.sub(r"\\([A-Za-z]+)", lambda command: GREEK.get(command[1], command[0]), name)
    name = re.sub(
        r"\\(bar|hat|tilde)(?:\{(\w+)\}| ?([^\Wa-zA-Z_])| (\w))", lambda m: f"{m[m.lastindex or 0]}_{m[1]}", name
    )
    name = re.sub(r"([_^])\{([^{}_^]+)\}", r"\1\2", name)
    return re.sub(r"(\^[^_^]+)(_[^_^]+)$", r"\2\1", name)


def _spelled(name: str) -> str:
    """Greek letters stay as they are, so that `Δx` does not become the word Deltax."""
    pieces = re.split(f"([{''.join(GREEK.values())}])", name.rstrip("_"))
    return "".join(piece if k % 2 else spelled(piece + " ")[:-1] for k, piece in enumerate(pieces))


def from_name(name: str, generated: bool = False) -> Box:
    """`sigma0`, `x_bar`, `tau_n^2`, `a'` and the like."""
    parts = unicodedata.normalize("NFC", _spelled(_without_tex(name)))
    parts, primes = re.subn(r"'(?='*([_^]|$))", "", parts)
    if not _PARTS.fullmatch(parts):
        return letter(name)
    parts, _, power = parts.partition("^")
    stem, *marks = re.sub(r"^(\w)bar$", r"\1_bar", parts).split("_")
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
    above = row(*[PRIME] * primes, letter(power) if power else None) if primes or power else None
    if not below and not above:
        return base
    return Scripts(base, row(*[part for b in below for part in (literal(","), b)][1:]) if below else None, above)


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
                primed = (from_name(s.name + "'" * k) for k in itertools.count(1))
                boxes = itertools.chain([self._chosen(s.name) or from_name(s.name), letter(s.name)], primed)
                self.looks[s.name] = next(box for box in boxes if box not in self.taken)
                self.taken.add(self.looks[s.name])

    def _chosen(self, name: str) -> Box | None:
        key = key_of(name)
        stem = key.removesuffix("^2")
        if key in self.latex or stem in self.latex:
            latex = self.latex.get(key) or self.latex[stem]
            text = re.sub(r"\\([A-Za-z]+)|[{}]", lambda m: GREEK.get(m[1] or "", ""), latex)
            safe = latex + " " if re.fullmatch(r"\\?[A-Za-z]+", latex) else f"{{{latex}}}"
            glyph = Glyph(safe, text, 0.62 * len(re.sub(r"[_^ ]", "", text)), "raw")
            return glyph if key in self.latex else Scripts(glyph, None, literal("2"))
        if key in self.renamed or stem in self.renamed:
            return from_name(self.renamed.get(key) or self.renamed[stem] + "^2")
        return None

    def symbol(self, s: Expr) -> Box:
        return self.looks.get(s.name) or from_name(s.name)

    def name(self, name: Name) -> Box:
        if name not in self.looks:
            stem, hat, power = name.label.partition("^")
            numbered = name.kind is not Kind.PARAMETER and "_" not in stem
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
