"""Headings, prose, derivations and figures, gathered into one document."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from symbayes import files
from symbayes.derivation.derivation import Derivation
from symbayes.documents import formats, tex
from symbayes.documents.formats import Part, Picture, Section
from symbayes.errors import ModelError
from symbayes.render.boxes import Glyph
from symbayes.render.compose import Composer
from symbayes.render.layout import Layout
from symbayes.render.notation import Notation
from symbayes.render.page import Paragraph
from symbayes.render.style import Style

# Pandoc's rule, under which "$5 and $8" is not mathematics.
_MATH = re.compile(r"(?<!\\)\$(?=[^\s$])((?:[^$\\]|\\.)+?)(?<=\S)\$(?!\d)")
_KINDS = {
    ".tex": "article",
    ".pdf": "article",
    ".md": "markdown",
    ".qmd": "markdown",
    ".rmd": "markdown",
    ".html": "html",
}


@dataclass
class _Entry:
    content: Any
    solution: bool = False
    options: Any = None


def _paragraph(text: str) -> Paragraph:
    pieces = _MATH.split(" ".join(text.split()))
    return Paragraph(
        tuple(Glyph(p, p, 0.5 * len(p), "raw") if k % 2 else p.replace("\\$", "$") for k, p in enumerate(pieces))
    )


class Document:
    """The options are those of `Style`. Every method that adds something returns the document."""

    def __init__(self, title: str = "", author: str = "", **options: Any) -> None:
        Style().but(**options)
        self.title, self.author, self._options, self._entries = title, author, options, list[_Entry]()

    def heading(self, text: str, level: int = 1) -> Self:
        self._entries.append(_Entry(Section(" ".join(text.split()), min(max(level, 1), 3))))
        return self

    def text(self, prose: str, *, solution: bool = False) -> Self:
        """Plain text, in which `$...$` is your own LaTeX and a blank line starts a paragraph."""
        self._entries += [_Entry([_paragraph(p)], solution) for p in re.split(r"\n\s*\n", prose) if p.strip()]
        return self

    def add(self, *derivations: Derivation, **options: Any) -> Self:
        """Questions on one model share their set-up, and steps are not repeated."""
        Style().but(**options)
        for derivation in derivations:
            if not isinstance(derivation, Derivation):
                raise ModelError(f"`add` takes derivations, such as model.posterior(), not {type(derivation).__name__}")
            self._entries.append(_Entry(derivation, False, options))
        return self

    def figure(self, figure: Any, caption: str = "", *, solution: bool = False) -> Self:
        """Any matplotlib figure."""
        self._entries.append(_Entry(Picture(figure, _paragraph(caption).words if caption else ()), solution))
        return self

    def extend(self, other: Document) -> Self:
        """Another document as a section of this one, under its title."""
        self.heading(other.title)
        for entry in other._entries:
            lower = isinstance(entry.content, Section)
            self._entries.append(
                _Entry(entry.content._replace(level=min(entry.content.level + 1, 3))) if lower else entry
            )
        return self

    def _parts(self, style: Style, solutions: bool) -> Iterator[Part]:
        composer, source = None, None
        for entry in self._entries:
            if isinstance(entry.content, Derivation):
                own = style.but(**entry.options)
                if (
                    composer is None
                    or entry.content.setting.source is not source
                    or own.but(detail=style.detail, reasons=True)
                    != composer.style.but(detail=style.detail, reasons=True)
                ):
                    composer, source = Composer(Layout(Notation(own))), entry.content.setting.source
                composer.style = own
                yield formats.Blocks(entry.content.blocks(composer, solutions), own)
            elif solutions or not entry.solution:
                yield formats.Blocks(entry.content, style) if isinstance(entry.content, list) else entry.content

    def render(
        self, kind: str, *, solutions: bool = True, stem: str = "document", **options: Any
    ) -> tuple[str, dict[str, bytes]]:
        """The text of an "article", "beamer", "fragment", "markdown" or "html", and its figures by file name."""
        if kind not in formats.FORMATS:
            raise ModelError(f"the kinds of document are {', '.join(formats.FORMATS)}, not {kind!r}")
        chosen = formats.FORMATS[kind]
        style = Style(**chosen.defaults).but(**self._options).but(**options)
        writer = chosen(re.sub(r"[^A-Za-z0-9-]+", "-", stem), style)
        return writer.document(self.title, self.author, list(self._parts(style, solutions))), writer.files

    def save(self, path: str | Path, kind: str | None = None, *, solutions: bool = True, **options: Any) -> Path:
        """The extension gives the format; for .tex and .pdf, `kind` may be "beamer", and for .tex "fragment"."""
        path = Path(path)
        suffix = path.suffix.lower()
        if suffix not in _KINDS:
            raise ModelError(f"cannot write `{path.name}`: the extension must be one of {', '.join(_KINDS)}")
        if (
            kind
            and (_KINDS[suffix] != "article" or kind not in ("article", "beamer", "fragment"))
            and kind != _KINDS[suffix]
        ):
            raise ModelError(f"a {suffix} file cannot be of the kind {kind!r}")
        kind = "article" if suffix == ".pdf" and kind == "fragment" else kind or _KINDS[suffix]
        text, pictures = self.render(
            kind, solutions=solutions, stem="document" if suffix == ".pdf" else path.stem, **options
        )
        if suffix == ".pdf":
            files.write(path, tex.typeset(text, pictures))
            return path
        for name, data in pictures.items():
            files.write(path.with_name(name), data)
        files.write(path, text)
        return path

    def __str__(self) -> str:
        return self.render("text")[0]

    def _repr_html_(self) -> str:
        return self.render("html")[0].partition("<body>")[2].partition("</body>")[0]
