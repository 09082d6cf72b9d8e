"""What each symbol, name and density looks like. Distinct things look distinct."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from symbayes.algebra.nodes import Expr, Name, Table
from symbayes.render.boxes import Accent, Box, Glyph, Scripts, text_width
from symbayes.render.characters import in_name
from symbayes.render.glyphs import PRIME, literal, row, word
from symbayes.render.style import Style
from symbayes.steps.display import Letter
from symbayes.syntax.letters import GREEK, key_of, spelled

_WIDE = {"m": 0.88, "w": 0.74, "M": 1.08, "W": 1.08, "i": 0.35, "j": 0.47, "l": 0.32, "t": 0.37, "n": 0.6, "s": 0.47}
_HEADS = {
    "prior": "pi p q", "posterior": "pi p q", "likelihood": "f p g", "marginal": "m f p g", "predictive": "f p g",
    "g": "g h q", "I": "I J", "ell": "ell L", "P": "P Pr",
}  # fmt: skip
# What stands in for a generated name, or for a letter of a general formula, that the page uses otherwise.
_STAND_INS = {
    "S": "Q R", "T": "U V", "L": "M G", "Z": "C D", "C": "D Z", "K": "G H", "V": "W U", "m": "c eta", "v": "w nu",
    "w": "omega lambda", "t": "u z x xi", "z": "u x xi", "c": "d gamma", "l": "c r", "h": "d s", "nu": "k r",
    "A": "B M G", "d": "p k m",
}  # fmt: skip
_PAIRS = ("a b", "alpha beta", "r s", "g h")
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
    """One for each page, so that a name keeps its look from one derivation to the next.

    `offered` collects what an author's options could refer to.
    """

    def __init__(self, style: Style) -> None:
        self.style, self.offered = style, defaultdict[str, set[str]](set)
        self.looks: dict[Any, Box] = {}
        self.taken: set[Box] = set()
        self.letters: dict[str, Box] = {}  # of general formulas
        self.latex: dict[str, str] = {}
        self.renamed: dict[str, str] = {}
        self.restyle(style)

    def restyle(self, style: Style) -> bool:
        """Take on further choices, unless they would change the look of what the page has."""
        new = [{key_of(key): value for key, value in chosen.items()} for chosen in (style.symbols, style.names)]
        changed = {key for old, own in zip((self.latex, self.renamed), new) for key in own if old.get(key) != own[key]}
        if changed & self.offered["symbols"] or (style.letters, style.sums) != (self.style.letters, self.style.sums):
            return False
        self.style, self.latex, self.renamed = style, self.latex | new[0], self.renamed | new[1]
        return True

    def reserve(self, symbols: Iterable[Expr]) -> None:
        """The user's symbols have the first claim on their looks."""
        for s in symbols:
            self.offered["symbols"].update([key_of(s), key_of(s).removesuffix("^2")])
            if s.name not in self.looks:
                primed = (from_name(s.name + "'" * k) for k in itertools.count(1))
                boxes = itertools.chain([self.chosen(s.name) or from_name(s.name), letter(s.name)], primed)
                self.looks[s.name] = next(box for box in boxes if box not in self.taken)
                self.taken.add(self.looks[s.name])

    def chosen(self, name: str) -> Box | None:
        """The look that the author gave it."""
        key = key_of(name)
        stem = key.removesuffix("^2")
        self.offered["symbols"].update([key, stem])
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
        return self._letter(s.name) if isinstance(s, Letter) else self.looks.get(s.name) or from_name(s.name)

    def _letter(self, name: str) -> Box:
        """The letters a and b give way together."""
        if name not in self.letters or self.letters[name] in self.taken:
            own = ["a", "b"] if name in ("a", "b") else [name]
            choices = [pair.split() for pair in _PAIRS] if len(own) > 1 else [[c] for c in _stand_ins(name)]
            primed = ([c + "'" * k for c in own] for k in itertools.count(1))
            used = self.taken | {box for key, box in self.letters.items() if key not in own}
            looks = (list(map(from_name, choice)) for choice in itertools.chain(choices, primed))
            self.letters |= zip(own, next(boxes for boxes in looks if used.isdisjoint(boxes)))
        return self.letters[name]

    def name(self, name: Name) -> Box:
        """Of a table, this is its letter, which all of its members share."""
        key = (name.label, Table) if isinstance(name, Table) else name
        if isinstance(name, Table) and key not in self.looks:
            self.looks[key] = self.chosen(name.label) or from_name(name.label)
        elif key not in self.looks:
            stem, hat, power = name.label.partition("^")
            primed = (stem + "'" * k + hat + power for k in itertools.count(1))
            boxes = (
                self.chosen(c) or from_name(c, generated=True) for c in itertools.chain(_stand_ins(name.label), primed)
            )
            self.looks[key] = next(box for box in boxes if box not in self.taken)
        self.taken.add(self.looks[key])
        self.offered["symbols"].update([key_of(name.label), key_of(name.label).removesuffix("^2")])
        return self.looks[key]

    def head(self, role: str) -> Box:
        if role in self.style.letters:
            return from_name(self.style.letters[role])
        choices = [word(name) if name == "Pr" else from_name(name) for name in _HEADS.get(role, role).split()]
        return self.chosen(role) or next((box for box in choices if box not in self.taken), choices[0])

    def small_letter(self, box: Box) -> Box:
        """The value x of a random variable X, unless the page has an x."""
        base = box.base if isinstance(box, Scripts) else box
        if not (isinstance(base, Glyph) and re.fullmatch("[A-Z]", base.latex)):
            return box
        small = replace(box, base=letter(base.text.lower())) if isinstance(box, Scripts) else letter(base.text.lower())
        return box if small in self.taken else small

    def function(self, box: Box) -> Box:
        """The letter of a function such as B stands upright where the page has a symbol B."""
        return word(box.text) if box in self.taken and isinstance(box, Glyph) and box.text.isascii() else box


def _stand_ins(name: str) -> list[str]:
    return [name, *_STAND_INS.get(name, "").split()]
