"""One week of a course, from kicks.csv to notes, slides, three variants of a sheet and their key.

python derivations/week/build.py [FOLDER]    PDFs need pdflatex, and the notes' HTML and Word files need Quarto
"""

import shutil
import subprocess
import sys
from pathlib import Path

from symbayes.cli.main import main as symbayes

HERE = Path(__file__).parent


def main(folder: Path) -> int:
    has_tex, sources = bool(shutil.which("pdflatex")), [HERE / "notes.qmd", HERE / "slides.tex"]
    options = ["--students=3", "--seed=1", "-o", str(folder), *["--pdf"] * has_tex]
    sheets = ["sheet", str(HERE / "sheet.tex"), *options]
    if status := symbayes(["fill", *map(str, sources)]) or symbayes(sheets):
        return status
    for source in sources:
        shutil.copy(source, folder)
    commands = [["pdflatex", "-interaction=batchmode", "slides.tex"]]
    commands += [["quarto", "render", "notes.qmd", "--quiet", "--to", kind] for kind in ("html", "docx")]
    for command in commands:
        if shutil.which(command[0]):
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else HERE.parent / "build" / "week"))
