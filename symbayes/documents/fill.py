"""Keeping derivations current inside an author's own file. Only the lines inside a block are ever changed."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from symbayes import files
from symbayes.documents import code, options, request
from symbayes.documents.attachments import Attachments
from symbayes.documents.document import Document
from symbayes.errors import ModelError, NoClosedForm, SymbayesError
from symbayes.model import Model
from symbayes.render.labels import Numbering

COMMENTS = {".tex": ("%", ""), **dict.fromkeys((".md", ".qmd", ".rmd", ".markdown"), ("<!--", " -->"))}


class Edited(ModelError):
    """A block holds text that `fill` did not write."""


@dataclass
class MarkedBlock:
    """Line numbers count from 0. The generated lines are `body`..`end`, and `end` is the end mark."""

    start: int
    question: str
    model: list[str]
    body: int
    end: int


def _checksum(lines: list[str]) -> str:
    text = "\n".join(line.strip() for line in lines)
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()[:12]


class Filler:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in COMMENTS:
            raise ModelError(f"{path}: `fill` takes .tex, .md, .qmd and .Rmd files")
        self.path, self.text = path, files.read_text(path)
        self.lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.text)
        self.opening, self.closing = COMMENTS[path.suffix.lower()]
        self.mark = re.compile(rf"\ufeff?\s*{self.opening}+\s*symbayes:\s*(.*?)\s*(-->.*)?\s*$")
        plain = re.sub(r"\r\n?", "\n", self.text.lstrip("\ufeff"))
        self.code = code.in_markdown(plain) if self.closing else code.in_tex(plain)

    def _marked(self, k: int) -> str | None:
        """What follows `symbayes:` on a line, unless it is a comment for `check`."""
        match = self.mark.match(self.lines[k])
        return match[1] if match and not re.match(r"(assume|ignore)\b", match[1]) else None

    def error(self, k: int, message: str, kind: type[SymbayesError] = ModelError) -> SymbayesError:
        return kind(f"{self.path}:{k + 1}: {message}")

    def blocks(self) -> Iterator[MarkedBlock]:
        k = 0
        while k < len(self.lines):
            if k not in self.code and (question := self._marked(k)) is not None:
                if question == "end" or question.startswith("generated "):
                    raise self.error(k, "this mark has no request before it")
                block = self._block(k, question)
                yield block
                k = block.end
            k += 1

    def _block(self, start: int, question: str) -> MarkedBlock:
        k, model = start + 1, []
        if self.closing:
            while "-->" not in self.lines[k - 1]:
                if k == len(self.lines) or self._marked(k) is not None:
                    raise self.error(start, "this request is not closed with `-->`")
                model.append(self.lines[k].partition("-->")[0])
                k += 1
        while (
            not self.closing
            and k < len(self.lines)
            and self.lines[k].lstrip().startswith("%")
            and self._marked(k) is None
        ):
            model.append(re.sub(r"^\s*%+", lambda match: " " * len(match[0]), self.lines[k]))
            k += 1
        for end in range(k, len(self.lines)):
            block = MarkedBlock(start, question, model, k, end)
            if (mark := self._marked(end)) == "end" and (end not in self.code or self._is_ours(block)):
                return block
            if mark is not None and not mark.startswith("generated "):
                break
        raise self.error(
            start, f"this request has no end mark; add `{self.opening} symbayes: end{self.closing}` after it"
        )

    def _is_ours(self, block: MarkedBlock) -> bool:
        body = self.lines[block.body : block.end]
        return not "".join(body).strip() or body[0].strip() == self._seal(body[1:])

    def _seal(self, lines: list[str]) -> str:
        return f"{self.opening} symbayes: generated {_checksum(lines)}{self.closing}"

    def write(self, text: str) -> None:
        """Deriving takes seconds, in which an editor may have saved the file."""
        if files.read_text(self.path) != self.text:
            raise ModelError(f"{self.path} changed while it was being filled; run `fill` again")
        files.write(self.path, text)

    def filled(self, force: bool = False) -> str:
        """The new text of the file. An error in any block is raised before anything could be written."""
        blocks, model = list(self.blocks()), None
        for block in blocks:
            if not (force or self._is_ours(block)):
                message = "this block holds text that `fill` did not write; move it out of the block, or overwrite it with --force"
                raise self.error(block.start, message, Edited)
        result, done, numbering = list[str](), 0, Numbering()
        for number, block in enumerate(blocks, 1):
            try:
                model = self._model(block) or model
                lines = self._derive(block, model, number, numbering).splitlines()
            except SymbayesError as error:
                raise self.error(block.start, str(error), type(error)) from None
            first = self.lines[block.start].lstrip("\ufeff")
            indent, newline = first[: len(first) - len(first.lstrip())], first[len(first.rstrip("\r\n")) :]
            lines = ["", *lines, ""] if self.closing else lines
            lines.insert(0, self._seal(lines))
            result += [*self.lines[done : block.body], *[indent * bool(line) + line + newline for line in lines]]
            done = block.end
        return "".join([*result, *self.lines[done:]])

    def _model(self, block: MarkedBlock) -> Model | None:
        """The block's own, or the one in the file that it names; with neither, it goes on with the last one."""
        text = "".join(block.model)
        if text.strip().endswith(".model") and "~" not in text:
            file = self.path.parent / text.strip()
            if not file.is_file():
                raise ModelError(f"there is no file {file}")
            return Model.parse(files.read_text(file))
        return Model.parse(text, block.start + 2) if text.strip() else None

    def _derive(self, block: MarkedBlock, model: Model | None, number: int, numbering: Numbering) -> str:
        question, dashes, flags = block.question.partition(" --")
        parser, words = options.OptionParser(add_help=False), shlex.shlex(dashes + flags, posix=True)
        words.whitespace_split, words.escape, words.commenters, words.quotes = True, "", "", '"'
        options.add_style(parser)
        try:
            given = parser.parse_args(list(words))
        except ValueError as error:
            raise ModelError(f"in the options: {error}") from None
        found = list(request.answers(model, question, apart=bool(given.values or given.data)))
        if not found:
            raise ModelError("write a question after `symbayes:`, such as `posterior`")
        for answer in found:
            if isinstance(answer, NoClosedForm) and not (given.values or given.data):
                raise answer
        derivations = request.with_numbers(list(map(request.so_far, found)), model, given, self.path.parent)
        style = {"label": f"{self.path.stem}:{number}", **options.style_options(given)}
        document = Document(**style).add(*derivations)
        return document.written("markdown" if self.closing else "fragment", given.solutions, Attachments(""), numbering)
