#include "sheaf/mil/read/collector.h"

#include <algorithm>
#include <utility>

#include "sheaf/mil/base/threads.h"
#include "sheaf/mil/data/groups.h"
#include "sheaf/mil/data/names.h"
#include "sheaf/mil/data/screening.h"
#include "sheaf/mil/data/split.h"
#include "sheaf/mil/read/columns.h"

namespace sheaf::mil {
namespace {

/// Whether two labels are the yes and the no of one question.
bool AreYesAndNo(const std::string& yes, const std::string& no) {
  return yes == "1" ? no == "0" || no == "-1"
                    : ParseBoolean(yes) == true && ParseBoolean(no) == false;
}

bool IsUnlabelled(const Bag& bag) { return std::ranges::count(bag.labels, "") != 0; }

void DropUnlabelled(Cohort& data, Notices& notices) {
  const auto first = std::ranges::find_if(data.bags, IsUnlabelled);
  if (first == data.bags.end()) return;
  const std::string example = Quoted(first->name);
  notices.Add("unlabelled", std::erase_if(data.bags, IsUnlabelled), " bags, such as ", example,
              ", lack a label and are not used");
  if (data.bags.empty())
    Place{data.path}.Refuse("no bag has a label; check ", Setting{"label_column"});
}

Cohort Opened(const std::string& path, const Columns& columns) {
  Cohort data;
  data.path = path;
  data.schema.columns = columns;
  if (columns.has_places()) data.coordinates = 2;
  for (const int column : columns.splits) data.splits.push_back(TitleOf(columns, column));
  return data;
}

}  // namespace

Collector::Collector(const std::string& path, const Columns& columns, const ReadOptions& options,
                     char separator, std::vector<bool> is_nominal)
    : options_(options),
      is_nominal_(std::move(is_nominal)),
      numbers_(options.decimal, separator),
      data_(Opened(path, columns)),
      features_(data_, options, is_nominal_) {
  row_.fields.resize(columns.count);
  for (const int column : columns.labels()) {
    if (options.needs_labels) labels_.push_back({column});
  }
  for (const std::string& name : options.expected_classes) of_labels_.Settle(name);
  for (const int column : columns.spare) spares_.push_back({column});
}

bool Collector::IsAbsent(int column, bool is_label) const {
  const std::string_view field = row_.fields[column];
  if (!is_nominal_.empty() && is_nominal_[column]) return field.empty() || field == "?";
  if (!is_label) return IsMissingName(field);
  const bool may_be_class =
      options_.keeps_spellings || std::ranges::count(options_.expected_classes, field) != 0;
  return IsMissingLabel(field) || (!may_be_class && IsMissingMark(field));
}

std::string_view Collector::Field(Role role) const {
  if (!columns().has(role)) return {};
  const int column = columns().roles[role];
  if (!IsAbsent(column, false)) return row_.fields[column];
  if (role == kInstance) return {};
  Place{data_.path, row_.line}.Refuse(
      "the ", kRoleNames[role], " is missing: ", ColumnName(columns(), column), " holds ",
      Quoted(row_.fields[column]), "; fill it in, or choose another column with ",
      options_.SettingOf(role));
}

/// Refuses a column of ones and zeros whose name says the opposite of how it would be read.
void Collector::CheckMeaningOfEvents(const Place& place) const {
  const int column = columns().more_labels[0];
  const bool marks_censoring = columns().marks_censoring;
  const std::string title = TitleOf(columns(), column);
  if (options_.is_sure_of_events || Name(title).MeaningOfOne() != marks_censoring) return;
  if (const Columns* trained = options_.expected ? &options_.expected->columns : nullptr;
      trained != nullptr && trained->marks_censoring == marks_censoring &&
      Lower(TitleOf(*trained, trained->more_labels[0])) == Lower(title))
    return;
  place.Refuse("the name of ", ColumnName(columns(), column), " says that 1 is ",
               marks_censoring ? "an event" : "a censored time", "; give it with ",
               Setting{marks_censoring ? "event_column" : "censored_column"},
               ", or if the name misleads pass ",
               Setting{"event_value", marks_censoring ? "0" : "1"});
}

const std::string& Collector::LabelOfRow(size_t label) {
  auto& [column, of_spelling, mixed] = labels_[label];
  const std::string_view field = row_.fields[column];
  if (const auto known = of_spelling.find(field); known != of_spelling.end()) return known->second;
  const Place place{data_.path, row_.line};
  std::string name = NameFrom(field, place);
  if (!options_.keeps_spellings) name = of_labels_.Settle(name);
  if (IsAbsent(column, true)) {
    if (!options_.skips_unlabelled)
      place.Refuse(
          "the label is missing: ", ColumnName(columns(), column), " holds ", Quoted(field),
          "; fill it in, or choose another column with ", options_.SettingOfLabel(label),
          ", or pass ", Setting{"skip_unlabelled"},
          IsMissingLabel(field) ? "" : Text("; ", Setting{"keep_spellings"}, " makes it a class"));
    name.clear();
  } else if (const auto value = IsCode(field) ? std::nullopt : numbers_.Read(field, row_.line)) {
    name = Spell(*value);
  }
  if (const auto is_yes = options_.is_survival && label == 1 ? ParseYesOrNo(name) : std::nullopt) {
    CheckMeaningOfEvents(place);
    if (columns().marks_censoring) name = *is_yes ? "0" : "1";
  }
  return of_spelling[std::string(field)] = options_.fold_case ? Lower(name) : name;
}

Part Collector::PartOfRow(int column) const {
  const std::optional<Part> part = PartNamed(row_.fields[column]);
  if (part || IsMissingName(row_.fields[column])) return part.value_or(Part::Unused);
  Place{data_.path, row_.line}.Refuse(
      ColumnName(columns(), column), " holds ", Quoted(row_.fields[column]),
      ", but a split has train, val, test or nothing; numbered folds go with ",
      Setting{"fold_column"});
}

/// Gives a new bag what its row says of it, and holds a later row to that.
void Collector::Describe(int64_t key, bool is_new) {
  const Place place{data_.path, row_.line};
  Bag& bag = data_.bags[key];
  const auto agree = [&](std::string_view what, const Setting& setting, std::string_view before,
                         std::string_view now) {
    if (before == now) return;
    place.Refuse("bag ", Quoted(bag.name), " has the ", what, ' ', Quoted(now), " here, but ",
                 Quoted(before), " on line ", bag.line, "; check ",
                 options_.SettingOf(columns().has(kMerge) ? kMerge : kBag), " and ", setting,
                 what == "label" && Lower(before) == Lower(now)
                     ? Text(", or pass ", Setting{"label_case", "ignore"})
                     : "");
  };
  const bool may_mix =
      !options_.is_survival && (!columns().features.empty() || columns().has(kMerge));
  for (size_t i = 0; i < labels_.size(); ++i) {
    const std::string& label = LabelOfRow(i);
    if (is_new) bag.labels.push_back(label);
    std::string& before = bag.labels[i];
    if (label != before && may_mix && (AreYesAndNo(label, before) || AreYesAndNo(before, label))) {
      if (AreYesAndNo(label, before)) before = label;
      labels_[i].mixed.insert(key);
    } else {
      agree("label", options_.SettingOfLabel(i), before, label);
    }
  }
  if (IsUnlabelled(bag)) return;
  for (const auto& [role, name] : {std::pair(kGroup, &bag.group), {kFold, &bag.fold}}) {
    if (is_new) *name = NameFrom(Field(role), place);
    if (*name != Field(role) &&
        (options_.keeps_spellings || LooseKey(*name) != LooseKey(Field(role))))
      agree(kRoleNames[role], options_.SettingOf(role), *name, Field(role));
  }
  for (size_t i = 0; i < columns().splits.size(); ++i) {
    const Part part = PartOfRow(columns().splits[i]);
    if (is_new) bag.parts.push_back(part);
    agree("part", {"split_column"}, NameOf(bag.parts[i]), NameOf(part));
  }
}

void Collector::DescribeSpares(int64_t key) {
  for (auto& [column, texts, varies] : spares_) {
    texts.resize(data_.size());
    const std::string_view field = row_.fields[column];
    std::string& first = texts[key];
    if (first == field || IsMissingName(field)) continue;
    if (first.empty()) first = field;
    varies = varies || (first != field && LooseKey(first) != LooseKey(field));
  }
}

void Collector::DescribeStratum(Bag& bag, std::string_view field) const {
  if (bag.stratum == field || IsMissing(field)) return;
  const Place place{data_.path, row_.line};
  if (bag.stratum.empty()) bag.stratum = NameFrom(field, place);
  if (options_.keeps_spellings ? bag.stratum != field : LooseKey(bag.stratum) != LooseKey(field))
    place.Refuse("bag ", Quoted(bag.name), " has both ", Quoted(bag.stratum), " and ",
                 Quoted(field), " in ", ColumnName(columns(), columns().stratum), ", but ",
                 Setting{"by"}, " needs one value for each bag");
}

void Collector::FinishStrata() {
  constexpr size_t kMostStrata = 100;
  std::set<std::string_view> names;
  for (Bag& bag : data_.bags) {
    if (bag.stratum.empty()) bag.stratum = "(missing)";
    names.insert(bag.stratum);
  }
  if (names.size() > kMostStrata)
    Place{data_.path}.Refuse(ColumnName(columns(), columns().stratum), " has ", names.size(),
                             " values, but ", Setting{"by"}, " takes at most ", kMostStrata);
}

int64_t Collector::KeyOfRow(bool opens_bag) {
  const Place place{data_.path, row_.line};
  const bool is_merged = columns().has(kMerge);
  if (const std::string_view name = Field(is_merged ? kMerge : kBag); name != last_name_.first)
    last_name_ = {std::string(name),
                  options_.keeps_spellings ? std::string(name) : of_bags_.Settle(name)};
  const auto [at, is_new] = key_of_.try_emplace(last_name_.second, data_.size());
  const int64_t key = at->second;
  if (is_new) {
    Bag& bag = data_.bags.emplace_back();
    bag.name = NameFrom(at->first, place);
    bag.line = row_.line;
    bag.position = rows_;
  }
  Bag& bag = data_.bags[key];
  if (is_merged ? sources_.try_emplace({key, std::string(Field(kBag))}, row_.line).second
                : is_new) {
    bag.sources.push_back({NameFrom(Field(kBag), place), row_.line});
  } else if (opens_bag) {
    place.Refuse(
        "bag ", Quoted(Field(kBag)), " is also on line ",
        is_merged ? std::ranges::find(bag.sources, Field(kBag), &Source::name)->line : bag.line);
  }
  Describe(key, is_new);
  DescribeSpares(key);
  return key;
}

void Collector::Add(const Stretch& stretch) {
  numbers_.Merge(stretch.numbers);
  features_.Add(stretch.features);
  size_t first = 0;
  for (size_t r = 0; r < stretch.rows.size(); ++r) {
    const Stretch::Row& row = stretch.rows[r];
    const auto texts =
        std::span(stretch.texts).first(row.end).subspan(std::exchange(first, row.end));
    row_.line = row.line;
    for (const auto& [column, field] : texts) row_.fields[column] = field;
    const int64_t key = KeyOfRow(row.opens_bag);
    ++rows_;
    if (!stretch.strata.empty()) DescribeStratum(data_.bags[key], stretch.strata[r]);
    if (!row.has_values) continue;
    if (columns().has_places())
      data_.locations.push_back(
          {stretch.places[r], columns().has(kMerge) ? sources_.at({key, std::string(Field(kBag))})
                                                    : data_.bags[key].line});
    for (const auto& [column, field] : texts)
      features_.AddText(column, field, std::ssize(keys_), key, row.line);
    keys_.push_back(key);
    data_.lines.push_back(row.line);
    if (columns().has(kInstance))
      data_.names.push_back(NameFrom(Field(kInstance), {data_.path, row.line}));
  }
  if (stretch.fault) std::rethrow_exception(stretch.fault);
}

void Collector::Add(const std::vector<Lines>& stretches,
                    const std::function<void(const Lines&, Stretch&)>& parse) {
  Indices bytes;
  for (const Lines& lines : stretches) bytes.push_back(std::ssize(lines.text));
  const Stretch blank(data_.path, columns(), numbers_);
  ReadAhead<Stretch> parsed(bytes, detail::ThreadsHere() + 1, [&](size_t i) {
    Stretch stretch = blank;
    try {
      parse(stretches[i], stretch);
    } catch (const InputError&) {
      stretch.fault = std::current_exception();
    }
    return stretch;
  });
  for (size_t i = 0; i < stretches.size(); ++i) Add(parsed.Next());
}

void Collector::Finish(const Label& label, Notices& notices) const {
  std::map<std::string, std::string> spellings;
  bool told = false;
  for (const auto& [spelling, name] : label.of_spelling) {
    if (name.empty()) continue;
    const auto [first, is_new] = spellings.emplace(name, spelling);
    if (!is_new && !std::exchange(told, true))
      notices.Add("spellings", "labels such as ", Quoted(first->second), " and ", Quoted(spelling),
                  " are read as the same");
  }
  if (label.mixed.empty()) return;
  const Bag& bag = data_.bags[*label.mixed.begin()];
  if (spellings.size() > 2) {
    data_.PlaceOf(bag).Refuse("the rows of bag ", Quoted(bag.name),
                              " have different labels, and there are more than two classes; "
                              "check ",
                              Setting{"bag_column"}, " and ", Setting{"label_column"});
  }
  notices.Add("mixed_labels", label.mixed.size(),
              " bags have rows of both labels; a bag is positive if any of its rows is");
}

/// Of the bags that have labels.
std::vector<Fact> Collector::FactsOfSpares() const {
  std::vector<Fact> facts;
  for (const auto& [column, texts, varies] : spares_) {
    std::vector<std::string_view> kept;
    for (int64_t bag = 0; bag < data_.size(); ++bag) {
      if (!IsUnlabelled(data_.bags[bag])) kept.emplace_back(texts[bag]);
    }
    facts.push_back(FactOf(column, kept, varies));
  }
  return facts;
}

Cohort Collector::Finish(Notices& notices) && {
  if (keys_.empty()) Place{data_.path}.Refuse("there are no rows of data");
  numbers_.Finish(data_.path);
  for (const Label& label : labels_) Finish(label, notices);
  for (Bag& bag : data_.bags) std::ranges::sort(bag.sources, {}, &Source::name);
  const bool has_features = !columns().features.empty();
  if (has_features) SetTable(data_, features_.Numbers(), keys_);
  std::vector<Fact> facts = FactsOfSpares();
  if (options_.skips_unlabelled) DropUnlabelled(data_, notices);
  if (!options_.keeps_spellings) JoinSpellings(data_, notices);
  if (columns().stratum != Columns::kNone) FinishStrata();
  std::set<int> left_out;
  if (options_.needs_labels && !options_.is_literal)
    left_out = ScreenColumns(data_, std::move(facts), has_features ? &features_ : nullptr, options_,
                             notices);
  if (has_features) std::move(features_).Finish(left_out, notices);
  return std::move(data_);
}

}  // namespace sheaf::mil
