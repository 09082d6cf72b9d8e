"""How each character of a name or of prose is written in LaTeX."""

from __future__ import annotations

import re
import string
import unicodedata

from symbayes.syntax.letters import GREEK

_SIGNS = {
    "−": "-", "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "≡": r"\equiv", "≃": r"\simeq", "≅": r"\cong",
    "≪": r"\ll", "≫": r"\gg", "∝": r"\propto", "∼": r"\sim", "±": r"\pm", "∓": r"\mp", "×": r"\times", "⋅": r"\cdot",
    "∘": r"\circ", "∗": r"\ast", "⊗": r"\otimes", "∞": r"\infty", "∂": r"\partial", "∇": r"\nabla", "∑": r"\sum",
    "∏": r"\prod", "∫": r"\int", "√": r"\surd", "∣": r"\mid", "‖": r"\Vert", "⊥": r"\perp", "∈": r"\in",
    "∉": r"\notin", "⊂": r"\subset", "⊆": r"\subseteq", "⊃": r"\supset", "⊇": r"\supseteq", "∪": r"\cup", "∩": r"\cap",
    "∅": r"\emptyset", "∀": r"\forall", "∃": r"\exists", "∧": r"\wedge", "∨": r"\vee", "→": r"\to", "←": r"\leftarrow",
    "↔": r"\leftrightarrow", "↦": r"\mapsto", "⇒": r"\Rightarrow", "⇐": r"\Leftarrow", "⇔": r"\Leftrightarrow",
    "⋯": r"\cdots", "✓": r"\checkmark", "µ": r"\mu", "ς": r"\varsigma", "∆": r"\Delta", "′": "{}'", "″": "{}''",
    "ℝ": r"\mathbb{R}", "ℕ": r"\mathbb{N}", "ℤ": r"\mathbb{Z}",
}  # fmt: skip


def _script(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character).replace("−", "-")
    return "{}" + ("_" if unicodedata.decomposition(character).startswith("<sub>") else "^") + plain


# Characters that are mathematics wherever they stand.
SYMBOLS = (
    {character: "\\" + name for name, character in GREEK.items()}
    | _SIGNS
    | {character: _script(character) for character in "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿⁱ₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖₘₙₜ"}
)
# Characters that TeX or Markdown would act on, as they are written in text and in mathematics.
IN_TEXT = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
}  # fmt: skip
IN_MATH = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\backslash ", "~": r"{\sim}", "^": r"{\wedge}", "`": r"\grave{\ }", "<": "{<}", ">": "{>}", "|": "{|}",
    "*": "{*}",
}  # fmt: skip
_CODE = re.compile(r"\\langle\\mathrm\{U([0-9A-F]{4,5})\}\\rangle ?")


def _is_in_every_font(character: str) -> bool:
    """Whether LaTeX can set this letter without a package, as it can é and ß but not ą."""
    parts = unicodedata.normalize("NFD", character)
    return character in "ßæÆøØœŒłŁ" or (character < "\u0180" and parts[0].isascii() and "\u0328" not in parts)


def in_name(character: str) -> str:
    """For mathematics. A character that pdflatex has no font for is shown by its code."""
    if character in SYMBOLS:
        return f"{{{SYMBOLS[character]}}}"
    if character == " ":
        return r"\ "
    if character in "#&'\"":  # matplotlib has these in text only
        return rf"\text{{{IN_TEXT.get(character, character)}}}"
    if character in IN_MATH:
        return IN_MATH[character]
    if character in string.punctuation:
        return f"{{{character}}}"
    if character.isalnum() and _is_in_every_font(character):
        return character if character.isascii() else rf"\text{{{character}}}"
    return rf"\langle\mathrm{{U{ord(character):04X}}}\rangle "


def decoded(latex: str) -> str:
    """With the characters for which `in_name` gave codes, for renderers that have every font."""

    def character(code: re.Match[str]) -> str:
        found = chr(int(code[1], 16))
        return rf"\text{{{found}}}" if found.isprintable() and not found.isascii() else code[0]

    return _CODE.sub(character, latex)
