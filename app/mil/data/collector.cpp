#include "mil/data/collector.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "mil/data/columns.h"
#include "mil/data/split.h"

namespace mil {
namespace {

/// Whether a number is written as a code, such as 007, whose spelling is its meaning.
bool IsCode(std::string_view field) {
  return field.size() > 1 && field.find_first_not_of("0123456789") == std::string_view::npos &&
         (field[0] == '0' || field.size() > std::numeric_limits<double>::digits10);
}

/// Whether two labels are the yes and the no of one question.
bool AreYesAndNo(const std::string& yes, const std::string& no) {
  return yes == "1" ? no == "0" || no == "-1"
                    : ParseBoolean(yes) == true && ParseBoolean(no) == false;
}

}  // namespace

Collector::Collector(const std::string& path, const Columns& columns, const ReadOptions& options,
                     char separator, std::vector<bool> is_nominal)
    : options_(options), is_nominal_(std::move(is_nominal)), numbers_(options.decimal, separator) {
  data_.path = path;
  data_.schema.columns = columns;
  if (columns.names.empty()) return;
  for (const int column : columns.features) data_.schema.features.push_back(columns.names[column]);
}

std::string_view Collector::Field(const Record& record, Role role) const {
  if (!columns().has(role)) return {};
  const int column = columns().roles[role];
  const std::string_view field = record.fields[column];
  const bool is_missing = !is_nominal_.empty() && is_nominal_[column]
                              ? field.empty() || field == "?"
                          : role == kLabel ? IsMissingLabel(field)
                                           : IsMissingName(field);
  if (!is_missing) return field;
  if (role == kInstance) return {};
  Place{data_.path, record.line}.Refuse(
      "the ", kRoleNames[role], " is missing: ", ColumnName(columns(), column), " holds ",
      Quoted(field), "; fill it in, or choose another column with --", kRoleNames[role], "-column");
}

const std::string& Collector::Label(const Record& record) {
  const std::string_view field = options_.needs_labels ? Field(record, kLabel) : "";
  if (const auto known = labels_.find(field); known != labels_.end()) return known->second;
  std::string label = NameFrom(field, {data_.path, record.line});
  if (const std::optional<double> value =
          IsCode(field) ? std::nullopt : numbers_.Read(field, record.line)) {
    label = Spell(*value);
  }
  return labels_[std::string(field)] = options_.fold_case ? Lower(label) : label;
}

float Collector::Feature(const Record& record, int column) {
  const std::string_view field = record.fields[column];
  const std::optional<double> value = numbers_.Read(field, record.line);
  // Adding 0 turns -0 into 0, so that equal rows have equal bytes.
  if (value && std::isfinite(static_cast<float>(*value))) return static_cast<float>(*value) + 0.0F;
  if (const std::optional<bool> flag = ParseBoolean(field)) return *flag ? 1 : 0;
  if (PartNamed(field)) {
    Place{data_.path, record.line}.Refuse(
        ColumnName(columns(), column), " holds ", Quoted(field),
        ", which is not a number; to keep test bags out of training, pass --fold-column ",
        column + 1, ", or to use every bag --ignore-column ", column + 1);
  }
  if (!IsMissing(field)) {
    Place{data_.path, record.line}.Refuse(
        ColumnName(columns(), column), " holds ", Quoted(field), ", which is not ",
        value ? "a finite Float32" : "a number", "; correct it, ",
        !value && LooksNumeric(field) ? "name the decimal mark with --decimal, " : "",
        "or pass --ignore-column ", column + 1);
  }
  ++data_.missing;
  return NAN;
}

void Collector::Reconcile(int64_t key, const Record& record) {
  Bag& bag = data_.bags[key];
  const auto agree = [&](Role role, const std::string& before, std::string_view now) {
    if (before == now) return;
    Place{data_.path, record.line}.Refuse(
        "bag ", Quoted(bag.name), " has the ", kRoleNames[role], ' ', Quoted(now), " here, but ",
        Quoted(before), " on line ", bag.line, "; check --bag-column and --", kRoleNames[role],
        "-column",
        role == kLabel && Lower(before) == Lower(now) ? ", or pass --label-case ignore" : "");
  };
  const std::string& label = Label(record);
  if (label != bag.label && !columns().features.empty() &&
      (AreYesAndNo(label, bag.label) || AreYesAndNo(bag.label, label))) {
    if (AreYesAndNo(label, bag.label)) bag.label = label;
    mixed_.insert(key);
  } else {
    agree(kLabel, bag.label, label);
  }
  agree(kGroup, bag.group, Field(record, kGroup));
  agree(kFold, bag.fold, Field(record, kFold));
}

int64_t Collector::KeyOf(const Record& record) {
  const Place place{data_.path, record.line};
  const auto [at, is_new] = key_of_.try_emplace(std::string(Field(record, kBag)), data_.size());
  if (is_new) {
    Bag& bag = data_.bags.emplace_back();
    bag.name = NameFrom(at->first, place);
    bag.label = Label(record);
    bag.group = NameFrom(Field(record, kGroup), place);
    bag.fold = NameFrom(Field(record, kFold), place);
    bag.line = record.line;
  } else {
    Reconcile(at->second, record);
  }
  return at->second;
}

void Collector::Add(const Record& record) {
  const Place place{data_.path, record.line};
  const std::vector<std::string_view>& fields = record.fields;
  if (std::ssize(fields) < columns().count ||
      !std::all_of(fields.begin() + columns().count, fields.end(),
                   [](std::string_view field) { return field.empty(); }))
    place.Refuse("there are ", fields.size(), " fields, but the other rows have ", columns().count);

  for (const int column : columns().features) {
    const double plain = numbers_.ReadPlain(fields[column]);
    values_.push_back(std::isnan(plain) ? Feature(record, column) : static_cast<float>(plain));
  }
  keys_.push_back(KeyOf(record));
  data_.lines.push_back(record.line);
  if (columns().has(kInstance)) data_.names.push_back(NameFrom(Field(record, kInstance), place));
}

Dataset Collector::Finish(std::ostream& notes) && {
  if (keys_.empty()) Place{data_.path}.Refuse("there are no rows of data");
  numbers_.Finish(data_.path);

  std::map<std::string, std::string> spellings;
  bool told = false;
  for (const auto& [spelling, label] : labels_) {
    const auto [first, is_new] = spellings.emplace(label, spelling);
    if (!is_new && !std::exchange(told, true))
      notes << "labels such as " << Quoted(first->second) << " and " << Quoted(spelling)
            << " are read as the same\n";
  }
  if (!mixed_.empty()) {
    const Bag& bag = data_.bags[*mixed_.begin()];
    if (spellings.size() > 2) {
      data_.PlaceOf(bag).Refuse("the rows of bag ", Quoted(bag.name),
                                " have different labels, and there are more than two classes; "
                                "check --bag-column and --label-column");
    }
    notes << mixed_.size()
          << " bags have rows of both labels; a bag is positive if any of its rows is\n";
  }
  if (!columns().features.empty()) {
    const auto owner = std::make_shared<std::vector<float>>(std::move(values_));
    SetTable(data_,
             sheaf::Wrap(owner->data(), {std::ssize(keys_), std::ssize(columns().features)},
                         sheaf::Device::Cpu(), owner),
             keys_);
  }
  return std::move(data_);
}

}  // namespace mil
