#include "mil/data/read.h"

#include <filesystem>

#include "mil/data/arff.h"
#include "mil/data/collector.h"
#include "mil/data/columns.h"
#include "mil/data/folder.h"

namespace mil {
namespace {

Dataset ReadTable(const Table& table, const ReadOptions& options, std::ostream& notes) {
  const Heading heading = FindHeading(table, options, notes);
  const Columns columns = ChooseColumns(heading, options, {table.path(), heading.line}, notes);
  Collector collector(table.path(), columns, options, table.separator());
  collector.Reserve(table.CountSeparators());
  table.ForEach([&](const Record& record) {
    if (record.line >= heading.rows[0].line) collector.Add(record);
  });
  Dataset data = std::move(collector).Finish(notes);
  data.format = Text("text separated by ", Quoted(Text(table.separator())),
                     heading.names.empty() ? ", without" : ", with", " a header");
  return data;
}

Dataset ReadAny(const std::string& path, const ReadOptions& options, std::ostream& notes) {
  if (std::error_code unreadable; std::filesystem::is_directory(path, unreadable)) {
    if (options.needs_labels || !options.bags.empty())
      Place{path}.Refuse("this is a folder; give a table of labels, and the folder with --bags");
    Dataset unlabelled;
    unlabelled.path = path;
    return ReadFolder(path, std::move(unlabelled), notes);
  }
  std::string text = ReadText(path);
  if (IsArff(text)) {
    if (!options.bags.empty())
      Place{path}.Refuse("an ARFF file holds its own bags; leave out --bags");
    return ReadArff(path, text, options, notes);
  }
  Dataset data = ReadTable(Table(path, std::move(text), options.separator), options, notes);
  return options.bags.empty() ? std::move(data) : ReadFolder(options.bags, std::move(data), notes);
}

}  // namespace

Dataset ReadDataset(const std::string& path, const ReadOptions& options, std::ostream& notes) {
  Dataset data = ReadAny(path, options, notes);
  if (options.expected && options.expected->width != data.width()) {
    Place{path}.Refuse(
        "there are ", data.width(), " features, but the model takes ", options.expected->width,
        data.in_memory() ? "; check --bag-column, --label-column and --ignore-column" : "");
  }
  if (options.expected && options.expected->features.empty() != data.schema.features.empty())
    notes << "features are matched by position, as "
          << (data.schema.features.empty() ? "the file's" : "the model's") << " have no names\n";
  if (data.missing != 0)
    notes << data.missing
          << " values are missing; each stands for its feature's mean in the training bags\n";
  return data;
}

}  // namespace mil
