"""Markdown with `$$`, in the subset that KaTeX and MathJax share."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable

from symbayes.render import latex
from symbayes.render.page import Block, Display, Paragraph, Title
from symbayes.render.style import Style


def escaped(text: str) -> str:
    """Text that stays text."""
    return (
        re.sub(r"([\\`*_\[\]#$|~@{}])", r"\\\1", text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    )


def fragment(blocks: Iterable[Block], room: float, number: Callable[[], str] | None) -> str:
    """With `number`, each display that holds a result is tagged with what it returns."""
    parts, title = [], ""
    for block in blocks:
        match block:
            case Title(text):
                parts += [title.strip()] * bool(title)
                title = f"**{escaped(text)}.** "
            case Paragraph(words):
                parts.append(title + latex.prose(words, escaped))
                title = ""
            case Display():
                rows = latex.rows(block, room, number is not None, latex.reason)
                tag = rf" \tag{{{number()}}}" if number and any(result for _, result in rows) else ""
                body = " \\\\\n".join(line for line, _ in rows)
                parts += [*[title.strip()] * bool(title), f"$$\n\\begin{{aligned}}\n{body}\n\\end{{aligned}}{tag}\n$$"]
                title = ""
    return "\n\n".join(parts) + "\n"


def standalone(blocks: list[Block], style: Style) -> str:
    """One derivation on its own."""
    return fragment(blocks, style.ems, map(str, itertools.count(1)).__next__ if style.numbered else None)
