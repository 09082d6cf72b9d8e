"""`symbayes derive`."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from symbayes import files
from symbayes.cli.status import report
from symbayes.documents import request
from symbayes.documents.document import Document
from symbayes.documents.options import style_options
from symbayes.errors import ModelError, NoClosedForm
from symbayes.model import Model
from symbayes.numeric.verdict import Report


def load(argument: str) -> Model:
    """Every model has a `~`, so an argument without one, or with the extension, is a file."""
    if argument == "-":
        return Model.parse(sys.stdin.buffer.read(files.MOST_BYTES).decode("utf-8", "surrogateescape"))
    if not argument.endswith(".model") and (
        "~" in argument or "∼" in argument or "(" in argument or not argument.strip()
    ):
        return Model.parse(argument)
    text = files.read_text(Path(argument))
    try:
        return Model.parse(text)
    except ModelError as error:
        raise ModelError(f"{argument}: {error}") from None


def run(given: argparse.Namespace) -> int:
    style, outputs = style_options(given), list(map(Path, given.output))
    document = Document(given.title, **style)
    for path in outputs:
        if path.suffix.lower() not in (".tex", ".md", ".qmd", ".html", ".json", ".pdf"):
            raise ModelError(f"cannot write `{path.name}`: the extension must be .tex, .md, .html, .json or .pdf")
    standalone = request.needs_no_model(given.model)
    model = None if standalone else load(given.model)
    questions = [given.model] * standalone + given.questions or ["posterior"]
    apart = bool(given.values or given.data) or "json" in (given.format, *[p.suffix.lower()[1:] for p in outputs])
    found = [answer for question in questions for answer in request.answers(model, question, given.check, apart)]
    derivations = list(map(request.so_far, found))
    derivations = request.with_numbers(derivations, model, given, Path())
    document.add(*derivations)

    def as_json() -> str:
        records = [derivation.record(**style) for derivation in derivations]
        return json.dumps(records[0] if len(records) == 1 else records, indent=1, ensure_ascii=False) + "\n"

    for path in outputs:
        if path.suffix.lower() == ".json":
            files.write(path, as_json())
        else:
            kind = (given.kind or "fragment") if path.suffix.lower() in (".tex", ".pdf") else None
            document.save(path, kind, solutions=given.solutions)
    if not outputs:
        kind = (given.kind or "fragment") if given.format == "latex" else given.format
        print(as_json() if kind == "json" else document.render(kind, solutions=given.solutions)[0], end="")
    verdicts = {
        (step.sign, step.left, step.right): v
        for d in derivations
        if d.report is not None
        for step, v in zip(d.steps, d.report.verdicts)
    }
    summary = repr(Report(tuple(verdicts.values()))) if given.check else "The steps were not checked."
    written = f"Wrote {', '.join(map(str, outputs))}. " if outputs else "\n" * (given.format == "text")
    print(written + summary, file=sys.stdout if given.format == "text" else sys.stderr, flush=True)
    return max((report(answer) for answer in found if isinstance(answer, NoClosedForm)), default=0)
