"""Build the scripts beside this one into Markdown, and into notes and slides under build/.

python derivations/build.py            write everything; the PDFs need pdflatex
python derivations/build.py --check    exit with 1 if the committed Markdown is out of date
"""

import runpy
import shutil
import sys
from pathlib import Path

import symbayes as sb

HERE = Path(__file__).parent
TOPICS = (
    "hypotheses", "normal_mean", "billiard_ball", "model_choice", "filtering", "choosing_priors",
    "asymptotic_posterior", "gibbs_sampling", "regression", "multivariate", "sampling_distributions", "decisions",
    "eight_schools", "normal_mixture", "topic_model",
)  # fmt: skip


def topics() -> dict[str, sb.Document]:
    return {name: runpy.run_path(str(HERE / f"{name}.py"))["notes"] for name in TOPICS}


def course(documents: dict[str, sb.Document]) -> sb.Document:
    whole = sb.Document("Bayesian statistics, derived")
    for document in documents.values():
        whole.extend(document)
    return whole


def stale(documents: dict[str, sb.Document]) -> list[str]:
    pages = {name: HERE / "notes" / f"{name}.md" for name in documents}
    return [
        name
        for name, page in pages.items()
        if not page.exists() or page.read_text(encoding="utf-8") != documents[name].render("markdown", stem=name)[0]
    ]


def main() -> int:
    documents = topics()
    if "--check" in sys.argv:
        names = stale(documents)
        print(f"Out of date: {', '.join(names)}. Run python derivations/build.py." if names else "Up to date.")
        return int(bool(names))
    for folder in ("notes", "build"):
        (HERE / folder).mkdir(exist_ok=True)
    for name, document in documents.items():
        document.save(HERE / "notes" / f"{name}.md")
    whole, suffix = course(documents), "pdf" if shutil.which("pdflatex") else "tex"
    for name, kind in (("notes.html", None), (f"notes.{suffix}", "article"), (f"slides.{suffix}", "beamer")):
        print("Wrote", whole.save(HERE / "build" / name, kind))
    return 0


if __name__ == "__main__":
    sys.exit(main())
