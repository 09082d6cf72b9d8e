"""A whole document in each format."""

from __future__ import annotations

import base64
import html as markup
import io
import itertools
import math
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from symbayes.render import html, latex, markdown, terminal
from symbayes.render.boxes import height
from symbayes.render.breaking import fit, reason_width
from symbayes.render.labels import labels
from symbayes.render.page import Block, Display, Inline, Paragraph, Title
from symbayes.render.style import WIDE_PAGE, Style


class Section(NamedTuple):
    text: str
    level: int


class Picture(NamedTuple):
    figure: Any
    caption: Inline


class Blocks(NamedTuple):
    blocks: list[Block]
    style: Style


Part = Section | Picture | Blocks


def picture_bytes(figure: Any, extension: str) -> bytes:
    """With no date and no random identifier, so that a figure is the same on every run."""
    import matplotlib

    undated: dict[str, Any] = {
        "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
        "svg": {"Date": None, "Creator": None},
    }
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "symbayes", "pdf.fonttype": 42}):
        figure.savefig(buffer, format=extension, dpi=160, metadata=undated.get(extension, {"Software": None}))
    return buffer.getvalue()


class Format:
    defaults: ClassVar[dict[str, Any]] = {}

    def __init__(self, stem: str, style: Style) -> None:
        self.stem, self.style, self.files = stem, style, dict[str, bytes]()
        self.number = map(str, itertools.count(1)).__next__

    def attach(self, picture: Picture, extension: str) -> str:
        name = f"{self.stem}-figure-{len(self.files) + 1}.{extension}"
        self.files[name] = picture_bytes(picture.figure, extension)
        return name

    def body(self, parts: list[Part]) -> str:
        return "\n".join(getattr(self, type(part).__name__.lower())(part) for part in parts)

    def document(self, title: str, author: str, parts: list[Part]) -> str:
        raise NotImplementedError


class Fragment(Format):
    """For `\\input`; it needs amsmath and amssymb, and graphicx if it has figures."""

    def section(self, part: Section) -> str:
        return rf"\{'sub' * (part.level - 1)}section{{{latex.escaped(part.text)}}}" + "\n"

    def picture(self, part: Picture, size: str = r"width=0.85\linewidth") -> str:
        caption = rf"\par\smallskip{{\small {latex.prose(part.caption)}\par}}" if part.caption else ""
        graphic = rf"\includegraphics[{size}]{{{self.attach(part, 'pdf')}}}"
        return (
            rf"\begin{{center}}\begin{{minipage}}{{\linewidth}}\centering{graphic}{caption}\end{{minipage}}\end{{center}}"
            + "\n"
        )

    def blocks(self, part: Blocks) -> str:
        own = part.style.label != self.style.label
        label = labels(part.style, part.blocks) if own else self.label if part.style.numbered else None
        return latex.fragment(part.blocks, part.style.ems, label)

    def body(self, parts: list[Part]) -> str:
        self.label = labels(
            self.style.but(numbered=True), [(self.stem, p.blocks) for p in parts if isinstance(p, Blocks)]
        )
        return super().body(parts)

    def document(self, title: str, author: str, parts: list[Part]) -> str:
        return self.body([Section(title, 1)] * bool(title) + parts)


class Article(Fragment):
    preamble = "\\documentclass{article}\n\\usepackage{amsmath,amssymb,graphicx}\n\\setlength{\\parindent}{0pt}\n"
    title_page = "\\maketitle\n"

    def document(self, title: str, author: str, parts: list[Part]) -> str:
        self.title = title
        heading = (
            f"\\title{{{latex.escaped(' '.join(title.split()))}}}\n\\author{{{latex.escaped(author)}}}\n\\date{{}}\n"
        )
        opening = heading + "\\begin{document}\n" + self.title_page if title else "\\begin{document}\n"
        return self.preamble + opening + "\n" + self.body(parts) + "\n\\end{document}\n"


class Beamer(Article):
    defaults = {"detail": "slide", "width": 305.0}
    preamble = (
        "\\documentclass[10pt]{beamer}\n\\usefonttheme[onlymath]{serif}\n\\setbeamertemplate{navigation symbols}{}\n"
    )
    title_page = "\\begin{frame}\\titlepage\\end{frame}\n"
    LINES = 20.0  # of text that fit under a frame's title

    def body(self, parts: list[Part]) -> str:
        super().body([])
        frames: list[tuple[str, list[str]]] = []
        title, used = self.title, math.inf
        for part in parts:
            if isinstance(part, Section):
                title, used = part.text, math.inf
                continue
            pieces = (
                [(self.LINES, self.picture(part, r"width=\linewidth,height=0.68\textheight,keepaspectratio"))]
                if isinstance(part, Picture)
                else self._pieces(part)
            )
            for lines, text in pieces:
                if used + lines > self.LINES:
                    frames.append((title, []))
                    used = 0.0
                frames[-1][1].append(text)
                used += lines
        return "\n".join(
            f"\\begin{{frame}}{{{latex.escaped(t) or '~'}}}\n{''.join(texts)}\\end{{frame}}\n" for t, texts in frames
        )

    def _pieces(self, part: Blocks) -> Iterator[tuple[float, str]]:
        """Each titled run of blocks, cut where it outgrows a frame, with its height; a sentence stays with its display."""
        room, run = part.style.ems, list[Block]()
        blocks = [piece for block in part.blocks for piece in self._split(block, room)]
        for block, after in zip(blocks, [*blocks[1:], None]):
            run.append(block)
            full = after is not None and _lines([*run, after], room) > self.LINES
            if after is None or isinstance(after, Title) or (full and not isinstance(block, Title)):
                cut = len(run) - (full and isinstance(after, Display) and isinstance(block, Paragraph) and len(run) > 2)
                yield _lines(run[:cut], room), self.blocks(Blocks(run[:cut], part.style))
                run = run[cut:]

    def _split(self, block: Block, room: float) -> list[Block]:
        if not isinstance(block, Display) or len(block.lines) == 1 or _lines([block], room) < self.LINES - 5:
            return [block]
        half = len(block.lines) // 2
        return [*self._split(Display(block.lines[:half]), room), *self._split(Display(block.lines[half:]), room)]


def _lines(blocks: list[Block], room: float) -> float:
    total = 0.4
    for block in blocks:
        if isinstance(block, Display):
            printed = fit(block, room, False)[0]
            total += 1.8 + sum(
                0.45 + max((height(b) for b in (p.left, p.right, p.boxed) if b), default=1) + 0.5 * bool(p.boxed)
                for p in printed
            )
        else:
            total += 0.7 if isinstance(block, Title) else math.ceil(1.2 * reason_width(block.words) / room)
    return total


class Markdown(Format):
    defaults = {"width": WIDE_PAGE}

    def section(self, part: Section) -> str:
        return f"{'#' * (part.level + 1)} {markdown.escaped(part.text)}\n"

    def picture(self, part: Picture) -> str:
        described = markdown.escaped(terminal.prose(part.caption))
        caption = f"\n{latex.prose(part.caption, markdown.escaped)}\n" if part.caption else ""
        return f"![{described}]({self.attach(part, 'png')})\n{caption}"

    def blocks(self, part: Blocks) -> str:
        return markdown.fragment(part.blocks, part.style.ems, self.number if part.style.numbered else None)

    def document(self, title: str, author: str, parts: list[Part]) -> str:
        heading = [self.section(Section(" ".join(title.split()), 0))] * bool(title) + [
            markdown.escaped(author) + "\n"
        ] * bool(author)
        return "\n".join([*heading, self.body(parts)])


class Html(Format):
    defaults = {"width": WIDE_PAGE}

    def section(self, part: Section) -> str:
        return f"<h{part.level + 1}>{markup.escape(part.text)}</h{part.level + 1}>"

    def picture(self, part: Picture) -> str:
        data = base64.b64encode(picture_bytes(part.figure, "svg")).decode()
        image = f'<img alt="{markup.escape(terminal.prose(part.caption))}" src="data:image/svg+xml;base64,{data}">'
        return f"<figure>{image}<figcaption>{html.prose(part.caption)}</figcaption></figure>"

    def blocks(self, part: Blocks) -> str:
        return html.fragment(part.blocks, part.style.ems, self.number if part.style.numbered else None)

    def document(self, title: str, author: str, parts: list[Part]) -> str:
        heading = self.section(Section(title, 0)) * bool(title) + f"<p>{markup.escape(author)}</p>" * bool(author)
        return (
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{markup.escape(title or 'Derivation')}</title>\n<style>{html.STYLESHEET}</style>\n</head>\n"
            f"<body>\n{heading}\n{self.body(parts)}</body>\n</html>\n"
        )


class Terminal(Format):
    def blocks(self, part: Blocks) -> str:
        return terminal.page(part.blocks) + "\n"

    def section(self, part: Section) -> str:
        return part.text + "\n"

    def picture(self, part: Picture) -> str:
        return f"[Figure: {terminal.prose(part.caption)}]\n"

    def document(self, title: str, author: str, parts: list[Part]) -> str:
        return self.body([Section(title, 0)] * bool(title) + parts)


FORMATS: dict[str, type[Format]] = {
    "article": Article, "beamer": Beamer, "fragment": Fragment, "markdown": Markdown, "html": Html, "text": Terminal,
}  # fmt: skip
