"""Markdown with `$` and `$$`, in the subset that GitHub, Quarto, MyST and Pandoc share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from symbayes.render import latex
from symbayes.render.breaking import fit
from symbayes.render.characters import IN_MATH, decoded
from symbayes.render.labels import Marks, Numbering, quarto_label
from symbayes.render.page import Block, Display, Framed, Inline, Paragraph, Title
from symbayes.render.style import Style

# `\[` would begin a formula in Jupyter and R Markdown.
_ESCAPES = str.maketrans(
    {c: "\\" + c for c in "\\`*_#$|~^@{}"} | {"&": "&amp;", "<": "&lt;", ">": "&gt;", "[": "&#91;", "]": "&#93;"}
)
# The last character of whatever would begin a list, a rule, a caption, a comment or a target, in any of the dialects.
_MARKER = re.compile(r"^(?:[-+=:%]|\(?(?:\d+|[A-Za-z]|[ivxlcdm]+|[IVXLCDM]+)[.)](?= |$)|[Tt]able:|\(.*\)=$)")
# GitHub reads Markdown inside a formula, and so drops a backslash before punctuation. Pandoc has no \thinspace or \Bigm.
_COMMANDS = {
    r"\,": r"\ ", r"\:": r"\ ", r"\;": r"\ ", r"\>": r"\ ", "~": r"\ ", r"\!": "", r"\{": r"\lbrace ", r"\}": r"\rbrace ",
    r"\|": r"\Vert ", r"\_": r"\underline{\ }", "*": r"\ast ", r"\Bigm|": r"\ \Big|\ ", r"\\[9pt]": "\\\\",
}  # fmt: skip
_TOKEN = re.compile(r"\\Bigm\||\\\\\[9pt\]|\\.|[~*]")
_MARKUP = re.compile(r"(?<![^\W_])(?=_)|(?<=\W_)|(?<=<)(?=[A-Za-z/!?])|(?<=\])(?=[(\[])")  # emphasis, tags and links
_TEXT = re.compile(r"\\text\{((?:[^{}\\]|\\.|\{(?:[^{}\\]|\\.)*\})*)\}")
_AS_MATH = {latex.escaped(c): command for c, command in IN_MATH.items()}
_NOT_TEXT = re.compile("|".join([r"\$([^$]+)\$", *map(re.escape, _AS_MATH), r"\{\}"]))


def escaped(text: str) -> str:
    """Text that stays text."""
    return re.sub(r"-(?=-)|(?<=-)-", r"\\-", text.translate(_ESCAPES))


def _words_only(text: re.Match[str]) -> str:
    """MathJax reads no commands inside `\\text`, and a `$` there would end the formula."""

    def outside(match: re.Match[str]) -> str:
        return "}" + (match[1] or _AS_MATH.get(match[0], "")) + r"\text{"

    inside, count = _NOT_TEXT.subn(outside, text[1])
    return rf"{{\text{{{inside}}}}}".replace(r"\text{}", "") if count else text[0]


def portable(formula: str) -> str:
    """The same formula, with nothing in it that Markdown would change or that one of the renderers lacks."""
    formula = _TEXT.sub(_words_only, decoded(formula))
    formula = _TOKEN.sub(lambda token: _COMMANDS.get(token[0], token[0]), formula)
    formula = re.sub(" +", " ", _MARKUP.sub(" ", formula))
    return re.sub(r"(?<!\\)\\ $", r"\\ {}", formula).strip()


def prose(words: Inline) -> str:
    text = "".join(escaped(part) if isinstance(part, str) else f"${portable(latex.math(part))}$" for part in words)
    return _MARKER.sub(lambda marker: f"{marker[0][:-1]}\\{marker[0][-1]}", text)


def _aligned(lines: list[str]) -> str:
    body = re.sub(r"\\\\ ", r"\\\\\n", " \\\\ ".join(lines))  # GitHub keeps a `\\` only at the end of a line
    return f"$$\n\\begin{{aligned}}\n{body}\n\\end{{aligned}}\n$$"


def _display(display: Display, room: float, marks: Marks, quarto: bool) -> Iterator[str]:
    """Quarto numbers whole displays, so there a result ends one.

    Elsewhere a number is plain text, for Sphinx puts a display of several rows where no `\\tag` is allowed.
    """
    fitted, anchors, lines = fit(display, room, marks is not None), "", []
    for line in fitted.lines:
        text = (f"{latex.math(line.left)} &" if line.left else "&") + latex.right_side(line)
        text += (" && " if fitted.column else r" \qquad ") + latex.reason(line.reason) if line.reason else ""
        mark = next(marks) if line.result and marks else None
        if mark and not quarto:
            anchors += f'<a id="{mark.label}"></a>' * mark.chosen
            text += rf" \qquad \text{{({mark.number})}}"
        lines.append(portable(text))
        if mark and quarto:
            yield f"{_aligned(lines)} {{#{quarto_label(mark.label)}}}"
            lines = []
    yield from filter(
        None, (anchors, lines and _aligned(lines), prose((*fitted.footnote, ".")) if fitted.notes else "")
    )


def fragment(blocks: Iterable[Block], room: float, marks: Marks, quarto: bool = False) -> str:
    parts, title = [], ""
    for block in blocks:
        match block:
            case Title(text):
                parts += [title.strip()] * bool(title)
                title = f"**{escaped(text)}.** "
            case Paragraph(words=words):
                parts.append(title + prose(words))
                title = ""
            case Framed(text, lines):
                items = [
                    f"> {'  ' * (depth - 1)}- {prose(words)}" if depth else f"> {prose(words)}\n>"
                    for depth, words in lines
                ]
                parts += [*[title.strip()] * bool(title), "\n".join([f"> **{escaped(text)}**\n>", *items])]
                title = ""
            case Display():
                parts += [*[title.strip()] * bool(title), *_display(block, room, marks, quarto)]
                title = ""
    return "\n\n".join([*parts, *[title.strip()] * bool(title)]) + "\n"


def standalone(blocks: list[Block], style: Style) -> str:
    """One derivation on its own."""
    return fragment(blocks, style.ems, Numbering().marks(blocks, style))
