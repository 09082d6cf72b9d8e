"""From the tokens of a display to chains of relations."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from symbayes.syntax.tex import Stream, Token, text_of

_DROPPED = {
    r"\left",
    r"\right",
    r"\middle",
    r"\big",
    r"\Big",
    r"\bigg",
    r"\Bigg",
    r"\bigl",
    r"\bigr",
    r"\Bigl",
    r"\Bigr",
    r"\biggl",
    r"\biggr",
    r"\Biggl",
    r"\Biggr",
    r"\bigm",
    r"\Bigm",
    r"\,",
    r"\;",
    r"\:",
    r"\!",
    r"~",
    r"\displaystyle",
    r"\textstyle",
    r"\scriptstyle",
    r"\limits",
    r"\nolimits",
    r"\nonumber",
    r"\notag",
    r"\small",
    r"\footnotesize",
    r"\pause",
    r"\thinspace",
    r"\medspace",
    r"\thickspace",
    r"\negthinspace",
    r"\negmedspace",
    r"\negthickspace",
    r"\rm",
    r"\bf",
    r"\it",
    r"\cal",
    r"\allowbreak",
    r"\qedhere",
    r"\mathstrut",
    r"\relax",
    r"\enspace",
    r"\hfill",
    r"\>",
    r"\hline",
} | {" ", "\\ ", "\n\n", "\\\n"}
_WITH_ARGUMENT = {
    r"\label",
    r"\tag",
    r"\hspace",
    r"\vspace",
    r"\phantom",
    r"\hphantom",
    r"\vphantom",
    r"\color",
    r"\eqref",
    r"\ref",
}
_WRAPPERS = {
    r"\boxed",
    r"\alert",
    r"\only",
    r"\uncover",
    r"\onslide",
    r"\visible",
    r"\ensuremath",
    r"\mathrel",
    r"\mathop",
    r"\mathbin",
    r"\smash",
    r"\mathclap",
    r"\lefteqn",
    r"\structure",
    r"\mathnormal",
}
_TEXTS = {
    r"\text",
    r"\textrm",
    r"\mbox",
    r"\hbox",
    r"\textit",
    r"\textbf",
    r"\textnormal",
    r"\textsf",
    r"\mathrm",
    r"\operatorname",
    r"\mathsf",
    r"\mathit",
    r"\intertext",
    r"\shortintertext",
}
_SAME = {
    r"\lbrace": r"\{", r"\rbrace": r"\}", r"\lbrack": "[", r"\rbrack": "]", r"\vert": "|", r"\dfrac": r"\frac", r"\tfrac": r"\frac",
    r"\cfrac": r"\frac", r"\dbinom": r"\binom", r"\tbinom": r"\binom", r"\leq": r"\le", r"\geq": r"\ge", r"\neq": r"\ne",
    r"\leqslant": r"\le", r"\geqslant": r"\ge", r"\lt": "<", r"\gt": ">", r"\ldots": r"\dots", r"\cdots": r"\dots",
    r"\overline": r"\bar", r"\widehat": r"\hat", r"\widetilde": r"\tilde", r"\times": r"\cdot", r"\ast": "*", r"\_": "_",
    r"\'": "'", r"\coloneqq": ":=", r"\triangleq": ":=", r"\doteq": r"\approx", r"\simeq": r"\approx", r"\equiv": ":=",
    r"\rightarrow": r"\to", r"\intercal": r"\top", r"\qquad": r"\quad", r"\cr": "\\\\", r"\ln": r"\log", r"\Vert": r"\|",
    r"\lVert": r"\|", r"\rVert": r"\|", r"\varpropto": r"\propto",
}  # fmt: skip
_ALIGNMENTS = re.compile(r"(align(ed)?(at)?|split|gather(ed)?|eqnarray|multline|equation|flalign|array|displaymath)\*?")
RELATIONS = ("=", ":=", r"\propto", r"\approx", "<", ">", r"\le", r"\ge", r"\ne", r"\sim", r"\in")
IMPLIES = {
    r"\Rightarrow",
    r"\Leftrightarrow",
    r"\implies",
    r"\iff",
    r"\Longrightarrow",
    r"\Longleftrightarrow",
    r"\Leftarrow",
    r"\therefore",
    r"\forall",
    r"\wedge",
    r"\land",
}
OPEN, CLOSE = (
    ("(", "[", "{", r"\{", r"\lvert", r"\lfloor", r"\lceil", r"\langle"),
    (")", "]", "}", r"\}", r"\rvert", r"\rfloor", r"\rceil", r"\rangle"),
)
_OPERATORS = ("+", "-", r"\cdot", "*", "/")
_NAMED = re.compile(r"(?i)const(ant)?s?\.?|cst|d|e|T|tr|trace|det|var|cov|log|ln|exp|erfc?|logit|sgn|sign|max|min")
Side = tuple[Token, ...]


def cleaned(items: list[Token]) -> list[Token]:
    """Without spacing, sizes, labels and colours. An upright word is one token: `\\word{tr}` or `\\text{ if }`."""
    stream, found = Stream(items), list[Token]()
    while stream.stack:
        token = stream.stack.pop()
        text = _SAME.get(token.text, token.text)
        if text in _DROPPED:
            if text[1:] in ("left", "right") and stream.skip_spaces() == ".":
                stream.stack.pop()
            elif (
                text[1:] in ("left", "right")
                and stream.peek() in ("|", r"\vert")
                and not (text == r"\right" and _evaluated(stream))
            ):
                found.append(stream.stack.pop()._replace(text=rf"\{text[1]}vert"))
        elif text in _WITH_ARGUMENT:
            stream.star()
            stream.argument()
        elif text in _WRAPPERS or text in (r"\textcolor", r"\underbrace", r"\overbrace"):
            stream.optional("<", ">")
            _ = text == r"\textcolor" and stream.argument()
            inside = stream.argument()
            if text.endswith("brace"):
                if stream.skip_spaces() in ("_", "^"):
                    stream.stack.pop(), stream.argument()
                inside = [token._replace(text="{"), *inside, token._replace(text="}")]
            stream.stack += inside[::-1]
        elif text in (r"\overset", r"\stackrel", r"\underset"):
            note, inside = text_of(stream.argument()), stream.argument()
            special = text_of(inside) == "=" and re.fullmatch(
                r"[!?dD]|.*(def|set|approx|Delta|dist|a\.s).*|\\\w+\{d\}", note
            )
            stream.stack += (
                [token._replace(text=":=")]
                if special
                else inside[::-1]
                if text_of(inside) in RELATIONS
                else [token._replace(text=r"\unknown")]
            )
        elif text in _TEXTS:
            stream.star()
            inside = stream.argument()
            if any(t.text == "$" for t in inside):  # the mathematics within the words stands on its own
                gap = token._replace(text=r"\text{ }")
                inner = [[*piece, gap] for piece in _between_dollars(inside)]
                stream.stack += [gap, *[t for piece in inner for t in piece]][::-1]
            else:
                found.append(token._replace(text=_word(text, inside)))
        elif text in (r"\begin", r"\end"):
            name = text_of(stream.argument())
            if not _ALIGNMENTS.fullmatch(name) or name == "array" and found and found[-1].text in OPEN:
                found += (
                    [token._replace(text="{"), token._replace(text=rf"\env{{{name}}}")]
                    if text == r"\begin"
                    else [token._replace(text="}")]
                )
            elif text == r"\begin" and name.rstrip("*") in ("array", "alignat", "alignedat"):
                stream.argument()
        elif text == "\\\\":
            if stream.stack and stream.stack[-1].text == "*":
                stream.stack.pop()
            if (
                stream.peek() == "["
                and any(t.text.isalpha() for t in stream.stack[-6:])
                and stream.stack[-2].text in "0123456789.-"
            ):
                stream.optional()
            found.append(token._replace(text=text))
        elif text == "=" and found and found[-1].text == ":" or text == ":" and found and found[-1].text == "=":
            found[-1] = found[-1]._replace(text=":=")
        elif text == "}" and found and found[-1].text == "{" and stream.skip_spaces() != "_":
            found.pop()
        else:
            found.append(token._replace(text=text))
    return found


def _between_dollars(items: list[Token]) -> list[list[Token]]:
    marks = [k for k, token in enumerate(items) if token.text == "$"]
    return [items[start + 1 : stop] for start, stop in zip(marks[::2], marks[1::2])]


def _evaluated(stream: Stream) -> bool:
    return len(stream.stack) > 1 and stream.stack[-2].text == "_"


def _word(command: str, inside: list[Token]) -> str:
    raw = "".join(t.text for t in inside if t.text not in (r"\small", r"\,", r"\thinspace"))
    word = raw.strip()
    if (
        len(word) == 1
        and word.isalnum()
        and (command.startswith((r"\math", r"\op")) or raw == word)
        or word in (r"\top", r"\intercal")
    ):
        return _SAME.get(word, word)
    is_name = re.fullmatch(r"[A-Za-z][\w.]*", raw) and (
        command.startswith((r"\math", r"\op")) or raw[0].isupper() or _NAMED.fullmatch(raw)
    )
    return rf"\word{{{word}}}" if is_name or _NAMED.fullmatch(word) else rf"\text{{{raw}}}"


@dataclass
class Chain:
    """Sides, with a relation between each and the next. `before` are the bare sides of `a, b > 0`."""

    sides: list[Side]
    signs: list[Token] = field(default_factory=list)
    before: list[Side] = field(default_factory=list)


def split(items: list[Token] | Side, *separators: str) -> list[list[Token]]:
    """At the separators that stand outside all brackets."""
    found, depth = [list[Token]()], 0
    for token in items:
        depth += (token.text in OPEN) - (token.text in CLOSE)
        if depth <= 0 and token.text in separators:
            found.append([])
        else:
            found[-1].append(token)
    return found


def _has_relation(items: list[Token]) -> bool:
    return len(split(items, *RELATIONS)) > 1


def _statements(row: list[Token]) -> list[list[Token]]:
    """A row's pieces. Commas, words and wide spaces divide them; `&` does, unless it marks a relation."""
    found, depth = [list[Token]()], 0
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


def chains(items: list[Token]) -> list[Chain]:
    """The chains of a display, whose rows may continue one another."""
    rows, depth = [list[Token]()], 0
    for token in cleaned(items):
        depth += (token.text == "{") - (token.text == "}")
        rows += [[]] if token.text == "\\\\" and depth <= 0 else []
        rows[-1] += [token] * (token.text != "\\\\" or depth > 0)
    pieces: list[list[Token]] = []
    main: list[Token] = []  # the piece that the next row may continue
    for row in rows:
        open_brackets = sum((t.text in OPEN) - (t.text in CLOSE) for t in main)
        first, *rest = _statements([Token("(", 0)] * max(open_brackets, 0) + row)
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
    return _gathered(pieces)


def _trimmed(piece: list[Token]) -> list[Token]:
    while piece and piece[-1].text == "." and not (len(piece) > 2 and piece[-2].text == piece[-3].text == "."):
        piece = piece[:-1]
    return piece


def _gathered(pieces: list[list[Token]]) -> list[Chain]:
    found, bare = list[Chain](), list[Side]()
    for piece in pieces:
        listed = bool(piece) and piece[0].text == ","
        piece = _trimmed(piece[1:] if piece and piece[0].text in ",;" else piece)
        sides = [tuple(side) for side in split(piece, *RELATIONS)]
        if len(sides) > 1:
            places = [sum(len(side) + 1 for side in sides[: k + 1]) - 1 for k in range(len(sides) - 1)]
            found.append(Chain(sides, [piece[k] for k in places], bare if listed else []))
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


def _continues_list(side: Side, piece: list[Token]) -> bool:
    """`x = 0, 1, \\dots, n`."""
    return (
        piece[0].text == r"\dots"
        or piece[0].text.isdigit()
        or any(t.text == "," for t in side[-2:])
        or (len(side) < 4 and len(piece) < 4 and side[:1] == tuple(piece[:1]))
    )
