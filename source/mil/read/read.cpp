#include "sheaf/mil/read/read.h"

#include <algorithm>
#include <filesystem>

#include "sheaf/mil/data/empty_bags.h"
#include "sheaf/mil/data/groups.h"
#include "sheaf/mil/data/screening.h"
#include "sheaf/mil/read/arff.h"
#include "sheaf/mil/read/collector.h"
#include "sheaf/mil/read/columns.h"
#include "sheaf/mil/read/folder.h"
#include "sheaf/mil/read/nested.h"
#include "sheaf/mil/read/split_files.h"
#include "sheaf/mil/read/table_folder.h"
#include "sheaf/mil/read/text_file.h"

namespace sheaf::mil {
namespace {

void RefuseSetting(bool is_given, const Setting& setting, const char* reason, const Place& place) {
  if (is_given) place.Refuse(reason, "; leave out ", setting);
}

/// Refuses the settings that say how a table is written, unless they say what ARFF is.
void RefuseSettingsOfTables(const ReadOptions& options, const char* reason, const Place& place) {
  RefuseSetting(options.separator.value_or(',') != ',', {"separator"}, reason, place);
  RefuseSetting(options.decimal.value_or('.') != '.', {"decimal"}, reason, place);
  RefuseSetting(options.header == false, {"no_header"}, reason, place);
}

void RefuseSettingsOfText(const ReadOptions& options, const Place& place) {
  constexpr const char* kReason = "a folder has no text and no columns";
  RefuseSettingsOfTables(options, kReason, place);
  RefuseSetting(!options.encoding.empty(), {"encoding"}, kReason, place);
  RefuseSetting(!options.ignored.empty(), {"ignore_column"}, kReason, place);
  RefuseSetting(!options.features.empty(), {"feature_column"}, kReason, place);
  RefuseSetting(!options.place[0].empty(), {"x_column"}, kReason, place);
  RefuseSetting(!options.links.empty(), {"link"}, kReason, place);
  RefuseSetting(!options.as_of.empty(), {"as_of"}, kReason, place);
  for (const Role role : kRoles)
    RefuseSetting(!options.columns[role].empty(), options.SettingOf(role), kReason, place);
}

Cohort ReadTable(const Table& table, const ReadOptions& options, Notices& notices) {
  const Heading heading = FindHeading(table, options, notices);
  const Columns columns = ChooseColumns(heading, options, {table.path(), heading.line}, notices);
  Collector collector(table.path(), columns, options, table.separator());
  collector.Reserve(table.CountSeparators());
  collector.Add(Cut(table.all(), '"'), [&](const Lines& lines, Stretch& stretch) {
    table.ForEach(lines, [&](const Record& record) {
      if (record.line >= heading.rows[0].line) stretch.Add(record);
    });
  });
  Cohort data = std::move(collector).Finish(notices);
  data.format = Text("text separated by ", table.is_aligned() ? "runs of " : "",
                     table.separator() == '\t' ? R"("\t")" : Quoted(Text(table.separator())),
                     heading.names.empty() ? ", without" : ", with", " a header");
  return data;
}

Cohort ReadAny(const std::string& path, const ReadOptions& options, Notices& notices) {
  const Place place{path};
  if (std::error_code unreadable; path != "-" && std::filesystem::is_directory(path, unreadable)) {
    if (options.needs_labels || !options.bags.empty())
      place.Refuse("this is a folder; give a table of labels, and the folder with ",
                   Setting{"bags"});
    if (!TablesIn(path).empty()) return ReadTables(path, options, notices);
    RefuseSettingsOfText(options, place);
    if (options.expected && !options.expected->tree.empty())
      place.Refuse(
          "the model takes fields beside the bags' files; give a table of those, and the "
          "folder with ",
          Setting{"bags"});
    Cohort unlabelled;
    unlabelled.path = path;
    ReadFolder(path, unlabelled, options, notices);
    return unlabelled;
  }
  std::string text = ReadText(path, options.encoding);
  if (IsNested(path, text, options)) return ReadNested(path, std::move(text), options, notices);
  if (IsArff(text)) {
    RefuseSetting(!options.bags.empty(), {"bags"}, "an ARFF file holds its own bags", place);
    RefuseSettingsOfTables(options, "an ARFF file is written in one way", place);
    return ReadArff(path, text, options, notices);
  }
  if (!options.bags.empty()) {
    constexpr const char* kReason = "instances and their features are in the bags' files";
    RefuseSetting(!options.columns[kInstance].empty(), {"instance_column"}, kReason, place);
    RefuseSetting(!options.place[0].empty(), {"x_column"}, kReason, place);
  }
  return ReadTable(Table(path, std::move(text), options.separator), options, notices);
}

/// With the settings that being literal stands for, in a run or in its model.
ReadOptions Completed(ReadOptions options) {
  if (options.expected && options.expected->is_literal)
    options.keeps_spellings = options.ignores_weights = true;
  if (!options.splits.empty()) options.finds_splits = false;
  if (!options.is_literal) return options;
  options.finds_groups = options.finds_splits = false;
  options.takes_all_features = options.keeps_spellings = true;
  options.ignores_weights = options.is_sure_of_events = true;
  return options;
}

}  // namespace

Cohort ReadCohort(const std::string& path, const ReadOptions& asked, Notices& notices) {
  const ReadOptions options = Completed(asked);
  Cohort data = ReadAny(path, options, notices);
  data.schema.is_literal = options.is_literal;
  if (!options.splits.empty()) ReadSplits(options, data, notices);
  const bool has_files = !data.is_table() && !data.bags[0].sources.empty();
  if (has_files && !options.bags.empty()) ReadFolder(options.bags, data, options, notices);
  if (!has_files) {
    Indices rows(data.size());
    std::ranges::transform(data.bags, rows.begin(), &Bag::size);
    Deal(data, *options.team, rows);
  }
  if (options.expected && options.expected->width != data.width()) {
    Place{path}.Refuse("there are ", data.schema.Sources(), " features, but the model takes ",
                       data.is_table() ? options.expected->Sources() : options.expected->width,
                       data.is_table()
                           ? Text("; check ", Setting{"bag_column"}, ", ", Setting{"label_column"},
                                  " and ", Setting{"ignore_column"})
                           : "");
  }
  if (options.expected && options.expected->features.empty() != data.schema.features.empty())
    notices.Add("by_position", "features are matched by position, as ",
                (data.schema.features.empty() ? "the file's" : "the model's"), " have no names");
  NoteEmptyBags(data, notices);
  if (!options.needs_labels) return data;
  if (options.finds_groups) JoinCopies(data, options, notices);
  if (has_files && !options.expected && !options.takes_all_features)
    ScreenFiles(data, *options.team, options, {options.bags});
  return data;
}

}  // namespace sheaf::mil
