#include "mil/data/read.h"
#include "mil/data/split_files.h"

#include <algorithm>
#include <filesystem>

#include "mil/data/arff.h"
#include "mil/data/collector.h"
#include "mil/data/columns.h"
#include "mil/data/doubts.h"
#include "mil/data/folder.h"
#include "mil/data/text_file.h"

namespace mil {
namespace {

void RefuseFlag(bool is_given, std::string_view flag, const char* reason, const Place& place) {
  if (is_given) place.Refuse(reason, "; leave out ", flag);
}

/// Refuses the flags that say how a table is written, unless they say what ARFF is.
void RefuseFlagsOfTables(const ReadOptions& options, const char* reason, const Place& place) {
  RefuseFlag(options.separator.value_or(',') != ',', "--separator", reason, place);
  RefuseFlag(options.decimal.value_or('.') != '.', "--decimal", reason, place);
  RefuseFlag(options.header == false, "--no-header", reason, place);
}

void RefuseFlagsOfText(const ReadOptions& options, const Place& place) {
  constexpr const char* kReason = "a folder has no text and no columns";
  RefuseFlagsOfTables(options, kReason, place);
  RefuseFlag(!options.encoding.empty(), "--encoding", kReason, place);
  RefuseFlag(!options.ignored.empty(), "--ignore-column", kReason, place);
  RefuseFlag(!options.features.empty(), "--feature-column", kReason, place);
  for (const Role role : kRoles)
    RefuseFlag(!options.columns[role].empty(), options.FlagOf(role), kReason, place);
}

Dataset ReadTable(const Table& table, const ReadOptions& options, Notices& notices) {
  const Heading heading = FindHeading(table, options, notices);
  const Columns columns = ChooseColumns(heading, options, {table.path(), heading.line}, notices);
  Collector collector(table.path(), columns, options, table.separator());
  collector.Reserve(table.CountSeparators());
  collector.Add(Cut(table.all(), '"'), [&](const Lines& lines, Stretch& stretch) {
    table.ForEach(lines, [&](const Record& record) {
      if (record.line >= heading.rows[0].line) stretch.Add(record);
    });
  });
  Dataset data = std::move(collector).Finish(notices);
  data.format = Text("text separated by ", table.is_aligned() ? "runs of " : "",
                     table.separator() == '\t' ? R"("\t")" : Quoted(Text(table.separator())),
                     heading.names.empty() ? ", without" : ", with", " a header");
  return data;
}

Dataset ReadAny(const std::string& path, const ReadOptions& options, Notices& notices) {
  const Place place{path};
  if (std::error_code unreadable; path != "-" && std::filesystem::is_directory(path, unreadable)) {
    if (options.needs_labels || !options.bags.empty())
      place.Refuse("this is a folder; give a table of labels, and the folder with --bags");
    RefuseFlagsOfText(options, place);
    Dataset unlabelled;
    unlabelled.path = path;
    ReadFolder(path, unlabelled, options, notices);
    return unlabelled;
  }
  std::string text = ReadText(path, options.encoding);
  if (IsArff(text)) {
    RefuseFlag(!options.bags.empty(), "--bags", "an ARFF file holds its own bags", place);
    RefuseFlagsOfTables(options, "an ARFF file is written in one way", place);
    return ReadArff(path, text, options, notices);
  }
  if (!options.bags.empty()) {
    constexpr const char* kReason = "with --bags, instances and their features are in the files";
    RefuseFlag(!options.columns[kInstance].empty(), "--instance-column", kReason, place);
    RefuseFlag(!options.features.empty(), "--feature-column", kReason, place);
    RefuseFlag(!options.coded.empty(), "--category-column", kReason, place);
  }
  return ReadTable(Table(path, std::move(text), options.separator), options, notices);
}

}  // namespace

Dataset ReadDataset(const std::string& path, const ReadOptions& options, Notices& notices) {
  Dataset data = ReadAny(path, options, notices);
  if (!options.splits.empty()) ReadSplits(options, data, notices);
  if (!options.bags.empty()) ReadFolder(options.bags, data, options, notices);
  if (data.in_memory()) {
    Indices rows(data.size());
    std::ranges::transform(data.bags, rows.begin(), &Bag::size);
    data.Deal(*options.ranks, rows);
  }
  if (options.expected && options.expected->width != data.width()) {
    Place{path}.Refuse(
        "there are ", data.schema.Sources(), " features, but the model takes ",
        data.in_memory() ? options.expected->Sources() : options.expected->width,
        data.in_memory() ? "; check --bag-column, --label-column and --ignore-column" : "");
  }
  if (options.expected && options.expected->features.empty() != data.schema.features.empty())
    notices.Add("by_position", "features are matched by position, as ",
                (data.schema.features.empty() ? "the file's" : "the model's"), " have no names");
  if (data.missing != 0)
    notices.Add("missing_values", data.missing,
                " values are missing; each stands for its feature's mean in the training bags");
  for (const std::string& doubt : DoubtsAbout(data)) notices.Warn("doubt", doubt);
  return data;
}

}  // namespace mil
