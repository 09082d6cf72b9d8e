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
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, data in {**files, "document.tex": ("\\pdftrailerid{}" + source).encode()}.items():
            Path(folder, name).write_bytes(data)
        command = [program, "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "document.tex"]
        for _ in range(2 if "{beamer}" in source else 1):
            try:
                run = subprocess.run(
                    command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
                )
            except subprocess.TimeoutExpired:
                raise SymbayesError(f"pdflatex did not finish within {SECONDS} seconds") from None
            if run.returncode or not Path(folder, "document.pdf").exists():
                complaint = re.search(r"^!.*(\n.*){0,3}", run.stdout.decode(errors="replace"), re.MULTILINE)
                raise SymbayesError("pdflatex failed:\n" + (complaint[0] if complaint else "it made no pages"))
        return Path(folder, "document.pdf").read_bytes()
