"""Tables as people export them."""

import gzip
import os
import re
from pathlib import Path

import pytest

from programs import mil, refuses, rows, slides, table, trains, write

HEADER = "bag,label,x,y"


def reads_as_clean(file, flags=""):
    """The file gives the model that clean.csv does, but for its columns. Returns the notices."""
    if not os.path.exists("clean.csv"):
        table()
    trains("clean.csv")
    wanted = mil("predict clean.csv --model clean.csv.model").out
    notices = trains(file, flags).err
    assert mil(f"predict {file} {flags} --model {file}.model").out == wanted
    return notices


def test_row_numbers_of_pandas_and_r():
    write("pandas.csv", [[n, *row] for n, row in enumerate(rows())], f",{HEADER}")
    lines = [f'"{n}" "{bag}" {label} {x} {y}' for n, (bag, label, x, y) in enumerate(rows(), 1)]
    write("r.txt", lines, '"bag" "label" "x" "y"')
    for file in ("pandas.csv", "r.txt"):
        assert "column 1 has no name" in reads_as_clean(file)
    write("indexed.csv", enumerate(slides().split()[1:]), ",wsi,status")
    mil("inspect indexed.csv --bags bags", out="^bags +6$")


def test_remarks():
    write(
        "notes.csv",
        [[*row[:3], "seen", *row[3:]] for row in rows(lambda _, n: [n])],
        "bag,label,x,Notes,y,",
    )
    assert reads_as_clean("notes.csv").count("is not used") == 2


def test_aligned_columns():
    write(
        "aligned.txt",
        ["{:>5} {:>7} {:>4}  {:>6}".format(*row) for row in [HEADER.split(","), *rows()]],
    )
    reads_as_clean("aligned.txt")


def test_booleans():
    write("clean.csv", [[bag, label, min(x, 1), y] for bag, label, x, y in rows()], HEADER)
    write(
        "booleans.csv",
        [[bag, label, "True" if x else "FALSE", y] for bag, label, x, y in rows()],
        HEADER,
    )
    reads_as_clean("booleans.csv")
    write(
        "instances.csv",
        ["a,False,1", "a,True,2", "b,False,3", "c,True,4", "c,False,5"],
        "bag,label,x",
    )
    mil("inspect instances.csv --json", out=r'"classes":\{"False":1,"True":2\}')


def test_gzip_and_stdin():
    packed = gzip.compress(table().encode())
    Path("data.csv.gz").write_bytes(packed)
    reads_as_clean("data.csv.gz")
    wanted = mil("predict clean.csv --model clean.csv.model").out
    assert mil("predict - --model clean.csv.model", stdin=Path("clean.csv")).out == wanted
    Path("cut.csv.gz").write_bytes(packed[:-9])
    refuses("inspect cut.csv.gz", "gzip file is truncated")


def test_encodings():
    text = write("clean.csv", table().replace("\nb", "\né€"))
    for encoding in ("utf-16", "windows-1252"):
        Path(f"{encoding}.csv").write_text(text, encoding)
        refuses(f"inspect {encoding}.csv", f"--encoding {encoding}")
        reads_as_clean(f"{encoding}.csv", f"--encoding {encoding}")
    refuses("inspect clean.csv --encoding ascii", ":2: this is not ascii text")
    refuses("inspect clean.csv --encoding excel", "iconv --list", code=2)


def test_accents_may_be_characters_of_their_own():
    data = [[f"é{bag[1:]}", "métastase" if label else 0, x, y] for bag, label, x, y in rows()]
    lines = write("clean.csv", data, HEADER).splitlines()
    lines[2] = lines[2].replace("é", "e\u0301")
    write("apart.csv", lines)
    reads_as_clean("apart.csv")


@pytest.mark.parametrize(
    ("kind", "start"),
    [
        ("HDF5", b"\x89HDF\r\n\x1a\n\0\0"),
        ("Parquet", b"PAR1\x15\x04\x15\0PAR1"),
        ("MATLAB", b"MATLAB 5.0 MAT-file\0\x01IM"),
        ("xlsx", b"PK\x03\x04\x14\0"),
        ("NumPy", b"\x93NUMPY\x01\0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(kind, start):
    Path("file").write_bytes(start)
    refuses("inspect file", f"this is [^;]*{kind}.*; ")


def test_a_column_may_be_named_as_a_signature_is():
    write("file", ["1,a,0", "2,b,1"], "PAR1,bag,label")
    mil("inspect file", out="^features +1$")


def test_a_row_has_a_limit():
    write("wide.csv", "1," * 1_500_000)
    refuses("inspect wide.csv", r":1: a row can have at most 2\^20 fields")


def test_the_rows_choose_the_columns_and_not_the_model():
    write("last.csv", [[bag, x, y, label] for bag, label, x, y in rows()])
    first = [[label, bag[1:], x, y] for bag, label, x, y in rows()]
    write("first.csv", first)
    write("unlabelled.csv", [row[1:] for row in first])
    write("short.csv", [row[:3] for row in first])
    trains("last.csv", "--bag-column 1 --label-column 4")
    wanted = mil("predict last.csv --model last.csv.model").out.replace("\nb", "\n")
    for file in ("first.csv", "unlabelled.csv"):
        assert mil(f"predict {file} --model last.csv.model").out == wanted
    refuses(
        "predict short.csv --model last.csv.model",
        "not clear whether the bag is column 1.* or column 2",
    )


def test_a_models_column_name_does_not_overrule_the_files():
    write("old.csv", rows(), "id,label,x,y")
    trains("old.csv", "--bag-column id")
    write("new.csv", [[n, *row] for n, row in enumerate(rows(), 1)], f"id,{HEADER}")
    refuses("predict new.csv --model old.csv.model", "could both be the bag")


def test_a_category_is_known_in_another_spelling():
    data = rows(lambda _, n: ["Lung" if n % 3 else "Liver", f"{n % 2}.0"])
    text = write("data.csv", data, f"{HEADER},organ,dose")
    trains("data.csv", "--category-column dose")
    predict = "predict - --model data.csv.model"
    wanted = mil(predict, stdin=text).out
    assert mil(predict, stdin=text.replace("Lung", "lung").replace(".0\n", "\n")).out == wanted
    mil("inspect -", out="^features +5$", stdin=text.replace("Lung", "lung", 1))
    mil(predict, err='has not seen, such as "Skin"', stdin=text.replace("Liver", "Skin"))
    other = text.replace("Lung", "Skin")
    refuses(predict, '"organ".*in 16 of 24 rows.*--allow-unseen', stdin=other)
    mil(f"{predict} --allow-unseen", out="^b12,", stdin=other)
    mil(predict, out="^b1,", stdin="".join(other.splitlines(True)[:3]))


@pytest.mark.parametrize(
    "words",
    [
        "**FUEL** **TOLL** FOOD",
        "35-44 45-54 55-64",
        "<18 18-64 65+",
        "1st 2nd 3rd",
        "train bus car",
    ],
)
def test_categories_need_not_start_with_a_letter(words):
    write("data.csv", rows(lambda _, n: [words.split()[n % 3]]), f"{HEADER},z")
    mil("inspect data.csv", out="^features +5$")


def test_all_unusable_columns_are_named_at_once():
    data = rows(lambda _, n: [f"{n} mg", f"2024-01-{n}", f"n{n}", n if n < 9 else "high"])
    write("data.csv", data, f"{HEADER},mass,day,name,mixed")
    said = refuses(
        "cv data.csv",
        '4 columns cannot be features: .*"mass".*"day".*"name".*on line 10, .*"mixed"',
    )
    trains("data.csv", " ".join(re.findall(r"--ignore-column \d", said.err)))
