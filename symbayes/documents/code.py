"""The lines of an author's file that are shown as code, so that a request among them is only an example."""

from __future__ import annotations

import re
from collections.abc import Iterable

_VERBATIM = r"\w*[Vv]erbatim\w*|lstlisting|minted|comment|alltt|filecontents|tcblisting|semiverbatim|Sinput|Soutput"
_DEFINED = re.compile(
    r"\\(?:lstnewenvironment|(?:Define|Custom)VerbatimEnvironment|(?:new|New|Declare)(?:tcblisting|TCBListing)"
    r"|excludecomment|newenvironment(?=.*\\(?:[Vv]erbatim|comment)))\s*(?:\[.*?\])?\{(\w+)\}"
    r"|\\newminted(?:\[(\w+)\]|\{(\w+)\})"
)
_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n(?:---|\.\.\.)$", re.DOTALL | re.MULTILINE)
_HTML = re.compile(
    r"\\.|(?P<ticks>`+)[^\n]*?(?P=ticks)|<!--.*?-->|(?P<code><(?P<tag>pre|code|script|style|textarea)[\s>].*?</(?P=tag)>)",
    re.DOTALL | re.IGNORECASE,
)


def _lines_within(text: str, matches: Iterable[re.Match[str]]) -> set[int]:
    """The lines that begin inside these matches."""
    found, line, done = set[int](), 0, 0
    for match in matches:
        line, done = line + text.count("\n", done, match.start()), match.start()
        found.update(range(line + 1, line + match[0].count("\n") + 1))
    return found


def in_tex(text: str) -> set[int]:
    """Verbatim environments, the author's own among them, unless they begin in a comment or in a `\\verb`."""
    own = [name or minted or language + "code" for name, minted, language in _DEFINED.findall(text)]
    pattern = (
        r"%[^\n]*|\\(?:[vV]erb\*?|lstinline(?:\[[^\n]*?\])?)(?P<bar>[^A-Za-z\s{])[^\n]*?(?P=bar)"
        r"|\\(?:lstinline|mintinline)[^\n]*"
        rf"|(?P<code>\\begin\s*\{{(?P<name>(?:{'|'.join([_VERBATIM, *own])})\*?)\}}.*?(?:\\end\{{(?P=name)\}}|\Z))|\\."
    )
    return _lines_within(text, (match for match in re.finditer(pattern, text, re.DOTALL) if match["code"]))


def in_markdown(text: str) -> set[int]:
    """Fenced and indented code at any depth, HTML's code, and front matter."""
    from markdown_it import MarkdownIt

    # Without HTML blocks, a fence counts straight after a tag such as <details>, as it does for Pandoc.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).disable("inline")
    found = _lines_within(text, _FRONT_MATTER.finditer(text))
    for block in parser.parse(_without(found, text)):
        if block.map and block.type in ("fence", "code_block"):
            found.update(range(*block.map))
    text = _without(found, text)
    return found | _lines_within(text, (match for match in _HTML.finditer(text) if match["code"]))


def _without(hidden: set[int], text: str) -> str:
    return "\n".join("" if k in hidden else line for k, line in enumerate(text.split("\n")))
