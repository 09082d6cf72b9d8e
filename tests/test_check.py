"""`symbayes check` on documents."""

import json
import re
import time

import pytest
from cases import ANSWERED, unchecked
from notes_cases import MISTAKES, NOT_CONFIRMED, TRAPS

from symbayes.algebra.timing import within
from symbayes.notes import check, context
from symbayes.notes.check import check_file

RIGHT, WRONG = r"(a+b)^2 = a^2 + 2ab + b^2", r"(a+b)^2 = a^2 + 2ab - b^2"


def versions(text):
    return [re.sub(r"«(.*?)\|([^|]*?)»", rf"\{k}", text) for k in (1, 2)]


@pytest.fixture
def statuses(tmp_path):
    def of(text, suffix=".md"):
        (path := tmp_path / f"page{suffix}").write_text(text, encoding="utf-8")
        return [finding.status for finding in check_file(path)]

    return of


@pytest.mark.parametrize("text", MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_caught_and_its_correction_confirmed(text, statuses):
    good, bad = map(statuses, versions(text))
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


@pytest.mark.parametrize("text", NOT_CONFIRMED, ids=range(len(NOT_CONFIRMED)))
def test_only_what_is_true_throughout_its_range_holds(text, statuses):
    good, bad = ([s for s in statuses(version) if s != "unchecked"] for version in versions(text))
    assert set(good) == {"holds"} and "holds" not in bad


@pytest.mark.parametrize(
    "text",
    [
        r"Start at $(x=0, y=0)$. The chain from $(x=0, y=0)$ is shown.",
        r"$$\infty + 1 = \infty^2 + \log \infty$$",
        r"The weights have $\sum_{k=1}^m q_k = 1$.",
        r"For a matrix $M$, $$\begin{aligned} r &= 2(M^T M c - M^T y) \\ &= M^T M c - M^T y \\ M^T M c &= M^T y \end{aligned}$$",
    ],
)
def test_nothing_confirms_itself(text, statuses):
    assert "holds" not in statuses(text)


@pytest.mark.parametrize(
    "page",
    [
        "So $`@`$.",
        "So {math}`@`.",
        "- $ @$",
        "```{math}\n:label: one\n@\n```",
        "````{tip}\n$$@$$\n```\n$$@$$\n```\n````",
        "```{theorem, name='T'}\n\\[ @ \\]\n```",
        "> > $$\n> > @\n> > $$",
        "1. > $$\n   > @\n   > $$",
        "\\begin{equation}\n@ (\\#eq:one)\n\\end{equation}",
        "$$\n1\n~~~ x\n$$\n\n$$@$$",
        "<code>$@$</code> <pre class='a'>\n$$@$$\n</pre>\n\n```{r}\n$@$\n```\n$@$",
        "> ```\n> $@$\n> ```\n\n$@$",
        "$" + "\\, " * 1000 + "@$",
    ],
    ids=range(13),
)
def test_each_dialect_of_markdown(page, tmp_path):
    for formula, status in ((RIGHT, "holds"), (WRONG, "wrong")):
        (path := tmp_path / "page.md").write_text(f"Text.\n\n{page.replace('@', formula)}\n\nMore.\n")
        (finding,) = check_file(path)
        assert finding.status == status and formula in finding.source


def test_backslashes_that_are_doubled_for_markdown(statuses):
    assert statuses(r"$$3\\,\\{u - 1\\} = 3u - 3$$") == ["holds"]


@pytest.mark.parametrize("count, status, words", [(500, 1, "1 wrong"), (501, 2, "more than 500 files")])
def test_the_limit_on_included_files(count, status, words, run, tmp_path):
    for k in range(count):
        (tmp_path / f"{k}.tex").write_text(f"\\[ {WRONG} \\]" * (k == count - 1))
    (tmp_path / "main.tex").write_text("".join(f"\\input{{{k}}}\n" for k in range(count)))
    found, said = run("check", "main.tex")
    assert found == status and words in said


@pytest.mark.parametrize(
    "text, words",
    [
        ("$" + "(" * 40 + "2" + ")" * 40 + " = 1 + 1$", "holds"),
        ("$" + r"\frac{1}{1 - 2" * 40 + "x" + "}" * 40 + r" \cdot 0 = 0$", "holds"),
        ("$" + "(" * 41 + "2" + ")" * 41 + " = 1 + 1$", "40 deep"),
        ("$2" + "/1" * 1500 + " = 1 + 1$", "40 deep"),
        ("$(2)" + "^1" * 1500 + " = 1 + 1$", "40 deep"),
        ("$2^" + r"\sqrt" * 1500 + "1 = 1 + 1$", "40 deep"),
        ("$" + "{" * 700 + "x" + "}_a" * 700 + " = 1 + 1$", "40 deep"),
        ("$" + "+1" * 2000 + " = 2000 + 0$", "holds"),
        ("$1" + "+1" * 2000 + " = 2001 + 0$", "4000 tokens"),
        (r"\def\a{" + r"\," * 20_000 + r"} $\a 2 = 1 + 1$", "holds"),
        (r"\def\a{" + r"\," * 20_001 + r"} $\a 2 = 1 + 1$", "20,000 tokens"),
        (r"\def\a{\a $1 + 1 = 3$} \a", "20,000 tokens"),
    ],
    ids=range(12),
)
def test_a_limit_holds_and_is_named(text, words, tmp_path):
    (path := tmp_path / "page.tex").write_text(text)
    (finding,) = check_file(path)
    assert words in finding.message


def test_the_time_limit(monkeypatch, tmp_path):
    monkeypatch.setattr(check, "SECONDS", 0.05)
    monkeypatch.setattr(check, "judge", lambda link: within(30, wait))
    (path := tmp_path / "page.md").write_text(f"${RIGHT}$")
    assert "more than 0.05 seconds" in check_file(path)[0].reason


def wait():
    for _ in range(500):
        time.sleep(0.01)
    return "done"


def test_each_time_limit_is_its_own():
    assert within(0.05, lambda: [within(30, wait)]) is None
    assert within(30, lambda: [within(0.05, wait)]) == [None]


@pytest.mark.parametrize("error", [TypeError, AttributeError, ZeroDivisionError, RecursionError])
@pytest.mark.parametrize("module, name", [(check, "judge_density"), (context, "parse")])
def test_a_bug_is_reported_and_the_rest_is_judged(module, name, error, run, tmp_path, monkeypatch):
    sound = getattr(module, name)

    def faulty(first, *rest):
        side = first.statement.chain.sides[0] if module is check else first
        if side and side[0].text == "7":
            raise error("planted")
        return sound(first, *rest)

    monkeypatch.setattr(module, name, faulty)
    monkeypatch.delenv("SYMBAYES_DEBUG")
    (tmp_path / "a.md").write_text(f"$${RIGHT}$$\n\n$$7 + 1 = 8$$\n\nExpand: $${WRONG}$$\n")
    status, said = run("check", "a.md")
    assert status == 4 and "a.md:3: bug" in said and "planted" in said and "1 hold, 1 wrong, 0 unchecked" in said


@pytest.mark.parametrize(
    "text",
    [
        r"Let $m = 0$ and $s = \sum_{i=1}^m x_i$. Then $$2\sqrt{1 + 1/(s + t)} = 2 + s + m$$",
        r"$$2 \begin{pmatrix} y \\ z \end{pmatrix}^T \begin{pmatrix} y \\ z \end{pmatrix} = y^T y + z^T z$$",
        r"$$2 N(x; a, b, c) = 1/0$$",
    ],
)
def test_an_odd_formula_is_no_bug(text, statuses):
    assert "bug" not in statuses(text)
