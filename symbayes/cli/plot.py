"""`symbayes plot`."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from symbayes.cli.derive import load
from symbayes.documents import figures, request, values
from symbayes.errors import ModelError
from symbayes.syntax.questions import read_questions


def run(given: argparse.Namespace) -> int:
    standalone = request.needs_no_model(given.model)
    model = None if standalone else load(given.model)
    typed = values.from_pairs(given.values, model, Path())
    columns = values.from_data_file(given.data, model, Path(), typed)
    if given.against:
        if not (match := re.fullmatch(r"([^=]+)=(.+?)\.\.(.+)", given.against)):
            raise ModelError(f"write --against NAME=LO..HI, not `{given.against}`")
        ends = values.typed_number(match[2], "LO"), values.typed_number(match[3], "HI")
        found = list(map(request.so_far, request.answers(model, given.model if standalone else given.figure)))
        used = {name: x for derivation in found for name, x in derivation.usable(columns).items()}
        figure = figures.plot(found, match[1], *ends, **used, **typed)
    else:
        call = (read_questions(given.figure) or read_questions("update"))[0][0]
        if (
            model is None
            or call.name not in ("update", "interval", "approximation", "joint")
            or len(call.args) > 1 + (call.name == "joint")
        ):
            raise ModelError(
                "the figures are update(v), interval(v), approximation(v) and joint(v, w); any other result needs --against"
            )
        typed |= values.from_pairs(call.options.items(), model, Path())
        figure = getattr(figures, f"plot_{call.name}")(model, *call.args, **(columns | typed))
    print(f"Wrote {figure.save(given.output)}.")
    return 0
