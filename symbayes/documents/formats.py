"""A whole document in each format."""

from __future__ import annotations

import base64
import html as markup
import io
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from symbayes.documents import frames
from symbayes.documents.attachments import Attachments
from symbayes.render import html, latex, markdown, terminal
from symbayes.render.breaking import reason_width
from symbayes.render.labels import Marks
from symbayes.render.page import Block, Inline, Paragraph
from symbayes.render.style import WIDE_PAGE, Style
from symbayes.steps.step import in_a_sentence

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
    has_overlays: ClassVar[bool] = False
    top: ClassVar[int] = 0  # the level of the title

    def __init__(self, attachments: Attachments, style: Style) -> None:
        self.attachments, self.style = attachments, style

    @staticmethod
    def reference(command: str, label: str, number: int) -> str:
        """LaTeX for `\\eqref` or `\\ref`."""
        return f"({number})" if command == "eqref" else str(number)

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

    has_overlays, top = True, 1

    @staticmethod
    def reference(command: str, label: str, number: int) -> str:
        return rf"\{command}{{{label}}}"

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
        return latex.fragment(part.blocks, part.style.ems, part.marks, part.style.overlays and self.has_overlays)


# The T1 encoding has « „ ą and the like, and Latin Modern has them as outlines.
_FONTS = "\\usepackage[T1]{fontenc}\n\\IfFileExists{lmodern.sty}{\\usepackage{lmodern}}{}\n"


class Article(Fragment):
    defaults = {"width": 450.0}
    preamble = (
        "\\documentclass[a4paper]{article}\n\\usepackage{amsmath,amssymb,graphicx}\n\\setlength{\\parindent}{0pt}\n"
        "\\textwidth=16cm \\oddsidemargin=0cm \\textheight=24cm \\topmargin=-1.3cm\n"
    )
    title_page, has_overlays = "\\maketitle\n", False

    def document(self, title: Inline, author: Inline, parts: list[Part]) -> str:
        self.title = title
        heading = f"\\title{{{latex.prose(title)}}}\n\\author{{{latex.prose(author)}}}\n\\date{{}}\n"
        opening = heading + "\\begin{document}\n" + self.title_page if title or author else "\\begin{document}\n"
        return self.preamble + _FONTS + opening + "\n" + self.body(parts) + "\n\\end{document}\n"


class Beamer(Article):
    defaults = {"detail": "slide", "width": frames.WIDTH}
    preamble = (
        "\\documentclass[10pt,aspectratio=169]{beamer}\n\\usefonttheme[onlymath]{serif}\n"
        "\\setbeamertemplate{navigation symbols}{}\n"
    )
    title_page, has_overlays = "\\begin{frame}\\titlepage\\end{frame}\n", True

    def body(self, parts: list[Part]) -> str:
        """A section's title stays in those of its frames."""
        topics: list[tuple[Inline, list[Blocks | Picture]]] = [(self.title, [])]
        for part in parts:
            if isinstance(part, Section):
                topics.append((part.words, []))
            else:
                topics[-1][1].extend(self._with_caption(part))
        return "\n".join(frame for topic in topics[not topics[0][1] :] for frame in self._frames(*topic))

    def _with_caption(self, part: Blocks | Picture) -> list[Blocks | Picture]:
        """One that is too long to stand under its figure follows it."""
        if isinstance(part, Picture) and frames.lines_of(part.caption, self.style.ems) > 3:
            return [part._replace(caption=()), Blocks([Paragraph(part.caption)], self.style)]
        return [part]

    def _frames(self, topic: Inline, parts: list[Blocks | Picture]) -> Iterator[str]:
        found = list[frames.Piece]()
        for k, part in enumerate(parts):
            found += (
                frames.pieces(part.blocks, part.style.ems, k)
                if isinstance(part, Blocks)
                else [frames.Piece(None, 0, 0, "", k)]
            )
        for frame in frames.framed(found) or [[]]:
            text, title = "", frames.title_of(frame)
            for k, run in itertools.groupby(frames.shown(frame), lambda piece: piece.source):
                if isinstance(part := parts[k], Blocks):
                    text += self.blocks(part._replace(blocks=[piece.block for piece in run if piece.block]))
                else:
                    text += self.picture(part, r"width=\linewidth,height=0.66\textheight,keepaspectratio")
            yield f"\\begin{{frame}}{_frame_titles(topic, title)}\n{text}\\end{{frame}}\n"


def _frame_titles(topic: Inline, title: str) -> str:
    """The topic goes before what is on the frame or, if the two are too long for a line, under it."""
    both = (*topic, ": ", in_a_sentence(title)) if topic and title else topic or (title,)
    lines = [(title,), topic] if topic and title and reason_width(both) > 25 else [both]
    return "".join(f"{{{latex.prose(line) or '~'}}}" for line in lines)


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


class Quarto(Markdown):
    """It numbers the results itself."""

    def blocks(self, part: Blocks) -> str:
        return markdown.fragment(part.blocks, part.style.ems, part.marks, quarto=True)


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
    "article": Article, "beamer": Beamer, "fragment": Fragment, "markdown": Markdown, "quarto": Quarto, "html": Html, "text": Terminal,
}  # fmt: skip
