"""Which files to read as documents of their own, and where each finds its project's macros."""

from __future__ import annotations

import contextlib
import functools
import re
from pathlib import Path

from symbayes.errors import SymbayesError
from symbayes.files import read_text

Job = tuple[Path, list[Path]]  # a document, and the files whose macros it may use
MOST_LEVELS = 3  # of folders above a file
_INPUT = re.compile(r"(?m)^[^%\n]*?\\(?:input|include|subfile)\{([^}\0]{1,200})\}")
_CONFIGURATIONS = ("_quarto.yml", "_bookdown.yml", "_output.yml")
_NAMED_FILE = re.compile(r"[\w./-]{1,200}\.(?:tex|sty|html|qmd|md)\b")


def _text(path: Path) -> str:
    with contextlib.suppress(OSError, SymbayesError):
        return read_text(path)
    return ""


def _mains(folder: Path) -> dict[Path, Path]:
    """For each file that a LaTeX document in this folder includes, that document."""
    texts = ((main, _text(main)) for main in sorted(folder.glob("*.tex"), reverse=True))
    included = ((main, name) for main, text in texts if r"\documentclass" in text for name in _INPUT.findall(text))
    return {(folder / (name.removesuffix(".tex") + ".tex")).resolve(): main for main, name in included}


def _book(folder: Path) -> list[Path]:
    """The files of a Quarto or bookdown project that define macros: those that it names, and its first page."""
    text = "".join(_text(folder / name) for name in _CONFIGURATIONS)
    names = dict.fromkeys([*_NAMED_FILE.findall(text), "index.Rmd", "index.qmd"] if text else [])
    shared = (name for name in names if name.endswith((".tex", ".sty", ".html")) or name.startswith(("_", "index")))
    return [folder / name for name in shared if re.search(r"\\(?:newcommand|def|DeclareMath)", _text(folder / name))]


def size_of(path: Path) -> int:
    """In characters, with the files that it includes."""
    names = _INPUT.findall(text := _text(path))[:500]
    return len(text) + sum(len(_text(path.parent / (name.removesuffix(".tex") + ".tex"))) for name in names)


def jobs_for(files: list[Path]) -> list[Job]:
    """A file that a chosen document includes is read as part of that one."""
    mains, book, chosen, jobs = functools.cache(_mains), functools.cache(_book), {f.resolve() for f in files}, []
    for file in files:
        folders = file.resolve().parents[:MOST_LEVELS]
        if file.suffix != ".tex":
            jobs.append((file, next(filter(None, map(book, folders)), [])))
            continue
        main = next(filter(None, (mains(folder).get(file.resolve()) for folder in folders)), None)
        if main is None or main.resolve() in (file.resolve(), *mains(main.parent)):
            jobs.append((file, []))
        elif main.resolve() not in chosen:
            jobs.append((file, [main]))
    return jobs
