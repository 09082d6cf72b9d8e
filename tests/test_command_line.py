import io
import json
import subprocess
import sys

import pytest
from cases import BETA, BILLIARD, POISSON

import symbayes as sb


def test_the_main_job(run):
    status, said = run("derive", BILLIARD, "marginal")
    assert status == 0 and "1/(n + 1)" in said and "checked" in said


@pytest.mark.parametrize(
    "status, arguments",
    [
        (1, ["derive", "t ~ Cauchy(0, 1); x ~ Bernoulli(1/2); observe x", "mean(t)"]),
        (2, ["derive", BILLIARD, "postrior"]),
        (2, ["derive", "missing.model"]),
        (2, ["derive", BILLIARD, "mean", "--set", "n=3", "x=9"]),
        (2, ["derive", BILLIARD, "-o", "no/such/folder.tex"]),
        (3, ["derive", "x[i] ~ Cauchy(t, 1) for i in 1..n", "mle(t)"]),
        (0, ["verify", r"\int_0^1 t^{a-1} dt = 1/a", "--assume", "a > 0"]),
        (1, ["verify", "(a+1)^2", "a^2+1"]),
        (2, ["check", "missing.tex"]),
    ],
)
def test_exit_status(run, status, arguments):
    assert run(*arguments)[0] == status


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_a_model_file_as_people_save_it(run, tmp_path, encoding):
    (tmp_path / "m.model").write_bytes(("# café\r\n\r\n" + BETA.replace("; ", "\r\n")).encode(encoding))
    assert run("derive", "m.model", "mean") == run("derive", BETA, "mean")


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(BETA.encode())))
    assert run("derive", "-") == run("derive", BETA)


def test_each_output(run, tmp_path):
    outputs = [word for suffix in ("tex", "md", "html", "json") for word in ("-o", f"a.{suffix}")]
    assert run("derive", BILLIARD, "marginal", *outputs)[0] == 0
    assert json.loads((tmp_path / "a.json").read_text(encoding="utf-8"))["result"] == "1/(n + 1)"
    for suffix, mark in (("tex", r"\frac{1}{n + 1}"), ("md", "$$"), ("html", "<math")):
        assert mark in (tmp_path / f"a.{suffix}").read_text(encoding="utf-8")


def test_a_worked_example_from_statistics(run):
    assert "2.273" in run("derive", POISSON, "mean", "--set", "a=2", "b=1", "n=10", "x_bar=2.3")[1]


def test_a_missing_tex_is_named(run, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, said = run("derive", BILLIARD, "-o", "a.pdf")
    assert status == 2 and "pdflatex" in said


@pytest.mark.parametrize(
    "figure, name, start",
    [
        (["update", "--set", "n=10", "x=3"], "a.pdf", b"%PDF"),
        (["interval(p, level=0.9)", "--set", "n=10", "x=3"], "a.svg", b"<?xml"),
        (["approximation", "--set", "n=5,20", "x=1,4"], "a.png", b"\x89PNG"),
        (["mean(p)", "--against", "x=0..10", "--set", "n=10"], "a.png", b"\x89PNG"),
    ],
)
def test_figures(run, tmp_path, figure, name, start):
    assert run("plot", BILLIARD, *figure, "-o", name)[0] == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_help_imports_no_sympy():
    for flag, said in (("--help", "derive"), ("--version", sb.__version__)):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "symbayes", flag], capture_output=True, text=True
        )
        assert said in done.stdout and "sympy" not in done.stderr


def test_a_worked_example_puts_in_the_sums_of_the_data(run):
    said = run("derive", "x[i] ~ Normal(0, var=v) for i in 1..n", "mle(v)", "--set", "x=1,2,4,3")[1]
    example = said.partition("Example")[2]
    assert "= 30" in example and "7.5" in example and example.count("xᵢ") == 1
