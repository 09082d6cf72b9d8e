"""Fitting a display to the width of the page."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from symbayes.render.boxes import Box, Fence, Fraction, Glyph, Root, Row, Scripts, Table, height, text_width, width
from symbayes.render.glyphs import CROSS, MINUS, NEGATIVE, PLUS, THIN, joined, literal, row
from symbayes.render.page import Display, Inline, Line

INDENT, GAP, NUMBER = 2.4, 2.0, 3.0
_DELIMITERS = {"{": r"\{", "}": r"\}", "⌊": r"\lfloor ", "⌋": r"\rfloor ", "⌈": r"\lceil ", "⌉": r"\rceil "}
_MARKS = [
    Glyph(rf"\{command} ", text, 0.5)
    for command, text in zip("ast dagger ddagger star circ bullet diamond sharp flat natural".split(), "∗†‡⋆∘∙⋄♯♭♮")
]
_COST = {"relation": 0.0, "sign": 0.5, "comma": 1.0, "times": 1.0, "gap": 2.5}


class Printed(NamedTuple):
    """One printed line. Its reason stands in a column, or else right after it."""

    left: Box | None
    right: Box | None
    reason: Inline = ()
    boxed: Box | None = None  # goes after `right`, in a frame
    result: bool = False
    is_broken: bool = False  # off the line before


class Fitted(NamedTuple):
    """Whether the reasons stand in a `column`; the `notes` are those that go under the display, each after its mark."""

    lines: list[Printed]
    column: bool
    notes: list[Inline]

    @property
    def footnote(self) -> Inline:
        return tuple(part for note in self.notes for part in ("; ", *note))[1:]


def delimiter(character: str) -> str:
    return _DELIMITERS.get(character, character)


def reason_width(reason: Inline) -> float:
    return 0.92 * sum(text_width(part) if isinstance(part, str) else width(part) for part in reason)


def _opened(box: Box, room: float, depth: int) -> list[tuple[Box, int]]:
    """The box as pieces that each fit, with the depth of brackets at which each stands."""
    if isinstance(box, Row):
        return [piece for item in box.items for piece in _opened(item, room, depth)]
    if width(box) <= max(room, 4):
        return [(box, depth)]
    match box:
        case Fence(body, left, right):
            size = "bigg" if height(body) > 1 else "big"
            ends = [Glyph(rf"\{size}{side}{delimiter(c)} ", c.strip("."), 0.75) for side, c in zip("lr", (left, right))]
            return [(ends[0], depth), *_opened(body, room - 0.8, depth + 1), (ends[1], depth)]
        case Scripts(base, below, above) if not isinstance(base, Glyph) and width(box) - width(base) < room / 2:
            *pieces, (last, _) = _opened(base, min(room - width(box) + width(base), width(base) - 0.1), depth)
            return [*pieces, (Scripts(last, below, above), depth)]
        case Scripts(base, None, above) if above is not None:
            exponent = row(Fence(above), THIN, Glyph(r"\log", "log", 1.5), Fence(base))
            return _opened(row(Glyph(r"\exp", "exp", 1.7), Fence(exponent)), room, depth)
        case Fraction(top, bottom) if width(Fraction(literal("1"), bottom)) <= room:
            return _opened(row(Fraction(literal("1"), bottom), CROSS, _grouped(top)), room, depth)
        case Fraction(top, bottom):
            inverse = Scripts(Fence(bottom, "[", "]"), None, row(NEGATIVE, literal("1")))
            return _opened(inverse if top == literal("1") else row(_grouped(top), CROSS, inverse), room, depth)
        case Root(body):
            return _opened(Scripts(Fence(body, "[", "]"), None, literal("1/2")), room, depth)
        case Table(rows, False):
            return _opened(Fence(joined([Fence(joined(cells)) for cells in rows])), room, depth)
    return [(box, depth)]


def _grouped(box: Box) -> Box:
    signed = isinstance(box, Row) and any(item in (PLUS, MINUS, NEGATIVE) for item in box.items)
    return Fence(box, "[", "]") if signed else box


def broken(box: Box, room: float) -> list[Box]:
    """The cheapest way to cut a formula into lines: few lines, and cuts outside brackets and at signs."""
    if width(box) <= room:
        return [box]
    for share in (1, 0.7, 0.4):  # a bracket that fits by itself may not, with what is bound to it
        lines = _cut(_opened(box, share * (room - INDENT - 1.3), 0), room - INDENT)
        if width(lines[0]) <= room and max(map(width, lines[1:]), default=0) <= room - INDENT:
            break
    return lines


def _cut(pieces: list[tuple[Box, int]], room: float) -> list[Box]:
    ends = [0.0]
    for piece, _ in pieces:
        ends.append(ends[-1] + width(piece))
    cuts = [k for k, (piece, _) in enumerate(pieces) if k and getattr(piece, "role", "") in _COST]
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [0])}
    for k in (*cuts, len(pieces)):
        toll = _COST[pieces[k][0].role] + 2 * pieces[k][1] if k < len(pieces) else 0  # type: ignore[union-attr]
        options = []
        for j, (cost, path) in reversed(best.items()):
            length = ends[k] - ends[j] + (1.3 if j else -INDENT)
            options.append((cost + toll + 4 + 100 * max(0.0, length - room) + (1 - length / room) ** 2, [*path, k]))
            if length > room:
                break
        best[k] = min(options)
    path, lines = best[len(pieces)][1], list[Box]()
    for j, k in zip(path, path[1:]):
        line = [piece for piece, _ in pieces[j:k]]
        role = getattr(line[0], "role", "") if j else ""
        if role == "comma":
            lines[-1] = row(lines[-1], line.pop(0))
        lines.append(row(CROSS, *line[1:]) if role in ("gap", "times") else row(*line))
    return lines


def fit(display: Display, room: float, numbered: bool) -> Fitted:
    room -= 0.5 + NUMBER * (numbered and any(line.boxed for line in display.lines))
    lines = display.lines
    head = max(width(line.left) if line.left else 0 for line in lines)
    body = max(width(line.right) + 0.8 * line.boxed for line in lines) + 1.4
    stacked = head + body > room and head > room / 4  # the left side gets a line of its own
    head = 1.0 if stacked else head
    found = Fitted([], head + body + GAP + max(reason_width(line.reason) for line in lines) <= room, [])
    for line in lines:
        _add(found, line, room - head, stacked)
    return found


def _add(fitted: Fitted, line: Line, room: float, stacked: bool) -> None:
    """A reason that has no room beside its step becomes a note, with a mark above the step's sign."""
    parts = broken(line.right, room - 1.4 - 0.8 * line.boxed)
    used = width(parts[-1]) + 1.4 + 0.8 * line.boxed + INDENT * (len(parts) > 1)
    sign, reason = line.sign, line.reason
    if sign and reason and not fitted.column and used + GAP + reason_width(reason) > room:
        mark = _MARKS[len(fitted.notes) % len(_MARKS)]
        fitted.notes.append((mark, " ", *reason))
        sign, reason = replace(sign, latex=rf" \overset{{{mark.latex}}}{{{sign.latex.strip()}}} ", mark=mark.text), ()
    quad, found = Glyph(r"\quad ", "  ", 1.0), fitted.lines
    left, lead = line.left, row(quad if stacked else None, sign) if sign else None
    if stacked and left:
        found += [Printed(None, row(quad if k else None, part)) for k, part in enumerate(broken(left, room))]
        left = None
    if line.boxed and len(parts) == 1:
        found.append(Printed(left, lead, boxed=parts[0]))
    else:
        found.append(Printed(left, row(lead, parts[0])))
        found += [Printed(None, row(Glyph(r"\qquad {}", "    ", 2.0), part), is_broken=True) for part in parts[1:]]
    found[-1] = found[-1]._replace(result=line.boxed, reason=reason)
