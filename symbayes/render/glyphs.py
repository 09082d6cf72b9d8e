"""The signs and spaces of a formula, and rows of boxes."""

from __future__ import annotations

from collections.abc import Iterable

from symbayes.render.boxes import Box, Glyph, Row, Scripts, text_width

PLUS, MINUS = Glyph(" + ", " + ", 1.23, "sign"), Glyph(" - ", " − ", 1.23, "sign")
NEGATIVE, SLASH, COMMA = Glyph("-", "−", 0.78), Glyph("/", "/", 0.5), Glyph(", ", ", ", 0.45, "comma")
BESIDE, THIN = Glyph(" ", "", 0.0, "gap"), Glyph(r"\, ", " ", 0.17, "gap")
DOT, CROSS = Glyph(r" \cdot ", " · ", 0.73, "times"), Glyph(r" \times ", " × ", 1.23, "times")
APART = Glyph(r", \qquad ", ",    ", 2.45, "comma")
GIVEN, PRIME = Glyph(r" \mid ", " | ", 0.84), Glyph(r"\prime ", "′", 0.3)
DOTS = Glyph(r"\dots ", "…", 1.3)
SPACE, BOLD_ONE = Glyph(" ", " ", 0), Glyph(r"\mathbf{1}", "𝟙", 0.58)
SIGNS = {
    text: Glyph(f" {latex} ", f" {text} ", 1.34, "relation")
    for text, latex in {
        "=": "=", "∝": r"\propto", "≈": r"\approx", "∼": r"\sim", "<": "<", ">": ">", "≤": r"\le", "≥": r"\ge",
        "≠": r"\ne", "→": r"\to", "∈": r"\in", "≈∼": r"\mathrel{\dot\sim}", "‖": r"\parallel", "×": r"\times",
    }.items()
}  # fmt: skip
SIGNS["≈∼"] = Glyph(SIGNS["≈∼"].latex, " ∼ (approximately) ", 1.34, "relation")
BIG = {
    "sum": Glyph(r"\sum", "Σ", 1.65, "big"), "product": Glyph(r"\prod", "Π", 1.5, "big"),
    "integral": Glyph(r"\int", "∫", 1.2, "integral"),
}  # fmt: skip


def row(*items: Box | None) -> Box:
    flat = [part for item in items if item for part in (item.items if isinstance(item, Row) else (item,))]
    return flat[0] if len(flat) == 1 else Row(tuple(flat))


def joined(items: Iterable[Box], separator: Box = COMMA) -> Box:
    return row(*[part for item in items for part in (separator, item)][1:])


def literal(text: str) -> Glyph:
    """Digits and punctuation, the same in every format."""
    return Glyph(text, text, sum(0.28 if c in ".,!'" else 0.5 for c in text))


def word(name: str, text: str = "") -> Glyph:
    """An upright operator such as log or Var."""
    known = name in "log exp sin cos tan sinh cosh tanh max min det lim arcsin arccos arctan".split()
    return Glyph(rf"\{name}" if known else rf"\operatorname{{{name}}}", text or name, text_width(name) + 0.17, "word")


def scripted(box: Box, below: Box) -> Box:
    if isinstance(box, Scripts):
        return Scripts(box.base, row(box.below, literal(",") if box.below else None, below), box.above)
    return Scripts(box, below)
