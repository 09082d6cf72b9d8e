"""Keeping derivations current inside an author's own file. Only the lines inside a block are ever changed."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from symbayes.documents import options, request
from symbayes.documents.document import Document
from symbayes.errors import ModelError, NoClosedForm, SymbayesError
from symbayes.files import read_text
from symbayes.model import Model

_COMMENTS = {".tex": ("%", ""), **dict.fromkeys((".md", ".qmd", ".rmd", ".markdown"), ("<!--", " -->"))}
_VERBATIM = re.compile(r"\s*\\begin\{(verbatim\*?|Verbatim|lstlisting|minted|comment)\}")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


class Edited(ModelError):
    """A block holds text that `fill` did not write."""


@dataclass
class Block:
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
        if path.suffix.lower() not in _COMMENTS:
            raise ModelError(f"{path}: `fill` takes .tex, .md, .qmd and .Rmd files")
        self.path, self.text = path, read_text(path)
        self.lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.text)
        self.opening, self.closing = _COMMENTS[path.suffix.lower()]
        self.mark = re.compile(rf"\ufeff?\s*{self.opening}+\s*symbayes:\s*(.*?)\s*(-->.*)?\s*$")

    def _marked(self, k: int) -> str | None:
        """What follows `symbayes:` on a line, unless it is a comment for `check`."""
        match = self.mark.match(self.lines[k])
        return match[1] if match and not re.match(r"(assume|ignore)\b", match[1]) else None

    def error(self, k: int, message: str, kind: type[SymbayesError] = ModelError) -> SymbayesError:
        return kind(f"{self.path}:{k + 1}: {message}")

    def blocks(self) -> Iterator[Block]:
        k, closer = 0, None
        while k < len(self.lines):
            line = self.lines[k]
            if closer:
                closer = None if re.match(closer, line) else closer
            elif self.closing and (fence := _FENCE.match(line)):
                closer = rf"\s*{fence[1]}+\s*$"
            elif not self.closing and (verbatim := _VERBATIM.match(line)):
                closer = rf".*\\end\{{{re.escape(verbatim[1])}\}}"
            elif (question := self._marked(k)) is not None:
                if question == "end" or question.startswith("generated "):
                    raise self.error(k, "this mark has no request before it")
                block = self._block(k, question)
                yield block
                k = block.end
            k += 1

    def _block(self, start: int, question: str) -> Block:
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
            if (mark := self._marked(end)) == "end":
                return Block(start, question, model, k, end)
            if mark is not None and not mark.startswith("generated "):
                break
        raise self.error(
            start, f"this request has no end mark; add `{self.opening} symbayes: end{self.closing}` after it"
        )

    def _is_ours(self, block: Block) -> bool:
        body = self.lines[block.body : block.end]
        return not "".join(body).strip() or self._marked(block.body) == f"generated {_checksum(body[1:])}"

    def filled(self, force: bool = False) -> str:
        """The new text of the file. An error in any block is raised before anything could be written."""
        blocks, model = list(self.blocks()), None
        for block in blocks:
            if not (force or self._is_ours(block)):
                message = "this block holds text that `fill` did not write; move it out of the block, or overwrite it with --force"
                raise self.error(block.start, message, Edited)
        result, done = list[str](), 0
        for number, block in enumerate(blocks, 1):
            try:
                model = self._model(block) or model
                lines = self._derive(block, model, number).splitlines()
            except SymbayesError as error:
                raise self.error(block.start, str(error), type(error)) from None
            first = self.lines[block.start].lstrip("\ufeff")
            indent, newline = first[: len(first) - len(first.lstrip())], first[len(first.rstrip("\r\n")) :]
            lines = ["", *lines, ""] if self.closing else lines
            lines.insert(0, f"{self.opening} symbayes: generated {_checksum(lines)}{self.closing}")
            result += [*self.lines[done : block.body], *[indent * bool(line) + line + newline for line in lines]]
            done = block.end
        return "".join([*result, *self.lines[done:]])

    def _model(self, block: Block) -> Model | None:
        """The block's own, or the one in the file that it names; with neither, it goes on with the last one."""
        text = "".join(block.model)
        if text.strip().endswith(".model") and "~" not in text:
            file = self.path.parent / text.strip()
            if not file.is_file():
                raise ModelError(f"there is no file {file}")
            return Model.parse(read_text(file))
        return Model.parse(text, block.start + 2) if text.strip() else None

    def _derive(self, block: Block, model: Model | None, number: int) -> str:
        question, dashes, flags = block.question.partition(" --")
        parser, words = options.Parser(add_help=False), shlex.shlex(dashes + flags, posix=True)
        words.whitespace_split, words.escape, words.commenters, words.quotes = True, "", "", '"'
        options.add_style(parser)
        try:
            given = parser.parse_args(list(words))
        except ValueError as error:
            raise ModelError(f"in the options: {error}") from None
        found = list(request.answers(model, question))
        values = request.numbers(given.values, self.path.parent)
        if not found:
            raise ModelError("write a question after `symbayes:`, such as `posterior`")
        for answer in found:
            if isinstance(answer, NoClosedForm) and not values:
                raise answer
        derivations = request.with_numbers(list(map(request.so_far, found)), values, given.digits)
        style = {"label": f"{self.path.stem}:{number}", **options.style_options(given)}
        document = Document(**style).add(*derivations)
        return document.render("markdown" if self.closing else "fragment", solutions=given.solutions)[0]
