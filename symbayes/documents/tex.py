"""PDF, by the user's own TeX."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from symbayes.errors import SymbayesError

SECONDS = 300


def typeset(source: str, files: Mapping[str, bytes]) -> bytes:
    """The same bytes on every run. TeX runs in a folder of its own, with no shell escape and no reading outside it."""
    program = shutil.which("pdflatex")
    if program is None:
        raise SymbayesError(
            "a PDF needs pdflatex, which is not on the PATH; install TeX Live or MiKTeX, or save as .html or .tex instead"
        )
    environment = os.environ | {
        "SOURCE_DATE_EPOCH": "0",
        "FORCE_SOURCE_DATE": "1",
        "openin_any": "p",
        "openout_any": "p",
        "max_print_line": "1000",
    }
    # A character that the font lacks is an error, and not a line in the log.
    source = "\\pdftrailerid{}\\tracinglostchars=3\\relax" + source
    with tempfile.TemporaryDirectory() as folder:
        for name, data in {**files, "document.tex": source.encode("utf-8", "surrogateescape")}.items():
            Path(folder, name).write_bytes(data)
        log = _run(program, folder, environment)
        if "{beamer}" in source or "undefined references" in log:
            log = _run(program, folder, environment)
        if unknown := re.search(r"Reference `(.*?)' on page", log):
            raise SymbayesError(f'no result has the label `{unknown[1]}`; with label="c" they are c:1, c:2 and so on')
        return Path(folder, "document.pdf").read_bytes()


def _run(program: str, folder: str, environment: dict[str, str]) -> str:
    """What TeX says."""
    command = [program, "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "document.tex"]
    try:
        run = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        raise SymbayesError(f"pdflatex did not finish within {SECONDS} seconds") from None
    log = run.stdout.decode(errors="replace")
    if run.returncode == 0 and Path(folder, "document.pdf").exists():
        return log
    if code := re.search(r"Unicode character .*?\(U\+([0-9A-F]+)\)", log):
        raise SymbayesError(
            f"pdflatex cannot set the character `{chr(int(code[1], 16))}` (U+{code[1]}); write it as LaTeX between "
            "`$` signs, save as .html or .md, or save as .tex and add a font that has it"
        )
    complaint = re.search(r"^!.*(\n.*){0,3}", log, re.MULTILINE)
    raise SymbayesError("pdflatex failed:\n" + (complaint[0] if complaint else "it made no pages"))
