"""Where the mathematics of a Markdown text is, in the dialects of GitHub, Pandoc, MyST and bookdown."""

from __future__ import annotations

import functools
import re
from typing import Any

DISPLAYS = r"(?:equation|align|alignat|flalign|gather|multline|eqnarray|displaymath|math)\*?"
DISPLAYED, INLINE = ("display", "bracket", "environment"), ("round", "inline", "spaced", "github", "role")
# No formula reaches past the next opening mark of its kind, so one that is never closed costs little.
PARTS = re.compile(
    r"\$`(?P<github>[^`]+)`\$|\{math\}`(?P<role>[^`]+)`"
    r"|(?P<skip><!--.*?-->|<(?P<tag>code|pre|script|style|kbd|samp|tt)\b[^<>]*>.{0,50000}?</(?P=tag)>"
    r"|(?P<ticks>`+)(?:[^\n]|\n(?!\s*\n)){1,2000}?(?P=ticks)|\\\$)"
    r"|\$\$(?P<display>.+?)\$\$"
    r"|\\\[(?P<bracket>(?:[^\\]|\\[^\[])+?\\?)\\\]|\\\((?P<round>(?:[^\\]|\\[^(])+?\\?)\\\)"
    rf"|(?P<environment>\\begin\{{(?P<name>{DISPLAYS})\}}(?:(?!\\begin\{{(?P=name)\}}).)+?\\end\{{(?P=name)\}})"
    r"|\$(?=[^\s$])(?P<inline>(?:[^$\\\n]|\\.|\n(?!\s*\n))+?)(?<=\S)\$(?!\d)"
    r"|\$ (?=[^$\n]*[\\^_=])(?P<spaced>[^$\n]+)\$(?!\w)"
    r"|^(?P<heading>#{1,6} )",
    re.DOTALL | re.MULTILINE,
)
# The fences of MyST and bookdown that hold text. Any other may name a programming language.
_TEXT_FENCE = re.compile(
    r"\{(prf:\w+|admonition|attention|caution|danger|error|hint|important|note|seealso|tip|warning|dropdown|margin"
    r"|sidebar|topic|block2?|theorem|lemma|corollary|proposition|conjecture|definition|example|exercise|hypothesis"
    r"|proof|remark|solution)[\s,}]"
)


def latex_of(formula: str) -> str:
    """Without comments, bookdown's labels, and the second backslash that protects `\\,` or `\\{` from Markdown."""
    formula = re.sub(r"(?<!\\)%[^\n]*|<!--.*?-->|\(\\#eq:[^()\s]*\)", "", formula)
    protected = ",;:!" + "{}" * ("\\\\{" in formula and "\\\\}" in formula)
    return re.sub(rf"(?<!\\)\\(\\[{protected}])", r"\1", formula)


def _display(state: Any, start: int, end: int, silent: bool) -> bool:
    """A block rule for markdown-it: no row of a display opens a fence, a quotation or code."""

    def line(k: int) -> str:
        return state.src[state.bMarks[k] + state.tShift[k] : state.eMarks[k]]

    if re.sub(r"`[^`]*`", "", line(start)).count("$$") % 2 == 0:
        return False
    last = next((k for k in range(start + 1, end) if "$$" in line(k) or state.isEmpty(k)), None)
    if last is None or state.isEmpty(last):
        return False
    if not silent:
        state.line = last + 1
    return True


@functools.cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").disable("inline")
    parser.block.ruler.after("heading", "display", _display, {"alt": ["paragraph"]})
    return parser


def without_code(text: str) -> str:
    """Front matter and code become blank lines."""
    text = re.sub(
        r"\A---\n.*?\n(---|\.\.\.)\n", lambda match: "\n" * match[0].count("\n"), text, count=1, flags=re.DOTALL
    )
    return "\n".join(_text_lines(text))


def _text_lines(text: str, depth: int = 0) -> list[str]:
    """Each line in its place, without the marks of a quotation. A `math` fence becomes a display."""
    lines, inside = text.split("\n"), False
    mathematical = [(inside := inside ^ (line.count("$$") % 2 == 1)) or "$$" in line or "\\" in line for line in lines]
    for block in _parser().parse(text):
        start, stop = block.map or (0, 0)
        if block.type == "blockquote_open":
            lines[start:stop] = [re.sub(r"^([\s*+.\d-]*)> ?", r"\1", line) for line in lines[start:stop]]
        elif block.type == "fence":
            lines[start:stop] = [*_fenced(block.info.strip(), block.content, depth), "", ""][: stop - start]
        elif block.type == "code_block" and not any(mathematical[start:stop]):
            lines[start:stop] = [""] * (stop - start)
    return lines


def _fenced(info: str, content: str, depth: int) -> list[str]:
    """The lines that stand for a fence, from its opening mark on."""
    if info in ("math", "{math}"):
        return ["$$", *re.sub(r"(?m)^:\w+:.*", "", content).removesuffix("\n").split("\n"), "$$"]
    if _TEXT_FENCE.match(info) and depth < _parser().options.maxNesting:
        return [info, *_text_lines(content, depth + 1)]
    return [""] * (content.count("\n") + 1)
