"""Cutting a page into pieces that fit on a slide. Heights are estimates, in lines of text."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from symbayes.render.boxes import height
from symbayes.render.breaking import fit, reason_width
from symbayes.render.page import Block, Display, Framed, Inline, Paragraph, Title

LINES = 20.0  # that fit under a frame's title
WIDTH = 305.0  # of a frame's text, in points


def lines_of_prose(words: Inline) -> int:
    return math.ceil(12 * reason_width(words) / WIDTH)


def lines_of(blocks: list[Block], room: float) -> float:
    total = 0.4
    for block in blocks:
        if isinstance(block, Display):
            printed = fit(block, room, False)[0]
            total += 1.8 + sum(
                0.45 + max((height(b) for b in (p.left, p.right, p.boxed) if b), default=1) + 0.5 * bool(p.boxed)
                for p in printed
            )
        elif isinstance(block, Framed):
            total += 2 + sum(0.5 + lines_of_prose(words) for _, words in block.lines)
        else:
            total += 0.7 if isinstance(block, Title) else lines_of_prose(block.words)
    return total


def frame_pieces(blocks: list[Block], room: float) -> Iterator[list[Block]]:
    """Each titled run of blocks, cut where it outgrows a frame; a sentence stays with its display."""
    blocks, run = [piece for block in blocks for piece in _split(block, room)], list[Block]()
    for block, after in zip(blocks, [*blocks[1:], None]):
        run.append(block)
        full = after is not None and lines_of([*run, after], room) > LINES
        if after is None or isinstance(after, Title) or (full and not isinstance(block, Title)):
            cut = len(run) - (full and isinstance(after, Display) and isinstance(block, Paragraph) and len(run) > 2)
            yield run[:cut]
            run = run[cut:]


def _split(block: Block, room: float) -> list[Block]:
    if lines_of([block], room) < LINES - 5:
        return [block]
    halves = _halves(block)
    return [piece for half in halves for piece in _split(half, room)] if halves else [block]


def _halves(block: Block) -> list[Block]:
    if isinstance(block, Display) and (half := len(block.lines) // 2):
        return [Display(block.lines[:half]), Display(block.lines[half:])]
    if isinstance(block, Framed) and (half := len(block.lines) // 2):
        return [Framed(block.title, block.lines[:half]), Framed(block.title, block.lines[half:])]
    if isinstance(block, Paragraph):
        words = [w for part in block.words for w in (re.findall(r"\S+ ?| ", part) if isinstance(part, str) else [part])]
        ends = [k for k, word in enumerate(words[:-1], 1) if isinstance(word, str) and word.endswith(" ")]
        if ends:
            # The end of a sentence is worth a cut ten words further from the middle.
            half = min(ends, key=lambda k: abs(k - len(words) / 2) - 10 * str(words[k - 1]).endswith(". "))
            return [Paragraph(tuple(words[:half])), Paragraph(tuple(words[half:]))]
    return []
