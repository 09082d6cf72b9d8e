"""Cutting a page into slides, between its thoughts. Heights are estimates, in points of 10 pt type."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from symbayes.render.boxes import Box, height, points
from symbayes.render.breaking import Printed, fit, reason_width
from symbayes.render.page import Block, Display, Framed, Inline, Paragraph, Title
from symbayes.steps.step import in_a_sentence

WIDTH, HEIGHT = 395.0, 218.0  # of the text of our own frames
LINE = 12.0


def lines_of(words: Inline, room: float) -> int:
    """Formulas break badly, so a full line counts as a little more than one."""
    return math.ceil(1.14 * reason_width(words) / room)


def _prose(words: Inline, room: float) -> float:
    tall = sum(not isinstance(part, str) and height(part) > 1 for part in words)
    return LINE * (lines := lines_of(words, room)) + 3 * min(tall, lines)


def _row(line: Printed) -> float:
    boxes = [box for box in (line.left, line.right, line.boxed) if box]
    return 3 + max(LINE, 6 * bool(line.boxed) + max(map(points, boxes), default=0))


def height_of(blocks: Sequence[Block], room: float) -> float:
    total, words = 0.0, list[str | Box]()
    for block, before in zip(blocks, [None, *blocks]):
        if isinstance(block, Paragraph):
            words += block.words
            continue
        total, words = total + _prose(tuple(words), room), []
        if isinstance(block, Title):
            total, words = total + 3, [block.text + "mm"]
        elif isinstance(block, Framed):
            total += 28 + sum(3 + _prose(line, room - 1.5 * depth - 2) for depth, line in block.lines)
        else:
            fitted = fit(block, room, False)
            total += 8 + sum(map(_row, fitted.lines)) + _prose(fitted.footnote, room)
            total += LINE * (not isinstance(before, (Paragraph, Title)))  # TeX sets an empty line above it
    return total + _prose(tuple(words), room)


class Piece(NamedTuple):
    """What is never cut. `cost` is that of beginning a frame with it."""

    block: Block | None  # none for a figure
    room: float
    cost: float
    heading: str  # of the section that it is in
    source: int  # which part of the document it is from


def pieces(blocks: Sequence[Block], room: float, source: int) -> Iterator[Piece]:
    heading = ""
    for block, before, after in zip(blocks, [None, *blocks], [*blocks[1:], None]):
        concludes = isinstance(block, Paragraph) and isinstance(after, Display) and after.lines[0].boxed and before
        heading = block.text if isinstance(block, Title) else heading
        for k, piece in enumerate(_split(block, room)):
            yield Piece(piece, room, 12 if k else _cost(before, block) + 7 * bool(concludes), heading, source)


def _cost(before: Block | None, block: Block) -> float:
    if before is None or isinstance(block, Title):
        return 0
    if isinstance(before, Title) or isinstance(block, Paragraph) and block.continues:
        return 100
    if isinstance(before, Paragraph):  # it leads up to what follows, unless it ends an earlier sentence
        return 2 if before.continues and not isinstance(block, Display) else 60
    return 2 if isinstance(block, Paragraph) else 3


def _split(block: Block, room: float) -> list[Block]:
    """A block that no frame can hold, in as few pieces as will do. A chain starts again from its left side."""
    if height_of([block], room) < HEIGHT - 2 * LINE:
        return [block]
    return [piece for half in _halves(block) for piece in _split(half, room)] or [block]


def _halves(block: Block) -> list[Block]:
    if isinstance(block, Display) and (count := len(block.lines)) > 1:
        half = min(range(1, count), key=lambda k: abs(k - count / 2) - count * bool(block.lines[k].left))
        head = next((line.left for line in block.lines[half::-1] if line.left), None)
        return [Display(block.lines[:half]), Display((replace(block.lines[half], left=head), *block.lines[half + 1 :]))]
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


def shown(frame: Sequence[Piece]) -> list[Piece]:
    """A heading that is the frame's title is not repeated under it."""
    return [p for p in frame if not isinstance(p.block, Title) or len(headings(frame)) > 1]


def headings(frame: Sequence[Piece]) -> list[str]:
    return list(dict.fromkeys(piece.heading for piece in frame if piece.heading))


def _height(frame: Sequence[Piece]) -> float:
    runs = (list(run) for _, run in itertools.groupby(shown(frame), lambda piece: piece.source))
    return sum(height_of([p.block for p in run if p.block], run[0].room) if run[0].block else HEIGHT for run in runs)


def framed(found: Sequence[Piece]) -> list[Sequence[Piece]]:
    """The cuts that cost least. A frame should be well filled, and should not mix the end of one section with another."""
    best: list[tuple[float, list[int]]] = [(0.0, [0])]
    for end in range(1, len(found) + 1):
        options = list[tuple[float, list[int]]]()
        for start in reversed(range(end)):
            frame, filled = found[start:end], _height(found[start:end]) / HEIGHT
            if filled > 1 and options:
                break
            is_cut = found[start].cost > 0 or end < len(found) and found[end].cost > 0
            mixed = 6 * is_cut * (len(headings(frame)) > 1) + 3 * (len(headings(frame)) > 2)
            cost = found[start].cost + 1 + 16 * (1 - min(filled, 1)) ** 5 + mixed
            options.append((best[start][0] + cost, [*best[start][1], end]))
        best.append(min(options))
    return [found[start:end] for start, end in itertools.pairwise(best[-1][1])]


def title_of(frame: Sequence[Piece]) -> str:
    """What is on it: "Model and likelihood", or "Posterior, continued"."""
    if not (found := headings(frame)):
        return ""
    *others, last = [found[0], *map(in_a_sentence, found[1:])]
    has_result = any(line.boxed for p in frame if isinstance(p.block, Display) for line in p.block.lines)
    continued = (", concluded" if has_result else ", continued") * (frame[0].cost > 0 and not others)
    return (f"{', '.join(others)} and {last}" if others else last) + continued
