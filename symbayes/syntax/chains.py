"""From the tokens of a display to chains of relations."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from symbayes.syntax.decoration import CLOSE, OPEN, RELATIONS, cleaned
from symbayes.syntax.tex import TexToken

IMPLIES = set(
    r"\Rightarrow \Leftrightarrow \implies \iff \Longrightarrow \Longleftrightarrow \Leftarrow \therefore "
    r"\forall \wedge \land".split()
)
_OPERATORS = ("+", "-", r"\cdot", "*", "/")
_RANGING = ("<", ">", r"\le", r"\ge", r"\ne", r"\in", r"\dots")
Side = tuple[TexToken, ...]


@dataclass
class RelationChain:
    """Sides, with a relation between each and the next. `before` are the bare sides of `a, b > 0`."""

    sides: list[Side]
    signs: list[TexToken] = field(default_factory=list)
    before: list[Side] = field(default_factory=list)


def split(items: list[TexToken] | Side, *separators: str) -> list[list[TexToken]]:
    """At the separators that stand outside all brackets."""
    found, depth = [list[TexToken]()], 0
    for token in items:
        depth += (token.text in OPEN) - (token.text in CLOSE)
        if depth <= 0 and token.text in separators:
            found.append([])
        else:
            found[-1].append(token)
    return found


def _has_relation(items: list[TexToken]) -> bool:
    return len(split(items, *RELATIONS)) > 1


def _statements(row: list[TexToken]) -> list[list[TexToken]]:
    """A row's pieces. Commas, words and wide spaces divide them; `&` does, unless it marks a relation."""
    found, depth = [list[TexToken]()], 0
    for k, token in enumerate(row):
        text, piece = token.text, found[-1]
        depth += (text in OPEN) - (text in CLOSE)
        after = next((row[j].text for j in range(k + 1, len(row)) if row[j].text not in ("&", r"\quad")), "")
        joins = (
            not piece
            or after in (*RELATIONS, *_OPERATORS)
            and not (text == "&" and _has_relation(piece) and after in _OPERATORS)
            or piece[-1].text in (*RELATIONS, *_OPERATORS)
        )
        if text == "&" and depth <= 0 and _has_relation(piece) and [t.text for t in row[k + 1 : k + 2]] == ["&"]:
            joins = False  # a second column
        thousands = (
            text == ","
            and piece
            and piece[-1].text.isdigit()
            and re.match(r"\d{3}(\D|$)", "".join(t.text for t in row[k + 1 : k + 5]))
        )
        if (
            text in ("&", r"\quad")
            and (joins or depth > 0 and not any(t.text.startswith(r"\env") for t in piece))
            or thousands
            and depth <= 0
        ):
            continue
        if depth <= 0 and (
            text in ("&", r"\quad", ",", ";", ":")
            or text in IMPLIES
            or text.startswith(r"\text{")
            and not (piece and piece[-1].text in "_^")
        ):
            found.append([token] if text in (",", ";") or text in IMPLIES else [])
        else:
            piece.append(token)
    return found


def _with_dots(items: list[TexToken]) -> list[TexToken]:
    found = list[TexToken]()
    for token in items:
        found.append(token)
        if [t.text for t in found[-3:]] == ["."] * 3:
            found[-3:] = [token._replace(text=r"\dots")]
    return found


def relation_chains(items: list[TexToken]) -> list[RelationChain]:
    """The chains of a display, whose rows may continue one another."""
    rows, depth = [list[TexToken]()], 0
    for token in _with_dots(cleaned(items)):
        depth += (token.text == "{") - (token.text == "}")
        rows += [[]] if token.text == "\\\\" and depth <= 0 else []
        rows[-1] += [token] * (token.text != "\\\\" or depth > 0)
    pieces: list[list[TexToken]] = []
    main: list[TexToken] = []  # the piece that the next row may continue
    for row in rows:
        open_brackets = sum((t.text in OPEN) - (t.text in CLOSE) for t in main)
        if open_brackets > 0 and len(row) > 1 and row[0].text == "&" and row[1].text in RELATIONS:
            main += [row[0]._replace(text=r"\unclosed"), *[row[0]._replace(text=")")] * open_brackets]
            open_brackets = 0
        first, *rest = _statements([TexToken("(", 0)] * max(open_brackets, 0) + row)
        first = first[max(open_brackets, 0) :]
        own_left = first and first[0].text not in RELATIONS and _has_relation(first)
        unfinished = main and (
            open_brackets > 0 or main[-1].text in (*RELATIONS, *_OPERATORS) or not _has_relation(main)
        )
        aligned = row and row[0].text == "&" and first and first[0].text in _OPERATORS
        if main and first and (unfinished or not own_left or aligned):
            repeated = main[-1].text == first[0].text and first[0].text in (*RELATIONS, *_OPERATORS)
            main[:] = _trimmed(main) + first[repeated:]
        elif first:
            pieces.append(main := first)
        for piece in rest:
            implied = piece and piece[0].text in IMPLIES
            pieces.append(piece := piece[1:] if implied else piece)
            main = (
                piece
                if implied or (not first and _has_relation(piece) and not any(t.text.startswith(r"\text") for t in row))
                else main
            )
    return _gathered([part for piece in pieces for part in _unwrapped(piece)])


def _unwrapped(piece: list[TexToken]) -> list[list[TexToken]]:
    """The statements of an aside that gives a range: `(s < 0, t > 0)`, but not the point `(x = 0, y = 0)`."""
    body = _trimmed(piece[1:] if piece and piece[0].text in ",;" else piece)
    wrapped = body and body[0].text + body[-1].text in ("()", "[]") and len(split(body, *CLOSE)) == 2
    return (
        _statements(body[1:-1])
        if wrapped and len(split(body[1:-1], *_RANGING)) > 1 and _has_relation(body[1:-1])
        else [piece]
    )


def _trimmed(piece: list[TexToken]) -> list[TexToken]:
    while piece and piece[-1].text == ".":
        piece = piece[:-1]
    return piece


def _gathered(pieces: list[list[TexToken]]) -> list[RelationChain]:
    found, bare = list[RelationChain](), list[Side]()
    for piece in pieces:
        listed = bool(piece) and piece[0].text == ","
        piece = _trimmed(piece[1:] if piece and piece[0].text in ",;" else piece)
        sides = [tuple(side) for side in split(piece, *RELATIONS)]
        if len(sides) > 1:
            places = [sum(len(side) + 1 for side in sides[: k + 1]) - 1 for k in range(len(sides) - 1)]
            found.append(RelationChain(sides, [piece[k] for k in places], bare if listed else []))
            bare = []
        elif (
            piece
            and listed
            and found
            and not bare
            and found[-1].signs[-1].text == "="
            and _continues_list(found[-1].sides[-1], piece)
        ):
            found[-1].sides[-1] += (piece[0]._replace(text=","), *piece)
        elif piece:
            bare = [*(bare if listed else []), tuple(piece)]
    return found


def _continues_list(side: Side, piece: list[TexToken]) -> bool:
    """`x = 0, 1, \\dots, n`."""
    return (
        piece[0].text == r"\dots"
        or piece[0].text.isdigit()
        or any(t.text == "," for t in side[-2:])
        or (len(side) < 4 and len(piece) < 4 and side[:1] == tuple(piece[:1]))
    )
