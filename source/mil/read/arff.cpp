#include "sheaf/mil/read/arff.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <set>
#include <span>

#include "sheaf/mil/read/arff_tokens.h"
#include "sheaf/mil/read/collector.h"
#include "sheaf/mil/read/columns.h"

namespace sheaf::mil {
namespace {

using Tokens = std::span<const Token>;

/// Sparse rows can stand for far more than their file holds.
constexpr int64_t kMostSparseValues = 1 << 30;

struct Attribute {
  /// Whether a nominal attribute has this value; `1.0` is as good as `1`.
  bool Allows(std::string_view value) const {
    if (value == "?" || values.contains(value)) return true;
    const std::optional<double> number = ParseNumber(value);
    return number && numbers.contains(*number);
  }

  bool HasWords() const {
    return !std::ranges::all_of(
        values, [](const std::string& value) { return ParseNumber(value) || ParseBoolean(value); });
  }
  bool IsYesOrNo() const {
    return values.size() == 2 && std::ranges::all_of(values, [](const std::string& value) {
             return ParseYesOrNo(value).has_value();
           });
  }

  std::string name;
  std::string omitted = "?";  ///< What a sparse row means by leaving it out.
  bool is_nominal = false;
  std::set<std::string, std::less<>> values = {};
  std::set<double> numbers = {};
};

/// `type` is the rest of the line that declares it.
Attribute AttributeOf(std::string name, Tokens type, const Place& place) {
  Attribute attribute{std::move(name)};
  const std::string word = Lower(type[0].text);
  if (word == "numeric" || word == "real" || word == "integer") {
    attribute.omitted = "0";
  } else if (type[0].Is('{')) {
    const auto end = std::ranges::find_if(type, [](const Token& token) { return token.Is('}'); });
    if (end == type.end()) place.Refuse("the list of values does not end with } on this line");
    attribute.is_nominal = true;
    for (const Token& value : Tokens(type.begin() + 1, end)) {
      if (attribute.values.empty()) attribute.omitted = value.text;
      attribute.values.emplace(value.text);
      if (const auto number = ParseNumber(value.text)) attribute.numbers.insert(*number);
    }
  } else if (word != "string" && word != "date") {
    place.Refuse(Quoted(type[0].text),
                 " is not a type of attribute; a name with spaces needs quotes");
  }
  return attribute;
}

class ArffReader {
 public:
  ArffReader(const std::string& path, const std::string& text, Notices& notices)
      : path_(path),
        braces_(std::ranges::count(text, '{')),
        lines_(Lines{text}, path),
        notices_(notices) {}

  Cohort Read(const ReadOptions& options) {
    const Tokens first = ReadHeader();
    Heading heading;
    Declaration declared{.first_inner = relational_,
                         .inner_count = static_cast<int>(inner_.size())};
    for (const Attribute& attribute : outer_) {
      const bool holds_rows = &attribute == &outer_[relational_];
      for (const Attribute& column : holds_rows ? inner_ : std::span(&attribute, 1)) {
        heading.names.push_back(column.name);
        declared.is_nominal.push_back(column.is_nominal);
        declared.is_yes_or_no.push_back(column.IsYesOrNo());
        columns_.push_back(&column);
      }
    }
    heading.width = static_cast<int>(columns_.size());
    Columns columns = ChooseColumns(heading, options, {path_}, notices_, &declared);
    for (const int column : columns.features) {
      if (columns_[column]->HasWords()) columns.coded.push_back(column);
    }
    ChooseWhatIsChecked(columns, options.needs_labels);
    ignores_weights_ = options.ignores_weights;
    ids_are_bags_ = columns.roles[kBag] == 0;

    Collector collector(path_, columns, options, ',', declared.is_nominal);
    if (!first.empty())
      collector.Add({{}},
                    [&](const Lines&, Stretch& stretch) { ReadBag(first, place(), stretch); });
    collector.Add(Cut(lines_.rest(), 0), [&](const Lines& some, Stretch& stretch) {
      TokenLines lines(some, path_);
      for (Tokens tokens = lines.Next(); !tokens.empty(); tokens = lines.Next())
        ReadBag(tokens, lines.place(), stretch);
    });
    JudgeWeights(options);
    Cohort data = std::move(collector).Finish(notices_);
    data.format = "relational ARFF";
    for (const int column : columns.labels()) {
      if (declared.is_nominal[column]) data.nominal.insert(column);
    }
    const std::vector<int>& features = data.schema.columns.features;
    for (int64_t f = 0; f < std::ssize(features); ++f) {
      const Attribute& attribute = *columns_[features[f]];
      if ((attribute.is_nominal || attribute.omitted != "0") && !data.schema.categories.contains(f))
        notices_.Add("nominal_numbers", "attribute ", Quoted(attribute.name),
                     " is not declared numeric; as a feature, its values are read as numbers");
    }
    return data;
  }

 private:
  const Place& place() const { return lines_.place(); }

  /// Weka's own converter gives each bag the number of its rows for a weight, which says nothing.
  void JudgeWeights(const ReadOptions& options) {
    if (weighted_rows_ != 0)
      notices_.Add("weights", weighted_rows_,
                   " rows have a {weight}, which is not used: every row counts the same");
    if (weighted_bags_ == 0 || !options.needs_labels) return;
    if (unsized_bags_ != 0 && !ignores_weights_)
      Place{path_}.Refuse(weighted_bags_,
                          " bags have a {weight} other than 1, which cannot be honoured; to count "
                          "every bag the same, pass ",
                          Setting{"ignore_weights"});
    notices_.Add("weights", weighted_bags_, " bags have a {weight}, which ",
                 unsized_bags_ == 0 ? "only counts their rows and " : "",
                 "is not used: every bag counts the same");
  }

  /// Returns what follows @data on its line.
  Tokens ReadHeader() {
    for (bool is_inside = false;;) {
      const Tokens tokens = lines_.Next();
      if (tokens.empty()) place().Refuse("the file ends before @data");
      const std::string keyword = Lower(tokens[0].text);
      if (keyword == "@data") {
        if (relational_ > 0 && !is_inside && !inner_.empty()) return tokens.subspan(1);
        place().Refuse(
            "the attributes must be a bag's id, a relational attribute up to its @end, and the "
            "class");
      }
      if (keyword == "@end" && is_inside) {
        is_inside = false;
      } else if (keyword == "@attribute") {
        if (tokens.size() < 3) place().Refuse("an attribute needs a name and a type");
        std::string name = NameFrom(tokens[1].text, place());
        if (Lower(tokens[2].text) != "relational") {
          (is_inside ? inner_ : outer_)
              .push_back(AttributeOf(std::move(name), tokens.subspan(2), place()));
          continue;
        }
        if (relational_ >= 0) place().Refuse("there can be only one relational attribute");
        relational_ = static_cast<int>(outer_.size());
        outer_.push_back({std::move(name)});
        is_inside = true;
      } else if (keyword != "@relation") {
        place().Refuse("@attribute or @data should stand here, not ", Quoted(keyword));
      }
    }
  }

  /// What is learnt from must be as it was declared. A bag's id only has to tell it from others.
  void ChooseWhatIsChecked(const Columns& columns, bool needs_labels) {
    checked_ = columns.features;
    for (const int column : columns.labels()) {
      if (needs_labels) checked_.push_back(column);
    }
    for (const Role role : {kGroup, kFold}) {
      if (columns.has(role)) checked_.push_back(columns.roles[role]);
    }
    std::erase_if(checked_, [&](int column) { return !columns_[column]->is_nominal; });
  }

  /// Writes a row's value for each of `attributes`, and returns its weight.
  /// `whose` is for messages.
  double ReadRow(Tokens tokens, const std::vector<Attribute>& attributes, std::string_view* values,
                 const std::string& whose, const Place& place) const {
    const size_t size = tokens.size();
    const bool is_weighted = size > 3 && tokens[size - 3].Is('{') && tokens[size - 1].Is('}');
    const std::optional<double> weight = is_weighted ? ParseNumber(tokens[size - 2].text) : 1;
    if (!weight)
      place.Refuse(whose, " has the weight ", Quoted(tokens[size - 2].text), ", not a number");
    if (is_weighted) tokens = tokens.first(size - 3);
    const bool is_sparse = tokens.front().Is('{') && tokens.back().Is('}');
    if (is_sparse) tokens = tokens.subspan(1, tokens.size() - 2);
    if (std::ranges::any_of(tokens, &Token::is_brace))
      place.Refuse(whose, " has a brace that is misplaced or never closed");
    if (is_sparse) {
      ReadSparse(tokens, attributes, values, whose, place);
    } else if (tokens.size() == attributes.size()) {
      std::ranges::transform(tokens, values, &Token::text);
    } else {
      place.Refuse(whose, " has ", tokens.size(), " values, but there are ", attributes.size(),
                   " attributes; a missing value is ?, and one with spaces needs quotes");
    }
    return *weight;
  }

  void ReadSparse(Tokens pairs, const std::vector<Attribute>& attributes, std::string_view* values,
                  const std::string& whose, const Place& place) const {
    for (size_t a = 0; a < attributes.size(); ++a) values[a] = attributes[a].omitted;
    double last = -1;
    for (size_t i = 0; i < pairs.size(); i += 2) {
      const double index = ParseNumber(pairs[i].text).value_or(-1);
      if (index <= last || index >= static_cast<double>(attributes.size()) ||
          index != std::floor(index) || i + 1 == pairs.size()) {
        place.Refuse(whose,
                     " is sparse, and needs pairs of an index and a value, with indices that "
                     "rise from 0 to at most ",
                     attributes.size() - 1, "; see ", Quoted(pairs[i].text));
      }
      values[std::llround(index)] = pairs[i + 1].text;
      last = index;
    }
  }

  void ReadBag(Tokens tokens, const Place& place, Stretch& stretch) {
    std::vector<std::string_view> outer(outer_.size());
    const double weight = ReadRow(tokens, outer_, outer.data(), "the line", place);
    Record record{place.line, {outer.begin(), outer.end()}};
    record.fields.insert(record.fields.begin() + relational_, inner_.size() - 1, "?");
    record.fields[relational_ + inner_.size() - 1] = "?";

    const std::string whose = "a row of bag " + Quoted(outer[0]);
    TokenLines rows(outer[relational_] == "?" ? "" : outer[relational_], place);
    Tokens row = rows.Next();
    if (row.empty()) {
      CheckValues(record);
      stretch.Add(record, ids_are_bags_, false);
    }
    double size = 0;
    for (bool opens_bag = ids_are_bags_; !row.empty(); row = rows.Next(), opens_bag = false) {
      if (row[0].Is('{') && braces_ * std::ssize(inner_) > kMostSparseValues)
        place.Refuse("the sparse rows stand for more than 2^30 values");
      if (ReadRow(row, inner_, &record.fields[relational_], whose, place) != 1) {
        if (!ignores_weights_)
          place.Refuse(whose,
                       " has a {weight} other than 1, which cannot be honoured; to count "
                       "every row the same, pass ",
                       Setting{"ignore_weights"});
        ++weighted_rows_;
      }
      CheckValues(record);
      stretch.Add(record, opens_bag);
      ++size;
    }
    weighted_bags_ += weight != 1;
    unsized_bags_ += weight != size && size != 0;
  }

  void CheckValues(const Record& record) const {
    for (const int column : checked_) {
      if (columns_[column]->Allows(record.fields[column])) continue;
      Place{path_, record.line}.Refuse(Quoted(record.fields[column]),
                                       " is not among the values that attribute ",
                                       Quoted(columns_[column]->name), " declares");
    }
  }

  const std::string& path_;
  int64_t braces_;
  TokenLines lines_;
  Notices& notices_;
  std::vector<Attribute> outer_, inner_;
  int relational_ = -1;                    ///< Its place among the outer attributes.
  std::vector<const Attribute*> columns_;  ///< The outer attributes, with the inner in that place.
  std::vector<int> checked_;               ///< The columns whose values must be declared.
  bool ids_are_bags_ = false, ignores_weights_ = false;
  std::atomic<int64_t> weighted_bags_ = 0, weighted_rows_ = 0;
  std::atomic<int64_t> unsized_bags_ = 0;  ///< Those whose weight is not the number of their rows.
};

}  // namespace

bool IsArff(const std::string& text) {
  constexpr std::string_view kStart = "@relation";
  size_t at = 0;
  while ((at = text.find_first_not_of(" \t\r\n", at)) != std::string::npos && text[at] == '%')
    at = text.find_first_of("\r\n", at);
  return at != std::string::npos &&
         Lower(std::string_view(text).substr(at, kStart.size())) == kStart;
}

Cohort ReadArff(const std::string& path, const std::string& text, const ReadOptions& options,
                Notices& notices) {
  return ArffReader(path, text, notices).Read(options);
}

}  // namespace sheaf::mil
