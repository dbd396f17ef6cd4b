#include "app/reading.h"
#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/data/rows.h"
#include "sheaf/mil/data/task.h"

namespace sheaf::mil::test {
namespace {

using sheaf::test::Holds;
using sheaf::test::kNaN;
using testing::UnorderedElementsAre;

constexpr const char* kArff =
    "% Two bags\n@RELATION two\n@attribute id {a,b}\n@attribute bag relational\n"
    "  @attribute x numeric\n  @ATTRIBUTE 'y z' REAL\n@end bag\n@attribute class{0,1}\n\n@data\n";

TEST_F(Reading, GivesTheSameBagsHoweverTheFileWasSaved) {
  for (const char* text : {
           "1,a,1.5,2\n0,b,3,4\n1,a,5,-6\n",
           "a,a_1,1.5,2,1.\nb,b_1,3,4,0.\na,a_2,5,-6,1.",
           "\uFEFF1,a,1.5,2\r\n0,b,3,4\r\n1,a,5,-6\r\n",
           "1,a,1.5,2\r0,b,3,4\r1,a,5,-6\r",
           "1;a;1,5;2\n0;b;3;4\n1;a;5;-6\n",
           "1 a 1.5 2\n0 b 3 4\n1 a 5 -6\n",
           "+1\ta\t1.5\t2\n0.0\tb\t3\t4\n+1\ta\t5\t-6e0\n",
           "1,a,\"1,5\",2\n0,b,3,4\n1,a,5,-6\n",
           "My bags, 2026\n\nLabel,Bag,x,y\n1,a,1.5,2\n,,,\n0,b,3,4\n \n1,a,5,-6\n\n",
           "Export;;;\nx;BAG ID;y;Class\n1,5;a;2;1\n3;b;4;0\n5;a;-6;1\n",
           ",label,bag,x,y\n0,1,a,1.5,2\n1,0,b,3,4\n2,1,a,5,-6\n",
           ",0,1,2,3\n0,1,a,1.5,2\n1,0,b,3,4\n2,1,a,5,-6\n",
           "label bag x y\n\"1\" 1 \"a\" 1.5 2\n\"2\" 0 \"b\" 3 4\n\"3\" 1 \"a\" 5 -6\n",
           "  1  \"a  a\"  1.5   2 \n  0  b \t3     4\r\n  1  \"a  a\"  5    -6\n",
           "label,bag,0,1\n1,a,1.5,2\n0,b,3,4\n1,a,5,-6\n",
           "\"1\",\"é, \"\"x\"\"\n\", 1.5 ,2,\n0,b,3,4,\n1,\"é, \"\"x\"\"\n\",5,-6,\n",
       }) {
    SCOPED_TRACE(text);
    const Cohort data = Read(text);
    EXPECT_THAT(data.table, Holds({1.5, 2, 3, 4, 5, -6}));
    ASSERT_EQ(data.size(), 2);
    EXPECT_THAT(data.bags[0].rows, UnorderedElementsAre(0, 2));
    EXPECT_EQ(data.bags[0].labels[0] + data.bags[1].labels[0], "10");
  }
  EXPECT_THAT(Said(), HasSubstr("line 1 is read as a title: \"My bags\""));
}

TEST(Numbers, AreReadAsStrtodReadsThem) {
  NumberReader reader(std::nullopt, ',');
  reader.Read("0.5", 1);
  sheaf::Generator generator(1);
  for (int i = 0; i < 20000; ++i) {
    std::string field = std::to_string(generator() >> generator() % 64);
    if (i % 3 != 0) field.insert(generator() % (field.size() + 1), ".");
    if (i % 2 == 0) field.insert(0, "-");
    const double wanted = std::strtod(field.c_str(), nullptr);
    ASSERT_EQ(reader.Read(field, 1), wanted) << field;
  }
  for (const char* word : {"", "-", ".", "-.", "1.2.3", "1-2", "--1"})
    EXPECT_FALSE(reader.Read(word, 1)) << word;
}

TEST(Numbers, MayHaveATrueMinusAndNoBreakSpaces) {
  NumberReader reader(std::nullopt, ';');
  EXPECT_EQ(reader.Read("7\u00a0259,25", 1), 7259.25);
  EXPECT_EQ(reader.Read("\u22121\u202f234\u202f567", 2), -1234567);
  EXPECT_EQ(reader.Read("\u22120,5", 3), -0.5);
  EXPECT_NO_THROW(reader.Finish("file"));
  for (const char* word : {"1 234", "12\u00a034", "1\u00a0234.5\u00a06", "\u2212", "\u2212-1",
                           "1\u22122", "10\u00b2", "5\u00a0mg"})
    EXPECT_FALSE(reader.Read(word, 4)) << word;

  NumberReader doubtful(std::nullopt, ';');
  doubtful.Read("\u22121,250", 1);
  EXPECT_ANY_THROW(doubtful.Finish("file"));
}

TEST_F(Reading, NamesTheLineTheCauseAndTheFlag) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "the file is empty"},
           {",,\n\n", "only blank rows"},
           {"label,bag,x\n", "no row of data"},
           {"1,a,1,2\n\n0,b,3\n1,c,1,2\n", ":3: there are 3 fields, but the other rows have 4"},
           {"1,a,1\n0,b,3,4\n1,c,1\n", ":2: there are 4 fields"},
           {"1,a,1,2\n0,b,3,red\n",
            ":2: column 4 holds \"red\", which is not a number; correct it, or pass "
            "--ignore-column 4 or --category-column 4"},
           {"1,a,red\n0,b,3\n", ":1: column 3 holds \"red\", which is not a number"},
           {"1,a,5 mg\n0,b,5 mg\n", "\"5 mg\", which is not a number"},
           {"1,a,p\n1,a,p\n0,b,q\n", "they are names and not categories"},
           {"1,a,1e39\n", "not a finite Float32"},
           {"1,a,-inf\n", "not a finite Float32"},
           {"1,a,1\n?,b,2\n", ":2: the label is missing"},
           {"1,,1\n", ":1: the bag is missing"},
           {"1,a,1\n2,a,3\n", ":2: bag \"a\" has the label \"2\" here, but \"1\" on line 1"},
           {"0,a,1\n1,a,3\n2,b,1\n", "more than two classes"},
           {"1;a;17\n0;b;2.132\n",
            ":2: \"2.132\" could be a fraction or thousands; name the decimal mark with --decimal"},
           {"1;a;1.5\n0;b;2,5\n", ":2: \"2,5\" has a comma, but \"1.5\" on line 1 has a point"},
           {"1,a,1\n0,\"b,3\n", ":2: a quote"},
           {std::string("1\0,\0", 4), "UTF-8"},
           {"1,caf\xE9,1\n", R"(:1: "caf\xe9" is not UTF-8)"},
           {"0,1,2,3\n1,7,1,2\n", "pass --header or --no-header"},
           {"who,what,x\na,1,2\n",
            ":1: it is not clear which column is the bag; give its name or number with "
            "--bag-column"},
           {"bag,label,class,x\na,1,1,2\n", "could both be the label; choose with --label-column"},
           {",bag,label,x\n0.5,a,1,2\n",
            "column 1 has no name; name it, or pass --ignore-column 1"},
           {"bag,label,x,x\na,1,2,3\n", "columns 3 and 4 are both named \"x\""},
           {"bag,label,x\na,1,1,2\na,1,0,3\n", ":1: there are 3 fields, but the rows below have 4"},
           {"slide,label\na,1\n", "give the bags' folder with --bags"},
       }) {
    EXPECT_THAT(Refusal(text), HasSubstr(cause)) << text;
  }
}

TEST_F(Reading, TakesColumnsByNameOrNumber) {
  options.columns = {"WHO", "4", "pose", "patient", ""};
  options.ignored = {"note"};
  const Cohort data = Read("note,who,x,what,pose,patient\nhi,a,7,yes,p1,P\nho,b,8,no,p2,Q\n");
  EXPECT_THAT(data.schema.features, ElementsAre("x"));
  EXPECT_THAT(data.names, ElementsAre("p1", "p2"));
  EXPECT_EQ(data.bags[1].name + data.bags[1].labels[0] + data.bags[1].group, "bnoQ");
  EXPECT_THAT(Refusal("note,who,x,what,pose,patient\n,a,7,yes,p1,P\n,a,8,yes,p2,Q\n"),
              HasSubstr("has the group \"Q\" here"));
  EXPECT_THAT(Refusal("1,a,2,3\n"), HasSubstr("--bag-column \"WHO\" is not among the 4 columns"));
}

TEST_F(Reading, TakesTheDecimalMarkFromTheFileOrTheFlag) {
  EXPECT_THAT(Read("1;a;17\n0;b;2,125\n0;b;0,5\n").table, Holds({17, 2.125, 0.5}));
  options.decimal = ',';
  EXPECT_THAT(Read("1;a;2.132\n0;b;1.000,5\n").table, Holds({2132, 1000.5}));
  EXPECT_THAT(Refusal("1;a;2\n0;b;1.5\n"), HasSubstr("\"1.5\", which is not a number"));
}

TEST_F(Reading, SaysWhatItAssumed) {
  const Cohort data = Read("0,a,1,?\n1,a,NaN,2\n0,b,,4\n1.0,c,5,n/a\n");
  EXPECT_THAT(data.table, Holds({1, kNaN, kNaN, 2, kNaN, 4, 5, kNaN}));
  EXPECT_EQ(data.bags[0].labels[0], "1");
  EXPECT_THAT(Said(), HasSubstr("1 bags have rows of both labels"));
  EXPECT_THAT(Said(), HasSubstr("4 values are missing"));
  EXPECT_THAT(Said(), HasSubstr("\"1\" and \"1.0\" are read as the same"));
}

TEST_F(Reading, MatchesAModelsFeaturesByNameAndNeedsNoLabels) {
  options.columns = {"who", "what"};
  const Schema trained = Read("who,what,x,y\na,1,1,2\n").schema;
  options = {};
  options.expected = trained;
  options.needs_labels = false;
  EXPECT_THAT(Read("Y,extra,who,x\n2,text,a,1\n").table, Holds({1, 2}));
  EXPECT_THAT(Said(), HasSubstr("not among the model's features: column 2 (\"extra\")"));
  EXPECT_THAT(Read("who,what,x,y\na,,1,2\n").table, Holds({1, 2}));
  EXPECT_THAT(Read(",0,1,2\n,1,3,4\n").table, Holds({1, 2, 3, 4}));
  EXPECT_THAT(Read("a,1,2\n").table, Holds({1, 2}));
  EXPECT_THAT(Said(), HasSubstr("matched by position"));
  EXPECT_THAT(Refusal("who,x,z\na,1,2\n"), HasSubstr("the model needs the feature \"y\""));
  EXPECT_THAT(Refusal("1,7,1,2,3,4\n"), HasSubstr("there are 4 features, but the model takes 2"));
}

TEST_F(Reading, TellsAMissingValueFromARunOfSpaces) {
  EXPECT_THAT(Read("1 a  2\n0 b 3 4\n0 b 5 \n").table, Holds({kNaN, 2, 3, 4, 5, kNaN}));
  EXPECT_THAT(Read("1  a  1  2\n0  b  3  4\n").table, Holds({1, 2, 3, 4}));
}

TEST_F(Reading, ReadsRelationalArff) {
  const std::string head = kArff;
  const Cohort data = Read(head + "'a b',\"1.5,2,\\n5,?\",1,{2}\r\nb, '3,4' ,0 % last\n");
  EXPECT_THAT(data.table, Holds({1.5, 2, 5, kNaN, 3, 4}));
  EXPECT_THAT(data.schema.features, ElementsAre("x", "y z"));
  EXPECT_EQ(data.bags[0].name + data.bags[0].labels[0], "a b1");
  EXPECT_THAT(Said(), HasSubstr("1 bags have a {weight}, which only counts their rows"));
  EXPECT_THAT(Refusal(head + "a,'1,2\\n3',1\n"),
              HasSubstr(":11: a row of bag \"a\" has 1 values, but there are 2"));
  EXPECT_THAT(Refusal(head + "a,'1,2,1\n"), HasSubstr("never closed"));
  EXPECT_EQ(Read(head + "a,?,1\nb,'1,2',0\n").bags[0].size, 0);
  EXPECT_THAT(Refusal(head + "a,'1,2',1\na,'1,2',1\n"), HasSubstr("is also on line 11"));
  EXPECT_THAT(Read(head + "{1 '{1 2} {1}\\0121 5\\n{}'}\n").table, Holds({0, 2, 1, 5, 0, 0}));
  for (const char* row : {"{2 1}", "{1 1,0 1}", "{0}", "{-1 1}", "{0.5 1}"})
    EXPECT_THAT(Refusal(head + "a,'" + row + "',1\n"), HasSubstr("is sparse")) << row;
  EXPECT_THAT(Refusal(head + "a,'{0 1',1\n"), HasSubstr("a brace"));
  EXPECT_THAT(Refusal(head), HasSubstr("no rows of data"));
  EXPECT_THAT(Refusal("@relation flat\n@attribute x numeric\n@data\n1\n"),
              HasSubstr("a relational attribute"));
}

TEST_F(Reading, MakesCategoriesOfWords) {
  const Cohort data = Read("bag,label,atom,x\na,1,O,5\na,1,C,6\nb,0,C,7\nb,0,,8\n");
  EXPECT_THAT(data.table, Holds({0, 1, 5, 1, 0, 6, 1, 0, 7, kNaN, kNaN, 8}));
  EXPECT_THAT(Said(), HasSubstr("(\"atom\") is read as 2 categories"));
  options.coded = {"x"};
  EXPECT_THAT(Read("bag,label,x\na,1,X\nb,0,2\n").table, Holds({0, 1, 1, 0}));
  std::string many = "bag,label,x\n";
  for (int row = 0; row < 101; ++row) many += Text(row % 2, ",1,w", row, '\n');
  EXPECT_THAT(Refusal(many),
              HasSubstr(":102: column 3 (\"x\") holds more than 100 different texts"));
  options = {};
  options.expected = data.schema;
  EXPECT_THAT(Read("x,bag,label,atom\n1,q,1,O\n2,q,1,Fe\n").table, Holds({0, 1, 1, kNaN, kNaN, 2}));
  EXPECT_THAT(Said(), HasSubstr("has not seen, such as \"Fe\""));
  EXPECT_THAT(Refusal("x,bag,label,atom\nlow,q,1,O\n"),
              HasSubstr("\"low\", which is not a number"));
}

TEST_F(Reading, ReadsALongTextInStretchesAsInOne) {
  // Each row takes two lines, so that some cuts would fall between quotes.
  constexpr int kRows = 30000;
  std::string table = "bag,label,x,note\r\n", arff = kArff;
  std::vector<float> wanted;
  for (int row = 0; row < kRows; ++row) {
    table += Text(row % 7, ",1,", row, ".5,\"", std::string(row % 61, ','), "\n\"\"\"\r\n");
    arff += Text(row, ",'", row, ".5,", std::string(row % 61, ' '), "1',0\n");
    wanted.push_back(static_cast<float>(row) + 0.5F);
  }
  const Cohort data = Read(table);
  EXPECT_EQ(data.table.ToVector<float>(), wanted);
  EXPECT_EQ(data.lines.back(), 2 * kRows);
  EXPECT_EQ(Slice(Read(arff).table, 0, 1, 1).ToVector<float>(), wanted);
  EXPECT_THAT(Refusal(table + "0,2,1,\n0,1,1,\"\n"),
              HasSubstr(":60002: bag \"0\" has the label \"2\""));
  EXPECT_THAT(Refusal(table + "0,1,\"1,5\",\n"), HasSubstr("has a comma, but \"0.5\" on line 2"));
  EXPECT_THAT(Refusal(arff + "0,'1,1',0\n"), HasSubstr(":30011: bag \"0\" is also on line 11"));
}

TEST_F(Reading, TellsTheTaskFromTheLabels) {
  TaskOptions asked;
  const auto classes = [&](const std::vector<std::string>& labels) {
    std::string text = "bag,label,x\n";
    for (const std::string& label : labels) text += Text(text.size(), ',', label, ",1\n");
    return ChooseTasks(Read(text), asked, notices)[0].classes;
  };
  EXPECT_THAT(classes({"10", "-1", "2."}), ElementsAre("-1", "2", "10"));
  EXPECT_THAT(classes({"007", "8"}), ElementsAre("007", "8"));
  EXPECT_THAT(RefusalOf([&] { classes({"007", "7"}); }), HasSubstr("differs only in spelling"));
  EXPECT_THAT(classes({"active", "inactive"}), ElementsAre("inactive", "active"));
  EXPECT_THAT(classes({"0.5", "2"}), ElementsAre());
  EXPECT_THAT(RefusalOf([&] {
                classes({"1", "1.0"});
              }),
              HasSubstr("every bag has the label \"1\""));
  EXPECT_THAT(RefusalOf([&] {
                classes({"1.5", "2.5", "<1"});
              }),
              HasSubstr(":4: the label \"<1\" is text among numbers"));
  EXPECT_THAT(RefusalOf([&] { classes({"Yes", "no", "yes"}); }), HasSubstr("--label-case"));
  options.fold_case = true;
  asked.positive = "no";
  EXPECT_THAT(classes({"Yes", "no", "yes"}), ElementsAre("yes", "no"));
}

TEST_F(Reading, GivesMusk1AlikeInItsThreeFormats) {
  if (PublicData("formats/musk1.arff").empty())
    GTEST_SKIP() << "set SHEAF_MIL_DATA to the public MIL sets";
  const auto contents = [&](const std::string& name) {
    const Cohort data = ReadCohort(PublicData(name), options, notices);
    std::vector<std::pair<std::string, std::vector<float>>> bags;
    for (const int64_t bag : data.CanonicalOrder()) {
      const Instances rows = RowsOf(data, bag);
      std::vector<float>& values = bags.emplace_back(data.bags[bag].labels[0], 0).second;
      for (int64_t r = 0; r < rows.size(); ++r)
        values.insert(values.end(), rows[r], rows[r] + rows.width());
    }
    return bags;
  };
  const auto uci = contents("clean1.data");
  EXPECT_EQ(uci.size(), 92U);
  EXPECT_TRUE(uci == contents("formats/musk1.csv"));
  EXPECT_TRUE(uci == contents("formats/musk1.arff"));
}

}  // namespace
}  // namespace sheaf::mil::test
