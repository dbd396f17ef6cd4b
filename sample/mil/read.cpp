#include "mil/read.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>
#include <unordered_map>

#include "mil/table.h"

namespace mil {
namespace {

using namespace sheaf;

std::string Quoted(const std::string& field) {
  constexpr size_t kShown = 40;
  return '"' + field.substr(0, kShown) + (field.size() > kShown ? "...\"" : "\"");
}

/// How a column's numbers are written. 2.132 among whole numbers alone is more likely 2132.
struct Spelling {
  void See(const Table& table, const Record& record, size_t column) {
    const std::string& field = record.fields[column];
    if (!table.CouldBeGrouped(field)) {
      (field.find_first_of(".,") == std::string::npos ? has_whole : has_fraction) = true;
    } else if (line == 0) {
      line = record.line;
      example = field;
    }
  }

  bool is_ambiguous() const { return line != 0 && has_whole && !has_fraction; }

  bool has_whole = false;
  bool has_fraction = false;
  int64_t line = 0;  ///< Of the first number that could be grouped.
  std::string example;
};

/// Turns records into bags. The first record of data decides the layout.
class Reader {
 public:
  Reader(const std::string& path, std::ostream& notes) : table_(path), notes_(notes) {}

  Dataset Read() {
    table_.ForEach([&](const Record& record) {
      if (width_ == 0 && IsHeading(record)) {
        headings_.push_back(record.line);
        return;
      }
      if (width_ == 0) ChooseLayout(record);
      Add(record);
    });
    if (width_ == 0) {
      table_.Refuse(0,
                    "no line has a label, a bag and numeric features, separated by commas, "
                    "semicolons, tabs or bars");
    }
    for (const Spelling& spelling : spellings_) {
      if (!spelling.is_ambiguous()) continue;
      table_.Refuse(spelling.line, Quoted(spelling.example) +
                                       " could be a fraction or thousands; save the file with "
                                       "commas between fields, and no thousands separators");
    }
    for (const int64_t line : headings_) notes_ << "line " << line << " was taken as a heading\n";
    return Group();
  }

 private:
  /// A title or a header: no label at either end, and no number where the features would be.
  bool IsHeading(const Record& record) const {
    const auto& fields = record.fields;
    if (fields.size() < 3) return !LabelOf(fields[0]);
    return std::none_of(fields.begin() + 2, fields.end(),
                        [&](const std::string& field) { return table_.Number(field); }) &&
           !LabelOf(fields[0]);
  }

  std::optional<float> LabelOf(const std::string& field) const {
    const std::optional<double> number = table_.Number(field);
    if (!number || (*number != 0 && std::abs(*number) != 1)) return std::nullopt;
    return static_cast<float>(*number);
  }

  void ChooseLayout(const Record& record) {
    const auto& fields = record.fields;
    // A separator at the end of every line adds no column.
    width_ = fields.size();
    while (fields[width_ - 1].empty()) --width_;
    if (width_ < fields.size())
      notes_ << "the empty fields after column " << width_ << " are left out\n";
    spellings_.resize(width_);
    is_musk_ = !table_.Number(fields[0]) && LabelOf(fields[width_ - 1]);
    const double name = width_ > 1 && !is_musk_ ? table_.Number(fields[1]).value_or(0) : 0;
    if (name != std::floor(name))
      notes_ << "column 2 names the bags, but " << fields[1] << " looks like a feature\n";
    if (width_ < (is_musk_ ? 4 : 3)) {
      table_.Refuse(record.line, "there are " + std::to_string(width_) +
                                     " fields, too few for a label, a bag and features");
    }
  }

  void Add(const Record& record) {
    const auto& fields = record.fields;
    const auto refuse = [&](size_t column, const std::string& cause) {
      table_.Refuse(record.line, "column " + std::to_string(column + 1) + " holds " +
                                     Quoted(fields[column]) + ", " + cause);
    };
    if (fields.size() < width_ ||
        std::any_of(fields.begin() + static_cast<ptrdiff_t>(width_), fields.end(),
                    [](const std::string& field) { return !field.empty(); })) {
      table_.Refuse(record.line, "there are " + std::to_string(fields.size()) +
                                     " fields, but the first row has " + std::to_string(width_));
    }
    const size_t label_column = is_musk_ ? width_ - 1 : 0;
    const std::optional<float> label = LabelOf(fields[label_column]);
    if (!label)
      refuse(label_column,
             "but a label is 1, or else 0 or -1; the columns must be label,bag,features or "
             "bag,instance,features,label");
    if (*label != 1 && *label != negative_.value_or(*label)) {
      refuse(label_column, "a third class; labels are 1, and either 0 or -1");
    }
    if (*label != 1) negative_ = label;
    positive_rows_.push_back(*label == 1 ? 1 : 0);

    const size_t bag_column = is_musk_ ? 0 : 1;
    if (fields[bag_column].empty()) refuse(bag_column, "but a bag needs a name");
    keys_.push_back(
        bag_numbers_.try_emplace(fields[bag_column], bag_numbers_.size()).first->second);

    for (size_t column = 2; column < width_ - (is_musk_ ? 1 : 0); ++column) {
      const std::optional<double> value = table_.Number(fields[column]);
      if (!value || !(std::abs(*value) <= std::numeric_limits<float>::max())) {
        refuse(column, "which is not a finite Float32 number");
      }
      features_.push_back(static_cast<float>(*value));
      spellings_[column].See(table_, record, column);
    }
  }

  Dataset Group() const {
    const int64_t instances = std::ssize(keys_);
    const Segments bags = KeySplit(FromVector(keys_, {instances}), std::ssize(bag_numbers_));
    const XTensor positive = FromVector(positive_rows_, {instances});
    const XTensor labels = ReduceMax(positive, bags);
    const auto mixed = ReduceSum(labels - ReduceMin(positive, bags)).Item<float>();
    if (mixed > 0) notes_ << mixed << " bags have rows of both labels, and count as positive\n";
    Dataset data{FromVector(features_, {instances, std::ssize(features_) / instances}),
                 {},
                 labels.ToVector<float>()};
    for (int64_t k = 0; k < bags.size(); ++k)
      data.rows.push_back(bags.members(k).ToVector<int64_t>());
    return data;
  }

  Table table_;
  std::ostream& notes_;
  std::vector<int64_t> headings_;
  std::vector<Spelling> spellings_;
  size_t width_ = 0;
  bool is_musk_ = false;
  std::optional<float> negative_;
  std::unordered_map<std::string, int64_t> bag_numbers_;
  std::vector<int64_t> keys_;
  std::vector<float> positive_rows_;
  std::vector<float> features_;
};

}  // namespace

Dataset ReadDataset(const std::string& path, std::ostream& notes) {
  return Reader(path, notes).Read();
}

}  // namespace mil
