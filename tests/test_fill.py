"""`symbayes fill` changes nothing but its own lines."""

import os
import re
import shutil
from textwrap import indent

import pytest
from cases import DATA

import symbayes as sb
from symbayes.documents.fill import Filler

TEX = "Café\n% symbayes: posterior(p)\n% p ~ Beta(a, b)\n% x ~ Binomial(n, p)\n% symbayes: end\nAfter, no newline"
MARKDOWN = "Café\n<!-- symbayes: mean(p) --set n=10 x=3\np ~ Uniform(0, 1)\nx ~ Binomial(n, p) -->\n<!-- symbayes: end -->\nEnd"


@pytest.mark.parametrize("name, text", [("a.tex", TEX), ("a.qmd", MARKDOWN)], ids=["tex", "qmd"])
@pytest.mark.parametrize("encoding, end", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("latin-1", "\r\n")])
def test_every_other_byte_is_kept(run, tmp_path, name, text, encoding, end):
    before = text.replace("\n", end).encode(encoding)
    (path := tmp_path / name).write_bytes(before)
    assert run("fill", name, "--check")[0] == 1 and "\n+" in run("fill", name, "--diff")[1]
    assert path.read_bytes() == before
    assert run("fill", name)[0] == 0
    after, lines = path.read_bytes(), before.splitlines(True)
    assert after.startswith(b"".join(lines[:4])) and after.endswith(b"".join(lines[4:])) and b"\\frac" in after
    assert after.count(b"\n") == after.count(end.encode())
    assert b"".join(after.splitlines()[4:-2]).isascii()
    assert run("fill", name)[0] == run("fill", name, "--check")[0] == 0 and path.read_bytes() == after


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_links_and_permissions_are_kept(run, tmp_path):
    (real := tmp_path / "real.tex").write_text(TEX)
    real.chmod(0o640)
    (tmp_path / "link.tex").symlink_to(real)
    assert run("fill", "link.tex")[0] == 0
    assert (tmp_path / "link.tex").is_symlink() and real.stat().st_mode & 0o777 == 0o640 and "align" in real.read_text()


def test_an_edited_block_needs_force(run, tmp_path):
    (path := tmp_path / "a.tex").write_text(TEX)
    run("fill", path)
    filled = path.read_text()
    path.write_text(edited := filled.replace("% symbayes: end", "My words.\n% symbayes: end"))
    status, said = run("fill", path)
    assert status and "--force" in said and path.read_text() == edited
    assert run("fill", path, "--force")[0] == 0 and path.read_text() == filled


@pytest.mark.parametrize(
    "second",
    [
        "% symbayes: mean(p)\n",
        "% symbayes: mean(p)\n% p ~ Bta(1, 1)\n% symbayes: end\n",
        "% symbayes: mean(p)\nMine.\n% symbayes: end\n",
    ],
)
def test_any_trouble_leaves_the_whole_file(run, tmp_path, second):
    (path := tmp_path / "a.tex").write_text(text := f"{TEX}\n{second}")
    status, said = run("fill", "a.tex")
    assert status and "a.tex:7" in said and path.read_text() == text


IN_TEX = "% symbayes: mean\n% p ~ Beta(a, b); x ~ Binomial(n, p)\n% symbayes: end\n"
IN_MARKDOWN = "<!-- symbayes: mean\np ~ Beta(a, b); x ~ Binomial(n, p) -->\n<!-- symbayes: end -->\n"


@pytest.mark.parametrize("name, text", [("a.tex", IN_TEX), ("a.md", IN_MARKDOWN)], ids=["tex", "md"])
def test_a_note_on_any_line_is_kept(run, tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    run("fill", name)
    lines = path.read_text().splitlines()
    for k in (2, 3, len(lines) - 2, len(lines) - 1):
        path.write_text("\n".join([*lines[:k], lines[k] + " MINE", *lines[k + 1 :]]))
        run("fill", name)
        assert "MINE" in path.read_text()


@pytest.mark.parametrize(
    "name, example",
    [
        ("a.md", f"```\n{IN_MARKDOWN}```\n"),
        ("a.md", f"````md\n```\n{IN_MARKDOWN}```\n````\n"),
        ("a.md", f"- ~~~\n{indent(IN_MARKDOWN, '  ')}  ~~~\n"),
        ("a.md", f"1. > - ```\n{indent(IN_MARKDOWN, '   >   ')}   >   ```\n"),
        ("a.md", "> ```\n> left open\n"),
        ("a.md", indent(IN_MARKDOWN, "    ")),
        ("a.md", f"- Type\n\n{indent(IN_MARKDOWN, '      ')}"),
        ("a.md", f"<details>\n```\n{IN_MARKDOWN}```\n</details>\n"),
        ("a.md", f"<pre>\n\n{IN_MARKDOWN}</pre>\n"),
        ("a.md", f"---\nabstract: |\n{indent(IN_MARKDOWN, '  ')}---\n"),
        ("a.md", "The tag `<pre>` and ``` in a line.\n\n    ```\n"),
        ("a.tex", f"See: \\begin{{verbatim}}\n{IN_TEX}\\end{{verbatim}}\n"),
        ("a.tex", f"50\\% \\verb|%| \\begin{{BVerbatim*}}[x]\n{IN_TEX}\\end{{BVerbatim*}}\n"),
        ("a.tex", f"\\lstnewenvironment{{shown}}{{}}{{}}\n\\begin{{shown}}\n{IN_TEX}\\end{{shown}}\n"),
        ("a.tex", f"\\newminted{{tex}}{{}}\n\\begin{{texcode}}\n{IN_TEX}\\end{{texcode}}\n"),
        ("a.tex", "\\begin{verbatim}one line\\end{verbatim}\n"),
        ("a.tex", "\\verb|\\begin{verbatim}| % \\begin{verbatim}\n"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_code_is_left_alone_and_what_follows_is_filled(run, tmp_path, name, example, end):
    before = (example + "\nNow:\n\n").replace("\n", end).encode()
    request = IN_TEX if name == "a.tex" else IN_MARKDOWN
    (path := tmp_path / name).write_bytes(before + request.replace("\n", end).encode())
    assert run("fill", name)[0] == 0
    assert path.read_bytes().startswith(before) and path.read_bytes().count(b"generated") == 1


def test_an_end_mark_in_code_does_not_end_a_block(run, tmp_path):
    text = IN_MARKDOWN.replace("<!-- symbayes: end -->", "Mine.\n```\n<!-- symbayes: end -->\n```")
    (path := tmp_path / "a.md").write_text(text)
    assert run("fill", path, "--force")[0] == 2 and path.read_text() == text


@pytest.mark.parametrize("name", ["lecture.tex", "lecture.md"])
def test_blocks_of_an_earlier_version_are_refreshed(run, tmp_path, name):
    shutil.copy(DATA / "filled" / name, tmp_path)
    assert run("fill", name)[0] == run("fill", name, "--check")[0] == 0
    assert re.fullmatch(r"(?s)Before\..*Between\..*After\.\n", text := (tmp_path / name).read_text())
    assert text.count("generated") == 2 and r"\tag" not in text


def test_numbers_and_labels_run_on_through_a_file(run, tmp_path):
    (path := tmp_path / "a.md").write_text(2 * IN_MARKDOWN.replace("mean", "mean --numbered --label c --detail result"))
    run("fill", path)
    assert re.findall(r'id="(.*?)"|\\text\{\((\d)\)', path.read_text()) == [
        ("c:1", ""),
        ("", "1"),
        ("c:2", ""),
        ("", "2"),
    ]


def test_a_file_saved_meanwhile_is_not_overwritten(tmp_path):
    (path := tmp_path / "a.tex").write_text(IN_TEX)
    filler = Filler(path)
    path.write_text("Newer.")
    with pytest.raises(sb.ModelError, match="changed"):
        filler.file.write(filler.filled())
    assert path.read_text() == "Newer."


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_hard_link_is_kept(run, tmp_path):
    (path := tmp_path / "a.tex").write_text(IN_TEX)
    os.link(path, tmp_path / "b.tex")
    assert run("fill", path)[0] == 0 and path.samefile(tmp_path / "b.tex")


def test_the_hook_sees_a_changed_model(run, tmp_path):
    hook = (DATA.parent.parent / ".pre-commit-hooks.yaml").read_text().partition("id: symbayes-fill")[2]
    assert "always_run: true" in hook and 'args: ["."]' in hook
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.Rmd").write_text("<!-- symbayes: mean\ncoin.model -->\n<!-- symbayes: end -->\n")
    (model := tmp_path / "notes" / "coin.model").write_text("p ~ Beta(a, b); x ~ Binomial(n, p)")
    assert run("fill", ".")[0] == run("fill", "--check", ".")[0] == 0
    model.write_text("p ~ Beta(1, b); x ~ Binomial(n, p)")
    assert run("fill", "--check", ".")[0] == 1
