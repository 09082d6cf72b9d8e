"""The frames in an author's own Beamer file, and how much room they leave."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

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
    r"\\begin\{frame\}(?:<[^>]*>)?(?P<options>(?:\[[^]]*\])*)[^\n]*(?P<body>.*?)\\end\{frame\}", re.DOTALL
)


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


def frames_of(file: MarkedFile, blocks: Sequence[MarkedBlock]) -> dict[int, Frame]:
    """The frame of each block that is in one, by the block's first line."""
    hidden = file.code.union(*[range(block.start, block.end + 1) for block in blocks])
    text = "\n".join(
        "" if k in hidden else re.sub(r"(?<!\\)%.*", "", line.rstrip("\r\n")) for k, line in enumerate(file.lines)
    )
    chosen = "".join(re.findall(r"\\documentclass\s*\[([^]]*)\]", text))
    size = float(next(iter(re.findall(r"\b(\d+)pt", chosen)), 11))
    width, height = _ROOM.get("".join(re.findall(r"aspectratio\s*=\s*(\d+)", chosen)), _ROOM["43"])
    height -= _THEME * (r"\usetheme" in text)
    found = dict[int, Frame]()
    for match in () if file.closing else _FRAME.finditer(text):
        first, room = text.count("\n", 0, match.start()), 10 * height / size - _own_height(match["body"], width / size)
        frame = Frame(10 * width / size, math.inf if "allowframebreaks" in match["options"] else room, size)
        found |= {b.start: frame for b in blocks if first <= b.start <= first + match[0].count("\n")}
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
