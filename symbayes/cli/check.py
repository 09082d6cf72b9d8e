"""`symbayes check`."""

from __future__ import annotations

import argparse
import dataclasses
import json
import multiprocessing
import os
import re
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from symbayes.cli.status import complain, report
from symbayes.errors import ModelError, SymbayesError
from symbayes.files import files_under, read_text
from symbayes.notes.check import Finding, bug, check_file
from symbayes.notes.sources import SUFFIXES
from symbayes.numeric.verdict import Verdict

LONG_RUN = 60_000  # bytes of notes, above which other processes are worth starting
Job = tuple[Path, list[Path]]
Outcome = list[Finding] | SymbayesError | OSError | Verdict  # the last is a bug that stopped the whole file


def _files(paths: list[str]) -> Iterator[Path]:
    for path in map(Path, paths):
        if path.is_dir():
            yield from files_under(path, SUFFIXES)
        elif path.suffix.lower() in SUFFIXES or not path.exists():
            yield path
        else:
            raise ModelError(f"{path}: `check` reads {', '.join(SUFFIXES)} files")


def _jobs(files: list[Path]) -> list[Job]:
    """A file that another one includes is read as part of that one; a fragment borrows the macros of its main file."""
    mains: dict[Path, list[Path]] = {}
    for folder in {file.parent for file in files if file.suffix == ".tex"}:
        for main in sorted(folder.glob("*.tex")):
            try:
                text = read_text(main)
            except (OSError, SymbayesError):
                continue
            for name in (
                re.findall(r"(?m)^[^%\n]*?\\(?:input|include|subfile)\{([^}\0]{1,200})\}", text)
                if r"\documentclass" in text
                else ()
            ):
                mains.setdefault(
                    (folder / name).with_name((folder / name).name.removesuffix(".tex") + ".tex").resolve(), []
                ).append(main)
    chosen = {file.resolve() for file in files}
    found = [(file, mains.get(file.resolve(), [])) for file in files]
    return [
        (file, [m for m in parents[:1] if m.resolve() != file.resolve()])
        for file, parents in found
        if not any(m.resolve() in chosen - {file.resolve()} and m.resolve() not in mains for m in parents)
    ]


def _run(job: Job) -> Outcome:
    try:
        return check_file(*job)
    except (SymbayesError, OSError) as error:
        return error
    except Exception as error:
        return bug(error)


def _outcomes(jobs: list[Job], processes: int) -> Iterator[Outcome]:
    size = sum(path.stat().st_size for path, _ in jobs if path.exists())
    processes = min(len(jobs), processes or ((os.cpu_count() or 1) if size > LONG_RUN else 1))
    if processes <= 1:
        yield from map(_run, jobs)
        return
    with multiprocessing.Pool(processes, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from pool.imap(_run, jobs)


def run(given: argparse.Namespace) -> int:
    jobs = _jobs(list(dict.fromkeys(_files(given.paths))))
    findings, status, seen = list[Finding](), 0, set[str]()
    for done, outcome in enumerate(_outcomes(jobs, given.jobs), 1):
        if sys.stderr.isatty() and len(jobs) > 1:
            print(
                f"\r\x1b[K{done} of {len(jobs)} files" if done < len(jobs) else "\r\x1b[K",
                end="",
                file=sys.stderr,
                flush=True,
            )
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
    for f in findings:
        status = complain(f"{f.file}:{f.line}: {f.message}", 4) if f.status == "bug" else status
    return status or int(bool(counts["wrong"] or (given.strict and counts["unchecked"])))
