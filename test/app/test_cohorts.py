"""Given splits, patients, survival and several labels."""

import re
import shutil

from programs import (
    cells,
    has,
    mil,
    npy,
    read,
    refuses,
    rows,
    same,
    slides,
    table,
    text_of,
    trains,
    write,
)

QUICK = "--epochs 3 --hidden 4"


def two_splits():
    """columns.csv has two splits as columns. plain.csv has none, and the folders `ids` and
    `booleans` have them as CLAM writes them. Bags are named by numbers, and 12 is in no part of the
    second."""
    splits = {
        2: ["train"] * 6 + ["val"] * 2 + ["test"] * 4,
        10: ["Test"] * 2 + ["val"] * 2 + ["train"] * 7 + [""],
    }
    marked = [
        [row[0][1:], *row[1:]] for row in rows(lambda bag, _: [s[bag - 1] for s in splits.values()])
    ]
    write("plain.csv", [row[:4] for row in marked], "bag,label,x,y")
    write("columns.csv", marked, "bag,label,x,y,splits_2,splits_10")
    ids = ["0,1,7.0,9.0", "1,2,8.0,10.0", "2,3,,11.0", "3,4,,12.0", "4,5,,", "5,6,,"]
    write("ids/splits_2.csv", ids, ",train,val,test")
    lines = [
        "Fold ten",
        "Test;Val;Train",
        "1;3;5",
        "2;4;6",
        ";;7",
        ";;8",
        ";;9",
        "",
        ";;10",
        ";;11.svs",
    ]
    write("ids/splits_10.csv", text_of(lines).replace("\n", "\r\n"))
    write("ids/splits_2_descriptor.csv", ["0,3,1,2", "1,3,1,2"], ",train,val,test")
    for number, parts in splits.items():
        marks = [
            [bag, *(part.lower() == name for name in ("train", "val", "test"))]
            for bag, part in enumerate(parts, 1)
            if part
        ]
        write(f"booleans/splits_{number}_bool.csv", marks, ",train,val,test")


def test_splits_in_every_layout():
    two_splits()
    cv = f"cv {QUICK} --patience 1 --predictions"
    mil(f"{cv} wanted columns.csv --split-column splits_2 --split-column 6", out="^folds +2$")
    assert " ".join(f"{row[0]},{row[2]}" for row in cells(read("wanted"))) == (
        "bag,fold 1,splits_10 2,splits_10 9,splits_2 10,splits_2 11,splits_2 12,splits_2"
    )
    shutil.copy("booleans/splits_2_bool.csv", "ids")
    for folder in ("ids", "booleans"):
        mil(f"{cv} found plain.csv --splits {folder}", out="^best_epoch")
        assert same("found", "wanted")
    mil("inspect plain.csv --splits ids --json", out=r'"splits_10":\{"train":7,"val":2,"test":2\}')
    refuses("train plain.csv --splits ids --model model", "only cv can use more than one")
    trains("plain.csv", "--splits ids/splits_2.csv")
    mil("evaluate plain.csv --splits ids/splits_2.csv --model plain.csv.model", out="^bags +4$")
    refuses("cv plain.csv --splits ids --report ids/splits_2.csv", "already uses that file")
    refuses("cv plain.csv --splits ids --folds 3", "excludes", code=2)


def test_a_split_tells_folders_apart():
    write("data.csv", table().replace("b1,", "s.svs,").replace("b2,", "external/s.svs,"))
    write("split.csv", ["s,b3,external/s.h5"], "train,val,test")
    mil("inspect data.csv --splits split.csv --json", out=r'"split":\{"train":1,"val":1,"test":1\}')


def test_nothing_is_chosen_on_a_test_bag():
    two_splits()
    changed = re.sub(r"(?m)^(9|10),(.),0,1", r"\1,\2,50,50", read("plain.csv"))
    write("changed.csv", changed.replace("\n11,1", "\n11,0"))
    for file in ("plain.csv", "changed.csv"):
        said = trains(file, "--splits ids/splits_2.csv --patience 1 --tune")
        assert has("tune chose the recipe [a-z]*: pooling by", said.err)
    assert same("plain.csv.model", "changed.csv.model")


def test_splits_that_leak_or_do_not_fit():
    two_splits()
    write("leak.csv", ["1,3", "2,1"], "train,test")
    refuses("cv plain.csv --splits leak.csv", 'leak.csv:3: bag "1" is marked both train and test')
    write("stranger.csv", ["1,3", "2,99"], "train,test")
    refuses("cv plain.csv --splits stranger.csv", ':3: "99" is no bag')
    mil(
        f"cv plain.csv --splits stranger.csv --skip-unlabelled {QUICK}", err="1 ids of stranger.csv"
    )
    write("one-class.csv", ["1,2", "3,4"], "train,test")
    refuses("cv plain.csv --splits one-class.csv", 'class "0" has no bag marked train')
    refuses("cv plain.csv --splits plain.csv", "no row names columns as train")
    refuses(
        "cv plain.csv --splits ids --group-column label --label-column label",
        'group "1" is in split .* "val" here',
    )
    write("typo.csv", read("columns.csv").replace(",val,", ",tset,"))
    refuses("cv typo.csv --split-column 5 --ignore-column 6", ':14: .*"tset", but a split has')
    marks = read("booleans/splits_2_bool.csv")
    write("ids/splits_2_bool.csv", marks.replace("7,False,True,False", "7,True,False,False"))
    refuses("cv plain.csv --splits ids", "disagrees with the other file")


def test_survival():
    data = [
        [bag, 100.5 - 50 * label + n, "Dead" if n % 3 else "alive", x, y]
        for bag, label, x, y, n in rows(lambda bag, _: [bag])
    ]
    text = write("times.csv", data, "bag,days,dead,x,y")
    columns = "--time-column days --event-column dead"
    mil(
        f"cv times.csv {columns} --folds 2 --json --report page",
        out=r'"c_index":0\.[6-9].*"c_index_ci_low":',
    )
    assert "Kaplan-Meier" in read("page")
    trains("times.csv", columns)
    mil(
        "evaluate times.csv --model times.csv.model --predictions scored.csv --allow-training-bags",
        out="^c_index",
    )
    assert read("scored.csv").startswith("bag,time,event,risk,novelty\n")
    write("unlabelled.csv", [[row[0], *row[3:]] for row in data], "bag,x,y")
    mil("predict unlabelled.csv --model times.csv.model --json", out=r'^\[\{"bag":"b1","risk":')
    refuses("cv times.csv --time-column days", "requires --event-column", code=2)
    piped = f"cv /proc/self/fd/0 {columns}"
    refuses(piped, 'the event is "2"', stdin=text.replace("Dead", "2"))
    refuses(piped, "every time is censored", stdin=text.replace("Dead", "0"))
    refuses(piped, 'the time "-51.5" is not', stdin=text.replace(",51", ",-51"))
    mil(
        "inspect - --time-column 2 --event-column 3",
        out="^events +8$",
        stdin=text.replace("dead", "censorship"),
    )


def test_several_labels():
    data = rows(lambda bag, _: [bag + 0.25, "abc"[bag % 3]])
    write("labels.csv", data, "bag,sick,x,y,size,=kind")
    columns = "--label-column sick --label-column size --label-column =kind"
    mil(
        f"cv labels.csv {columns} --folds 2 --json --report page --instances scores.csv",
        out=r'"rmse":.*"tasks":\{"sick":\{"accuracy":.*"size":\{"rmse":',
    )
    header, *scores = read("scores.csv").splitlines()
    of_labels = "class_sick,score_sick,score_size,class_=kind,score_=kind"
    assert header == f"bag,repeat,fold,row,line,{of_labels},attention"
    assert len(scores) == 24
    trains("labels.csv", f"{columns} --ensemble 3")
    mil("evaluate labels.csv --model labels.csv.model --allow-training-bags", out="^  size$")
    fewer = text_of([row[:5] for row in data], "bag,sick,x,y,size")
    refuses(
        "evaluate - --model labels.csv.model", "learnt from 3 columns of labels, but 2", stdin=fewer
    )
    mil(
        "predict - --model labels.csv.model --json",
        out=r'^\[\{"bag":"b1","tasks":\{"sick":\{"prediction":"[01]","probabilities":\{[^}]*\}\},'
        r'"size":\{"prediction":[0-9.]*\},"=kind":',
        stdin=text_of([[row[0], *row[2:4]] for row in data], "bag,x,y"),
    )
    refuses("cv labels.csv --label-column sick --label-column 2", "given for two labels")
    write("bare.csv", data)
    trains("bare.csv", "--bag-column 1 --label-column 2 --label-column 5 --label-column 6")
    mil("evaluate bare.csv --model bare.csv.model --allow-training-bags", out="^  6$")


def test_a_patients_slides_become_one_bag():
    slides()
    write(
        "patients.csv",
        ["s2,0,p", "s1,1,p", "s3,1,q", "s4,0,r", "s6,0,r", "s5,1,t"],
        "slide,label,patient",
    )
    merged = "patients.csv --bags bags --merge-by patient"
    mil(
        f"train {merged} --model merged {QUICK} --sample-rows 3",
        err="1 bags have rows of both labels",
    )
    npy("joined/p.npy", [1, 1, 2, 1, 2, 1, 2, 0])
    npy("joined/r.npy", [4, 1, 2, 0, 6, 1, 2, 0])
    shutil.copy("bags/s3.npy", "joined/q.npy")
    shutil.copy("bags/s5.npy", "joined/t.npy")
    mil(
        f"train - --bags joined --model whole {QUICK} --sample-rows 3",
        out="^bags +4$",
        stdin="p,1\nq,1\nr,0\nt,1\n",
    )
    wanted = mil("predict joined --model whole").out
    found = mil(f"predict {merged} --model merged --instances scores.csv").out
    assert has("^p,s2,2,1,", read("scores.csv"))
    assert [line[:8] for line in found.split()] == [line[:8] for line in wanted.split()]
    write("apart.csv", ["s1,s2"], "train,test")
    refuses(f"cv {merged} --splits apart.csv", 'bag "p" is marked both')
    write("table.csv", rows(lambda bag, _: [bag % 4]), "bag,label,x,y,who")
    mil("inspect table.csv --merge-by who --json", out='"bags":4,"instances":24,"features":2')


def test_unlabelled_bags_can_be_skipped():
    write("gaps.csv", slides() + "gone,\ns7,NA\n")
    refuses("cv gaps.csv --bags bags", ":8: the label is missing.*--skip-unlabelled")
    said = trains("gaps.csv", "--bags bags --skip-unlabelled")
    assert '2 bags, such as "gone", lack a label' in said.err
    assert same("gaps.csv.model", "labels.csv.model")


def test_memory_changes_no_result():
    slides()
    train = "train labels.csv --bags bags --epochs 2 --hidden 4"
    for size in ("0", "0.04k", "1GB"):
        mil(f"{train} --model kept --memory {size}", out="^bags")
        assert same("kept", "labels.csv.model")
    refuses("cv labels.csv --bags bags --memory 8", "such as 500M", code=2)
    mil(f"{train} --model mixed --precision bf16", out="^bags")
    assert not same("mixed", "kept")
    refuses("predict bags --model kept --heatmaps maps", "heatmaps")
    refuses("cv labels.csv --bags bags --pool sum --sample-rows 5", "needs all of a bag", code=2)
