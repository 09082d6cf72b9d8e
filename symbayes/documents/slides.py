"""The frames and columns in an author's own LaTeX file, and how much room they leave."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from symbayes.documents import frames
from symbayes.documents.formats import Blocks
from symbayes.documents.marks import MarkedBlock, MarkedFile
from symbayes.render.boxes import text_width

# The width and the height of a frame's text under its title, in points, for each aspect ratio.
_ROOM = {
    "43": (307, 228), "169": (398, 211), "1610": (398, 239), "149": (341, 211), "141": (365, 253), "54": (298, 239),
    "32": (327, 211),
}  # fmt: skip
_SIZES = (("", 0), (r"\small", 1), (r"\footnotesize", 2))  # and by how many points each is smaller
_THEME = 28  # points that its bars take
_FRAME = re.compile(
    r"(?:\\begin\{frame\}|\\frame\b)(?:<[^>]*>)?(?P<options>(?:\[[^]]*\])*)[^\n]*(?P<body>.*?)"
    r"(?=\\(?:begin|end)\{frame\}|\\frame\b|\\(?:sub)?section\b|\\end\{document\}|\Z)",
    re.DOTALL,
)
_COLUMN = re.compile(
    r"(?:\\begin\{(?:column|minipage)\}|\\column)(?:\[\w*\])*\{(?P<share>\d*\.?\d+) *\\(?:text|line)width\}(?P<body>.*?)"
    r"(?=\\end\{(?:columns?|minipage)\}|\\column\b)",
    re.DOTALL,
)
_ARTICLE = {10: 345, 11: 360, 12: 390}  # the width of the text, for each size of type
_TWO_COLUMNS = 229


@dataclass(frozen=True, eq=False)
class Frame:
    """Lengths are in points of 10 pt type. `room` is the height that the author's own text leaves."""

    width: float
    room: float
    type_size: float

    def fitted(self, parts: Sequence[Blocks]) -> tuple[str, float, float]:
        """The largest type in which the parts fit, its scale, and by how many points they still overflow."""
        for command, less in _SIZES:
            scale = 1 - less / self.type_size
            excess = scale * sum(frames.height_of(p.blocks, p.style.ems / scale) for p in parts) - self.room
            if excess <= 0:
                return command, scale, 0.0
        return command, scale, excess * self.type_size / 10


class Layouts:
    """The frame of each block that is in one, and the width of each block, by the block's first line."""

    def __init__(self, file: MarkedFile, blocks: Sequence[MarkedBlock]) -> None:
        hidden = file.code.union(*[range(block.start, block.end + 1) for block in blocks])
        lines = ["" if k in hidden or file.closing else line.rstrip("\r\n") for k, line in enumerate(file.lines)]
        self.text, self.blocks = re.sub(r"(?<!\\)%.*", "", "\n".join(lines)), blocks
        chosen = "".join(re.findall(r"\\documentclass\s*\[([^]]*)\]", self.text))
        sizes = list(map(int, re.findall(r"\b(\d+)pt", chosen)))
        self.frames = self._frames(chosen, [*sizes, 11][0])
        size = [*sizes, 10][0]
        page = 10 * (_TWO_COLUMNS if "twocolumn" in chosen else _ARTICLE.get(size, 390)) / size
        self.widths = {b.start: page for b in blocks if not file.closing} | {k: f.width for k, f in self.frames.items()}
        for match in _COLUMN.finditer(self.text):
            inside = self._within(match)
            self.widths |= {k: max(150, float(match["share"]) * self.widths[k]) for k in inside}
            if inside and (frame := self.frames.get(inside[0])):
                self.frames |= dict.fromkeys(inside, replace(frame, width=self.widths[inside[0]]))

    def _within(self, match: re.Match[str]) -> list[int]:
        first = self.text.count("\n", 0, match.start())
        return [b.start for b in self.blocks if first <= b.start <= first + match[0].count("\n")]

    def _frames(self, chosen: str, size: int) -> dict[int, Frame]:
        width, height = _ROOM.get("".join(re.findall(r"aspectratio\s*=\s*(\d+)", chosen)), _ROOM["43"])
        height -= _THEME * (r"\usetheme" in self.text)
        found = dict[int, Frame]()
        for match in _FRAME.finditer(self.text):
            room = 10 * height / size - _own_height(_COLUMN.sub("", match["body"]), width / size)
            frame = Frame(10 * width / size, math.inf if "allowframebreaks" in match["options"] else room, size)
            found |= dict.fromkeys(self._within(match), frame)
        return found


def _own_height(body: str, ems: float) -> float:
    """A rough figure for the author's paragraphs, lists, displays and pictures."""
    body = re.sub(r"\\frame(sub)?title\{.*", "", body)
    displays = len(re.findall(r"\\\[|\\begin\{(?:equation|align|gather|multline)|\\begin\{\w*block", body))
    paragraphs = [
        re.sub(r"\\(?:begin|end)\{\w+\}|\\[A-Za-z]+|[{}$^_]", "", p) for p in re.split(r"\n\s*\n|\\item|\\\\", body)
    ]
    lines = sum(math.ceil(text_width(" ".join(p.split())) / ems) + 0.25 * bool(p.strip()) for p in paragraphs)
    return frames.LINE * (lines + 2 * displays + 8 * body.count(r"\includegraphics"))
