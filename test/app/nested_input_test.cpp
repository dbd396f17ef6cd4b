// From JSON, linked tables and documents in memory to a cohort's trees.
#include <random>

#include "app/reading.h"
#include "sheaf/mil/data/origin.h"
#include "sheaf/mil/data/outline.h"
#include "sheaf/mil/data/tree.h"
#include "sheaf/mil/dataset.h"
#include "sheaf/mil/trees/dates.h"

namespace sheaf::mil::test {
namespace {

/// A row as `age=54 visits[{ward=a}]`, without what is missing or empty.
std::string ShowRow(const Cohort& data, const Tree& tree, int level, int64_t row) {
  const std::vector<TreeLevel>& levels = data.schema.tree.levels;
  std::vector<std::string> parts;
  for (int f = 0; f < std::ssize(levels[level].fields); ++f) {
    const TreeField& field = levels[level].fields[f];
    const auto& [numbers, codes] = tree[level].columns[f];
    if (field.has_words() && codes[row] >= 0)
      parts.push_back(Text(field.name, "='", WordsOf(data, level, f)[codes[row]], "'"));
    if (!field.has_words() && !std::isnan(numbers[row]))
      parts.push_back(Text(field.name, '=', numbers[row]));
  }
  for (int list = 1; list < std::ssize(levels); ++list) {
    if (levels[list].parent != level) continue;
    std::string items;
    for (int64_t item = tree[list].offsets[row]; item < tree[list].offsets[row + 1]; ++item)
      items += '{' + ShowRow(data, tree, list, item) + '}';
    if (!items.empty()) parts.push_back(Text(levels[list].name, '[', items, ']'));
  }
  return Joined(parts, " ");
}

std::vector<std::string> ShowTrees(const Cohort& data, int64_t most_rows = kAllRows) {
  const Tree tree = TreesOf(data, Count(data.size()), most_rows);
  std::vector<std::string> shown(data.size());
  for (int64_t bag = 0; bag < data.size(); ++bag) shown[bag] = ShowRow(data, tree, 0, bag);
  return shown;
}

class NestedInput : public Reading {
 protected:
  void Link(const std::string& name, const std::string& key, const std::string& text) {
    options.links.push_back(Text(folder.Write(name, text), ':', key));
  }
  std::vector<std::string> Trees(const std::string& text) { return ShowTrees(Read(text)); }
  /// Reads what follows as a model that was trained on `text` does.
  void Learn(const std::string& text) {
    options.expected = Read(text).schema;
    options.expected->tree = TreeSchemaFrom(TextOf(options.expected->tree));
    options.needs_labels = false;
  }
};

class NestedJson : public NestedInput {
  void SetUp() override {
    if (Refusal(R"({"label": 1, "x": 2})").find("without simdjson") != std::string::npos)
      GTEST_SKIP() << "there is no simdjson";
  }
};

TEST(NestedDates, AreDaysSince1970) {
  // As Python's datetime gives them.
  for (const auto& [text, days] :
       std::vector<std::pair<std::string, double>>{{"1970-01-01", 0},
                                                   {"2024-02-29", 19782},
                                                   {"1950/5/13", -7173},
                                                   {"29.02.2024", 19782},
                                                   {"29-Feb-2024", 19782},
                                                   {"29FEB2024", 19782},
                                                   {"February 29, 2024 12:00", 19782.5},
                                                   {"2/29/2024 6:00 PM", 19782.75},
                                                   {"2/29/2024 12:00 AM", 19782},
                                                   {"2024-02-29T12:00:00Z", 19782.5},
                                                   {"2024-02-29 12:00:00.000+06:00", 19782.25},
                                                   {"2024-02-29T12:00-0600", 19782.75}})
    EXPECT_EQ(ParseDate(text, false), days) << text;
  for (const char* text :
       {"2023-02-29", "2024-13-01", "2024-02-29x", "2024-02/29", "1.2.3.4.5", "2024-02-29 25:00",
        "2024-02-29T", "555-123-4567", "1 Marble 2024", "29/02/2024"})
    EXPECT_EQ(ParseDate(text, false), std::nullopt) << text;
  EXPECT_EQ(ParseDate("29/02/2024", true), 19782);
  EXPECT_EQ(DateOfDigits(20240229), 19782);
  EXPECT_EQ(ParseHours("47:30"), 47.5);
}

TEST_F(NestedJson, HasRecordsListsAndMissingFields) {
  const std::string first =
                        R"({"label": true, "a": {"b": 1, "c": "x"}, "l": [{"m": [{"v": 2}]}, {}]})",
                    second = R"({"l": [], "a": {"b": NaN, "c": null}, "label": false, "n": "3"})";
  const std::vector<std::string> wanted = {"a.b=1 a.c='x' l[{m[{v=2}]}{}]", "n=3"};
  EXPECT_EQ(Trees(first + "\r\n\r\n" + second), wanted);
  const Cohort data = Read("[\n" + first + ",\n" + second + "\n]\n");
  EXPECT_EQ(ShowTrees(data), wanted);
  EXPECT_THAT(data.bags[1].labels, ElementsAre("false"));
  EXPECT_EQ(data.bags[1].line, 3);
  EXPECT_EQ(data.bags[0].size, 4);
  EXPECT_EQ(data.schema.tree.PathOf(2, 0, {1, 7}), "l[1].m[7].v");
  EXPECT_THAT(OutlineOf(data),
              HasSubstr("└─ l: list of 0 to 2 rows\n   └─ m: list of 0 to 1 rows"));
}

TEST_F(NestedJson, KeepsEachTypeOfAMixedField) {
  EXPECT_THAT(
      Trees(R"({"label": 0, "v": 1.5, "tag": "a", "r": {"x": 1}, "zip": "007"}
                       {"label": 1, "v": "high", "tag": ["b", 2], "r": [{"x": 2}], "zip": 12}
                       {"label": 1, "v": "1970-01-03", "tag": ["Na", "NA"], "big": 1e300})"),
      ElementsAre("v=1.5 zip='007' r[{x=1}] tag[{='a'}]",
                  "v='high' zip='12' r[{x=2}] tag[{='b'}{=2}]", "big='1e+300' v=2 tag[{='Na'}{}]"));
}

TEST_F(NestedJson, TakesListsOfOneLengthForVectors) {
  Learn(R"({"label": 0, "rows": [[1, 2], [3, 4]]} {"label": 1, "rows": [[5, 6]]})");
  EXPECT_THAT(Trees(R"({"rows": [[7, 8], [9]]})"), ElementsAre("rows[{[0]=7 [1]=8}{[0]=9}]"));
}

TEST_F(NestedJson, TakesAModelsShape) {
  Learn(R"({"label": 0, "age": 1, "l": [{"t": 2, "w": "a"}]} {"label": 1, "age": 2, "l": []})");
  const Cohort data = Read(R"({"new": [1], "l": [{"w": 5, "t": 9, "z": 0}, {"t": 3}], "age": "old"}
                              {"l": {"w": " A "}} {})");
  EXPECT_EQ(data.schema.tree, options.expected->tree);
  EXPECT_THAT(ShowTrees(data), ElementsAre("l[{t=3}{t=9 w='5'}]", "l[{w='A'}]", ""));
  EXPECT_THAT(TreesOf(data, Count(1))[1].positions, ElementsAre(1, 0));
  EXPECT_THAT(Said(), HasSubstr(R"(not among the model's fields: "new[]", "l[].z")"));
  EXPECT_THAT(Said(), HasSubstr(R"(count as missing: "age")"));
  EXPECT_THAT(Trees(R"({"AGE": 3, "L": [{"T": 1}]})"), ElementsAre("age=3 l[{t=1}]"));
  EXPECT_THAT(Refusal(R"({"other": 1})"), HasSubstr("none of the model's fields"));
}

TEST_F(NestedJson, WithARowForEachInstanceIsATable) {
  const Cohort data = Read(R"([{"bag": "a", "label": 1, "x": 1}, {"bag": "a", "label": 1, "x": 2},
                               {"bag": "b", "label": 0, "x": 0.5}])");
  EXPECT_FALSE(data.has_trees());
  EXPECT_THAT(data.table.ToVector<float>(), ElementsAre(1, 2, 0.5));
}

TEST_F(NestedJson, NamesItsSamplesByASerialField) {
  std::string text;
  for (int i = 0; i < 9; ++i)
    text += Text(R"({"label": 0, "day": "2020-01-1)", i, R"(", "stay": "s)", i, "\"}");
  EXPECT_EQ(Read(text).bags[4].name, "s4");
}

TEST_F(NestedJson, MayWrapItsSamples) {
  const std::string text = R"({"version": 2, "data": [{"label": 0, "x": 0.5}, {"label": 1}]})";
  EXPECT_THAT(Trees(text), ElementsAre("x=0.5", ""));
  EXPECT_THAT(Refusal(R"({"a": {"label": 0}, "b": {"label": 1}})"), HasSubstr("only one sample"));
  Learn(text);
  EXPECT_THAT(Trees(R"({"data": [{"x": 3}]})"), ElementsAre("x=3"));
  EXPECT_THAT(Trees(R"({"x": 1, "data": [{"x": 3}]})"), ElementsAre("x=1"));
}

TEST_F(NestedJson, IsRefusedWithItsLine) {
  const std::string good = R"({"label": 1, "x": 2})"
                           "\n";
  std::string wide = R"({"label": 0, "counts": {"a": 0)", sparse = "{\"l\": [";
  for (int i = 0; i < 10'001; ++i) wide += Text(",\"w", i, "\":1");
  for (int i = 0; i < 20'000; ++i) sparse += Text("{\"f", i % 9000, "\":1},");
  wide += "}}";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"x": 1,})", "not valid JSON"},
           {R"({"x": [1})", "not valid JSON"},
           {"{\"x\": \"\xff\"}", "UTF-8"},
           {R"({"x": {"y": 1})", "never closed"},
           {"{\"x\": \"a\n{}", "never closed"},
           {"[{}", "ends early"},
           {"[1]", "an object"},
           {"{\"x\":" + std::string(40, '[') + std::string(40, ']') + "}", "32 deep"},
           {"{\"x\":" + std::string(99999, '[') + std::string(99999, ']') + "}", "32 deep"},
           {sparse + "{}]}", "too much memory"},
           {wide, "--ignore-column counts"}})
    EXPECT_THAT(Refusal(good + text), testing::AllOf(HasSubstr(":2: "), HasSubstr(cause)));
  options.ignored = {"counts"};
  EXPECT_THAT(Trees(good + wide), ElementsAre("x=2", ""));
}

TEST_F(NestedInput, LinksRecordsAndLists) {
  Link("items.csv", "order", "order;product\n1;p\n2;q\n1.0;q\n9;p\n");
  Link("goods.csv.gz", "code=product", "Prices\ncode,price\np,5\nq,7\n");
  Link("labels.csv", "order", "order,label\n3,no\n2,yes\n1,no\n");
  const Cohort data = Read("order,x\n1,0.5\n2,\n3,1\n");
  EXPECT_THAT(ShowTrees(data), ElementsAre("x=0.5 items[{goods.price=5}{goods.price=7}]",
                                           "items[{goods.price=7}]", "x=1"));
  EXPECT_THAT(data.bags[1].labels, ElementsAre("yes"));
  EXPECT_EQ(data.bags[2].name, "3");
  EXPECT_THAT(Refusal("other,x\n1,2\n"), HasSubstr("no earlier table has the key \"order\""));
  EXPECT_THAT(Refusal("order,x\n7,2\n"), HasSubstr("no value of \"order\""));
}

TEST_F(NestedInput, RefusesAmountsThatAreNotPlain) {
  const std::string samples = "k,label\n1,0\n2,1\n";
  Link("l.csv", "k", "k,v\n1,\"1,250.5\"\n1,3.5\n2,#REF!\n");
  EXPECT_THAT(Refusal(samples), HasSubstr("--decimal"));
  options.decimal = '.';
  EXPECT_THAT(Trees(samples), ElementsAre("l[{v=1250.5}{v=3.5}]", "l[{}]"));
  std::string doses = "k,v,host\n";
  for (int i = 0; i < 30; ++i) doses += Text("1,", i % 15, " mg,10.0.0.", i % 15, '\n');
  folder.Write("l.csv", doses);
  EXPECT_THAT(Refusal(samples), HasSubstr("--category-column 'l[].v'"));
  options.coded = {"l[].v"};
  EXPECT_THAT(Trees(samples)[0], HasSubstr("{host='10.0.0.1' v='1 mg'}"));
}

TEST_F(NestedInput, TakesNoTypesetNumberForAWord) {
  const std::string samples = "k,label\n1,0\n2,1\n";
  Link("l.csv", "k", "k;v\n1;1\u00a0250,5\n1;3,5\n2;\u22124\n");
  EXPECT_THAT(Trees(samples), ElementsAre("l[{v=1250.5}{v=3.5}]", "l[{v=-4}]"));
  folder.Write("l.csv", "k,v\n1,\uff17\uff0e\uff15\n1,3.5\n2,4\n");
  EXPECT_THAT(Refusal(samples), HasSubstr("write plain numbers"));
}

TEST_F(NestedInput, TellsLongKeysApart) {
  Link("l.csv", "k", "k,v\n9007199254740993,1\n9007199254740992,2\n9007199254740992,3\n");
  EXPECT_THAT(Trees("k,label\n9007199254740992,0\n9007199254740993,1\n"),
              ElementsAre("l[{v=2}{v=3}]", "l[{v=1}]"));
}

TEST_F(NestedInput, AModelKeepsItsLinks) {
  Link("events.csv", "k", "k,v\n1,1\n1,2\n2,3\n");
  Learn("k,label\n1,0\n2,1\n");
  options.links.clear();
  EXPECT_THAT(Refusal("k\n5\n"), HasSubstr("--link events.csv:k"));
  Link("today.csv", "k", "v,k\n8,5\n");
  EXPECT_THAT(Trees("k\n5\n"), ElementsAre("events[{v=8}]"));
  folder.Write("today.csv", "v,k\n");
  EXPECT_THAT(Trees("k\n5\n"), ElementsAre(""));
}

TEST_F(NestedInput, HidesWhatComesLater) {
  Link("orders.csv", "who",
       "who,placed,shipped,v\n"
       "a,2020-01-09,2020-01-20,2\na,2020-01-01,2020-01-02,1\na,2020-01-10,,3\nb,,,4\n");
  Link("cards.csv", "who", "who,issued,gold\na,2020-01-15,1\nb,2020-01-01,0\n");
  Link("people.csv", "who", "who,dob,died\na,2020-01-01,2020-01-25\nb,2020-01-02,\n");
  const std::string samples =
      "who,date,due,label\na,2020-01-10,2020-01-12,0\na,2020-01-21,,1\nb,2020-01-03,,1\n";
  EXPECT_THAT(Refusal(samples), HasSubstr("--as-of date hides them"));
  options.as_of = {"date"};
  EXPECT_THAT(Refusal(samples), HasSubstr("name one with a second --as-of"));
  options.as_of = {"date", "placed"};
  const Cohort data = Read(samples);
  EXPECT_THAT(
      ShowTrees(data),
      ElementsAre("due=-2 people.dob=9 orders[{placed=9 shipped=8 v=1}{placed=1 v=2}]",
                  "cards.gold=1 cards.issued=6 people.dob=20 orders[{placed=20 shipped=19 v=1}"
                  "{placed=12 shipped=1 v=2}{placed=11 v=3}]",
                  "cards.gold=0 cards.issued=2 people.dob=1"));
  EXPECT_THAT(ShowTrees(data, 1)[1], HasSubstr("orders[{placed=11 v=3}]"));
  EXPECT_THAT(Said(), HasSubstr("1 rows lack a date"));
  options.as_of = {"none"};
  EXPECT_EQ(Read(samples).bags[0].size, 4);
}

TEST_F(NestedInput, RefusesDatesThatItCannotRead) {
  options.as_of = {"date"};
  const std::string samples = "k,date,label\n1,2020-03-01,0\n2,2020-03-01,1\n";
  Link("l.csv", "k", "k,visit_date\n1,3 Feb 20\n1,4 Feb 20\n");
  EXPECT_THAT(Refusal(samples), HasSubstr("should date its rows"));
  folder.Write("l.csv", "k,visit_date\n1,03/02/2020\n1,04/02/2020\n");
  EXPECT_THAT(Refusal(samples), HasSubstr("the day or the month"));
  folder.Write("l.csv", "k,visit_date\n1,03/02/2020\n1,28/02/2020\n");
  EXPECT_THAT(Trees(samples), ElementsAre("l[{visit_date=27}{visit_date=2}]", ""));
  EXPECT_THAT(Refusal(samples + "3,,1\n"), HasSubstr("is missing"));
}

/// Rows that are dated through a record, and a dated list within them, against plain loops.
TEST_F(NestedInput, SharedHistoriesAreCutForEachSample) {
  std::mt19937 random(5);
  struct Row {
    unsigned key, day, value;
  };
  std::vector<Row> samples, results, laps;
  std::vector<unsigned> days;
  std::string of_samples = "driver,day,label\n", of_results = "driver,race,v\n",
              of_races = "race,day\n", of_laps = "race,day,w\n";
  for (unsigned race = 0; race < 15; ++race)
    of_races += Text(race, ',', days.emplace_back(random() % 30), '\n');
  const auto draw = [&](std::vector<Row>& rows, std::string& text, unsigned a, unsigned b) {
    const auto next = [&](unsigned limit) { return static_cast<unsigned>(random() % limit); };
    const Row& row = rows.emplace_back(Row{next(a), next(b), next(2)});
    text += Text(row.key, ',', row.day, ',', row.value, '\n');
  };
  for (int i = 0; i < 60; ++i) {
    draw(samples, of_samples, 6, 32);
    draw(results, of_results, 5, 15);
    draw(laps, of_laps, 15, 40);
  }
  Link("results.csv", "driver", of_results);
  Link("races.csv", "race", of_races);
  Link("laps.csv", "race", of_laps);
  options.as_of = {"day"};
  const Cohort data = Read(of_samples);
  std::ranges::stable_sort(results, {}, [&](const Row& row) { return days[row.day]; });
  std::ranges::stable_sort(laps, {}, &Row::day);
  const std::vector<std::string> trees = ShowTrees(data);
  for (size_t s = 0; s < samples.size(); ++s) {
    const unsigned now = samples[s].day;
    std::string wanted;
    for (const auto& [driver, race, value] : results) {
      if (driver != samples[s].key || days[race] >= now) continue;
      std::string inner;
      for (const Row& lap : laps) {
        if (lap.key == race && lap.day < now)
          inner += Text("{day=", now - lap.day, " w=", lap.value, '}');
      }
      wanted += Text("{races.day=", now - days[race], " v=", value,
                     inner.empty() ? "" : " laps[" + inner + ']', '}');
    }
    EXPECT_EQ(trees[s], wanted.empty() ? "" : "results[" + wanted + ']');
    EXPECT_EQ(RowsInTree(data, s), 1 + std::ranges::count(wanted, '{'));
  }
}

TEST_F(NestedInput, RefusesLinksThatMultiplyRows) {
  for (int depth = 0; depth < 6; ++depth) {
    std::string text = Text('k', depth, ",k", depth + 1, '\n');
    for (int row = 0; row < 100; ++row) text += "1,1\n";
    Link(Text("t", depth, ".csv"), Text('k', depth), text);
  }
  EXPECT_THAT(Refusal("k0,label\n1,0\n1,1\n"), HasSubstr("more than 2^26 rows"));
}

TEST_F(NestedJson, GivesTheTreesOfLinkedTablesAndOfDocuments) {
  Documents documents;
  const Slot first = documents.Add(), second = documents.Add();
  second["visits"].Add()["ward"] = "b";
  first["visits"].Add()["ward"] = "a";
  second["visits"].Add()["cost"] = 2.5;
  first["home"]["floor"] = 3;
  const Cohort held = Dataset(documents, {Label::Classes({"0", "1"})}).origin().Read({}, notices);
  const Cohort json = Read(R"({"label": 0, "home": {"floor": 3}, "visits": [{"ward": "a"}]}
                              {"label": 1, "visits": [{"ward": "b"}, {"cost": 2.5}]})");
  Link("visits.csv", "id", "id,ward,cost\ny,b,\nx,a,\ny,,2.5\n");
  Link("home.csv", "id", "id,floor\nx,3\n");
  const Cohort linked = Read("id,label\nx,0\ny,1\n");
  for (const Cohort* data : {&held, &json, &linked}) {
    EXPECT_THAT(ShowTrees(*data),
                ElementsAre("home.floor=3 visits[{ward='a'}]", "visits[{ward='b'}{cost=2.5}]"));
    EXPECT_EQ(data->schema.tree.levels, json.schema.tree.levels);
    EXPECT_EQ(data->bags[1].contents.digest, json.bags[1].contents.digest);
  }
}

TEST_F(NestedJson, AListThatNeverHasTwoRowsIsARecordAsItsTableIs) {
  std::string documents, samples = "id,label\n", table = "id,dose\n";
  for (int i = 0; i < 30; ++i) {
    documents += Text(R"({"label": )", i % 2, R"(, "cure": [)",
                      i % 5 == 0 ? "" : Text(R"({"dose": )", i % 3, '}'), "]}\n");
    samples += Text(i, ',', i % 2, '\n');
    if (i % 5 != 0) table += Text(i, ',', i % 3, '\n');
  }
  const std::vector<std::string> trees = Trees(documents);
  EXPECT_EQ(trees[1], "cure.dose=1");
  Link("cure.csv", "id", table);
  EXPECT_EQ(Trees(samples), trees);
  Learn(samples);
  options.links.clear();
  EXPECT_EQ(Trees(documents), trees);
  const std::string longer = R"({"cure": [{"dose": 1}, {"dose": 2}]})";
  EXPECT_THAT(Refusal(longer), HasSubstr("takes one row of \"cure\""));
  options.allows_unseen = true;
  EXPECT_THAT(Trees(longer), ElementsAre("cure.dose=2"));
}

TEST(NestedSchema, IsCheckedWhenItIsRead) {
  TreeSchema schema = {{{}, {"l", 0, {{"t", FieldKind::Number}}, 0}}};
  EXPECT_EQ(TreeSchemaFrom(TextOf(schema)), schema);
  schema.levels[1].parent = 1;
  EXPECT_THROW(TreeSchemaFrom(TextOf(schema)), std::invalid_argument);
  EXPECT_THROW(TreeSchemaFrom("{}"), std::invalid_argument);
}

}  // namespace
}  // namespace sheaf::mil::test
