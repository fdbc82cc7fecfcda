"""CSV files as people save them give the examples of a clean one, or a message with the cause."""

import gzip

import pytest

from support import user_files

CLEAN = "id,größe,wing span,y\n1,1.5,-20,0.25\n2,1234.5,0.003,7\n3,0,1e3,-1\n"
INPUTS, TARGETS = [1.5, -20, 1234.5, 0.003, 0, 1000], [0.25, 7, -1]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
COLUMNS = {"input": {"feature": "größe, wing span"}, "target": {"feature": "y"}}

SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " ,\xa0 "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "letter case": CLEAN.replace("größe,wing span,y", "GRÖSSE,Wing_Span,Y"),
    "accents apart": CLEAN.replace("ö", "o\u0308"),
    "title": 'Birds; "measured", 2024\ny\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "reordered": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "two files joined": CLEAN.replace("\n3,", "\n" + CLEAN.split("\n")[0] + "\n3,"),
    "a note of two lines": CLEAN.replace("\n2,", '\n"a, ""b""\nc",'),
    "gzip members, padded": b"".join(gzip.compress(c.encode()) for c in CLEAN) + bytes(9),
    "quotes as text": CLEAN.replace("\n1,", '\n5" pipe,').replace("\n2,", '\n"a "b" c, d",'),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').replace("1e3", '"1,000"'),
    "thousands by points": SEMICOLONS.replace("1234,5", "1.234,5").replace("1e3", "1.000"),
    "thousands by spaces": SEMICOLONS.replace("1234,5", "1\u202f234,5").replace("1e3", "1 000"),
    "thousands by apostrophes": CLEAN.replace("1234.5", "1'234.5"),
    "negatives in brackets": CLEAN.replace("-20", "(20)"),
    "minus at the end": CLEAN.replace("-20", "20-"),
    "full-width digits": CLEAN.replace("1.5", "\uff11\uff0e\uff15"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
}


def save(text):
    return user_files.write("data.csv", text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("way", SAVED)
def test_as_saved(way):
    seen = user_files.seen(save(SAVED[way]), 2, target_shape=1, **COLUMNS)
    assert seen.inputs.ravel().tolist() == pytest.approx(INPUTS)
    assert seen.targets.ravel().tolist() == TARGETS


REFUSED = {
    "": "the file is empty",
    CLEAN.split("\n")[0]: "holds no examples",
    CLEAN.replace("wing span", "wings"): 'no header has the column "wing span"; line 1 has: id,',
    CLEAN.replace("id", "y"): 'line 1: 2 columns are named "y"',
    CLEAN.replace("-20", ""): "line 2, column wing span: the cell is empty",
    CLEAN.replace("-20", "NaN"): 'line 2, column wing span: "NaN" is not a number',
    CLEAN.replace("-20", "20 cm"): '"20 cm" is not a number',
    CLEAN.replace("-20", "1e60"): "1e60 is too large",
    CLEAN.replace("1234.5", "1,234.5"): "line 3: 5 cells, but the header has 4",
    CLEAN.replace("1234.5", '"12,34.5"'): '"12,34.5" is not a number',
    CLEAN.replace("1234.5", '"1.234,5"'): "but line 2 has a decimal point",
    CLEAN.replace("\n1,", '\n"Oak" veneer,').replace("\n3,", '\n"a, b",'): "line 2: a stray quote",
    CLEAN.replace("\n1,", '\n"Oak,').replace("\n3,", '\n"a, b",'): "line 2: a stray quote joins",
    CLEAN.replace("\n2,", '\n",').replace("\n3,", '\n",'): "line 3: a stray quote joins this row",
    CLEAN.replace("\n1,1.5", '\n"Oak" veneer,"1.5"'): "line 2: a stray quote joins several cells",
    CLEAN.replace("1.5", '"1,500"'): "could mark decimals or thousands",
    SEMICOLONS.replace("1234,5", "1.234"): "but line 2 has a decimal comma",
    CLEAN.replace("\n2,", '\n"2,'): "line 3: a quote is never closed",
    CLEAN + "Total,1236,980,6.25": "line 5: a row of totals",
    "PK\3\4\0\0": "a workbook",
}


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_refusals_name_the_place_and_the_cause(text):
    message = user_files.refusal(save(text), 2, target_shape=1, **COLUMNS)
    assert "data.csv: " in message
    assert REFUSED[text] in message


def test_bytes_after_the_compressed_data():
    path = save(gzip.compress(CLEAN.encode()) + b"4,1,2,3\n")
    message = user_files.refusal(path, 2, target_shape=1, **COLUMNS)
    assert "data.csv: 8 bytes follow the compressed data" in message


@pytest.mark.parametrize(("mark", "values"), [("point", [1234, 5.678]), ("comma", [1.234, 5678])])
def test_the_job_says_which_mark_is_decimal(mark, values):
    path = save("größe;wing span;y\n1,234;5.678;1\n")
    seen = user_files.seen(path, 2, target_shape=1, data={"decimal_mark": mark}, **COLUMNS)
    assert seen.inputs.ravel().tolist() == pytest.approx(values)


def test_columns_by_position():
    path = save("Birds\n1,,3,10\n4,5,6,20\n")
    keys = {"data": {"header": "no"}, "target": {"feature": "4"}, "target_shape": 1}
    seen = user_files.seen(path, 2, input={"feature": "3, 1"}, **keys)
    assert (seen.inputs.tolist(), seen.targets.tolist()) == ([[3, 1], [6, 4]], [[10], [20]])
    assert "its columns are 1 to 4" in user_files.refusal(path, 1, input={"feature": "5"}, **keys)


def test_words_as_inputs():
    path = save('wood,x,y\noak,7,1\n"Ash, oiled",8,2\n,9,3\nteak,0,4\n')
    words = {"feature": "wood, x", "categories": 'wood=oak, "wood=ash, oiled", wood='}
    keys = {"input": words, "target": {"feature": "y"}, "target_shape": 1}
    seen = user_files.seen(path, 4, data={"on_error": "skip"}, **keys)
    assert seen.inputs.tolist() == [[1, 0, 0, 7], [0, 1, 0, 8], [0, 0, 1, 9]]
    assert 'line 5, column wood: "teak" is not among' in seen.log
    assert "give 4 values, but the shape has 2" in user_files.refusal(path, 2, expect=78, **keys)


@pytest.mark.parametrize(
    ("labels", "rule", "numbers"),
    [
        ("no yes Yes yes", "exact", [1, 2, 0, 2]),
        ("no yes Yes yes", "folded", [0, 1, 1, 1]),
        ("Straße STRASSE Été été Été", "folded", [0, 0, 1, 1, 1]),
        ("-1 +1 1.0 -1.0", "folded", [1, 0, 0, 1]),
        ("a b c A B C", "folded", [3, 4, 5, 0, 1, 2]),
    ],
)
def test_spellings_of_a_class(labels, rule, numbers):
    path = save("x,kind\n" + "".join(f"1,{label}\n" for label in labels.split()))
    target = {"feature": "kind", "class_names": rule}
    seen = user_files.seen(path, 1, max(numbers) + 1, input={"feature": "x"}, target=target)
    assert seen.targets.tolist() == numbers
    assert ('"Yes" and "yes" are two classes' in seen.log) == (rule == "exact")


@pytest.mark.parametrize(("rule", "numbers"), [("exact", [1, 2]), ("folded", [1, 0, 2])])
def test_a_negative_label_where_bad_rows_are_skipped(rule, numbers):
    keys = {"data": {"on_error": "skip"}, "input": {"feature": "x"}}
    path = save("x,label\n1,1\n2,-1\n3,2\n")
    seen = user_files.seen(path, 1, 3, target={"class_names": rule}, **keys)
    assert seen.targets.tolist() == numbers


def test_a_bad_row_can_be_skipped():
    path = save(CLEAN.replace("0.003", "n/a"))
    seen = user_files.seen(path, 2, target_shape=1, data={"on_error": "skip"}, **COLUMNS)
    assert seen.targets.ravel().tolist() == [0.25, -1]
    assert "line 3, column wing span" in seen.log


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        ("dog cat émeu e\u0301meu", [1, 0, 2, 2]),
        ("2 0 2.0 1", [2, 0, 2, 1]),
        ("1 2 3+ 1", [0, 1, 2, 0]),
        ("1 -1 0 1", [2, 0, 1, 2]),
    ],
)
def test_labels_are_numbers_or_names(labels, numbers):
    path = save("x,kind\n" + "".join(f"1,{label}\n" for label in labels.split()))
    seen = user_files.seen(path, 1, 3, input={"feature": "x"}, target={"feature": "kind"})
    assert seen.targets.tolist() == numbers


def test_text_that_the_job_names_no_columns_of():
    message = user_files.refusal(user_files.write("a.json", b'{"a": 1}'), "4x4", 2, expect=78)
    assert "a.json is read as CSV: [input]: feature = image_raw lists 1 column" in message


@pytest.mark.parametrize("name", ["data.csv", "train-images-idx3-ubyte.gz", "a.png", "data"])
@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (b"<!doctype html>\n<title>404</title>\n", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 3\n", "a Git LFS pointer"),
    ],
)
def test_what_a_failed_download_leaves_is_named(name, text, kind):
    message = user_files.refusal(user_files.write(name, text), "4x4", 2)
    assert f"{name}: holds no data, but {kind}" in message
