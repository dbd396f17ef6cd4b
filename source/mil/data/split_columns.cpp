#include "sheaf/mil/data/split_columns.h"

#include <algorithm>
#include <map>

#include "sheaf/mil/data/names.h"
#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/data/split.h"

namespace sheaf::mil {
namespace {

constexpr size_t kMostFolds = 50;

/// The part that a column such as `is_test` marks with a yes.
std::optional<Part> PartMarkedBy(const Fact& fact, const std::string& name) {
  const std::string plain = PlainName(name);
  const std::optional<Part> part = PartNamed(plain.starts_with("is") ? plain.substr(2) : plain);
  if (!part || fact.Sets().size() != 2) return std::nullopt;
  for (int64_t bag = 0; bag < std::ssize(fact.values); ++bag) {
    if (fact.Has(bag) && !ParseYesOrNo(fact.TextOf(bag))) return std::nullopt;
  }
  return part;
}

/// The columns of each kind.
struct Candidates {
  Candidates(const Columns& columns, const std::vector<Fact>& facts) {
    for (const Fact& fact : facts) {
      if (!columns.wanted.contains(fact.column)) Sort(fact, TitleOf(columns, fact.column));
    }
    // By themselves, a column `test` holds a test's result, and `is_valid` a check's.
    if (!marks.contains(Part::Training))
      std::erase_if(marks, [&](const auto& mark) {
        return !std::set<std::string>{"isholdout", "istest", "isval"}.contains(
            PlainName(columns.names[mark.second->column]));
      });
  }

  void Sort(const Fact& fact, const std::string& title) {
    const Name name(title);
    std::set<Part> parts;
    for (const std::string& word : fact.words) parts.insert(PartNamed(word).value_or(Part::Unused));
    const bool has_others = parts.erase(Part::Unused) != 0;
    const bool is_named = name.IsSplit() || name.IsFold();
    if (!parts.empty() && (is_named || (parts.contains(Part::Training) && parts.size() > 1))) {
      (has_others ? unclear : parts.size() > 1 || fact.varies ? splits : uniform).push_back(&fact);
    } else if (const std::optional<Part> part = PartMarkedBy(fact, title)) {
      marks.emplace(*part, &fact);
    } else if (is_named && fact.IsWhole()) {
      const size_t count = fact.Sets().size();
      const bool is_numbered = std::ranges::all_of(fact.words, [](const std::string& word) {
        return Name(word).IsFold() || ParseNumber(word) || word.size() == 1;
      });
      if (count < 2 || count > kMostFolds || (name.IsFold() && !is_numbered)) return;
      (name.IsFold() ? folds : unclear).push_back(&fact);
    }
  }

  std::vector<const Fact*> All() const {
    std::vector<const Fact*> all;
    for (const auto* kind : {&splits, &uniform, &folds, &unclear})
      all.insert(all.end(), kind->begin(), kind->end());
    for (const auto& mark : marks) all.push_back(mark.second);
    return all;
  }

  std::vector<const Fact*> splits, uniform, folds, unclear;
  std::map<Part, const Fact*> marks;
};

[[noreturn]] void RefuseColumn(const Cohort& data, const Fact& fact, const std::string& cause) {
  Place{data.path}.Refuse(ColumnName(data.schema.columns, fact.column),
                          " looks like a split or folds, but ", cause,
                          ", or to use every bag pass ", Setting{"no_splits"});
}

void TakeMarks(Cohort& data, const std::map<Part, const Fact*>& marks) {
  const Part rest = !marks.contains(Part::Training) ? Part::Training
                    : !marks.contains(Part::Test)   ? Part::Test
                                                    : Part::Unused;
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    Part& part = data.bags[bag].parts.emplace_back(rest);
    // Of two marks, the later part holds: no test bag is trained on.
    for (const auto& [marked, fact] : marks) {
      if (ParseYesOrNo(fact->TextOf(bag)) == true) part = marked;
    }
  }
  data.splits.push_back(TitleOf(data.schema.columns, marks.begin()->second->column));
}

void TakeFolds(Cohort& data, const std::vector<const Fact*>& folds) {
  const Fact& fact = *folds[0];
  if (folds.size() > 1)
    RefuseColumn(data, fact, Text("so do others; choose one with ", Setting{"fold_column"}));
  for (int64_t bag = 0; bag < data.size(); ++bag) {
    Bag& described = data.bags[bag];
    described.fold = fact.TextOf(bag);
    if (described.fold.empty() && (described.size != 0 || !data.is_table()))
      RefuseColumn(data, fact, Text("bag ", Quoted(described.name), " has none; fill it in"));
  }
  data.schema.columns.roles[kFold] = fact.column;
}

std::string NamesOf(const Columns& columns, const std::vector<const Fact*>& facts) {
  return Text(ColumnName(columns, facts[0]->column),
              facts.size() > 1 ? Text(" and ", facts.size() - 1, " more") : "");
}

/// Returns the columns that were taken.
std::vector<const Fact*> Take(Cohort& data, Candidates found, bool takes_folds) {
  Columns& columns = data.schema.columns;
  const auto is_ignored = [&](const Fact* fact) { return columns.ignored.contains(fact->column); };
  for (auto* kind : {&found.splits, &found.folds, &found.unclear}) std::erase_if(*kind, is_ignored);
  std::erase_if(found.marks, [&](const auto& mark) { return is_ignored(mark.second); });
  std::vector<const Fact*> taken = found.splits;
  for (const Fact* fact : found.splits) {
    for (int64_t bag = 0; bag < data.size(); ++bag)
      data.bags[bag].parts.push_back(PartNamed(fact->TextOf(bag)).value_or(Part::Unused));
    data.splits.push_back(TitleOf(columns, fact->column));
  }
  if (taken.empty() && !found.marks.empty()) {
    TakeMarks(data, found.marks);
    for (const auto& mark : found.marks) taken.push_back(mark.second);
  }
  for (const Fact* fact : taken) columns.splits.push_back(fact->column);
  if (taken.empty() && !found.unclear.empty())
    RefuseColumn(data, *found.unclear[0],
                 Text("it holds more than train, val and test; write those, or for folds pass ",
                      Setting{"fold_column", Text(found.unclear[0]->column + 1)}));
  if (taken.empty() && !found.folds.empty() && takes_folds) {
    TakeFolds(data, found.folds);
    taken = found.folds;
  }
  for (const Fact* fact : taken) {
    if (fact->varies) RefuseColumn(data, *fact, "it differs within a bag; correct that");
  }
  return taken;
}

}  // namespace

std::set<int> FindSplits(Cohort& data, const std::vector<Fact>& facts,
                         const FeatureOptions& options, Notices& notices) {
  const Columns& columns = data.schema.columns;
  const Candidates found(columns, facts);
  if (options.finds_splits && data.splits.empty() && !columns.has(kFold)) {
    const std::vector<const Fact*> taken = Take(data, found, options.takes_folds);
    data.splits_are_found = !taken.empty();
    if (!taken.empty())
      notices.Add("splits", columns.has(kFold) ? "the folds are" : "the bags' parts are",
                  " taken from ", NamesOf(columns, taken), "; ", Setting{"no_splits"},
                  " uses all bags alike");
  }
  std::set<int> all;
  for (const Fact* fact : found.All()) all.insert(fact->column);
  return all;
}

}  // namespace sheaf::mil
