"""The prose and the mathematics of a document, with their lines. Comments and code are left out."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from symbayes.errors import ModelError
from symbayes.files import read_text
from symbayes.notes import markdown
from symbayes.syntax.tex import Macros, Stream, TexToken, text_of, tokens

SUFFIXES = (".tex", ".md", ".markdown", ".qmd", ".rmd", ".ipynb")
MOST_INCLUDES = 500
_VERBATIM = r"\\begin\{(verbatim\*?|Verbatim|lstlisting|minted|comment|tikzpicture)\}.*?\\end\{\1\}|\\verb\*?([^\w\s])[^\n]*?\2|\\iffalse\b.*?\\fi\b"
_TEX_HIDDEN = re.compile(rf"{_VERBATIM}|(?P<escaped>\\.)|%[^\n]*", re.DOTALL)
_DIRECTIVE = re.compile(r"(?:%|<!--)\s*symbayes:\s*(ignore|assume)\b(.*?)(?:-->|$)")
_SECTIONS = (r"\chapter", r"\section", r"\subsection", r"\subsubsection")
_SCOPES = r"example|exercise|problem|question"
_OPENS_A_SCOPE = re.compile(
    rf"(?i)(?:^|\n)[^\w\n]*(?:prf:|(?:first|second|third|another|next) )?(?:{_SCOPES})\b|#ex[mr]-"
)
_INCLUDED = re.compile(r"\{\{<\s*include\s+\"?([^\s\">]+)\"?\s*>\}\}")


@dataclass
class Formula:
    """One display or inline formula, with the prose since the last one."""

    tokens: list[TexToken]
    display: bool
    before: str
    section: int
    after: str = ""


@dataclass
class Notes:
    """A document with the files that it includes."""

    formulas: list[Formula] = field(default_factory=list)
    lines: dict[str, list[str]] = field(default_factory=dict)  # of each file
    ignored: set[tuple[str, int]] = field(default_factory=set)
    assumed: list[tuple[str, int, str]] = field(default_factory=list)
    prose: str = ""
    section: int = 0
    macros: Macros = field(default_factory=Macros)

    def add(self, items: list[TexToken], display: bool) -> None:
        if self.formulas:
            self.formulas[-1].after = self.prose
        self.section += bool(_OPENS_A_SCOPE.search(self.prose))
        self.formulas.append(Formula(items, display, self.prose, self.section))
        self.prose = ""

    def register(self, name: str, text: str) -> None:
        """A comment `symbayes: ignore` silences its line, or the next if it stands alone."""
        self.lines[name] = lines = text.split("\n")
        for number, line in enumerate(lines, 1):
            if match := _DIRECTIVE.search(line):
                if match[1] == "assume":
                    self.assumed.append((name, number, match[2].strip()))
                else:
                    self.ignored.add((name, number + (not line[: match.start()].strip())))


def _text(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", read_text(path).lstrip("\ufeff"))


def read_notes(path: Path, preamble: list[Path] | None = None) -> Notes:
    """`preamble` are the files of its project whose macros it may use."""
    notes, suffix = Notes(), path.suffix.lower()
    for file in preamble or ():
        _read_macros(notes.macros, file, {path.resolve()})
    if suffix == ".tex":
        _read_tex(notes, path)
    elif suffix == ".ipynb":
        _read_notebook(notes, path)
    else:
        notes.register(str(path), text := _text(path))
        for file in (path.parent / name for name in _INCLUDED.findall(text) if _is_file(path.parent, name)):
            _read_macros(notes.macros, file, {path.resolve()})
        _read_markdown(notes, text, str(path))
    if notes.formulas:
        notes.formulas[-1].after = notes.prose
    return notes


def _blank(match: re.Match[str]) -> str:
    return match[0] if match.groupdict().get("escaped") else "\n" * match[0].count("\n")


def _is_file(folder: Path, name: str) -> bool:
    return "\0" not in name and len(name) < 200 and (folder / name).is_file()


def _found(name: str, *folders: Path) -> Path | None:
    names = ((folder, name + ending) for folder in folders for ending in (".tex", "", ".sty"))
    return next((folder / own for folder, own in names if _is_file(folder, own)), None)


def _read_macros(macros: Macros, path: Path, seen: set[Path]) -> None:
    """Those that a file defines, or loads, before any document begins."""

    def load(file: Path | None) -> list[TexToken]:
        if file is None or file.resolve() in seen or len(seen) > MOST_INCLUDES:
            return []
        seen.add(file.resolve())
        return tokens(_TEX_HIDDEN.sub(_blank, _text(file)).partition(r"\begin{document}")[0], 1, str(file))

    macros.include = lambda token, name: load(_found(name, path.parent))
    list(macros.expand(load(path)))
    macros.include = None


def _read_tex(notes: Notes, path: Path) -> None:
    seen = set[Path]()

    def load(file: Path) -> list[TexToken]:
        """Each file is read once, which also ends a cycle."""
        if file.resolve() in seen:
            return []
        seen.add(file.resolve())
        notes.register(str(file), text := _text(file))
        return tokens(_TEX_HIDDEN.sub(_blank, re.sub(r"(?m)^(?=[ \t]*%)", r"\\relax", text)), 1, str(file))

    def include(token: TexToken, name: str) -> list[TexToken]:
        file = _found(name, path.parent, Path(token.file).parent)
        if file and len(seen) > MOST_INCLUDES and file.resolve() not in seen:
            raise ModelError(f"{token.file}:{token.line}: {path} includes more than {MOST_INCLUDES} files")
        return load(file) if file else []

    macros = notes.macros
    macros.include = include
    stream = Stream(list(macros.expand(load(path))))
    while stream.stack:
        token = stream.stack.pop()
        if token.text == "$":
            display = stream.peek() == "$" and bool(stream.stack.pop())
            notes.add(_until(stream, "$", display), display)
        elif token.text in (r"\[", r"\("):
            notes.add(_until(stream, r"\]" if token.text == r"\[" else r"\)", False), token.text == r"\[")
        elif token.text == r"\begin" and re.fullmatch(markdown.DISPLAYS, name := text_of(stream.argument())):
            if name.startswith("alignat"):
                stream.argument()
            notes.add(_until(stream, r"\end", False, name), True)
        else:
            opens = token.text == r"\begin" and re.match(_SCOPES, name, re.IGNORECASE)
            notes.section += bool(token.text in _SECTIONS or opens)
            notes.prose += " " if token.text[0] == "\\" else token.text


def _until(stream: Stream, closing: str, doubled: bool, environment: str = "") -> list[TexToken]:
    """Up to the closing mark outside braces, or to the end of the paragraph if there is none."""
    found, depth = list[TexToken](), 0
    while stream.stack and (stream.peek() != "\n\n" or environment or closing != "$" or doubled):
        token = stream.stack.pop()
        depth += (token.text == "{") - (token.text == "}")
        if token.text == closing and environment:
            name = stream.argument()
            if text_of(name) == environment:
                break
            found += [token, token._replace(text="{"), *name, token._replace(text="}")]
        elif token.text == closing and (depth <= 0 or closing != "$"):
            _ = doubled and stream.peek() == "$" and stream.stack.pop()
            break
        else:
            found.append(token)
    return found


def _read_markdown(notes: Notes, text: str, name: str, line: int = 1) -> None:
    text, done, macros = markdown.without_code(text), 0, notes.macros
    for match in markdown.PARTS.finditer(text):
        notes.prose += (prose := text[done : match.start()])
        if "\\" in prose:
            list(macros.expand(tokens(prose, line, name)))  # Pandoc takes macros that are defined in the text
        line, done = line + prose.count("\n"), match.end()
        if kind := next((k for k in (*markdown.DISPLAYED, *markdown.INLINE) if match[k]), None):
            notes.add(
                list(macros.expand(tokens(markdown.latex_of(match[kind]), line, name))), kind in markdown.DISPLAYED
            )
        notes.section += bool(match["heading"])
        line += match[0].count("\n")
    notes.prose += text[done:]


def _read_notebook(notes: Notes, path: Path) -> None:
    """A line is that of the file, in which Jupyter writes each line of a cell as a line of its own."""
    raw, at = _text(path), 0
    try:
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(raw)["cells"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ModelError(f"{path} is not a Jupyter notebook") from None
    places, lines, number = (
        [match.end() for match in re.finditer(r'(?<!\\)"source":\s*\[?\s*', raw)],
        raw.split("\n"),
        1,
    )
    for k, (kind, source) in enumerate(cells):
        if k < len(places):
            number, at = number + raw.count("\n", at, places[k]), places[k]
        if kind == "markdown":
            rows = source.split("\n")
            lines[number - 1 : number - 1 + len(rows)] = rows
            _read_markdown(notes, source, str(path), number)
            notes.prose += "\n\n"
    notes.register(str(path), "\n".join(lines))
