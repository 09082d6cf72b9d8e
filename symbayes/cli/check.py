"""`symbayes check`."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import itertools
import json
import multiprocessing
import os
import re
import signal
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from symbayes.cli.status import complain, report
from symbayes.errors import ModelError, SymbayesError
from symbayes.files import files_under
from symbayes.notes.check import Finding, bug, check_file
from symbayes.notes.judge import UNREAD
from symbayes.notes.projects import Job, jobs_for, size_of
from symbayes.notes.sources import SUFFIXES
from symbayes.numeric.verdict import Verdict

MOST_SHARES = 6  # of one document, each of which reads all of it
LONG_RUN = 30_000  # bytes of notes, above which other processes are worth starting
Outcome = list[Finding] | SymbayesError | OSError | Verdict  # the last is a bug that stopped the whole file


def _files(paths: list[str]) -> Iterator[Path]:
    for path in map(Path, paths):
        if path.is_dir():
            yield from files_under(path, SUFFIXES)
        elif path.suffix.lower() in SUFFIXES or not path.exists():
            yield path
        else:
            raise ModelError(f"{path}: `check` reads {', '.join(SUFFIXES)} files")


def _run(share: tuple[Job, int, int]) -> Outcome:
    try:
        return check_file(*share[0], *share[1:])
    except (SymbayesError, OSError) as error:
        return error
    except Exception as error:
        return bug(error)


def _outcomes(jobs: list[Job], processes: int) -> Iterator[Outcome]:
    """One for each job. A long document is judged in several shares, for the cores and for the progress line."""
    sizes = [size_of(path) for path, _ in jobs]
    processes = processes or ((os.cpu_count() or 1) if sum(sizes) > LONG_RUN else 1)
    counts = [min(MOST_SHARES, 1 + size // LONG_RUN * (size * 2 * processes > sum(sizes))) for size in sizes]
    shares = [(job, k, count) for job, count in zip(jobs, counts) for k in range(count)]
    with contextlib.ExitStack() as stack:
        mapping: Any = map
        if min(processes, len(shares)) > 1:
            pool = multiprocessing.Pool(min(processes, len(shares)), signal.signal, (signal.SIGINT, signal.SIG_IGN))
            mapping = stack.enter_context(pool).imap
        done = iter(tqdm(mapping(_run, shares), total=len(shares), disable=None, leave=False, delay=0.5, unit="part"))
        for count in counts:
            parts = list(itertools.islice(done, count))
            stopped = [part for part in parts if not isinstance(part, list)]
            yield stopped[0] if stopped else [f for part in parts for f in part]


def _unread(findings: list[Finding]) -> str:
    """How many relations have a side that could not be read, and the command that stands in the way of most."""
    reasons = [f.reason for f in findings if f.status == "unchecked" and f.reason.startswith(UNREAD)]
    commands = Counter(name for reason in reasons for name in re.findall(r"`(\\[A-Za-z]+)` is not understood", reason))
    hints = [
        f"; {count} stopped at `{name}`, which a macro could define"
        for name, count in commands.most_common(1)
        if count > 1
    ]
    return f"{len(reasons)} could not be read{''.join(hints)}" * bool(reasons)


def run(given: argparse.Namespace) -> int:
    jobs = jobs_for(list(dict.fromkeys(_files(given.paths))))
    findings, status, seen = list[Finding](), 0, set[str]()
    for done, outcome in enumerate(_outcomes(jobs, given.jobs), 1):
        if isinstance(outcome, list):
            real = {file: os.path.realpath(file) for file in {f.file for f in outcome}}
            findings += [f for f in outcome if real[f.file] not in seen]
            seen.update(real.values())
        elif isinstance(outcome, Verdict):
            status = complain(f"{jobs[done - 1][0]}: {outcome!r}", 4)
        else:
            status = max(status, report(outcome))
    counts = Counter(f.status for f in findings)
    if given.format == "json":
        summary = {key: counts[key] for key in ("holds", "wrong", "unchecked")}
        print(json.dumps({"claims": [dataclasses.asdict(f) for f in findings], "counts": summary}, indent=1))
    else:
        for f in findings:
            if f.status == "wrong" or (f.status == "unchecked" and (given.unchecked or given.strict)):
                source = "".join(c if c.isprintable() else " " for c in f.source)
                print(f"{f.file}:{f.line}: {f.message}\n    {source[:200]}")
        hint = " (--unchecked lists them)" if counts["unchecked"] and not (given.unchecked or given.strict) else ""
        print(
            f"{counts['holds']} hold, {counts['wrong']} wrong, {counts['unchecked']} unchecked{hint}, in {len(jobs)} file{'s' * (len(jobs) != 1)}"
        )
        if unread := _unread(findings):
            print(unread)
    for f in findings:
        status = complain(f"{f.file}:{f.line}: {f.message}", 4) if f.status == "bug" else status
    return status or int(bool(counts["wrong"] or (given.strict and counts["unchecked"])))
