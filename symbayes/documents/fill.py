"""Answering the requests in an author's own file. A block goes on from those before it."""

from __future__ import annotations

import argparse
import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from symbayes import files
from symbayes.derivation.derivation import Derivation
from symbayes.documents import formats, options, request, slides
from symbayes.documents.attachments import Attachments
from symbayes.documents.dealer import Dealer
from symbayes.documents.formats import Blocks
from symbayes.documents.marks import SETTING, MarkedBlock, MarkedFile
from symbayes.documents.narrator import Narrator
from symbayes.errors import ModelError, NoClosedForm, SymbayesError
from symbayes.model import Model
from symbayes.render import latex
from symbayes.render.style import Style, require_effect

_QUOTED = re.compile(r"""(?<!\S)'(.*?)'(?!\S)|((?:"[^"]*"|[^\s"])+)|(")""")


@dataclass
class Request:
    """A block with its answers, which have no numbers yet. One that only sets options has none."""

    block: MarkedBlock
    given: argparse.Namespace
    model: Model | None = None
    derivations: list[Derivation] = field(default_factory=list)


def _options(text: str) -> argparse.Namespace:
    """As a shell would split them, but backslashes stay, and so does the prime of `a'`."""
    parser, words = options.OptionParser(add_help=False), _QUOTED.findall(text)
    options.add_style(parser)
    options.add_block(parser)
    if any(lone for _, _, lone in words):
        raise ModelError("in the options: No closing quotation")
    return parser.parse_args([quoted or plain.replace('"', "") for quoted, plain, _ in words])


class Filler:
    """`warnings` are for the author, about what was written."""

    def __init__(self, path: Path) -> None:
        self.file, self.folder, self.warnings = MarkedFile(path), path.parent, list[str]()
        self.blocks = list(self.file.blocks())
        self.layouts = slides.Layouts(self.file, self.blocks)
        self.kind = "fragment" if not self.file.closing else "quarto" if path.suffix.lower() == ".qmd" else "markdown"

    @contextlib.contextmanager
    def at(self, block: MarkedBlock) -> Iterator[None]:
        """Errors get the block's place."""
        try:
            yield
        except SymbayesError as error:
            raise self.file.error(block.start, str(error), type(error)) from None

    def _warn(self, block: MarkedBlock, message: str) -> None:
        self.warnings.append(str(self.file.error(block.start, message)))

    @cached_property
    def requests(self) -> list[Request]:
        found, model = list[Request](), None
        for block in self.blocks:
            with self.at(block):
                question, dashes, flags = block.question.partition(" --")
                model, given = self._model(block) or model, _options(dashes + flags)
                found.append(
                    Request(
                        block, given, model, [] if question == SETTING else self._answers(block, model, question, given)
                    )
                )
        return found

    def _model(self, block: MarkedBlock) -> Model | None:
        """The block's own, or the one in the file that it names; with neither, it goes on with the last one."""
        text = "".join(block.model)
        if text.strip().endswith(".model") and "~" not in text:
            file = self.folder / text.strip()
            if not file.is_file():
                raise ModelError(f"there is no file {file}")
            return Model.parse(files.read_text(file))
        return Model.parse(text, block.start + 2) if text.strip() else None

    def _answers(
        self, block: MarkedBlock, model: Model | None, question: str, given: argparse.Namespace
    ) -> list[Derivation]:
        has_numbers = bool(given.values or given.data) or given.draw is not None
        if not (found := list(request.answers(model, question, apart=has_numbers))):
            raise ModelError("write a question after `symbayes:`, such as `posterior`")
        for answer in found:
            if isinstance(answer, NoClosedForm) and not (has_numbers or answer.derivation.ends_at_a_kernel):
                self._warn(block, f"{answer}; the block has the steps up to there")
        return list(map(request.so_far, found))

    def examples(self, seed: Sequence[int]) -> list[list[Derivation]]:
        """The answers to each request, with the numbers that it gives or draws."""
        found, dealer = [], Dealer(seed, self.folder)
        for r in self.requests:
            with self.at(r.block):
                if not r.derivations and (r.given.values or r.given.data or r.given.draw is not None):
                    raise ModelError("numbers belong to one block; give them after its question")
                is_drawn = r.given.draw is not None
                found.append(
                    dealer.dealt(r.derivations, r.model, r.given) if is_drawn
                    else request.with_numbers(r.derivations, r.model, r.given, self.folder) if r.derivations else []
                )  # fmt: skip
        return found

    def filled(self, force: bool = False) -> str:
        """The new text of the file. An error in any block is raised before anything could be written."""
        self.file.require_unedited(() if force else self.blocks)
        return self.file.with_texts(zip(self.blocks, self.texts(self.examples([0]))))

    def texts(self, examples: list[list[Derivation]], shows: Sequence[bool] | None = None) -> list[str | None]:
        """One for each block. `shows` is whether to give solutions, in turn, whatever the blocks ask for."""
        narrator, frames, pages = Narrator(), self.layouts.frames, list[list[Blocks]]()
        narrator.offered["overlays"].update([self.kind] * bool(frames))
        standing, number = list[Request](), 0
        for r, derivations in zip(self.requests, examples):
            standing += [] if derivations else [r]
            number += bool(derivations)
            with self.at(r.block):
                style = self._style([*standing, r], frames.get(r.block.start), number)
                if r.given.fresh:
                    narrator.forget()
                solutions = shows or [all(each.given.solutions for each in (*standing, r))]
                pages.append(
                    [narrator.tell(d, style, solution, bool(shows)) for d in derivations for solution in solutions]
                )
                require_effect(options.style_options(r.given) if derivations else {}, narrator.offered)
        for r in standing:
            with self.at(r.block):
                require_effect(options.style_options(r.given), narrator.offered)
        return [self._text(r.block, page, frames, pages) if page else None for r, page in zip(self.requests, pages)]

    def notation(self) -> Style:
        """What the file sets for all of its blocks."""
        return self._style([r for r in self.requests if not r.derivations], None, 0)

    def _style(self, requests: list[Request], frame: slides.Frame | None, number: int) -> Style:
        style = Style(**formats.FORMATS[self.kind].defaults, label=f"{self.file.path.stem}:{number}")
        style = style.but(detail="slide") if frame else style
        if number and requests[-1].block.start in self.layouts.widths:
            style = style.but(width=round(self.layouts.widths[requests[-1].block.start], 1))
        for r in requests:
            style = style.but(**options.style_options(r.given, self.folder))
        return style if frame else style.but(overlays=False)

    def _text(
        self, block: MarkedBlock, page: list[Blocks], frames: dict[int, slides.Frame], pages: list[list[Blocks]]
    ) -> str:
        """In a frame, the type is made smaller until all of the frame's blocks fit."""
        if (frame := frames.get(block.start)) is None:
            return formats.FORMATS[self.kind](Attachments(""), page[0].style).body([*page])
        together = [part for b, other in zip(self.blocks, pages) if frames.get(b.start) is frame for part in other]
        size, scale, excess = frame.fitted(together)
        if excess > 0:
            advice = "split it over several frames with --part, or ask for --detail result"
            self._warn(block, f"this frame overflows by about {excess:.0f} pt, even in small type; {advice}")
        return "".join(latex.fragment(p.blocks, p.style.ems / scale, p.marks, p.style.overlays, size) for p in page)
