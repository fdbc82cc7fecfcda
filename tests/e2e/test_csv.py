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
    CLEAN.replace("1234.5", '"1,234.5"'): "remove thousands separators",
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
