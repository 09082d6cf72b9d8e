"""LaTeX, with amsmath and amssymb only."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from symbayes.render.boxes import Accent, Box, Branches, Fence, Fraction, Glyph, Root, Row, Scripts, Table, height
from symbayes.render.breaking import Printed, delimiter, fit
from symbayes.render.characters import IN_TEXT, SYMBOLS
from symbayes.render.labels import Marks, Numbering
from symbayes.render.page import Block, Display, Framed, Inline, Paragraph, Title
from symbayes.render.style import Style

_ESCAPES = str.maketrans(IN_TEXT | {character: f"${command}$" for character, command in SYMBOLS.items()})
_IN_FORMULA = str.maketrans({character: rf"\ensuremath{{{command}}}" for character, command in SYMBOLS.items()})
_ACCENTS = {"\u0304": "bar", "\u0302": "hat", "\u0303": "tilde"}


def escaped(text: str) -> str:
    """Text that stays text. A letter with an accent that no alphabet gives it, such as x̄, is mathematics."""

    def written(match: re.Match[str]) -> str:
        if match[1]:
            return rf"$\{_ACCENTS[match[2]]}{{{SYMBOLS.get(match[1], match[1])}}}$"
        return match[0].translate(_ESCAPES)

    text = re.sub(rf"([^\W\d_])([{''.join(_ACCENTS)}])|.", written, unicodedata.normalize("NFC", text))
    return re.sub(r"([-,])(?=\1)", r"\1{}", text)  # these pairs would be set as one other character


def math(box: Box) -> str:
    return re.sub(r" +", " ", _tight(_write(box))).strip()


def _tight(latex: str) -> str:
    """A command needs its space only before a letter."""
    return re.sub(r"(\\[A-Za-z]+) +(?=[_^)\],;}(/!'])", r"\1", latex)


def _group(box: Box) -> str:
    inside = _write(box).strip()
    return inside if len(inside) == 1 else f"{{{inside}}}"


def _write(box: Box) -> str:
    match box:
        case Glyph(latex):
            return latex
        case Row(items):
            return "".join(map(_write, items))
        case Fraction(top, bottom):
            return rf"\frac{{{_write(top)}}}{{{_write(bottom)}}}"
        case Scripts(base, below, above):
            primes = _write(above).replace(r"\prime ", "'") if above else ""
            upper = "" if above is None else primes if not primes.strip("'") else "^" + _group(above)
            nucleus = f"{{{_write(base)}}}" if isinstance(base, (Scripts, Fraction)) else _write(base)
            return nucleus + ("_" + _group(below) if below else "") + upper
        case Root(body):
            return rf"\sqrt{{{_write(body)}}}"
        case Fence(body, left, right) if height(body) > 1 or left == ".":
            inside = _write(body).replace(r"\mid ", r"\Bigm| ") if isinstance(body, Row) else _write(body)
            return rf"\left{delimiter(left)}{inside}\right{delimiter(right)}"
        case Fence(body, left, right):
            return (
                rf"\lvert {_write(body)}\rvert " if left == "|" else delimiter(left) + _write(body) + delimiter(right)
            )
        case Accent(name, base):
            return rf"\{name}{{{_write(base)}}}"
        case Branches(rows):
            lines = [
                r"\displaystyle " * (height(value) > 1) + f"{_write(value)} & {_write(when)}" for value, when in rows
            ]
            return r"\begin{cases} " + r" \\[9pt] ".join(lines) + r" \end{cases}"
        case Table(rows, True):
            return rf"\binom{{{_write(rows[0][0])}}}{{{_write(rows[1][0])}}}"
        case Table(rows):
            lines = [" & ".join(r"\displaystyle " * (height(c) > 1) + _write(c) for c in cells) for cells in rows]
            gap = r" \\[9pt] " if any(height(c) > 1 for cells in rows for c in cells) else r" \\ "
            return r"\begin{pmatrix} " + gap.join(lines) + r" \end{pmatrix}"
    raise TypeError(box)


def prose(words: Inline) -> str:
    return "".join(
        escaped(part) if isinstance(part, str) else f"${math(part).translate(_IN_FORMULA)}$" for part in words
    )


def reason(words: Inline) -> str:
    """Words and formulas side by side, with no `$` inside, which Markdown would misread."""
    return "".join(rf"\text{{{escaped(part)}}}" if isinstance(part, str) else math(part) for part in words)


def right_side(line: Printed) -> str:
    framed = rf"\boxed{{{math(line.boxed)}}}" if line.boxed else ""
    return " ".join(filter(None, (math(line.right) if line.right else "", framed)))


def _small(words: Inline) -> str:
    return rf"\text{{\small {prose(words)}}}"


def _framed(block: Framed) -> str:
    lines = [
        rf"\noindent\hspace*{{{1.5 * depth:g}em}}\hangindent={1.5 * depth + 1.5:g}em\relax {prose(words)}\par\smallskip"
        for depth, words in block.lines
    ]
    title = rf"\textbf{{{escaped(block.title)}}}\par\smallskip"
    opening = r"\par\nopagebreak\smallskip\noindent\fbox{\begin{minipage}{\dimexpr\linewidth-2\fboxsep-2\fboxrule}\raggedright"
    return "\n".join([opening, title, *lines, r"\end{minipage}}\par\smallskip", ""])


def _display(display: Display, room: float, marks: Marks, overlays: bool, waits: bool) -> str:
    """Reasons stand in a column or, where a long line leaves no room for one, at the right margin."""
    fitted = fit(display, room, marks is not None)
    numbered = marks is not None and any(line.result for line in fitted.lines)
    flush, rows = not fitted.column and any(line.reason for line in fitted.lines), []
    for line, after in zip(fitted.lines, [*fitted.lines[1:], None]):
        why = _small(line.reason) if line.reason else ""
        cells = [math(line.left) if line.left else "", right_side(line), rf"\llap{{{why}}}" if flush and why else why]
        if overlays:
            cells = [rf"\uncover<.->{{{'{}' * (k == 1)}{cell}}}" if cell else "" for k, cell in enumerate(cells)]
            cells[0] = r"\uncover<+->{}" * (waits and not line.is_broken) + cells[0]
        text = f"{cells[0]} &{cells[1]}".lstrip() + f" && {cells[2]}" * bool(why or flush)
        text += rf" \label{{{next(marks).label}}}" if line.result and marks else r" \notag" * numbered
        rows.append(f"  {text}" + ("" if after is None else r" \\*" if after.is_broken else r" \\") + "\n")
    environment = "flalign" * flush + "align" * (not flush) + "*" * (not numbered)
    note = _when(overlays, rf"{{\small {prose(fitted.footnote)}.\par}}\smallskip") + "\n" if fitted.notes else ""
    return f"\\begin{{{environment}}}\n{''.join(rows)}\\end{{{environment}}}\n{note}"


def _when(overlays: bool, text: str, step: str = ".") -> str:
    """Shown from the last line that was revealed; with the step ".(1)", from the next."""
    return rf"\uncover<{step}->{{{text}}}" if overlays else text


def fragment(blocks: Sequence[Block], room: float, marks: Marks, overlays: bool = False, size: str = "") -> str:
    """`size` is a command for smaller type."""
    text = ""
    for k, block in enumerate(blocks):
        step = ".(1)" if any(isinstance(later, Display) for later in blocks[k:]) else "."
        match block:
            case Title(title):
                text += r"\par\smallskip\noindent" + _when(overlays, rf"\textbf{{{escaped(title)}.}}", step) + "\n"
            case Paragraph(words, continues):
                text += _when(overlays, prose(words), "." if continues else step) + "\n"
            case Framed():
                text += _when(overlays, _framed(block), "+")
            case Display():
                ends_a_sentence = k and isinstance(before := blocks[k - 1], Paragraph) and before.continues
                text += _display(block, room, marks, overlays, not ends_a_sentence)
    skips = "".join(
        rf"\{side}display{kind}skip=5pt plus 2pt minus 2pt" for side in ("above", "below") for kind in ("", "short")
    )
    return f"\\begingroup{size}\\allowdisplaybreaks\\sloppy\\emergencystretch=12em\n{skips}\\relax\n{text}\\par\\endgroup\n"


def standalone(blocks: list[Block], style: Style) -> str:
    """One derivation on its own."""
    return fragment(blocks, style.ems, Numbering().marks(blocks, style), style.overlays)
