"""Writes a few valid files for each fuzzer to start from, under the folder in argv[1]."""

import gzip
import json
import sys
import zipfile
from pathlib import Path


def safetensors(dtype, size):
    header = {
        "__metadata__": {"a": "b"},
        "x": {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * size]},
        "y": {"dtype": "F32", "shape": [], "data_offsets": [6 * size, 6 * size + 4]},
    }
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + bytes(range(6 * size + 4))


def npy(descr, fortran, version):
    text = repr({"descr": descr, "fortran_order": fortran, "shape": (2, 3)}).encode() + b"\n"
    length = len(text).to_bytes(2 * version, "little")
    return b"\x93NUMPY" + bytes([version, 0]) + length + text + bytes(range(6 * int(descr[2])))


def torch():
    """Whole files have an even length, and bare pickles an odd one."""
    for path in sorted(Path(__file__).parents[1].glob("app/torch/*.pt")):
        whole = path.read_bytes()
        yield whole + bytes(len(whole) % 2)
        if zipfile.is_zipfile(path):
            pickle = zipfile.ZipFile(path).read(f"{path.stem}/data.pkl")
            yield pickle + bytes(1 - len(pickle) % 2)


ROWS = "".join(f"{i % 2},b{i},{i}.5,{i % 3}\n" for i in range(12))
DOCUMENTS = [
    {"id": "a", "label": 1, "date": "2020-01-05", "r": {"t": "1/13/2020 6:00 PM", "l": [1, "x"]}},
    {"id": "b", "label": 0, "date": "2020-01-02T03:04:05.6+01:00", "v": [[1, 2], [3, 4]]},
    {"id": "c", "label": 0, "date": "3.1.2020", "l": [{"t": "2020-01-01", "x": float("nan")}, {}]},
    {"id": "d", "label": 1, "date": 20200104, "l": {"t": "2020-01-09", "m": ["007", "7:30", None]}},
]
LINKED = (
    "k,date,label,split\n1,2020-01-05,0,train\n1,2020-01-09,1,test\n2,2020-01-07,1,train\n\f"
    "k,j,t,x\n1,a,2020-01-01,1\n1,b,2020-01-06,high\n2,a,,3\n\f"
)
SEEDS = {
    # The length chooses the flags.
    "json": [
        (text + " " * spaces).encode()
        for text in (json.dumps(DOCUMENTS), "\n".join(map(json.dumps, DOCUMENTS)))
        for spaces in range(6)
    ],
    "links": [
        (LINKED + last + "\n" * blanks).encode()
        for last in ("j,date,y\na,2020-01-02,1\nb,2020-01-08,2", '{"j":"a","l":[1]}{"j":"a"}')
        for blanks in range(6)
    ],
    "torch": list(torch()),
    "splits": [
        b",train,val,test\n0,a,7.0,07\n1,A,,\n",
        b",train,test\na,True,False\n7,False,True\n",
    ],
    "safetensors": [
        safetensors(*kind) for kind in [("F64", 8), ("BF16", 2), ("U8", 1), ("BOOL", 1), ("U64", 8)]
    ],
    "npy": [
        npy(descr, i % 2 == 0, 1 + i // 3)
        for i, descr in enumerate(["<f4", ">f8", "|b1", "<u8", "<i2"])
    ],
    "arff": [
        b"@attribute id {a,b}\n@attribute bag relational\n@attribute x numeric\n"
        b"@attribute 'y' real\n"
        b"@end bag\n@attribute class {0,1}\n@data\na,\"1,2\\n3,?\",1,{2}\n% c\n'b','4,5,',0\n",
        b"@attribute id string\n@attribute bag relational\n@attribute x numeric\n"
        b"@attribute y {0,1}\n@end bag\n@attribute p {0,1}\n@attribute q {0,1}\n@data\n"
        b'a "{0 1,1 1} {2}\\n{}\\0121 0" 1 0 {3}\n{0 b,1 "1,1",3 1}\nc,?,0,0\n',
    ],
    "table": [
        ROWS.encode(),
        gzip.compress(ROWS.encode(), mtime=0),
        b'  "bag"  "label" "x"\n"1"  a  TRUE    1\n"2"  b  FALSE  20\n',
        b",bag,label,split,x\n0,a,1,train,True\n1,b,0,test,False\n",
        b"label,bag,x,y\n1,a,1,a\n0,b,2,a\n0,b,3,b\n,c,4,\n",
        ("Title\nlabel;bag;x;y\n" + ROWS.replace(",", ";").replace(".", ",")).encode(),
        b'a,a1,1,NA,1.\r\n"b ""c""",b1,-1e3,1.250,0.\r\n',
    ],
}

for reader, files in SEEDS.items():
    folder = Path(sys.argv[1], reader)
    folder.mkdir(parents=True, exist_ok=True)
    for number, contents in enumerate(files):
        (folder / f"seed{number}").write_bytes(contents)
