"""`symbayes run`."""

from __future__ import annotations

import argparse
import csv
import inspect
import io
import itertools
import json
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from symbayes import files
from symbayes.algebra.plates import Plates
from symbayes.algorithms.algorithm import Algorithm
from symbayes.algorithms.em import EM
from symbayes.algorithms.gibbs import Gibbs
from symbayes.cli.derive import load
from symbayes.documents import request, values
from symbayes.errors import DoesNotExist, ModelError, NoClosedForm
from symbayes.model import Model

SHOWN = 12  # members of one name in the summary


def run(given: argparse.Namespace) -> int:
    model, outputs = load(given.model), list(map(Path, given.output))
    for path in (path for path in outputs if path.suffix.lower() not in (".json", ".csv", ".py")):
        raise ModelError(f"cannot write `{path.name}`: the extension must be .csv, .json or .py")
    algorithm = request.algorithm(model, given.question, given.check)
    for path in (path for path in outputs if path.suffix.lower() == ".py"):
        files.write(path, algorithm.code())
    if given.code:
        print(algorithm.code(), end="")
    if (given.code or outputs) and not (given.values or given.data) and all(p.suffix.lower() == ".py" for p in outputs):
        return 0
    with warnings.catch_warnings(record=True, action="always") as cautions:
        arrays, summary = _results(algorithm, _fitted(algorithm, model, given))
    for path in outputs:
        if path.suffix.lower() == ".json":
            files.write(path, json.dumps({name: np.asarray(a).tolist() for name, a in arrays.items()}) + "\n")
        elif path.suffix.lower() == ".csv":
            files.write(path, _as_csv(_draws(algorithm, arrays) if isinstance(algorithm, Gibbs) else summary))
    print(
        _table(summary)
        + "".join(
            f"\n{name} {a[-1]:.8g}, after {len(a)} iterations"
            for name, a in arrays.items()
            if name in ("elbo", "log_likelihood") and not isinstance(algorithm, Gibbs)
        )
    )
    for caution in cautions:
        print(f"symbayes: {caution.message}", file=sys.stderr)
    return 130 if any(str(caution.message).startswith("interrupted") for caution in cautions) else 0


def _fitted(algorithm: Any, model: Model, given: argparse.Namespace) -> Any:
    typed, start = (values.from_pairs(pairs, model, Path()) for pairs in (given.values, given.start))
    data = typed | values.from_data_file(given.data, model, Path(), [*typed, *[s.name for s in algorithm.unknowns]])
    names = ("draws", "chains", "warmup", "keep", "tolerance", "iterations")
    options = {name: getattr(given, name) for name in names if getattr(given, name) is not None}
    for name in options.keys() - inspect.signature(algorithm.run).parameters.keys():
        raise ModelError(f"--{name} has no meaning for the {algorithm.title}")
    return algorithm.run(data, start, given.seed, **options)


Table = list[list[Any]]  # a header, and rows


def _results(algorithm: Algorithm, fit: Any) -> tuple[dict[str, Any], Table]:
    """Every array, and a row for each number that is estimated."""
    if isinstance(algorithm, Gibbs):
        header, arrays = ["mean", "sd", "2.5%", "97.5%", "R-hat"], fit
        columns = {
            name: [a.mean((0, 1)), a.std((0, 1)), *np.quantile(a, [0.025, 0.975], (0, 1)), _r_hat(a)]
            for name, a in fit.items()
        }
    elif isinstance(algorithm, EM):
        header, arrays = ["estimate"], fit | {"log_likelihood": fit.log_likelihood}
        columns = {name: [a] for name, a in fit.items()}
    else:
        header, columns = ["mean", "sd"], {s.name: [fit.mean(s), _spread(fit, s)] for s in algorithm.unknowns}
        arrays = {f"{kind}({name})": a for name, own in columns.items() for kind, a in zip(header, own)} | {
            "elbo": fit.elbo
        }
    rows = [
        [_member(algorithm, name, place), *[np.asarray(a)[place] for a in own]]
        for name, own in columns.items()
        for place in np.ndindex(np.shape(own[0]))
    ]
    return arrays, [["", *header], *rows]


def _spread(fit: Any, name: Any) -> Any:
    try:
        return np.sqrt(fit.variance(name))
    except (NoClosedForm, DoesNotExist):
        return np.full(np.shape(fit.mean(name)), None)


def _member(algorithm: Algorithm, name: str, place: tuple[int, ...]) -> str:
    plates = next((own for s, own in algorithm.setting.ranges.items() if s.name == name), Plates())
    return name + str([k + first for k, first in zip(place, (*plates.firsts, 1, 1))]).replace(" ", "") * bool(place)


def _r_hat(draws: Any) -> Any:
    """With each chain split in two. It is 1 for a member that never moves."""
    if (half := draws.shape[1] // 2) < 2:
        return np.full(draws.shape[2:], None)
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    return np.sqrt((halves.var((0, 1)) + 1e-300) / (halves.var(1).mean(0) + 1e-300))


def _draws(algorithm: Algorithm, draws: Mapping[str, Any]) -> Table:
    header = [_member(algorithm, name, place) for name, a in draws.items() for place in np.ndindex(a.shape[2:])]
    places = np.ndindex(next(iter(draws.values())).shape[:2])
    return [
        ["chain", "draw", *header],
        *[[c + 1, d + 1, *[x for a in draws.values() for x in a[c, d].flat]] for c, d in places],
    ]


def _as_csv(table: Table) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(table)
    return text.getvalue()


def _table(table: Table) -> str:
    lines, width = [], max(len(row[0]) for row in table)
    for name, group in itertools.groupby(table, lambda row: row[0].partition("[")[0]):
        rows = list(group)
        lines += [
            f"{row[0]:{width}}"
            + "".join(f"{'-' if x is None else x:>12{'.5g' * (bool(name) and x is not None)}}" for x in row[1:])
            for row in rows[:SHOWN]
        ]
        lines += [f"… and {len(rows) - SHOWN} more of {name}"] * (len(rows) > SHOWN)
    return "\n".join(lines)
