"""Unicode for a terminal, and for error messages."""

from __future__ import annotations

import textwrap
import unicodedata
from collections.abc import Iterable

from symbayes.render.boxes import Accent, Box, Branches, Fence, Fraction, Glyph, Root, Row, Scripts, Table
from symbayes.render.glyphs import BESIDE
from symbayes.render.layout import Layout
from symbayes.render.notation import Notation
from symbayes.render.page import Block, Display, Framed, Inline, Paragraph, Title
from symbayes.render.pen import is_sum
from symbayes.render.sentences import sentence
from symbayes.render.style import Style
from symbayes.steps.step import Text

COLUMNS = 100
_BELOW = dict(zip("0123456789+−=()aehijklmnoprstuvx,", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ,"))
_ABOVE = dict(zip("0123456789+−()nik′T", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿⁱᵏ′ᵀ"))
_ACCENTS = {"bar": "\u0304", "hat": "\u0302", "tilde": "\u0303"}


def length(text: str) -> int:
    return sum(not unicodedata.combining(c) for c in text)


def _script(box: Box | None, table: dict[str, str], mark: str) -> str:
    inside = text(box) if box else ""
    tight = inside.replace(" ", "")
    if all(c in table for c in tight) and (len(tight) < 4 or mark == "_"):
        return "".join(table[c] for c in tight)
    return mark + (inside if length(inside) == 1 or (isinstance(box, Glyph) and mark == "_") else f"({inside})")


def _unit(box: Box) -> str:
    """In brackets, unless it is plainly one thing."""
    call = (
        isinstance(box, Row) and len(box.items) == 2 and (isinstance(box.items[1], Fence) or text(box.items[1]) == "!")
    )
    return f"({text(box)})" if isinstance(box, (Row, Fraction)) and not call else text(box)


def text(box: Box) -> str:
    match box:
        case Glyph():
            return box.text
        case Row(items):
            return "".join(_in_row(items, k) for k in range(len(items)))
        case Fraction(top, bottom):
            return (f"({text(top)})" if is_sum(top) or isinstance(top, Fraction) else text(top)) + "/" + _unit(bottom)
        case Scripts(base, below, above):
            return text(base) + _script(below, _BELOW, "_") + _script(above, _ABOVE, "^")
        case Root(body):
            return "√" + (text(body) if isinstance(body, Glyph) else f"({text(body)})")
        case Fence(body, left, right):
            return "[" + text(body) + "]" if left == "." else left + text(body) + right
        case Accent(name, base):
            return text(base) + _ACCENTS[name]
        case Branches(rows):
            return "{" + "; ".join(f"{text(value)} {text(when)}" for value, when in rows) + "}"
        case Table(rows, choose):
            cells = [", ".join(map(text, cells)) for cells in rows]
            return f"C({', '.join(cells)})" if choose else "[" + ", ".join(f"[{c}]" for c in cells) + "]"
    raise TypeError(box)


def _in_row(items: tuple[Box, ...], k: int) -> str:
    item, after = items[k], items[k + 1] if k + 1 < len(items) else None
    if item is BESIDE:
        before = text(items[k - 1])
        short = length(before) == 1 and after is not None and length(text(after)) < 3
        return "" if short or before.isdigit() or (isinstance(after, Fence) and before.endswith(")")) else " "
    if isinstance(item, Fraction) and getattr(after, "role", "") in ("gap", "times"):
        return f"({text(item)})"
    return text(item)


def prose(words: Inline) -> str:
    return "".join(part if isinstance(part, str) else text(part) for part in words)


def words(message: Text) -> str:
    """A sentence with its formulas, for an error."""
    return prose(sentence(Layout(Notation(Style())), message))


def _display(display: Display) -> list[str]:
    lefts = [text(line.left) if line.left else "" for line in display.lines]
    rights = [(line.sign.text if line.sign else "") + text(line.right) for line in display.lines]
    indent = max(map(length, lefts))
    indent = indent if indent < 32 else 0
    column = max((length(r) for r in rights if indent + length(r) < COLUMNS - 30), default=0) + 4
    found = []
    for line, left, right in zip(display.lines, lefts, rights):
        start = ("  ▶ " if line.boxed else "    ") + " " * (indent - length(left)) + left
        if line.reason:
            right += " " * max(4, column - length(right)) + (
                prose(line.reason) if any(isinstance(p, str) for p in line.reason) else "for " + prose(line.reason)
            )
        found.append(start + right)
    return found


def page(blocks: Iterable[Block]) -> str:
    lines: list[str] = []
    for block in blocks:
        match block:
            case Title(title):
                lines += ["", title]
            case Paragraph(words=parts):
                joined = "".join(p if isinstance(p, str) else text(p).replace(" ", "\u00a0") for p in parts)
                wrapped = textwrap.wrap(
                    joined,
                    COLUMNS,
                    initial_indent="  ",
                    subsequent_indent="  ",
                    break_long_words=False,
                    break_on_hyphens=False,
                )
                lines += [line.replace("\u00a0", " ") for line in wrapped]
            case Framed(title, steps):
                lines += [f"  ┌ {title}", *[f"  │ {'  ' * depth}{prose(parts)}" for depth, parts in steps], "  └"]
            case Display():
                lines += _display(block)
    return "\n".join(lines).strip("\n")
