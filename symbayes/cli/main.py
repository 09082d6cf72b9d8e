"""The arguments, and the exit status."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
import textwrap
from collections.abc import Sequence

from symbayes import __version__, catalogue
from symbayes.cli.status import complain, report
from symbayes.documents import options
from symbayes.errors import CheckFailed, SymbayesError

STATUS = """exit status:
  0 done    1 a formula is wrong, a block is stale, or the answer does not exist
  2 bad input    3 no closed form was found    4 a bug in symbayes"""
DERIVE = """After any question may come .limit(s, oo), .transform(g) or .ending(your form).

examples:
  symbayes derive "p ~ Uniform(0, 1); x ~ Binomial(n, p)" marginal
  symbayes derive billiard.model "posterior(p)" "mean(p)" --set n=10 x=3 -o notes.pdf
  symbayes derive "x[i] ~ Poisson(lambda) for i in 1..n" "mle(lambda)" -o mle.tex
  symbayes derive counts.model posterior mean --data counts.csv --set a=2 b=1"""
PLOT = """examples:
  symbayes plot billiard.model update --set n=10 x=3 -o update.pdf
  symbayes plot billiard.model "interval(p, level=0.9)" --set n=10 x=3 -o interval.svg
  symbayes plot billiard.model approximation --set n=5,20,100 x=1,4,20 -o normal.png
  symbayes plot billiard.model "mean(p)" --against x=0..10 --set n=10 -o mean.pdf"""
RUN = """examples:
  symbayes run schools.model gibbs --data schools.csv --seed 1 -o draws.csv
  symbayes run mixture.model "em(w, mu, v)" --data heights.csv --set K=2
  symbayes run topics.model "gibbs(collapse=[theta, phi])" --code"""
SHEET = """a block:
  % symbayes: posterior, mean --draw n=6..10 a=1..4 --set b=1
  % t ~ Gamma(a, rate=b); y[i] ~ Poisson(t) for i in 1..n
  % symbayes: end"""
FILL = """a block:
  % symbayes: posterior(p) --detail slide      <!-- symbayes: posterior(p)
  % p ~ Beta(a, b)                             p ~ Beta(a, b)
  % x ~ Binomial(n, p)                         x ~ Binomial(n, p) -->
  % symbayes: end                              <!-- symbayes: end -->"""


def _questions() -> str:
    """For the help of `derive`."""
    lines = []
    for title, questions in (
        ("questions:", catalogue.questions()),
        ("in place of a model:", catalogue.without_model()),
    ):
        lines.append(title)
        for usage, sentence in map(catalogue.described, questions.values()):
            lines += [f"  {usage}", *textwrap.wrap(sentence, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)]
        lines.append("")
    return "\n".join([*lines, ""])


def parser() -> argparse.ArgumentParser:
    raw = argparse.RawDescriptionHelpFormatter
    top = argparse.ArgumentParser(
        prog="symbayes",
        description="Checked, typeset derivations for Bayesian statistics.",
        epilog=STATUS,
        formatter_class=raw,
    )
    top.add_argument("--version", action="version", version=f"symbayes {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, epilog: str = "") -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary.capitalize() + ".", epilog=epilog, formatter_class=raw
        )

    model_help = "the model's text, a .model file, or - for standard input"
    derive = command("derive", "answer questions about a model, step by step", _questions() + DERIVE)
    derive.add_argument("model", help=model_help)
    derive.add_argument("questions", nargs="*", metavar="question", help="posterior, if none is given")
    derive.add_argument(
        "-o", "--output", action="append", default=[], metavar="FILE", help=".tex, .md, .html, .json or .pdf"
    )
    derive.add_argument(
        "--format", choices=("text", "latex", "markdown", "html", "json"), default="text", help="of standard output"
    )
    derive.add_argument(
        "--as",
        dest="kind",
        choices=("fragment", "article", "beamer"),
        help="the kind of .tex (fragment) or .pdf (article)",
    )
    derive.add_argument("--title", default="", help="of the document")
    derive.add_argument("--no-check", dest="check", action="store_false", help="skip the numerical checks")
    options.add_style(derive)

    plot = command("plot", "draw a figure", PLOT)
    plot.add_argument("model", help=model_help)
    plot.add_argument(
        "figure",
        nargs="?",
        default="update",
        help="update(v), interval(v), approximation(v), joint(v, w), or any questions with --against",
    )
    plot.add_argument("--against", metavar="NAME=LO..HI", help="the symbol on the horizontal axis")
    plot.add_argument("-o", "--output", required=True, metavar="FILE", help=".pdf, .svg or .png")
    options.add_numbers(plot)

    run = command("run", "run a derived Gibbs sampler, EM or mean-field algorithm", RUN)
    run.add_argument("model", help=model_help)
    run.add_argument("question", nargs="?", default="gibbs", help="gibbs (the default), em(...) or variational")
    options.add_numbers(run)
    run.add_argument("--start", type=options.pair, nargs="+", action="extend", default=[], metavar="NAME=VALUE")
    run.add_argument("--keep", nargs="+", metavar="NAME", help="the names whose draws to store (all)")
    for name, meaning in {
        "seed": "of the random numbers", "draws": "in each chain (1000)", "chains": "(4)",
        "warmup": "sweeps before the first draw (1000)", "iterations": "at most, of EM or mean field (10000)",
    }.items():  # fmt: skip
        run.add_argument(f"--{name}", type=int, metavar="N", help=meaning)
    run.add_argument("--tolerance", type=float, help="the relative gain at which EM or mean field stops")
    run.add_argument("--code", action="store_true", help="print the NumPy code; it needs no data")
    run.add_argument(
        "-o", "--output", action="append", default=[], metavar="FILE", help=".csv, .json, or .py for the code"
    )
    run.add_argument("--no-check", dest="check", action="store_false", help="skip the numerical checks")

    fill = command("fill", "write derivations into the marked blocks of your own files", FILL)
    fill.add_argument("files", nargs="+", metavar="path", help=".tex, .md, .qmd or .Rmd files, or folders")
    fill.add_argument("--check", action="store_true", help="change nothing; exit with 1 if a block is out of date")
    fill.add_argument("--diff", action="store_true", help="like --check, and show what would change")
    fill.add_argument("--force", action="store_true", help="overwrite blocks that were edited by hand")

    sheet = command("sheet", "make a variant of a problem sheet for each student, with solutions and a key", SHEET)
    sheet.add_argument("source", help="a .tex, .md or .qmd file with blocks, as for fill")
    sheet.add_argument("--students", default="1", metavar="N|FILE", help="how many, or a file with a name on each line")
    sheet.add_argument("--seed", type=int, default=0, metavar="N", help="of the numbers (0)")
    sheet.add_argument("--pdf", action="store_true", help="typeset the LaTeX files too")
    sheet.add_argument("-o", "--output", required=True, metavar="FOLDER")

    check = command("check", "find wrong formulas in existing notes")
    check.add_argument("paths", nargs="+", metavar="path", help=".tex, .md, .qmd, .Rmd or .ipynb files, or folders")
    check.add_argument("--format", choices=("text", "json"), default="text")
    check.add_argument("--unchecked", action="store_true", help="list the unchecked formulas too, with the reasons")
    check.add_argument("--strict", action="store_true", help="exit with 1 if any formula is unchecked")
    check.add_argument(
        "--jobs", type=int, default=0, metavar="N", help="processes to use (all the cores, for a long run)"
    )

    verify = command(
        "verify", "check one formula", 'example:\n  symbayes verify "\\int_0^1 t^{a-1} dt = 1/a" --assume "a > 0"'
    )
    verify.add_argument("formula", help="LaTeX with one relation, or its left side")
    verify.add_argument("right", nargs="?", help="the right side")
    verify.add_argument("--assume", action="append", default=[], metavar="FACTS", help="such as 'a > 0, integer(n)'")
    verify.add_argument("--proportional", metavar="VARIABLES", help="the sides need only be proportional in these")
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    top = parser()
    given, extra = top.parse_known_args(arguments)
    if given.command == "derive" and not any(word.startswith("-") for word in extra):
        given.questions += extra  # questions may follow the options
    elif extra:
        top.error(f"unrecognized arguments: {' '.join(extra)}")
    try:
        status = importlib.import_module(f"symbayes.cli.{given.command}").run(given)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return complain("interrupted", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (SymbayesError, OSError) as error:
        return report(error)
    except CheckFailed as error:
        return complain(str(error), 4)
    except Exception as error:
        if os.environ.get("SYMBAYES_DEBUG"):
            raise
        return complain(f"a bug in symbayes ({type(error).__name__}: {error}); SYMBAYES_DEBUG=1 shows where", 4)
