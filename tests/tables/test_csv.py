import csv
import gzip
import io
import math
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline.data.columns import Blobs
from feedline.io import compression
from feedline.io.lines import Dialect
from feedline.tables.layout import Layout
from feedline.tables.schema import Field, Schema

CLEAN = "name,count,weight\nant,1,0.5\nbee,20,1.25\ncat,300,-4\n"
RESULT = {"name": ["ant", "bee", "cat"], "count": [1, 20, 300], "weight": [0.5, 1.25, -4]}


def whole(dataset):
    (batch,) = dataset.batch(10**6)
    return batch


def values(dataset):
    return {name: np.array(v).tolist() for name, v in whole(dataset).items() if name != "key"}


def test_types_are_inferred(table):
    batch = whole(table("i,f,b,s,d,none\n1,1,true,x,2024-01-02,\n-2,2e1,False,NA,2024-01-03,\n"))
    assert [batch[name].dtype for name in "ifb"] == [np.int64, np.float32, bool]
    assert [batch[name].tolist() for name in "ifb"] == [[1, -2], [1, 20], [True, False]]
    assert [batch["s"], batch["d"][0], batch["none"]] == [["x", "NA"], "2024-01-02", ["", ""]]


def test_columns_by_name_by_number_and_as_vectors(table):
    assert values(table(CLEAN, ["weight", 0])) == {k: RESULT[k] for k in ("weight", "name")}
    batch = whole(table(CLEAN, {"x": ["weight", "count"], "id": 0}))
    assert (batch["x"].dtype, batch["x"].tolist()) == (
        np.float32,
        [[0.5, 1], [1.25, 20], [-4, 300]],
    )
    assert values(table("1,2,3\n", {"x": range(2), "y": -1}, header=False)) == {
        "x": [[1, 2]],
        "y": [3],
    }
    assert values(table("1,a\n", header=False)) == {"0": [1], "1": ["a"]}
    assert values(table("0,1\n5,6\n")) == {"0": [5], "1": [6]}


def test_dtypes_override_inferred_types(table):
    dtypes = {"zip": str, "n": "u1", "x": "float64", "h": np.float16}
    batch = whole(table("zip,n,x,h\n007,1,0.1,0.5\n", dtypes=dtypes))
    assert [batch["zip"], batch["x"].tolist()] == [["007"], [0.1]]
    assert [batch["n"].dtype, batch["h"].dtype] == [np.uint8, np.float16]


def test_defaults_fill_missing_cells(table):
    text = "s,i,f\nx,1,1.5\n,,NA\ny,2,2\n"
    filled = {"s": ["x", "?", "y"], "i": [1, -1, 2], "f": [1.5, 9, 2]}
    assert values(table(text, defaults={"s": "?", "i": -1, "f": 9})) == filled
    assert values(table(text, defaults=["?", -1, 9])) == filled
    assert values(table(text, defaults=0)) == {
        "s": ["x", "", "y"],
        "i": [1, 0, 2],
        "f": [1.5, 0, 2],
    }
    assert np.isnan(values(table(text, defaults=math.nan))["i"]).tolist() == [False, True, False]


CELL = st.text('ab ,;"\n\r猫\ufeff', max_size=6).map(lambda text: text.lstrip("\ufeff"))


@given(
    st.lists(st.tuples(CELL, st.integers(-(2**63), 2**63 - 1), CELL), min_size=1, max_size=8),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(",;\t"),
    st.sampled_from([bytes, gzip.compress]),
)
def test_what_pythons_csv_writes_comes_back(table, monkeypatch, rows, quoting, delimiter, pack):
    monkeypatch.setattr(compression, "_PIECE", 5)
    text, expected = io.StringIO(), []
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
    writer.writerow("anb")
    for row in rows:
        expected.append((len(text.getvalue().encode().splitlines()) + 1, *row))
        writer.writerow(row)
    options = {"quoting": True, "verbatim": quoting == csv.QUOTE_MINIMAL}
    dataset = table(text.getvalue()[:-2], list("anb"), pack=pack, **options).shuffle(window=4)
    found = [(int(s["key"].rpartition(":")[2]), s["a"], s["n"], s["b"]) for s in dataset]
    assert sorted(found) == expected


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        *(
            CLEAN.replace("\n", end)
            for end in ("\r\n", "\r", "\r\r\n", "\n\n", "\n \t\n", "\n,,\n")
        ),
        "\n\n" + CLEAN,
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n"),
        '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
        ",name,count,weight\n0,ant,1,0.5\n1,bee,20,1.25\n2,cat,300,-4\n",
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(table, text, pack):
    assert values(table(text, pack=pack)) == RESULT


@pytest.mark.parametrize(
    ("text", "message", "fix"),
    [
        ('"Report, 2024\n' + CLEAN, "quote", {"skip": 1}),
        (CLEAN.partition("\n")[2], "header=False", {"header": False, "columns": list(RESULT)}),
        (CLEAN.encode("utf-16"), "encoding=", {"encoding": "utf-16"}),
        (CLEAN.replace("0.5", '"0,5"').replace("1.25", '"1,25"'), 'decimal=","', {"decimal": ","}),
        (
            CLEAN.replace("weight", "key"),
            "another name",
            {"columns": dict(zip(RESULT, range(3), strict=True))},
        ),
    ],
)
def test_an_ambiguous_file_names_the_argument_that_reads_it(table, text, message, fix):
    with pytest.raises(fl.FeedlineError, match=rf"t\.csv.*{message}"):
        list(table(text).loader(on_error="skip"))
    assert values(table(text, **fix)) == RESULT


@pytest.mark.parametrize(
    "cell", ['"1,234.5"', "1 234", "12%", "$5", "\N{MINUS SIGN}3", "(3)", "3-"]
)
def test_dressed_numbers_do_not_pass_as_text(table, cell):
    with pytest.raises(fl.FeedlineError, match=r'column "b" holds .*dtypes='):
        list(table(f"a,b\n1,{cell}\n2,{cell}\n"))


def test_one_odd_cell_does_not_turn_a_column_into_text(table):
    with pytest.raises(fl.SampleError, match=r't\.csv:3: column "x" holds .#DIV/0!.'):
        list(table("x\n1.5\n#DIV/0!\n2\n"))


def test_words_after_a_comma_and_a_space(table):
    found = values(table("n, ok\n1, true\n2, NA\n3, False\n", defaults={"ok": True}))
    assert found["ok"] == [True, True, False]


def test_what_the_native_parser_takes_equals_pyarrow():
    random = Random(0)
    parts = [
        ["", "", "", "-", "-", "+", " ", '"'],
        ["", "0", "007", "12", "16777217", "9007199254740993", "9223372036854775808", "1" * 40],
        ["", "", ".", ".5", ".1", ".0000001", ".30000001192092896", "." + "3" * 25],
        ["", "", "", "", "e3", "E-7", "e-46", "e39", "e400", "e", "x", " ", ",", '"'],
    ]
    taken = 0
    for _ in range(3000):
        row = ",".join("".join(map(random.choice, parts)) for _ in range(2))
        dtype = np.dtype(random.choice(["float32", "float64", "int64"]))
        schema = plain_schema(2, Field("x", random.choice([(0,), (1,), (1, 0)]), True, dtype, None))
        if ours := schema.read_plain(rows := Blobs.of([f"{row}\r\n".encode()])):
            theirs, faults = schema.read(rows)
            assert (ours["x"].tobytes(), {}) == (theirs["x"].tobytes(), faults), row
            taken += 1
    assert taken > 100


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_native_parser_rounds_as_pyarrow_does(dtype):
    random = np.random.default_rng(0)
    numbers = random.normal(size=20_000) * 10.0 ** random.integers(-4, 8, 20_000)
    rows = Blobs.of([b"%.*f\n" % (row % 9, number) for row, number in enumerate(numbers)])
    schema = plain_schema(1, Field("x", (0,), False, np.dtype(dtype), None))
    if (ours := schema.read_plain(rows)) is None:
        pytest.skip("this C++ library cannot read long numbers, so pyarrow reads them")
    assert ours["x"].tobytes() == schema.read(rows)[0]["x"].tobytes()


def plain_schema(width, field):
    top, dialect = {1: ",".join("ab"[:width])}, Dialect("utf-8", 0, 1000, ",", True)
    return Schema(Layout("t.csv", top, dialect, True, ".", None), [field])


def test_a_stray_quote_never_swallows_rows(table):
    text = 'name,n\n"open,1\nplain,2\n"quoted",3\n'
    with pytest.raises(fl.FeedlineError, match=r"t\.csv:2: .*quoting=False"):
        list(table(text))
    assert values(table(text, quoting=False))["name"] == ['"open', "plain", '"quoted"']
    assert values(table('name,n\n5" disk,1\n3" disk,2\n'))["name"] == ['5" disk', '3" disk']


def test_integers_that_turn_to_fractions_far_down_are_floats(table):
    numbers = [*range(30_000), 0.5]
    assert values(table("x\n" + "\n".join(map(str, numbers))))["x"] == numbers


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_fraction_that_inference_did_not_see_is_an_error_not_a_new_type(table, pack):
    numbers = [*range(20_150), 0.5, *range(10_000)]
    text = "x\n" + "\n".join(map(str, numbers))
    with table(text, pack=pack).batch(1000).loader(on_error="skip") as loader:
        assert {batch["x"].dtype for batch in loader} == {np.dtype(np.int64)}
        (error,) = loader.errors
    assert "t.csv:20152: column \"x\" holds '0.5'" in str(error)
    assert 'dtypes={"x": "float64"}' in str(error)
    assert values(table(text, pack=pack, dtypes={"x": "float64"}))["x"] == numbers


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_bad_rows_fail_alone_and_say_why(table, pack):
    rows = [b"%d,x" % number for number in range(100)]
    bad = {
        0: (b"1", "has 1 cell(s), but the table has 2"),
        17: (b"1,x,y", "has 3 cell(s)"),
        18: (b"oops,x", "column \"n\" holds 'oops'"),
        40: (b",x", 'defaults={"n": 0}'),
        41: (b"1,caf\xe9", "encoding="),
        99: (b"9" * 20 + b",x", "large numbers"),
    }
    for number, (row, _) in bad.items():
        rows[number] = row
    with table(b"\n".join([b"n,s", *rows]), pack=pack).loader(on_error="skip") as loader:
        assert [sample["n"] for sample in loader] == [n for n in range(100) if n not in bad]
        for error, (number, (_, reason)) in zip(loader.errors, bad.items(), strict=True):
            assert error.key.endswith(f"t.csv:{number + 2}")
            assert reason in error.reason


def test_a_row_of_endless_columns_is_refused(table):
    with pytest.raises(fl.FeedlineError, match="limit of 262,144 columns"):
        table("a," * 300_000)


def test_another_encoding(table):
    text = '名,n\n"猫,\n犬",1\n'.encode("gbk")
    assert table(text, encoding="gbk")[0]["名"] == "猫,\n犬"
    with pytest.raises(fl.FeedlineError, match=r"t\.csv:1: .*encoding="):
        table(text)


def test_files_need_the_same_header(tmp_path):
    for name, text in {"0": "", "1": "a,b\n1,2\n", "2": "a,b\n", "3": "a,b\n3,4.5"}.items():
        (tmp_path / name).write_text(text)
    assert values(fl.csv(tmp_path)) == {"a": [1, 3], "b": [2, 4.5]}
    (tmp_path / "4").write_text("b,a\n5,6\n")
    with pytest.raises(fl.FeedlineError, match=r"4: the header is \['b', 'a'\]"):
        len(fl.csv(tmp_path))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["size"]}, r"no column 'size' among 'name' \(such as 'ant'\), 'count'"),
        ({"columns": {"x": 3}}, "no column 3"),
        ({"columns": {"x": []}}, "at least one column"),
        ({"columns": {"x": ["name", "count"]}}, 'column "name" holds'),
        ({"columns": ["a", "b"], "header": False}, "names 2 columns"),
        ({"defaults": {"size": 0}}, "names 'size'"),
        ({"defaults": {"count": 0.5}, "dtypes": {"count": int}}, "does not fit"),
        ({"dtypes": {"count": "complex64"}}, "number type"),
        ({"delimiter": ", "}, "one character"),
        ({"header": 0}, "True or False"),
        ({"encoding": "klingon"}, "not a text encoding"),
        ({"max_line_bytes": 10}, "max_line_bytes"),
        ({"skip": 9}, "no rows"),
    ],
)
def test_arguments_that_cannot_work_are_refused(table, options, message):
    with pytest.raises(fl.FeedlineError, match=message):
        list(table(CLEAN, **options))


@pytest.mark.parametrize("name", ["raccoon_labels.csv", "kaggle-chars-trainLabels-crlf.csv"])
def test_real_tables_equal_pythons_csv(data, name):
    with open(data / "lists" / name, newline="") as file:
        expected = list(csv.DictReader(file))
    samples = fl.csv(data / "lists" / name)
    assert [{k: str(v) for k, v in s.items() if k != "key"} for s in samples] == expected


ODD_CELLS = [
    "2.5",
    "1e3",
    "-7",
    "1.",
    ".5",
    "+4",
    " 4",
    "",
    "NA",
    "nan",
    "x",
    "true",
    "9" * 25,
    "1,2",
]


@given(
    usual=st.lists(st.sampled_from(["3", "0.5"]), min_size=2, max_size=3),
    odd=st.lists(st.tuples(st.integers(0, 449), st.integers(0, 1), st.sampled_from(ODD_CELLS))),
)
def test_a_sample_of_plain_numbers_infers_what_every_row_would(tmp_path_factory, usual, odd):
    rows = [list(usual) for _ in range(450)]
    for row, column, cell in odd[:3]:
        rows[row][column] = cell
    path = tmp_path_factory.mktemp("sampled") / "t.csv"
    path.write_text("".join(",".join(row) + "\n" for row in [list("abc"[: len(usual)]), *rows]))

    def kinds():
        sample = next(iter(fl.csv(path).loader(on_error="skip")))
        return {name: np.asarray(value).dtype for name, value in sample.items()}

    quick = kinds()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Schema, "read_plain", lambda *_: None)
        assert quick == kinds()
