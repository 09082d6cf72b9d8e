"""LaTeX mathematics without what only changes its look: spacing, sizes, labels and colours."""

from __future__ import annotations

import re
from collections.abc import Callable

from symbayes.syntax.tex import Stream, TexToken, text_of

_DROPPED = set(
    r"\middle \big \Big \bigg \Bigg \bigl \bigr \Bigl \Bigr \biggl \biggr \Biggl \Biggr \bigm \Bigm \, \; \: "
    r"\! ~ \displaystyle \textstyle \scriptstyle \limits \nolimits \nonumber \notag \small \footnotesize "
    r"\pause \thinspace \medspace \thickspace \negthinspace \negmedspace \negthickspace \rm \bf \it \cal "
    r"\allowbreak \qedhere \mathstrut \relax \enspace \hfill \> \hline".split()
) | {" ", "\\ ", "\n\n", "\\\n"}
_WITH_ARGUMENT = set(r"\label \tag \hspace \vspace \phantom \hphantom \vphantom \color \eqref \ref".split())
_WRAPPERS = set(
    r"\boxed \alert \only \uncover \onslide \visible \ensuremath \mathrel \mathop \mathbin \smash \mathclap "
    r"\cancel \bcancel \xcancel \underline \lefteqn \structure \mathnormal".split()
)
_TEXTS = set(
    r"\text \textrm \mbox \hbox \textit \textbf \textnormal \textsf \mathrm \operatorname \mathsf \mathit \texttt".split()
)
_SAME = {
    r"\lbrace": r"\{", r"\rbrace": r"\}", r"\lbrack": "[", r"\rbrack": "]", r"\vert": "|", r"\dfrac": r"\frac", r"\tfrac": r"\frac",
    r"\cfrac": r"\frac", r"\dbinom": r"\binom", r"\tbinom": r"\binom", r"\leq": r"\le", r"\geq": r"\ge", r"\neq": r"\ne",
    r"\leqslant": r"\le", r"\geqslant": r"\ge", r"\lt": "<", r"\gt": ">", r"\ldots": r"\dots", r"\cdots": r"\dots",
    r"\overline": r"\bar", r"\widehat": r"\hat", r"\widetilde": r"\tilde", r"\times": r"\cdot", r"\ast": "*", r"\_": "_",
    r"\'": "'", r"\coloneqq": ":=", r"\triangleq": ":=", r"\doteq": r"\approx", r"\simeq": r"\approx", r"\equiv": ":=",
    r"\rightarrow": r"\to", r"\intercal": r"\top", r"\qquad": r"\quad", r"\cr": "\\\\", r"\ln": r"\log", r"\Vert": r"\|",
    r"\symbf": r"\mathbf", r"\symbfit": r"\mathbf", r"\mathbfit": r"\mathbf", r"\bold": r"\mathbf", r"\Bbb": r"\mathbb",
    r"\mathfrak": r"\mathcal", r"\dotsb": r"\dots", r"\dotsc": r"\dots", r"\lVert": r"\|", r"\rVert": r"\|", r"\varpropto": r"\propto",
}  # fmt: skip
_ALIGNMENTS = re.compile(r"(align(ed)?(at)?|split|gather(ed)?|eqnarray|multline|equation|flalign|array|displaymath)\*?")
RELATIONS = ("=", ":=", r"\propto", r"\approx", "<", ">", r"\le", r"\ge", r"\ne", r"\sim", r"\in")
OPEN, CLOSE = (
    ("(", "[", "{", r"\{", r"\lvert", r"\lfloor", r"\lceil", r"\langle"),
    (")", "]", "}", r"\}", r"\rvert", r"\rfloor", r"\rceil", r"\rangle"),
)
_SPACES = ("~", "\\ ", r"\;")
# What these commands mean where a document does not define them.
_OPERATORS = {
    **dict.fromkeys((r"\E", r"\EE", r"\Ex", r"\bbE"), "E"), **dict.fromkeys((r"\Var", r"\var", r"\V"), "Var"),
    **dict.fromkeys((r"\P", r"\PP", r"\Prob", r"\prob", r"\Pr"), "P"), **dict.fromkeys((r"\Cov", r"\cov"), "Cov"),
}  # fmt: skip
_SPELLED_OUT = re.compile(
    r"([Vv]ar|[Cc]ov|[Cc]orr|SD|KL|Pr|exp|log|ln|Beta|Inv(erse)?Gamma|Gamma|Poisson|Binomial|Bin|Bernoulli|Normal|Uniform|Unif|Exponential)$"
)
_NAMED = re.compile(
    r"(?i)const(ant)?s?\.?|cst|d|e|T|tr|trace|det|var|cov|corr?|sd|d(beta|gamma|norm|pois|binom)|arg ?m(ax|in)|log|ln|exp|(sin|cos|tan)h?|erfc?|logit|sgn|sign|max|min"
)


def cleaned(items: list[TexToken]) -> list[TexToken]:
    """An upright word becomes one token: `\\word{tr}` or `\\text{ if }`."""
    stream, found = Stream(items), list[TexToken]()
    while stream.stack:
        token = stream.stack.pop()
        token = token._replace(text=_SAME.get(token.text, token.text))
        _HANDLERS.get(token.text, _keep)(token, stream, found)
    return _with_bars(found)


def _with_bars(items: list[TexToken]) -> list[TexToken]:
    """An `\\lvert` or an `\\rvert` that has no partner means "given"."""
    opened, lone = list[int](), set[int]()
    for k, token in enumerate(items):
        if token.text == r"\lvert":
            opened.append(k)
        elif token.text == r"\rvert" and opened:
            opened.pop()
        elif token.text == r"\rvert":
            lone.add(k)
    return [t._replace(text=r"\mid") if k in lone or k in opened else t for k, t in enumerate(items)]


def _spelled(token: TexToken, *texts: str) -> list[TexToken]:
    """These tokens, at the place of this one."""
    return [token._replace(text=text) for text in texts]


def _keep(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    before = found[-1].text if found else ""
    if {before, token.text} == {":", "="}:
        found[-1] = found[-1]._replace(text=":=")
    elif (before, token.text) == ("{", "}") and stream.skip_spaces() != "_":
        found.pop()
    elif token.text == "}" and len(found) > 1 and found[-2].text == "{" and _needs_no_braces(found):
        found[-2:] = found[-1:]
    else:
        if token.text in ("(", "[", "^") and (name := _SPELLED_OUT.search("".join(_letter(t) for t in found[-14:]))):
            found[-len(name[0]) :] = _spelled(found[-1], rf"\word{{{name[0]}}}")
        found.append(token)


def _needs_no_braces(found: list[TexToken]) -> bool:
    """A relation, or a letter that is no argument."""
    outside = found[-3].text if len(found) > 2 else ""
    return found[-1].text in RELATIONS or found[-1].text.isalpha() and outside[:1] not in tuple("\\^_}]")


def _letter(token: TexToken) -> str:
    return token.text if len(token.text) == 1 else " "


def _space(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    """Several in a row set things apart."""
    count = 1
    while stream.skip_spaces() in _SPACES:
        count += bool(stream.stack.pop())
    found += _spelled(token, r"\quad") * (count > 2)


def _operator(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    found += _spelled(token, rf"\word{{{_OPERATORS[token.text]}}}")


def _blackboard(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    """𝔼, 𝕍 and ℙ are operators, as 𝕍ar is."""
    inside = stream.argument()
    if (name := text_of(inside)) in ("V", "C") and text_of(stream.stack[-2:][::-1]) in ("ar", "ov"):
        name += "".join(stream.stack.pop().text for _ in range(2))
    if name in ("E", "P", "V", "Var", "Cov"):
        found += _spelled(token, rf"\word{{{name.replace('Var', 'V').replace('V', 'Var')}}}")
    else:
        found.append(token)
        stream.stack += [*_spelled(token, "}"), *inside[::-1], *_spelled(token, "{")]


def _between_rows(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    """The words of an `\\intertext` interrupt a chain, which goes on after them."""
    stream.argument()
    found += _spelled(token, "\\\\")


def _size(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    """`\\left` and `\\right` go, but they say which way a bar faces."""
    if stream.skip_spaces() == ".":
        stream.stack.pop()
    elif stream.peek() in ("|", r"\vert") and not (token.text == r"\right" and _evaluated(stream)):
        found += _spelled(stream.stack.pop(), rf"\{token.text[1]}vert")


def _drop_argument(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    stream.star()
    stream.argument()


def _unwrap(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    stream.optional("<", ">")
    if token.text == r"\textcolor":
        stream.argument()
    stream.stack += stream.argument()[::-1]


def _brace(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    """What it spans is a group, and its caption goes."""
    stream.optional("<", ">")
    inside = stream.argument()
    if stream.skip_spaces() in ("_", "^"):
        stream.stack.pop()
        stream.argument()
    stream.stack += [*_spelled(token, "}"), *inside[::-1], *_spelled(token, "{")]


def _annotated(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    """A note on a relation goes, unless it says that this is no ordinary equality."""
    note, inside = text_of(stream.argument()), stream.argument()
    if text_of(inside) == "=" and re.fullmatch(r"[!?dD]|.*(def|set|approx|Delta|dist|a\.s).*|\\\w+\{d\}", note):
        stream.stack += _spelled(token, ":=")
    else:
        stream.stack += inside[::-1] if text_of(inside) in RELATIONS else _spelled(token, r"\unknown")


def _text(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    stream.star()
    inside = stream.argument()
    if any(t.text == "$" for t in inside):  # the mathematics within the words stands on its own
        (gap,) = _spelled(token, r"\text{ }")
        stream.stack += [gap, *[t for piece in _between_dollars(inside) for t in (*piece, gap)]][::-1]
    else:
        found += _spelled(token, _word(token.text, inside))


def _environment(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    """An alignment goes; a matrix or a list of cases becomes a group."""
    name, begins = text_of(stream.argument()), token.text == r"\begin"
    if not _ALIGNMENTS.fullmatch(name) or (name == "array" and found and found[-1].text in OPEN):
        found += _spelled(token, "{", rf"\env{{{name}}}") if begins else _spelled(token, "}")
    elif begins and name.rstrip("*") in ("array", "alignat", "alignedat"):
        stream.argument()


def _line_break(token: TexToken, stream: Stream, found: list[TexToken]) -> None:
    """Without its star, and its length as in `[2pt]`."""
    if stream.peek() == "*":
        stream.stack.pop()
    has_unit = any(t.text.isalpha() for t in stream.stack[-6:])
    if stream.peek() == "[" and has_unit and stream.stack[-2].text in "0123456789.-":
        stream.optional()
    found.append(token)


_HANDLERS: dict[str, Callable[[TexToken, Stream, list[TexToken]], None]] = {
    **dict.fromkeys(_DROPPED, lambda *_: None),
    **dict.fromkeys((r"\left", r"\right"), _size),
    **dict.fromkeys(_WITH_ARGUMENT, _drop_argument),
    **dict.fromkeys((*_WRAPPERS, r"\textcolor"), _unwrap),
    **dict.fromkeys((r"\underbrace", r"\overbrace"), _brace),
    **dict.fromkeys((r"\overset", r"\stackrel", r"\underset"), _annotated),
    **dict.fromkeys(_TEXTS, _text),
    **dict.fromkeys((r"\begin", r"\end"), _environment),
    "\\\\": _line_break,
    **dict.fromkeys(_SPACES, _space),
    **dict.fromkeys(_OPERATORS, _operator),
    **dict.fromkeys((r"\intertext", r"\shortintertext"), _between_rows),
    r"\mathbb": _blackboard,
}


def _between_dollars(items: list[TexToken]) -> list[list[TexToken]]:
    marks = [k for k, token in enumerate(items) if token.text == "$"]
    return [items[start + 1 : stop] for start, stop in zip(marks[::2], marks[1::2])]


def _evaluated(stream: Stream) -> bool:
    return len(stream.stack) > 1 and stream.stack[-2].text == "_"


def _word(command: str, inside: list[TexToken]) -> str:
    raw = "".join(t.text for t in inside if t.text not in (r"\small", r"\,", r"\thinspace"))
    word = raw.strip()
    if (
        len(word) == 1
        and word.isalnum()
        and word != "E"
        and (command.startswith((r"\math", r"\op")) or raw == word)
        or word in (r"\top", r"\intercal")
    ):
        return _SAME.get(word, word)
    is_name = re.fullmatch(r"[A-Za-z][\w.]*", raw) and (
        command.startswith((r"\math", r"\op")) or raw[0].isupper() or _NAMED.fullmatch(raw)
    )
    return rf"\word{{{word}}}" if is_name or _NAMED.fullmatch(word) else rf"\text{{{raw}}}"
