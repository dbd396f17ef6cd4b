#include "sheaf/mil/dataset.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "sheaf/mil/data/in_memory.h"
#include "sheaf/mil/data/names.h"
#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/trees/held_trees.h"
#include "sheaf/tensor/types.h"

namespace sheaf::mil {
namespace {

constexpr Place kDataset{"Dataset"};

XTensor OnHost(const XTensor& x) { return To(Detach(x), Device::Cpu()); }

/// A missing one is empty.
std::vector<std::string> SpellEach(const XTensor& numbers, const char* what) {
  if (numbers.order() != 1)
    Place{"Label"}.Refuse("the ", what, " have the shape ", numbers.shape(),
                          ", but there should be one for each bag");
  const XTensor values = OnHost(numbers);
  std::vector<std::string> texts;
  if (!detail::IsFloat(values.dtype())) {
    for (const int64_t value : Cast(values, DataType::Int64).ToVector<int64_t>())
      texts.push_back(std::to_string(value));
    return texts;
  }
  for (const double value : Cast(values, DataType::Float64).ToVector<double>())
    texts.push_back(std::isnan(value) ? "" : Spell(value));
  return texts;
}

std::vector<Indices> MembersOf(const Segments& bags, int64_t rows) {
  if (bags.rows() != rows)
    kDataset.Refuse("the bags are of ", bags.rows(), " rows, but there are ", rows);
  std::vector<Indices> members(bags.size());
  for (int64_t bag = 0; bag < bags.size(); ++bag)
    members[bag] = bags.members(bag).ToVector<int64_t>();
  return members;
}

/// A bag of consecutive rows is no copy.
std::vector<XTensor> MatricesOf(const XTensor& rows, const Segments& bags) {
  if (rows.order() != 2)
    kDataset.Refuse("the rows have the shape ", rows.shape(), ", and are no matrix");
  const XTensor all = OnHost(rows);
  std::vector<XTensor> matrices;
  for (const Indices& members : MembersOf(bags, all.dim(0))) {
    const int64_t count = std::ssize(members), first = members.empty() ? 0 : members[0];
    const auto skips = [](int64_t a, int64_t b) { return b != a + 1; };
    matrices.push_back(std::ranges::adjacent_find(members, skips) == members.end()
                           ? Slice(all, first, first + count)
                           : Gather(all, FromVector(members, {count})));
  }
  return matrices;
}

HeldRows HoldMatrices(const std::vector<XTensor>& bags) {
  HeldRows rows;
  for (const XTensor& bag : bags) {
    if (bag.order() != 2 || (bag.dim(0) != 0 && bag.dim(1) == 0))
      kDataset.Refuse("bag ", rows.matrices.size(), " has the shape ", bag.shape(),
                      ", but a bag has a row for each instance and a column for each feature");
    rows.matrices.push_back(OnHost(bag));
  }
  const int64_t width = rows.width();
  for (size_t b = 0; b < bags.size(); ++b) {
    if (bags[b].dim(0) != 0 && bags[b].dim(1) != width)
      kDataset.Refuse("bag ", b, " has ", bags[b].dim(1), " features, but an earlier one has ",
                      width);
  }
  return rows;
}

void CheckPositions(const Field& field) {
  for (const double position : Cast(field.values, DataType::Float64).ToVector<double>()) {
    if (position >= static_cast<double>(field.texts.size()) || position > std::floor(position))
      kDataset.Refuse("the field ", Quoted(field.name), " holds ", position,
                      ", which is no position among its ", field.texts.size(), " texts");
  }
}

HeldRows HoldFields(std::vector<Field> fields, const Segments& bags) {
  if (fields.empty()) kDataset.Refuse("there are no fields");
  std::set<std::string> names;
  for (Field& field : fields) {
    if (field.values.shape() != Shape{bags.rows()})
      kDataset.Refuse("the field ", Quoted(field.name), " has the shape ", field.values.shape(),
                      ", but the bags are of ", bags.rows(), " rows");
    if (field.name.empty() != fields[0].name.empty())
      kDataset.Refuse("only some fields have names; name all of them, or none");
    if (!field.name.empty() && !names.insert(NameFrom(field.name, kDataset)).second)
      kDataset.Refuse("two fields are named ", Quoted(field.name));
    field.values = OnHost(field.values);
    if (!field.texts.empty()) CheckPositions(field);
  }
  return {.fields = std::move(fields), .members = MembersOf(bags, bags.rows())};
}

std::shared_ptr<const Origin> Checked(HeldRows rows, std::vector<Label> labels,
                                      DatasetOptions options) {
  const auto check = [&](const std::vector<std::string>& values, const char* what) {
    if (std::ssize(values) != rows.bags())
      kDataset.Refuse("there are ", rows.bags(), " bags, but ", values.size(), ' ', what);
    for (const std::string& value : values) NameFrom(value, kDataset);
  };
  std::set<std::string> titles;
  for (const Label& label : labels) {
    check(label.values, "labels");
    if (!label.name.empty() && !titles.insert(NameFrom(label.name, kDataset)).second)
      kDataset.Refuse("two labels are named ", Quoted(label.name));
    if (label.kind != Label::Kind::Survival) continue;
    check(label.events, "events");
    if (Name(NameFrom(label.event_name, kDataset)).MeaningOfOne() == false)
      kDataset.Refuse("the name ", Quoted(label.event_name),
                      " says that 1 is a censored time, but 1 must be an event; turn the values "
                      "round, and rename them");
    if (labels.size() > 1) kDataset.Refuse("survival can only be learnt by itself");
  }
  if (!options.names.empty()) check(options.names, "names");
  if (!options.groups.empty()) check(options.groups, "groups");
  if (!options.folds.empty()) check(options.folds, "folds");
  return InMemory(std::move(rows), std::move(labels), std::move(options));
}

}  // namespace

Label Label::Classes(std::vector<std::string> classes) {
  return {Kind::Classes, std::move(classes)};
}

Label Label::Classes(const XTensor& classes) { return Classes(SpellEach(classes, "classes")); }

Label Label::Regression(const XTensor& values) {
  return {Kind::Regression, SpellEach(values, "values")};
}

Label Label::Survival(const XTensor& times, const XTensor& events) {
  return {Kind::Survival, SpellEach(times, "times"), SpellEach(events, "events")};
}

Dataset::Dataset(const XTensor& rows, const Segments& bags, std::vector<Label> labels,
                 DatasetOptions options)
    : Dataset(MatricesOf(rows, bags), std::move(labels), std::move(options)) {}

Dataset::Dataset(const std::vector<XTensor>& bags, std::vector<Label> labels,
                 DatasetOptions options)
    : origin_(Checked(HoldMatrices(bags), std::move(labels), std::move(options))) {}

Dataset::Dataset(std::vector<Field> fields, const Segments& bags, std::vector<Label> labels,
                 DatasetOptions options)
    : origin_(Checked(HoldFields(std::move(fields), bags), std::move(labels), std::move(options))) {
}

Dataset::Dataset(const Documents& documents, std::vector<Label> labels, DatasetOptions options)
    : Dataset(std::vector<XTensor>(documents.size(), Zeros({0, 0})), documents, std::move(labels),
              std::move(options)) {}

Dataset::Dataset(const std::vector<XTensor>& bags, const Documents& documents,
                 std::vector<Label> labels, DatasetOptions options) {
  if (std::ssize(bags) != documents.size())
    kDataset.Refuse("there are ", bags.size(), " matrices, but ", documents.size(), " documents");
  HeldRows rows = HoldMatrices(bags);
  rows.add_trees = TreesOfDocuments(documents, options);
  origin_ = Checked(std::move(rows), std::move(labels), std::move(options));
}

}  // namespace sheaf::mil
