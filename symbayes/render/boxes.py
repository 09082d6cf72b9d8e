"""A laid-out formula, and an estimate of its size in ems."""

from __future__ import annotations

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Glyph:
    """`role` is "" for an ordinary symbol, or "sign", "relation", "comma", "gap" or "times": where lines may break."""

    latex: str
    text: str
    em: float = 0.57
    role: str = ""
    mark: str = ""  # of a note, above it


@dataclass(frozen=True)
class Row:
    items: tuple[Box, ...]


@dataclass(frozen=True)
class Fraction:
    top: Box
    bottom: Box


@dataclass(frozen=True)
class Scripts:
    base: Box
    below: Box | None = None
    above: Box | None = None


@dataclass(frozen=True)
class Root:
    body: Box


@dataclass(frozen=True)
class Fence:
    body: Box
    left: str = "("
    right: str = ")"


@dataclass(frozen=True)
class Accent:
    name: str
    base: Box


@dataclass(frozen=True)
class Table:
    """A matrix, or with `choose` a binomial coefficient."""

    rows: tuple[tuple[Box, ...], ...]
    choose: bool = False


@dataclass(frozen=True)
class Branches:
    """Cases behind a brace; each row is a value and its condition."""

    rows: tuple[tuple[Box, Box], ...]


Box = Glyph | Row | Fraction | Scripts | Root | Fence | Accent | Table | Branches


def text_width(text: str) -> float:
    return sum(0.32 if c in " ijlft.,;:'r()" else 0.85 if c in "mwMW" else 0.76 if c.isupper() else 0.53 for c in text)


def children(box: Box) -> tuple[Box, ...]:
    match box:
        case Row(items):
            return items
        case Table(rows) | Branches(rows):
            return tuple(cell for cells in rows for cell in cells)
        case Glyph():
            return ()
    return tuple(part for part in vars(box).values() if part is not None and not isinstance(part, str))


def width(box: Box, script: bool = False) -> float:
    match box:
        case Glyph(em=em, role=role):
            return em if not script else 0.63 if role in ("sign", "relation") else 0.8 * em
        case Row(items):
            return sum(width(item, script) for item in items)
        case Fraction(top, bottom):
            return max(width(top, script), width(bottom, script)) + 0.24
        case Scripts(base, below, above):
            scripts = max((width(part, True) for part in (below, above) if part), default=0) + 0.05
            if isinstance(base, Glyph) and (base.role == "big" or base.text in ("max", "min", "lim")) and not script:
                return max(width(base), scripts + 0.17)
            return width(base, script) + scripts
        case Root(body):
            return width(body, script) + (1.0 if height(body) > 1 else 0.86)
        case Fence(body):
            return width(body, script) + (1.9 if height(body) > 1 else 0.62 if script else 0.78)
        case Accent(_, base):
            return width(base, script)
        case Table(rows, choose):
            columns = [max(width(cell, script) for cell in column) for column in zip(*rows)]
            return sum(columns) + len(columns) + (0.5 if choose else 0.9)
        case Branches(rows):
            return width(Table(rows), script)
    raise TypeError(box)


def height(box: Box) -> float:
    """In lines of text."""
    match box:
        case Glyph(role=role):
            return 2.2 if role in ("big", "integral") else 1
        case Fraction(top, bottom):
            return height(top) + height(bottom)
        case Table(rows) | Branches(rows):
            return sum(max(map(height, cells)) for cells in rows)
        case Scripts(base):
            return height(base)
    return max(map(height, children(box)), default=1)


def points(box: Box) -> float:
    """The height and depth that TeX gives it in a display, in points of 10 pt type."""
    match box:
        case Glyph(role=role):
            return {"big": 16.0, "integral": 22.5}.get(role, 9.0)
        case Fraction(top, bottom):
            return (
                sum(
                    max(min(points(part), 12.0 * height(part) - 6 * (height(part) > 1)), 10.0) for part in (top, bottom)
                )
                + 3
            )
        case Table(rows) | Branches(rows):
            return sum(max(14.0, *map(points, cells)) + 7 for cells in rows) - 7
        case Scripts(base, below, above):
            stacked = isinstance(base, Glyph) and base.role == "big"
            return points(base) + (7.0 if stacked else 2.0) * (bool(below) + bool(above))
        case Root(body) | Fence(body) if height(body) > 1:
            return 6 * math.ceil((points(body) + 3 * isinstance(box, Root) - 1.5) / 6) + 0.5
    return max(map(points, children(box)), default=9.0) + 2 * isinstance(box, Root)
