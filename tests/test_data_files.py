"""`--data` and `--set y=@file` read files as spreadsheets save them, or say where they cannot."""

import json
import time

import numpy as np
import pytest

import symbayes as sb
from symbayes.documents.tables import DataFile

MEAN = "mu ~ Flat(); y[i] ~ Normal(mu, sd=1) for i in 1..n"
SLOPE = "b ~ Flat(); y[i] ~ Normal(b*theta[i], sd=1) for i in 1..n"
Y, THETA = [1.5, -2.25, 1200], [1, 2, 3]


@pytest.fixture
def table(tmp_path):
    def saved(text):
        (path := tmp_path / "d.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return DataFile(path)

    return saved


@pytest.fixture
def value(run):
    def derived(*arguments):
        status, said = run("derive", *arguments, "--format", "json")
        assert status == 0, said
        return json.JSONDecoder().raw_decode(said)[0]["value"]

    return derived


@pytest.mark.parametrize(
    "text",
    [
        "y,theta\n1.5,1\n-2.25,2\n1200,3",
        "\ufeffy,theta\r\n1.5,1\r\n-2.25,2\r\n1200,3\r\n",
        "y,theta\r1.5,1\r-2.25,2\r1200,3\r",
        "sep=;\ny;θ\n1,5;1\n−2,25;2\n1.200,0;3\n",
        "y;theta\n1.5;1\n-2.25;2\n1.2E+03;3\n",
        "y\ttheta\n1,5\t1\n-2,25\t2\n1\u00a0200\t3\n",
        '"","y","theta"\n"1","1.5","1"\n"2","-2.25","2"\n"3","1,200","3"\n',
        'y,theta\n"1,5",1\n"-2,25",2\n1200,3\n',
        "Run 7; of y, 2024,,\n,,\n\n y , theta ,\n1.5, 1,\n\n,,\n-2.25 , 2,\n+1200,3,\n\n",
        'who,y,note,theta,n\nAnn,1.5,"a, ""b""\nc",1,NA\nBob,-2.25,y,2,\nCy,1200,a;b,3,?\n',
        "who,y,theta\nZoë,1.5,1\nB,-2.25,2\nC,1200,3\n".encode("cp1252"),
        "y[i],theta[i]\n1.5,1\n-2.25,2\n1200,3\n",
        "   y  theta\n  1.5  1 \n-2.25  2\n 1200  3\n",
    ],
)
def test_columns_as_people_save_them(table, text):
    found = table(text).columns({"y", "theta", "absent"})
    assert {name: list(column) for name, column in found.items()} == {"y": Y, "theta": THETA}


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n-2.25\n1200\n",
        "\ufeff1.5 \r\n \r\n−2.25\r\n1200",
        "y\n1,5\n-2,25\n1200\n",
        "2024 results, by day\n\nbody weight\n1.5\n-2.25\n1200\n",
        "weight\n1,5\n-2,25\n1200\n",
        "1,5;\n-2,25;\n1200;\n",
        '"1,5"\n"-2,25"\n"1200"\n',
        "1,5\t-2,25\t1200\n",
        "1.5, -2.25, 1200\n",
        "1.5 -2.25 1200\n",
        '"","x"\n"1",1.5\n"2",-2.25\n"3",1200\n',
        "day,y\nMon,1.5\nTue,-2.25\nWed,1200\n",
        'Report\n""\nSample 1\n1.5\n-2.25\n1200\n',
        "# heights\n1.5\n-2.25\n1200\n",
    ],
)
def test_one_column_with_or_without_a_header(table, text):
    assert list(table(text).array("y", True)) == Y


@pytest.mark.parametrize(
    "text", ["1,5\n2,7\n", "1 5\n2  7\n", "1, 5\n2, 7", "a;b\n1,0;5\n2;7\n", ",a,b\n0,1,5\n1,2,7\n", "1\t5\n2\t7\n"]
)
def test_a_matrix(table, text):
    assert table(text).array("X", False).tolist() == [[1, 5], [2, 7]]


@pytest.mark.parametrize(
    "text, row, cause",
    [
        ("y\n1\nNA\n", 3, "missing"),
        ("NA\n1\n2\n", 1, "missing"),
        ("NA 1 2\n3 4 5\n", 1, "several columns"),
        ("#DIV/0!\n1\n2\n", 1, "not a number"),
        ('y\n1\n""\n2\n', 3, "missing"),
        ("y,t\n1,1\n\n,2\n", 4, "missing"),
        ("t,y\n1,1\n2\n", 3, "missing"),
        ("1,,2\n", 1, "missing"),
        ("id,weight\n1,\n2,\n", 2, "several columns"),
        ("1\nnan\n", 2, "missing"),
        ("1\n2\nthree\n4\n", 3, "not a number"),
        ("weight\nabout 1.5\n2\n", 2, "about 1.5"),
        ("2020-01-02\n1\n", 1, "not a number"),
        *[(f"y\n1\n{cell}\n", 3, "not a number") for cell in ("1/2", "3-1", "pi", "1_0", "inf", "1e999", "5%", "2 3")],
        ("1,5\n2,5\n", 1, "decimal commas"),
        ("y\n1,234\n5\n", 2, "ambiguous"),
        ("y;t\n5;1\n1.234;2\n", 3, "ambiguous"),
        ("y\n1.5\n2,5\n", 3, "decimal mark"),
        ("y,t\n1,5,2\n", 2, "more cells"),
        ("y,y\n1,2\n", 1, "two columns"),
        ('y,note\n1,"open\n2,b\n', 2, "quotes"),
        ("who,y\nAnn,1\nBob,2\nTotal,3\n", 4, "summary"),
    ],
)
def test_an_error_names_the_file_the_row_and_the_cause(table, text, row, cause):
    with pytest.raises(sb.ModelError, match=rf"d\.csv, row {row}\b.*{cause}"):
        table(text).array("y", True)


@pytest.mark.parametrize("text, cause", [("", "no column"), ("Y\n1\n", "no column"), ("y\n\n", "no rows")])
def test_a_file_without_the_data(table, text, cause):
    with pytest.raises(sb.ModelError, match=cause):
        table(text).columns({"y"})


def test_a_million_rows(table):
    text = "who;y\n" + "Ann;1,5\nBob;-2,25\n" * 500_000
    start = time.process_time()
    assert table(text).columns({"y"})["y"].sum() == -375_000
    assert time.process_time() - start < 15


def test_data_reach_every_command(run, value, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "d.csv").write_text("who,y,θ,n,b\nAnn,1,1,7,x\nBob,5,2,7,x\n", encoding="utf-8")
    assert value(SLOPE, "mean", "--data", "sub/d.csv") == pytest.approx(11 / 5)
    assert value(SLOPE, "mean", "--data", "sub/d.csv", "--set", "theta=1,1") == pytest.approx(3)
    assert value(MEAN, "mean", "--set", "y=@sub/d.csv") == pytest.approx(3)
    assert run("plot", SLOPE, "--data", "sub/d.csv", "-o", "a.png")[0] == 0
    assert run("plot", SLOPE, "posterior", "--against", "b=0..4", "--data", "sub/d.csv", "-o", "a.png")[0] == 0
    (page := tmp_path / "sub" / "a.tex").write_text(f"% symbayes: mean --data d.csv\n% {SLOPE}\n% symbayes: end\n")
    assert run("fill", page)[0] == 0 and "2.2" in page.read_text()


def test_a_regression_from_a_matrix_and_a_column(value, tmp_path):
    (tmp_path / "X.csv").write_text("1,0\n1,1\n1,3\n")
    (tmp_path / "d.csv").write_text("y\n1\n2\n5\n")
    model = "matrix X[n, k]; vector b[k]; b ~ Flat(); y ~ MultivariateNormal(X*b, cov=eye(n))"
    found = value(model, "mean", "--set", "X=@X.csv", "--data", "d.csv")
    assert np.ravel(found) == pytest.approx(np.polyfit([0, 1, 3], [1, 2, 5], 1)[::-1])


def test_a_sample_of_vectors(value, tmp_path):
    (tmp_path / "x.csv").write_text("1,5\n2,5\n")
    model = "vector m[d]; m ~ Flat(); x[i] ~ MultivariateNormal(m, cov=eye(d)) for i in 1..n"
    assert np.ravel(value(model, "mean", "--set", "x=@x.csv")) == pytest.approx([1.5, 5])
