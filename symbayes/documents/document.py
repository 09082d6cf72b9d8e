"""Headings, prose, derivations and figures, gathered into one document."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from symbayes import files
from symbayes.derivation.derivation import Derivation
from symbayes.documents import formats, tex
from symbayes.documents.attachments import Attachments
from symbayes.documents.formats import Blocks, Part, Picture, Section
from symbayes.documents.narrator import Narrator
from symbayes.documents.prose import words_of
from symbayes.errors import ModelError
from symbayes.render.page import Inline, Paragraph
from symbayes.render.style import Style, require_effect

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from symbayes.algorithms.algorithm import Algorithm

_KINDS = {
    ".tex": "article",
    ".pdf": "article",
    ".md": "markdown",
    ".rmd": "markdown",
    ".qmd": "quarto",
    ".html": "html",
}


@dataclass
class _Entry:
    """A derivation; or the `text` of a figure's caption, of a heading of some `level`, or of a paragraph."""

    derivation: Derivation | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    text: str = ""
    figure: Figure | None = None
    level: int = 0
    solution: bool = False

    def part(self, words: Inline, style: Style) -> Part:
        if self.figure is not None:
            return Picture(self.figure, words)
        return Section(words, self.level) if self.level else Blocks([Paragraph(words)], style)


class Document:
    """The options are those of `Style`. Every method that adds something returns the document."""

    def __init__(self, title: str = "", author: str = "", **options: Any) -> None:
        Style().but(**options)
        self.title, self.author, self._options, self._entries = title, author, options, list[_Entry]()

    def heading(self, text: str, level: int = 1) -> Self:
        self._entries.append(_Entry(text=text, level=min(max(level, 1), 3)))
        return self

    def text(self, prose: str, *, solution: bool = False) -> Self:
        """Plain text, in which `$...$` is your own LaTeX and a blank line starts a paragraph."""
        self._entries += [_Entry(text=p, solution=solution) for p in re.split(r"\n\s*\n", prose) if p.strip()]
        return self

    def add(self, *derivations: Derivation | Algorithm, **options: Any) -> Self:
        """Questions on one model share their set-up, and steps are not repeated."""
        Style().but(**options)
        for derivation in (getattr(d, "whole", d) for d in derivations):
            if not isinstance(derivation, Derivation):
                raise ModelError(f"`add` takes derivations, such as model.posterior(), not {type(derivation).__name__}")
            self._entries.append(_Entry(derivation, options))
        return self

    def figure(self, figure: Figure, caption: str = "", *, solution: bool = False) -> Self:
        """Any matplotlib figure."""
        self._entries.append(_Entry(text=caption, figure=figure, solution=solution))
        return self

    def extend(self, other: Document) -> Self:
        """Another document as a section of this one, under its title."""
        entries = [replace(entry, level=min(entry.level + 1, 3)) if entry.level else entry for entry in other._entries]
        self.heading(other.title)._entries.extend(entries)
        return self

    def _written(self, kind: str, solutions: bool, attachments: Attachments, salt: str, **options: Any) -> str:
        if kind not in formats.FORMATS:
            raise ModelError(f"the kinds of document are {', '.join(formats.FORMATS)}, not {kind!r}")
        chosen, narrator = formats.FORMATS[kind], Narrator(salt)
        style = Style(**chosen.defaults).but(**self._options).but(**options)
        derived = iter([  # first, for prose may refer to a later result
            narrator.tell(entry.derivation, style.but(**entry.options), solutions)
            for entry in self._entries if entry.derivation is not None
        ])  # fmt: skip
        narrator.offered["overlays"].update([kind] * chosen.has_overlays)
        for given in (self._options, options, *[entry.options for entry in self._entries]):
            require_effect(given, narrator.offered)

        def words(text: str) -> Inline:
            return words_of(text, narrator.numbering.numbers, chosen.reference)

        parts = [
            entry.part(words(entry.text), style) if entry.derivation is None else next(derived)
            for entry in self._entries
            if solutions or not entry.solution
        ]
        return chosen(attachments, style).document(words(self.title), words(self.author), parts)

    def render(
        self, kind: str, *, solutions: bool = True, stem: str = "document", **options: Any
    ) -> tuple[str, dict[str, bytes]]:
        """The text of an "article", "beamer", "fragment", "markdown", "quarto" or "html", and its figures by file name."""
        attachments = Attachments(stem)
        return self._written(kind, solutions, attachments, stem, **options), attachments.files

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
        if suffix == ".pdf":
            files.write(path, tex.typeset(*self.render(kind, solutions=solutions, **options)))
            return path
        attachments = Attachments(path.stem, path)
        files.write(path, self._written(kind, solutions, attachments, path.stem, **options))
        attachments.write(path)
        return path

    def __str__(self) -> str:
        return self.render("text")[0]

    def _repr_html_(self) -> str:
        return self.render("html")[0].partition("<body>")[2].partition("</body>")[0]
