"""A whole document in each format."""

from __future__ import annotations

import base64
import html as markup
import io
import math
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from symbayes.documents import frames
from symbayes.documents.attachments import Attachments
from symbayes.render import html, latex, markdown, terminal
from symbayes.render.labels import Marks
from symbayes.render.page import Block, Inline, Paragraph
from symbayes.render.style import WIDE_PAGE, Style

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Section(NamedTuple):
    words: Inline
    level: int


class Picture(NamedTuple):
    figure: Figure
    caption: Inline


class Blocks(NamedTuple):
    blocks: list[Block]
    style: Style
    marks: Marks = None


Part = Section | Picture | Blocks


def picture_bytes(figure: Figure, extension: str) -> bytes:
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
    linked: ClassVar[bool] = False  # whether the format resolves `\\eqref` itself
    top: ClassVar[int] = 0  # the level of the title

    def __init__(self, attachments: Attachments, style: Style) -> None:
        self.attachments, self.style = attachments, style

    def attach(self, picture: Picture, extension: str) -> str:
        return self.attachments.add(picture_bytes(picture.figure, extension), extension)

    def paragraph(self, words: Inline) -> list[Part]:
        return [Blocks([Paragraph(words)], self.style)] if words else []

    def body(self, parts: list[Part]) -> str:
        return "\n".join(getattr(self, type(part).__name__.lower())(part) for part in parts)

    def document(self, title: Inline, author: Inline, parts: list[Part]) -> str:
        return self.body([*[Section(title, self.top)] * bool(title), *self.paragraph(author), *parts])


class Fragment(Format):
    """For `\\input`; it needs amsmath and amssymb, and graphicx if it has figures."""

    linked, top = True, 1

    def section(self, part: Section) -> str:
        return rf"\{'sub' * (part.level - 1)}section{{{latex.prose(part.words)}}}" + "\n"

    def picture(self, part: Picture, size: str = r"width=0.85\linewidth") -> str:
        caption = rf"\par\smallskip{{\small {latex.prose(part.caption)}\par}}" if part.caption else ""
        graphic = rf"\includegraphics[{size}]{{{self.attach(part, 'pdf')}}}"
        return (
            rf"\begin{{center}}\begin{{minipage}}{{\linewidth}}\centering{graphic}{caption}\end{{minipage}}\end{{center}}"
            + "\n"
        )

    def blocks(self, part: Blocks) -> str:
        return latex.fragment(part.blocks, part.style.ems, part.marks)


# The T1 encoding has « „ ą and the like, and Latin Modern has them as outlines.
_FONTS = "\\usepackage[T1]{fontenc}\n\\IfFileExists{lmodern.sty}{\\usepackage{lmodern}}{}\n"


class Article(Fragment):
    preamble = "\\documentclass{article}\n\\usepackage{amsmath,amssymb,graphicx}\n\\setlength{\\parindent}{0pt}\n"
    title_page = "\\maketitle\n"

    def document(self, title: Inline, author: Inline, parts: list[Part]) -> str:
        self.title = title
        heading = f"\\title{{{latex.prose(title)}}}\n\\author{{{latex.prose(author)}}}\n\\date{{}}\n"
        opening = heading + "\\begin{document}\n" + self.title_page if title or author else "\\begin{document}\n"
        return self.preamble + _FONTS + opening + "\n" + self.body(parts) + "\n\\end{document}\n"


class Beamer(Article):
    defaults = {"detail": "slide", "width": frames.WIDTH}
    preamble = (
        "\\documentclass[10pt]{beamer}\n\\usefonttheme[onlymath]{serif}\n\\setbeamertemplate{navigation symbols}{}\n"
    )
    title_page = "\\begin{frame}\\titlepage\\end{frame}\n"

    def body(self, parts: list[Part]) -> str:
        slides: list[tuple[Inline, list[str]]] = []
        title, left = self.title, -math.inf
        for part in parts:
            if isinstance(part, Section):
                slides.append((title := part.words, []))
                left = _room_under(title)
                continue
            for lines, text in self._pieces(part):
                if lines > left and (not slides or slides[-1][1]):
                    slides.append((title, []))
                    left = _room_under(title)
                slides[-1][1].append(text)
                left -= lines
        return "\n".join(
            f"\\begin{{frame}}{{{latex.prose(t) or '~'}}}\n{''.join(texts)}\\end{{frame}}\n" for t, texts in slides
        )

    def _pieces(self, part: Blocks | Picture) -> list[tuple[float, str]]:
        """Each with its height. A caption that is too long to stand under its figure follows it."""
        if isinstance(part, Blocks):
            room = part.style.ems
            runs = frames.frame_pieces(part.blocks, room)
            return [(frames.lines_of(run, room), self.blocks(part._replace(blocks=run))) for run in runs]
        if frames.lines_of_prose(part.caption) > 3:
            caption = Blocks([Paragraph(part.caption)], self.style)
            return [*self._pieces(part._replace(caption=())), *self._pieces(caption)]
        return [(frames.LINES, self.picture(part, r"width=\linewidth,height=0.68\textheight,keepaspectratio"))]


def _room_under(title: Inline) -> float:
    return frames.LINES - 2 * max(frames.lines_of_prose(title) - 1, 0)


class Markdown(Format):
    defaults = {"width": WIDE_PAGE}

    def section(self, part: Section) -> str:
        return f"{'#' * (part.level + 1)} {markdown.prose(part.words)}\n"

    def picture(self, part: Picture) -> str:
        described = markdown.escaped(terminal.prose(part.caption))
        caption = f"\n{markdown.prose(part.caption)}\n" if part.caption else ""
        return f"![{described}]({self.attach(part, 'png')})\n{caption}"

    def blocks(self, part: Blocks) -> str:
        return markdown.fragment(part.blocks, part.style.ems, part.marks)


class Html(Format):
    defaults = {"width": WIDE_PAGE}

    def section(self, part: Section) -> str:
        return f"<h{part.level + 1}>{html.prose(part.words)}</h{part.level + 1}>"

    def picture(self, part: Picture) -> str:
        data = base64.b64encode(picture_bytes(part.figure, "svg")).decode()
        image = f'<img alt="{markup.escape(terminal.prose(part.caption))}" src="data:image/svg+xml;base64,{data}">'
        return f"<figure>{image}<figcaption>{html.prose(part.caption)}</figcaption></figure>"

    def blocks(self, part: Blocks) -> str:
        return html.fragment(part.blocks, part.style.ems, part.marks)

    def document(self, title: Inline, author: Inline, parts: list[Part]) -> str:
        heading = self.section(Section(title, 0)) * bool(title) + f"<p>{html.prose(author)}</p>" * bool(author)
        return (
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{markup.escape(terminal.prose(title) or 'Derivation')}</title>\n<style>{html.STYLESHEET}</style>\n</head>\n"
            f"<body>\n{heading}\n{self.body(parts)}</body>\n</html>\n"
        )


class Terminal(Format):
    def blocks(self, part: Blocks) -> str:
        return terminal.page(part.blocks) + "\n"

    def section(self, part: Section) -> str:
        return terminal.prose(part.words) + "\n"

    def picture(self, part: Picture) -> str:
        return f"[Figure: {terminal.prose(part.caption)}]\n"


FORMATS: dict[str, type[Format]] = {
    "article": Article, "beamer": Beamer, "fragment": Fragment, "markdown": Markdown, "html": Html, "text": Terminal,
}  # fmt: skip
