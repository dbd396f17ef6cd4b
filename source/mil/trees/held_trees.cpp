#include "sheaf/mil/trees/held_trees.h"

#include <algorithm>

#include "sheaf/mil/data/screening.h"
#include "sheaf/mil/trees/bag_columns.h"
#include "sheaf/mil/trees/planting.h"
#include "sheaf/mil/trees/shaping.h"
#include "sheaf/mil/trees/writer.h"

namespace sheaf::mil {
namespace {

/// Finds the subjects among the documents' own fields, and leaves out ids and outcomes.
void ScreenFields(Branch& root, Cohort& data, const FeatureOptions& options, Notices& notices) {
  const std::vector<BagColumn> own = BagColumnsOf(root, [](std::string_view) { return true; });
  Columns& columns = data.schema.columns;
  const int first = columns.count, subject = SharedHistory(root, own);
  if (subject != Columns::kNone) columns.subject = first + subject;
  std::vector<Fact> facts;
  for (const BagColumn& column : own) {
    const int number = columns.count++;
    columns.names.push_back(column.title);
    if (column.field->is_wanted) columns.wanted.insert(number);
    if (column.field->is_unused) columns.ignored.insert(number);
    if (!column.field->is_unused) columns.fields.push_back(number);
    std::vector<std::string> texts(root.rows);
    for (int64_t sample = 0; sample < root.rows; ++sample) texts[sample] = column.TextOf(sample);
    facts.push_back(FactOf(number, {texts.begin(), texts.end()}));
  }
  ScreenColumns(data, std::move(facts), nullptr, options, notices);
  data.event_column.reset();
  for (int c = 0; c < std::ssize(own); ++c)
    own[c].field->is_unused = !std::ranges::binary_search(columns.fields, first + c);
}

}  // namespace

AddTrees TreesOfDocuments(const Documents& documents, const DatasetOptions& given) {
  const auto held = std::make_shared<const Branch>(DocumentWriter(documents.writer()).Finish());
  return [held, as_of = given.as_of, ignored = given.ignore_column, wanted = given.feature_column,
          coded = given.category_column](Cohort& data, const FeatureOptions& features,
                                         Notices& notices) {
    const TreeOptions options = {features, as_of, ignored, wanted, coded};
    Branch root = *held;
    Reshape(root, options, {data.path});
    const TreeOptions unknown = FollowSettings(root, options);
    for (const auto& [setting, names] : {std::pair("ignore_column", &unknown.ignored),
                                         {"feature_column", &unknown.wanted},
                                         {"category_column", &unknown.coded}}) {
      if (!names->empty() && !features.expected)
        Place{data.path}.Refuse(Setting{setting}, ' ', Quoted(names->front()),
                                " is no field of any document");
    }
    for (int64_t bag = 0; bag < data.size(); ++bag) data.bags[bag].position = bag;
    if (data.schema.columns.has(kLabel)) ScreenFields(root, data, features, notices);
    Plant(std::move(root), data, options, notices);
  };
}

}  // namespace sheaf::mil
