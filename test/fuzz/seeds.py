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
SEEDS = {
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
