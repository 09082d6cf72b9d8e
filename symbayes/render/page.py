"""A page as every writer gets it: headings, paragraphs and displays, made of boxes."""

from __future__ import annotations

from dataclasses import dataclass

from symbayes.render.boxes import Box, Glyph

Inline = tuple[str | Box, ...]


@dataclass(frozen=True)
class Title:
    text: str


@dataclass(frozen=True)
class Paragraph:
    words: Inline
    continues: bool = False  # the sentence that the display before it is part of


@dataclass(frozen=True)
class Line:
    """`left sign right`; a line that continues a chain has no left side."""

    left: Box | None
    sign: Glyph | None
    right: Box
    reason: Inline = ()
    boxed: bool = False


@dataclass(frozen=True)
class Display:
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Framed:
    """An algorithm. Each line has its depth."""

    title: str
    lines: tuple[tuple[int, Inline], ...]


Block = Framed | Title | Paragraph | Display
