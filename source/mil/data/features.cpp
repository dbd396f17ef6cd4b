#include "sheaf/mil/data/features.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "sheaf/mil/data/categories.h"
#include "sheaf/mil/data/names.h"
#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/data/split.h"

namespace sheaf::mil {
namespace {

constexpr size_t kMostCategories = 100;
constexpr int64_t kMostAddedValues = 1 << 30;

/// A column of the finished table, or several.
struct OutputColumn {
  int64_t feature;
  int categories = 0;
  std::vector<int> places = {};  ///< Of each code among them, or -1.
};

}  // namespace

Features::Features(Cohort& data, const FeatureOptions& options, std::vector<bool> is_nominal)
    : data_(data),
      options_(options),
      is_nominal_(std::move(is_nominal)),
      is_coded_(columns().count),
      feature_of_(columns().count, -1),
      has_numbers_(columns().features.size()),
      missing_(sources()),
      words_(sources()),
      large_(sources()) {
  const std::vector<int>& features = columns().features;
  std::vector<int>& coded = data.schema.columns.coded;
  is_nominal_.resize(columns().count);
  for (int64_t f = 0; f < sources(); ++f) feature_of_[features[f]] = f;
  if (options.expected) {
    coded.clear();
    for (const auto& [feature, names] : options.expected->categories) {
      if (feature < sources()) coded.push_back(features[feature]);
    }
  }
  for (const int column : coded) {
    is_coded_[column] = true;
    if (feature_of_[column] >= 0) words_[feature_of_[column]] = std::make_unique<Words>();
  }
}

void Features::Add(const FeatureRows& added) {
  for (const auto& [place, value] : added.large) {
    const size_t at = values_->size() + place;
    std::vector<double>& large = large_[at % sources()];
    large.resize(at / sources());
    large.push_back(value);
  }
  values_->insert(values_->end(), added.values.begin(), added.values.end());
  std::ranges::transform(has_numbers_, added.has_numbers, has_numbers_.begin(), std::bit_or());
}

void Features::AddText(int column, const std::string& field, int64_t row, int64_t bag,
                       int64_t line) {
  const int64_t feature = feature_of_[column];
  if (feature < 0) return;
  const bool takes_marks = is_coded_[column] || (options_.keeps_spellings && !options_.expected);
  if (is_coded_[column] && is_nominal_[column]
          ? field == "?"
          : IsMissing(field) || (!takes_marks && IsMissingMark(field))) {
    ++missing_[feature];
    return;
  }
  if (!words_[feature]) words_[feature] = std::make_unique<Words>();
  Words& words = *words_[feature];
  if (words.is_abridged) return;
  const auto [at, is_new] = words.code_of.try_emplace(field, std::ssize(words.texts));
  const int code = at->second;
  if (is_new) {
    words.texts.push_back(field);
    words.lines.push_back(line);
    words.bags.push_back(bag);
    words.rows.push_back(0);
    words.is_abridged = words.texts.size() > kMostCategories + 2 * data_.bags.size() &&
                        !(options_.expected && is_coded_[column]);
  }
  ++words.rows[code];
  words.is_shared = words.is_shared || words.bags[code] != bag;
  words.codes.resize(row, -1);
  words.codes.push_back(code);
}

XTensor Features::Numbers() const {
  return Wrap(values_->data(), {rows(), sources()}, Device::Cpu(), values_);
}

double Features::NumberAt(int64_t row, int64_t feature) const {
  const std::vector<double>& large = large_[feature];
  return row < std::ssize(large) && large[row] != 0 ? large[row]
                                                    : (*values_)[row * sources() + feature];
}

std::optional<Fact> Features::FactOfWords(int64_t feature, const Words& words) const {
  if (words.is_abridged) return std::nullopt;
  // A split that divides a bag is to be refused, so it is a fact even then.
  const bool may_vary = std::ranges::any_of(
      words.texts, [](const std::string& text) { return PartNamed(text).has_value(); });
  bool varies = false;
  std::vector<std::string> texts;
  for (const Bag& bag : data_.bags) {
    std::string& first = texts.emplace_back();
    for (const int64_t row : bag.rows) {
      const int code = words.CodeAt(row);
      if (code < 0 && std::isnan(NumberAt(row, feature))) continue;
      const std::string text = code >= 0 ? words.texts[code] : Spell(NumberAt(row, feature));
      if (first.empty()) first = text;
      varies = varies || (text != first && LooseKey(text) != LooseKey(first));
      if (varies && !may_vary) return std::nullopt;
    }
  }
  return FactOf(columns().features[feature], {texts.begin(), texts.end()}, varies);
}

std::vector<Fact> Features::Facts() const {
  std::vector<Fact> facts = SteadyFeatures(data_, Alone());
  std::erase_if(facts, [&](const Fact& fact) { return words_[fact.column] != nullptr; });
  for (Fact& fact : facts) {
    const int64_t feature = fact.column;
    fact.column = columns().features[feature];
    for (int64_t bag = 0; bag < data_.size() && !large_[feature].empty() && !fact.varies; ++bag) {
      for (const int64_t row : data_.bags[bag].rows) {
        if (const double value = NumberAt(row, feature); !std::isnan(value))
          fact.values[bag] = value;
      }
    }
  }
  for (int64_t f = 0; f < sources(); ++f) {
    if (std::optional<Fact> fact = words_[f] ? FactOfWords(f, *words_[f]) : std::nullopt)
      facts.push_back(std::move(*fact));
  }
  return facts;
}

bool Features::NamesRows(int64_t feature) const {
  const Name name(TitleOf(columns(), columns().features[feature]));
  const bool is_id = name.IsId(), is_index = name.IsIndex();
  if (const Words* words = words_[feature].get())
    return (is_id || is_index) && (words->is_abridged || 2 * std::ssize(words->texts) > rows());
  std::unordered_set<double> seen;
  for (int64_t row = 0; row < rows(); ++row) {
    const double value = NumberAt(row, feature);
    if (value != std::floor(value) || (!seen.insert(value).second && !is_id && !is_index))
      return false;
  }
  if (is_id || is_index) return is_index || 2 * std::ssize(seen) > rows();
  const auto [low, high] = std::ranges::minmax(seen);
  return !name.IsMeasurement() && CouldOnlyBeCounting(rows(), high - low + 1, sources());
}

std::vector<int> Features::RowIds() const {
  std::vector<int> ids;
  for (int64_t f = 0; f < sources(); ++f) {
    if (NamesRows(f)) ids.push_back(columns().features[f]);
  }
  return ids;
}

std::optional<Features::Fault> Features::FaultOf(int64_t feature, const Words& words) const {
  const int column = columns().features[feature];
  if (words.texts.empty())
    return options_.expected ? std::nullopt
                             : std::optional(Fault{column, 0, "holds no categories"});
  const std::string& first = words.texts[0];
  if (!is_coded_[column] &&
      (options_.expected || has_numbers_[feature] != 0 || AreSpoiltNumbers(words.texts))) {
    const bool is_number = NumberReader(options_.decimal, ',').Read(first, 0).has_value();
    const std::string wanted = is_number             ? "a finite Float32"
                               : LooksNumeric(first) ? Text("a number, unless ", Setting{"decimal"},
                                                            " names the decimal mark")
                                                     : "a number";
    return Fault{column, words.lines[0], Text("holds ", Quoted(first), ", which is not ", wanted),
                 !options_.expected && !LooksNumeric(first)};
  }
  for (size_t code = 0; code < words.texts.size(); ++code)
    NameFrom(words.texts[code], {data_.path, words.lines[code]});
  if (options_.expected) return std::nullopt;
  if (words.texts.size() > kMostCategories)
    return Fault{column, words.lines[kMostCategories],
                 Text("holds more than ", kMostCategories,
                      " different texts, which are too many for categories")};
  if (words.is_shared || is_coded_[column]) return std::nullopt;
  return Fault{column, words.lines[0],
               Text("holds texts such as ", Quoted(first),
                    " that no two bags share, so they are names and not categories")};
}

void Features::Refuse(const std::vector<Fault>& faults) const {
  std::vector<std::string> causes;
  std::string remedy;
  for (const Fault& fault : faults) {
    causes.push_back(
        Text(faults.size() > 1 && fault.line != 0 ? Text("on line ", fault.line, ", ") : "",
             ColumnName(columns(), fault.column), ' ', fault.cause));
    remedy += Text(' ', Setting{"ignore_column", Text(fault.column + 1)});
  }
  if (faults.size() == 1)
    Place{data_.path, faults[0].line}.Refuse(
        causes[0], "; correct it, or pass", remedy,
        faults[0].may_be_coded
            ? Text(" or ", Setting{"category_column", Text(faults[0].column + 1)})
            : "");
  Place{data_.path}.Refuse(
      faults.size(), " columns cannot be features: ", Listed(causes, "; "),
      ". Correct them, or pass", remedy,
      std::ranges::any_of(faults, &Fault::may_be_coded)
          ? Text("; ", Setting{"category_column"}, " makes categories of any text")
          : "");
}

/// Sets a feature's categories, unless a model has, and returns each code's place among them.
std::vector<int> Features::Settle(int64_t feature, std::vector<std::string>& names,
                                  Notices& notices) {
  const Words& words = *words_[feature];
  const std::string column = ColumnName(columns(), columns().features[feature]);
  if (options_.expected) {
    names = options_.expected->categories.at(feature);
    try {
      return PlacesAmong(names, {column, words.texts, words.rows, data_.size()},
                         {options_.expected->is_literal, options_.allows_unseen}, notices);
    } catch (const InputError& error) {
      Place{data_.path}.Refuse(error.message());
    }
  }
  Indices order = Count(std::ssize(words.texts));
  SortBy(order, [&](int64_t a, int64_t b) { return words.texts[a] < words.texts[b]; });
  std::unordered_map<std::string, int> place_of;
  std::vector<int> places(order.size());
  bool is_told = false;
  for (const int64_t code : order) {
    const std::string& text = words.texts[code];
    const auto [at, is_new] =
        place_of.emplace(options_.keeps_spellings ? text : CategoryKey(text), names.size());
    places[code] = at->second;
    if (is_new) {
      names.push_back(text);
    } else if (!std::exchange(is_told, true)) {
      notices.Add("spellings", "in ", column, ", categories such as ", Quoted(names[at->second]),
                  " and ", Quoted(text), " are read as one; ", Setting{"keep_spellings"},
                  " keeps them apart");
    }
  }
  return places;
}

void Features::Finish(const std::set<int>& left_out, Notices& notices) && {
  std::vector<OutputColumn> kept;
  std::vector<Fault> faults;
  for (int64_t f = 0; f < sources(); ++f) {
    if (left_out.contains(columns().features[f])) continue;
    kept.push_back({f});
    if (std::optional<Fault> fault = words_[f] ? FaultOf(f, *words_[f]) : std::nullopt)
      faults.push_back(std::move(*fault));
  }
  if (!faults.empty()) Refuse(faults);
  if (kept.empty())
    Place{data_.path}.Refuse(
        "no column is left for features; name one with ", Setting{"feature_column"},
        ", or if this is a table of labels give the bags' folder with ", Setting{"bags"});

  Schema& schema = data_.schema;
  std::vector<int> features;
  std::vector<std::string> coded, empty;
  int64_t width = 0;
  for (auto& [feature, categories, places] : kept) {
    const int column = columns().features[feature];
    if (words_[feature]) {
      std::vector<std::string>& names = schema.categories[std::ssize(features)];
      places = Settle(feature, names, notices);
      categories = static_cast<int>(names.size());
      coded.push_back(Text(ColumnName(columns(), column), " is read as ", categories,
                           " categories, such as ", Quoted(names[0])));
    } else if (has_numbers_[feature] == 0) {
      empty.push_back(ColumnName(columns(), column));
    }
    features.push_back(column);
    if (!columns().names.empty()) schema.features.push_back(columns().names[column]);
    data_.missing += missing_[feature];
    width += std::max(categories, 1);
  }
  schema.columns.features = features;
  if (!coded.empty() && !options_.expected)
    notices.Add("categories", Listed(coded, "; "), "; ", Setting{"ignore_column"},
                " leaves a column out");
  if (!empty.empty())
    notices.Warn("empty_features",
                 "these features hold no values, and so have no effect: ", Listed(empty, ", "));
  if (coded.empty() && width == sources()) return;
  if (rows() * (width - std::ssize(kept)) > kMostAddedValues)
    Place{data_.path}.Refuse("the categories stand for more than 2^30 values; leave some out with ",
                             Setting{"ignore_column"});

  const auto table = std::make_shared<std::vector<float>>();
  table->reserve(rows() * width);
  for (int64_t row = 0, count = rows(); row < count; ++row) {
    for (const auto& [feature, categories, places] : kept) {
      if (categories == 0) {
        table->push_back((*values_)[row * sources() + feature]);
        continue;
      }
      const int code = words_[feature]->CodeAt(row), place = code < 0 ? -1 : places[code];
      data_.missing += code >= 0 && place < 0;
      for (int c = 0; c < categories; ++c)
        table->push_back(place < 0 ? NAN : static_cast<float>(c == place));
    }
  }
  ReplaceTable(data_, Wrap(table->data(), {rows(), width}, Device::Cpu(), table));
}

}  // namespace sheaf::mil
