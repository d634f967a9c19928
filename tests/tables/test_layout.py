"""Tables as people save them, against what pandas reads when it is told their layout."""

import csv
import io
import tarfile
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl

CLEAN = "name,count,weight\nant,1,0.5\nbee,20,1.25\ncat,300,-4\n"
HEADER, ROWS = CLEAN[:18], CLEAN[18:]
WORDS = "text,label\nfine,good\nawful,bad\nnice,good\n"


def values(dataset):
    return [{name: cell for name, cell in row.items() if name != "key"} for row in dataset]


def by_pandas(text, **options):
    pandas = pytest.importorskip("pandas")
    return pandas.read_csv(io.StringIO(text), **options).to_dict("records")


FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", " "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "aligned": "name  count  weight\n ant      1    0.50\n bee     20    1.25\n cat\t300   -4  \n",
    "title": "My animals\n" + CLEAN,
    "title as wide as the table": "Ants, bees, cats\n\n" + CLEAN,
    "title with commas above semicolons": "Ants, bees\n" + CLEAN.replace(",", ";"),
    "title above tabs": "All my animals\n" + CLEAN.replace(",", "\t"),
    "spreadsheet title": "My animals,,\n,,\nExported,2024,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "#made today\n# ants, bees, cats\n" + CLEAN.replace("bee", "#checked\nbee"),
    "rows that end in a delimiter": HEADER + ROWS.replace("\n", ",\n"),
    "one row that does": CLEAN.replace("1.25", "1.25,"),
    "a header that does": CLEAN.replace("weight", "weight,"),
    "padded": CLEAN.replace(",", "  ,\t").replace("\n", " \n "),
    "padded quotes": CLEAN.replace("bee,20", ' "bee" , " 20" '),
    "a header that recurs": CLEAN.replace("bee", HEADER + "bee") + "\ufeff" + HEADER,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_table(table, form):
    assert values(table(FORMS[form])) == by_pandas(CLEAN)
    assert values(table(FORMS[form], {"n": 1})) == [{"n": 1}, {"n": 20}, {"n": 300}]


@pytest.mark.parametrize(
    "text",
    [
        WORDS,
        "name\nAnna Berg\nBob Stone\n",
        "word\nthe\nword\nof\n",
        "address\n12 Main\n14 High\n",
        "emotion,pixels\n0,70 80 82\n1,15 14 9\n",
        "id,tags\n1,a|b\n2,c|d\n",
        "name,code\nx,1;2;3\ny,4;5;6\n",
        "colour,name\n#ff0000,red\n#00ff00,green\n",
        "#,name\n1,ant\n2,bee\n",
        "0,1,2\n0,1,2\n0,5,6\n",
        'id,text\n1,"dear all,\nfine, thanks"\n2,"a ""b"""\n',
        'text,label\n"a, b",x\n"c, d\ne",y\n',
        'id,text\n1," kept "\n',
    ],
)
def test_what_only_resembles_another_layout_is_read_as_it_is(table, text):
    assert values(table(text)) == by_pandas(text)


@pytest.mark.parametrize(
    ("text", "message", "fix", "theirs"),
    [
        (ROWS, "header=False", {"header": False}, {"header": None}),
        (WORDS[11:], "header=False", {"header": False}, {"header": None}),
        ("0,1\n0,1\n1,1\n0,0\n", "header=False", {"header": False}, {"header": None}),
        ("name,2019,2020\nant,1,2\n", "header=True", {"header": True}, {}),
        ("# today, by me\n" + WORDS, "skip=1", {"skip": 1}, {"skiprows": 1}),
        ("Reviews\n" + WORDS, "skip=1", {"skip": 1}, {"skiprows": 1}),
        (CLEAN[5:], "fewer names", {"skip": 1, "header": False}, {"skiprows": 1, "header": None}),
        ("a;b\n1,250;x\n2,500;y\n", "decimal=", {"decimal": ","}, {"sep": ";", "decimal": ","}),
        ('n,s\n1,"a\n2,b\n3,c"\n', "quoting=", {"quoting": False}, {"quoting": csv.QUOTE_NONE}),
        ('n,s\n1,"a\n2,b\n3,c"\n', "quoting=", {"quoting": True}, {}),
        ('s,t\n"a,b\nc",d\n', "quoting=", {"quoting": False}, {"quoting": csv.QUOTE_NONE}),
        ('n,s\n1,"Hi" I said\n', "quoting=", {"quoting": False}, {"quoting": csv.QUOTE_NONE}),
        ('n,s\n1,"Hi" I said\n', "quoting=", {"quoting": True}, {}),
    ],
)
def test_an_ambiguous_table_names_the_argument_that_settles_it(table, text, message, fix, theirs):
    with pytest.raises(fl.FeedlineError, match=rf"t\.csv.*{message}"):
        list(table(text, [0, 1]))
    found = [list(row.values()) for row in values(table(text, **fix))]
    assert found == [list(row.values()) for row in by_pandas(text, **theirs)]


def test_words_alone_lose_a_title_and_a_header_that_recurs(table):
    assert values(table("Reviews\n\n" + WORDS + WORDS)) == by_pandas(WORDS) * 2


def test_verbatim_keeps_padding_and_every_row(table):
    text = "text,label\n fine ,good\ntext,label\n"
    assert values(table(text, verbatim=True)) == by_pandas(text)


def test_a_state_that_counted_a_recurring_header_loads_only_verbatim(table, tmp_path):
    state = table(WORDS + WORDS, verbatim=True).loader().state_dict()
    for _ in range(2):  # The second time, the index is cached.
        with pytest.raises(fl.FeedlineError):
            fl.csv(tmp_path / "t.csv").loader().load_state_dict(state)
    fl.csv(tmp_path / "t.csv", verbatim=True).loader().load_state_dict(state)
    table(WORDS).loader().load_state_dict(table(WORDS, verbatim=True).loader().state_dict())


def test_single_spaces_may_stand_around_an_empty_cell(table):
    text = "a b c\n1  3\n4 5 \n"
    found = values(table(text, delimiter=" ", defaults=0))
    assert found == [{"a": 1, "b": 0, "c": 3}, {"a": 4, "b": 5, "c": 0}]


def test_a_value_after_the_last_column_is_an_error(table):
    with pytest.raises(fl.SampleError, match=r"t\.csv:202: .*has 3 cell"):
        list(table("a,b\n" + "1,2,\n" * 200 + "1,2,3\n"))


def test_files_may_have_shorter_titles_but_need_the_header(tmp_path):
    (tmp_path / "0").write_text("Animals\nof 2024\n" + CLEAN)
    (tmp_path / "1").write_text("# a\n# b\n# c\n" + CLEAN)
    (tmp_path / "2").write_text(CLEAN)
    assert values(fl.csv(tmp_path)) == by_pandas(CLEAN) * 3
    (tmp_path / "3").write_text("dog,4,1.5\n")
    with pytest.raises(fl.FeedlineError, match="3: the header is"):
        len(fl.csv(tmp_path))


CELLS = ["1", " 2", "3 ", "", " ", "NA ", "x", ' "4"', '"y, z"', "007", "1e50", "\ufeff5", '" w"']


@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=4), min_size=1, max_size=6))
def test_a_row_never_depends_on_the_rows_beside_it(table, rows):
    text = "a,b,c\n" + "1,2.5,x\n" * 70 + "".join(",".join(row) + "\n" for row in rows)
    dataset = table(text, defaults={"c": "-"})

    def read(part):
        with part.loader(threads=1, on_error="skip") as loader:
            return values(loader), [str(error) for error in loader.errors]

    alone = [read(dataset.select([0, row])) for row in range(70, len(dataset))]
    together = read(dataset.select([0, *range(70, len(dataset))]))
    assert together[0][1:] == [row for found, _ in alone for row in found[1:]]
    assert together[1] == [error for _, errors in alone for error in errors]


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["000731", "120005"], str),
        (["123456789", "2.5"], np.float64),
        (["1700000000.5", "1700000060.5"], np.float64),
        (["1e50", "2.5"], np.float64),
        (["1e-60", "2.5"], np.float64),
        (["16777216", "0.5", "inf"], np.float32),
        ([str(2**63 + 12345), "12345678901234567"], np.uint64),
        ([str(2**63 - 1), str(-(2**63))], np.int64),
        ([str(2**63 + 1), "-1"], str),
        (["9" * 30, "8" * 30], str),
    ],
)
def test_an_inferred_type_keeps_every_value(table, cells, dtype):
    found = [row["a"] for row in table("a\n" + "\n".join(cells))]
    assert [(type(x), x) for x in found] == [(dtype, dtype(cell)) for cell in cells]


def test_a_vector_reads_zero_padded_numbers_and_keeps_large_ones(table):
    (row,) = table("a,b,c\n007,0.5,123456789\n", {"x": ["a", "b", "c"]})
    assert row["x"].tolist() == [7, 0.5, 123456789]


@pytest.mark.parametrize(
    ("usual", "odd", "dtype"),
    [("1", "007", str), ("0.5", "123456789", "f8"), ("0.5", "1e50", "f8")],
)
def test_a_value_that_inference_did_not_see_is_never_changed(table, usual, odd, dtype):
    text = "\n".join(["x", *[usual] * 20_150, odd, *[usual] * 10_000])
    with pytest.raises(fl.SampleError, match=rf"t\.csv:20152: .*'{odd}'.*dtypes="):
        table(text)[20_150]
    assert table(text, dtypes=dtype)[20_150]["x"] == np.dtype(dtype).type(odd)


def test_an_id_too_long_for_float64_is_not_rounded_for_a_missing_cell(table):
    with pytest.raises(fl.SampleError, match=r"t\.csv:2: .*dtypes="):
        list(table(f"a,b\n{2**53 + 1},x\n,y\n", defaults=np.nan))


@pytest.mark.parametrize("source", [fl.csv, fl.image_list, fl.text_lines])
def test_another_format_is_named(tmp_path, source):
    (tmp_path / "a.json").write_text('[\n  {\n    "image": "1.jpg"\n  }\n]\n')
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "a.json", "a")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.json", "a")
    pytest.importorskip("pandas").DataFrame({"a": [1]}).to_parquet(tmp_path / "a.parquet")
    kinds = {"a.tar.gz": "a tar", "a.zip": "a ZIP", "a.parquet": "a Parquet"}
    for name, kind in (kinds | ({} if source is fl.text_lines else {"a.json": "JSON"})).items():
        with pytest.raises(fl.FeedlineError, match=f"{name}: this is {kind}"):
            list(source(tmp_path / name))
