"""From one source, a sheet and its solutions for each student, and a key."""

from __future__ import annotations

import csv
import hashlib
import io
import re
from collections.abc import Sequence
from pathlib import Path

from symbayes import files
from symbayes.algorithms.algorithm import whole_number
from symbayes.derivation.derivation import Derivation
from symbayes.documents import tex
from symbayes.documents.attachments import Attachments
from symbayes.documents.fill import Filler
from symbayes.documents.formats import Article, Blocks, Markdown, Part
from symbayes.documents.narrator import Narrator
from symbayes.errors import ModelError
from symbayes.render import latex, markdown, terminal
from symbayes.render.glyphs import row
from symbayes.render.page import Display, Inline, Paragraph, Title
from symbayes.render.style import Style
from symbayes.steps.step import Heading

MOST_STUDENTS = 2000
PLACEHOLDER = "{{student}}"


def students_in(given: str) -> list[str]:
    """So many numbers, or the lines of a file."""
    if given.isdecimal():
        return list(map(str, range(1, min(int(given), MOST_STUDENTS + 1) + 1)))
    return list(filter(None, map(str.strip, files.read_text(Path(given)).lstrip("\ufeff").splitlines())))


def _stems(students: Sequence[str]) -> list[str]:
    stems = [re.sub(r"\W+", "-", student).strip("-").lower()[:60] for student in students]
    if not 0 < len(students) <= MOST_STUDENTS:
        raise ModelError(f"give 1 to {MOST_STUDENTS} students")
    for stem, student in zip(stems, students):
        if stems.count(stem) > 1:
            alike = " and ".join(f"`{name}`" for own, name in zip(stems, students) if own == stem)
            raise ModelError(f"{alike} would share a file; add an initial or a number")
        if not stem:
            raise ModelError(f"`{student}` would not give a file a name of its own; add an initial or a number")
    return stems


def variants(filler: Filler, students: Sequence[str], seed: int) -> dict[str, str]:
    """The text of each file, by its path. A student's numbers depend on the seed and their own name alone."""
    source, found, rows = filler.file, dict[str, str](), list[list[str]]()
    stem, suffix = source.path.stem, source.path.suffix
    if not any(r.derivations for r in filler.requests):
        raise ModelError(
            f"{source.path} has no request, such as `{source.opening} symbayes: posterior --draw n=5..9{source.closing}`"
        )
    source.require_unedited(filler.blocks)
    style, key = filler.notation().but(detail="result", numbered=False, overlays=False), list[Part]()
    for student, name in zip(students, _stems(students)):
        examples = filler.examples([seed, int.from_bytes(hashlib.sha256(name.encode()).digest())])
        shown = (markdown if source.closing else latex).escaped(student)
        for folder, shows in (("sheets", [False]), ("solutions", [False, True])):
            text = source.with_texts(zip(filler.blocks, filler.texts(examples, shows)), marks=False)
            found[f"{folder}/{stem}-{name}{suffix}"] = text.replace(PLACEHOLDER, shown)
        key.append(Blocks([Title(f"Variant {student}" if student.isdecimal() else student)], style))
        for number, d in enumerate((d for block in examples for d in block), 1):
            key.append(Blocks([Paragraph((f"({number}) {d.title}: ", *(answer := _answer(d, style))))], style))
            rows.append([student, str(number), d.title, terminal.prose(answer)])
    writer = (Article if filler.kind == "fragment" else Markdown)(Attachments(""), style)
    found[f"key{suffix}"] = writer.document((f"Key to {stem}, seed {seed}",), (), key)
    return found | {"key.csv": _table(rows)}


def _answer(d: Derivation, style: Style) -> Inline:
    """The results of its last part, or else what that says."""
    last = [item.title for item in d.items if isinstance(item, Heading)][-1:]
    blocks = Narrator().tell(d, style.but(parts=last)).blocks
    results = [row(x.left, x.sign, x.right) for b in blocks if isinstance(b, Display) for x in b.lines if x.boxed]
    words = tuple(word for block in blocks if isinstance(block, Paragraph) for word in (*block.words, " "))
    return tuple(part for box in results for part in ("; ", box))[1:] or words


def _table(rows: list[list[str]]) -> str:
    """A cell that a spreadsheet would take for a formula gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            ["student", "problem", "question", "answer"],
            *[["'" * c.startswith(tuple("=+-@")) + c for c in row] for row in rows],
        ]
    )
    return text.getvalue()


def write_sheets(
    source: str | Path, students: int | Sequence[str], folder: str | Path, *, seed: int = 0, pdf: bool = False
) -> list[Path]:
    """Write `sheets/`, `solutions/` and the key into the folder. With `pdf`, LaTeX is typeset too."""
    names = students_in(str(students)) if isinstance(students, (int, str, Path)) else list(map(str, students))
    filler, folder = Filler(Path(source)), Path(folder)
    if pdf and filler.kind != "fragment":
        raise ModelError("the option `pdf` is for a .tex source; give Markdown to Quarto or pandoc")
    found: dict[Path, str | bytes] = {
        folder / name: text for name, text in variants(filler, names, whole_number("seed", seed, 0)).items()
    }
    if any(path.exists() and path.samefile(source) for path in found):
        raise ModelError(f"{source} would be overwritten; choose another folder")
    for path, text in [(path, text) for path, text in found.items() if pdf and path.suffix != ".csv"]:
        found[path.with_suffix(".pdf")] = tex.typeset(str(text), {})
    for path, content in found.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write(path, content)
    return list(found)
