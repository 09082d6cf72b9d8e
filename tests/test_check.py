"""`symbayes check` on documents."""

import json
import re

import pytest
from cases import ANSWERED, unchecked
from notes_cases import MISTAKES, TRAPS

from symbayes.notes.check import check_file

RIGHT, WRONG = r"(a+b)^2 = a^2 + 2ab + b^2", r"(a+b)^2 = a^2 + 2ab - b^2"


@pytest.fixture
def statuses(tmp_path):
    def of(text, suffix=".md"):
        (path := tmp_path / f"page{suffix}").write_text(text, encoding="utf-8")
        return [finding.status for finding in check_file(path)]

    return of


@pytest.mark.parametrize("text", MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_caught_and_its_correction_confirmed(text, statuses):
    good, bad = (statuses(re.sub(r"«(.*?)\|([^|]*?)»", rf"\{k}", text)) for k in (1, 2))
    assert "wrong" in bad and "wrong" not in good and "holds" in good


@pytest.mark.parametrize("text", TRAPS, ids=range(len(TRAPS)))
def test_what_only_looks_wrong_raises_no_alarm(text, statuses):
    assert "wrong" not in statuses(text)


@pytest.mark.parametrize("name", [*ANSWERED[::9], "lecture/succession/predictive()"])
def test_our_own_pages_raise_no_alarm(name, statuses):
    found = statuses(unchecked(name).latex(), ".tex") + statuses(unchecked(name).markdown())
    assert "wrong" not in found and "holds" in found


def test_the_report(run, tmp_path):
    (tmp_path / "part.tex").write_text(f"\n\\[ \\sq{{a+b}} = (a+b)(b+a) = a^2 + b^2 \\]\n% ${WRONG}$\n")
    (tmp_path / "main.tex").write_text(
        f"\\newcommand{{\\sq}}[1]{{(#1)^2}}\n\\[ {RIGHT} \\]\n\\input{{part}}\n\\input{{main}}\n"
    )
    status, said = run("check", "main.tex")
    assert status == 1 and "part.tex:2" in said and "1 wrong" in said
    claims = json.loads(run("check", ".", "--format", "json")[1])["claims"]
    assert [(c["line"], c["status"]) for c in claims if c["status"] != "unchecked"] == [
        (2, "holds"),
        (2, "holds"),
        (2, "wrong"),
    ]


def test_a_notebook_and_code(statuses):
    cells = [{"cell_type": kind, "source": [f"$${WRONG}$$"]} for kind in ("markdown", "code")]
    assert statuses(json.dumps({"cells": cells}), ".ipynb") == ["wrong"]
    assert statuses(f"```\n$${WRONG}$$\n```\n`${WRONG}$`\n") == []


def test_comments_assume_and_silence(statuses):
    assert "wrong" not in statuses(f"\\[ {WRONG} \\] % symbayes: ignore\n", ".tex")
    assert statuses("<!-- symbayes: assume q < 0 -->\n\n$$\\sqrt{q^2} = -q$$\n") == ["holds"]


def test_strict_fails_on_the_unchecked(run, tmp_path):
    (tmp_path / "a.md").write_text("$$E[X] + 1 = \\mathcal{Q}(Y) + 2$$\n")
    assert (run("check", "a.md")[0], run("check", "a.md", "--strict")[0]) == (0, 1)


@pytest.mark.parametrize(
    "trouble",
    [
        r"\def\a{\a\a} $\a = 1$",
        "$" + "{(" * 900 + "x" + ")}" * 900 + " = 1$",
        "$9^{9^{9^9}} = 1 + 1$",
        "$(10^9)! = 2 + 2$",
    ],
    ids=range(4),
)
def test_one_formula_never_stops_the_run(trouble, statuses):
    found = statuses(f"{trouble}\n\n\\[ {RIGHT} \\]\n", ".tex")
    assert found[-1] == "holds" and "holds" not in found[:-1]
