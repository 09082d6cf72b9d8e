"""The marked blocks in an author's own file. Only the lines inside a block are ever changed."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from symbayes import files
from symbayes.documents import code
from symbayes.errors import ModelError, SymbayesError

SETTING = "options"  # the mark that sets options for the rest of the file, and has no end mark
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


class MarkedFile:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in COMMENTS:
            raise ModelError(f"{path}: `fill` takes .tex, .md, .qmd and .Rmd files")
        self.path, self.text = path, files.read_text(path)
        self.lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", self.text)
        self.opening, self.closing = COMMENTS[path.suffix.lower()]
        self.margin = re.compile(r"[\s>]*" if self.closing else r"\s*")  # a block may stand in a quotation
        self.mark = re.compile(rf"\ufeff?{self.margin.pattern}{self.opening}+\s*symbayes:\s*(.*?)\s*(-->.*)?\s*$")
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
                is_setting = question.partition(" ")[0] == SETTING
                block = MarkedBlock(k, question, [], k + 1, k) if is_setting else self._block(k, question)
                yield block
                k = block.end
            k += 1

    def _block(self, start: int, question: str) -> MarkedBlock:
        k, model = start + 1, []
        if self.closing:
            while "-->" not in self.lines[k - 1]:
                if k == len(self.lines) or self._marked(k) is not None:
                    raise self.error(start, "this request is not closed with `-->`")
                model.append(re.sub(r"^[ \t>]*", lambda match: " " * len(match[0]), self.lines[k].partition("-->")[0]))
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
        body = [self.margin.sub("", line, count=1) for line in self.lines[block.body : block.end]]
        return not "".join(body).strip() or body[0].strip() == self._seal(body[1:])

    def _seal(self, lines: list[str]) -> str:
        return f"{self.opening} symbayes: generated {_checksum(lines)}{self.closing}"

    def write(self, text: str) -> None:
        """Deriving takes seconds, in which an editor may have saved the file."""
        if files.read_text(self.path) != self.text:
            raise ModelError(f"{self.path} changed while it was being filled; run `fill` again")
        files.write(self.path, text)

    def require_unedited(self, blocks: Iterable[MarkedBlock]) -> None:
        for block in blocks:
            if not self._is_ours(block):
                message = "this block holds text that `fill` did not write; move it out of the block, or overwrite it with --force"
                raise self.error(block.start, message, Edited)

    def with_texts(self, texts: Iterable[tuple[MarkedBlock, str | None]], marks: bool = True) -> str:
        """The file with each text in its block. Without `marks`, the requests are left out too."""
        result, done = list[str](), 0
        for block, text in texts:
            first = self.lines[block.start].lstrip("\ufeff")
            indent, newline = self.margin.findall(first)[0], first[len(first.rstrip("\r\n")) :]
            lines = [] if text is None else ["", *text.splitlines(), ""] if self.closing else text.splitlines()
            lines = [self._seal(lines), *lines] if marks and text is not None else lines
            result += self.lines[done : block.body if marks else block.start]
            result += [(indent + line if line else indent.rstrip()) + newline for line in lines]
            done = max(block.end + (not marks), block.body)
        return "".join([*result, *self.lines[done:]])
