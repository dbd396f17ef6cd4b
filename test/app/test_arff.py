"""ARFF as Weka reads it."""

import pytest

from programs import arff, has, mil, refuses, same, trains, write


def reads_as_plain(line, flags=""):
    """The line says what the first of plain.arff does. Returns the notices."""
    write("plain.arff", arff("{0,1}", r'a,"1,2,8\n0,4,7",0', 'b,"5,6,7",1'))
    write("other.arff", arff("{0,1}", line, 'b,"5,6,7",1'))
    trains("plain.arff")
    notices = trains("other.arff", flags).err
    assert same("plain.arff.model", "other.arff.model")
    return notices


@pytest.mark.parametrize(
    "line",
    [
        r'a,"1,2,8\n0,4,7",0 {2}',
        'a\t"1 2\\t8\\r\\n\\n0 , 4,,7 % note" 0,,{ 2 } % note',
        r'a,"{0 1,1 2,2 8}\n{1 4}",0',
        r'{1 "{0 1 1 2 2 8},{1}\n0,4,7"} {2}',
        r"'\141','\'1\',2,8\0120,4,7','0'",
    ],
)
def test_white_space_sparse_rows_and_escapes(line):
    reads_as_plain(line)


@pytest.mark.parametrize("line", [r'a,"1,2,8,{0.5}\n0,4,7",0', r'a,"1,2,8\n0,4,7",0,{5}'])
def test_weights_are_refused(line):
    assert has(r"have a \{weight\}, which is not used", reads_as_plain(line, "--ignore-weights"))
    refuses("cv other.arff", "other than 1.*--ignore-weights")


def test_values_are_as_declared():
    write("a.arff", arff("{0,1}", 'a,"1,2,7",0', 'b,"1,3,7",2'))
    refuses("inspect a.arff", ':11: "2" is not among the values that attribute "class" declares')
    write("a.arff", arff("{0.5,1.5}", 'a,"1,2,7",0.5', 'b,"1,3,7",1.5'))
    mil("inspect a.arff", out="^task +classification")
    write("a.arff", arff("{EU,NA}", 'a,"1,2,7",EU', 'b,"1,3,7",NA'))
    mil("inspect a.arff", out="^  NA +1$")


def test_inner_and_outer_names_may_be_the_same():
    write(
        "a.arff", arff("{0,1}", 'a,"1,2,7",0', 'b,"1,3,7",1').replace("attribute x", "attribute id")
    )
    trains("a.arff")
    mil("evaluate a.arff --model a.arff.model --allow-training-bags", out="^features +3$")


def test_a_bag_without_rows():
    write("a.arff", arff("{0,1}", 'a,"1,2,7",0', 'b,"1,3,7",1', "c,?,1").replace("{a,b}", "string"))
    trains("a.arff")
    mil("predict a.arff --model a.arff.model", out="^c,,,,$")


def test_other_labels_are_not_features():
    classes = "{0,1}\n@attribute wren {0,1}\n@attribute jay {0,1}"
    write("a.arff", arff(classes, 'a,"1,2,7",0,1,0', 'b,"1,3,7",1,0,1'))
    assert has("^task +several$", mil("inspect a.arff", out="^features +3$").out)
    trains("a.arff")
    mil(
        "predict a.arff --model a.arff.model",
        out="^bag,prediction_class,.*,probability_jay_1,novelty$",
    )
    mil("inspect a.arff --label-column jay", err=r'"class"\) and 1 more may hold other labels')
    mil("inspect a.arff --feature-column wren", out="^features +4$")
    trains("a.arff", "--label-column wren")
    mil(
        "evaluate a.arff --model a.arff.model --allow-training-bags",
        err=r'the label is column 6 \("wren"\)',
    )


def test_nominal_features_are_categories():
    write(
        "a.arff",
        arff("{0,1}", r'a,"1,2,NA\n1,2,7",0', 'b,"1,3,EU",1').replace("{7,8}", "{EU,NA,7}"),
    )
    mil("inspect a.arff", out="^features +5$")
