#include "sheaf/mil/read/branch_file.h"

#include <filesystem>

#include "sheaf/mil/base/threads.h"
#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/read/arff.h"
#include "sheaf/mil/read/file_kind.h"
#include "sheaf/mil/read/json.h"
#include "sheaf/mil/read/table.h"

namespace sheaf::mil {
namespace {

const Sample& HeaderOf(const Table& table, const std::vector<std::string>& names) {
  constexpr size_t kMostTitles = 20;
  const std::span<const Sample> rows = table.samples();
  for (const Sample& row : rows.first(std::min(rows.size(), kMostTitles))) {
    for (const std::string& name : names) {
      if (!name.empty() && std::ranges::count(row.fields, Lower(name), Lower) != 0) return row;
    }
  }
  return rows[0];
}

Branch BranchWithNames(const Sample& header, const std::string& path) {
  const Place place{path, header.line};
  if (std::ssize(header.fields) > kMostPaths)
    place.Refuse("there are ", header.fields.size(), " columns, but nested data can have at most ",
                 kMostPaths);
  if (std::ranges::all_of(header.fields, LooksNumeric))
    place.Refuse("this row has only numbers, but the first must name the columns");
  Branch branch;
  std::set<std::string> names;
  for (const std::string& field : header.fields) {
    // As pandas calls it.
    const std::string name =
        field.empty() ? Text("Unnamed: ", branch.fields.size()) : NameFrom(field, place);
    if (!names.insert(name).second) place.Refuse("two columns are named ", Quoted(name));
    branch.fields.push_back({{name}});
  }
  return branch;
}

/// What one thread has read.
struct Rows {
  Branch branch;
  NumberReader numbers;
};

void AddRecord(const Record& record, size_t named, bool keeps_spellings, const std::string& path,
               Rows& rows) {
  const std::vector<std::string_view>& fields = record.fields;
  std::vector<Leaf>& columns = rows.branch.fields;
  const size_t width = std::min(fields.size(), columns.size());
  if (fields.size() < named || !std::ranges::all_of(std::span(fields).subspan(width),
                                                    [](auto field) { return field.empty(); }))
    Place{path, record.line}.Refuse("there are ", fields.size(), " fields, but the header has ",
                                    columns.size());
  for (size_t c = 0; c < width; ++c) {
    if (fields[c].empty()) continue;
    columns[c].cells.SetText(rows.branch.rows, fields[c], rows.numbers.Read(fields[c], record.line),
                             keeps_spellings);
  }
  rows.branch.lines.push_back(record.line);
  ++rows.branch.rows;
}

Branch BranchOf(const Table& table, const BranchFile& file, const ReadOptions& options) {
  const Sample& header = HeaderOf(table, file.names);
  size_t named = header.fields.size();
  while (named > 0 && header.fields[named - 1].empty()) --named;
  const Rows blank = {BranchWithNames(header, table.path()),
                      NumberReader(options.decimal, table.separator())};
  const std::vector<Lines> stretches = Cut(table.all(), '"');
  Indices bytes;
  for (const Lines& lines : stretches) bytes.push_back(std::ssize(lines.text));
  ReadAhead<Rows> parsed(bytes, detail::ThreadsHere() + 1, [&](size_t i) {
    Rows rows = blank;
    table.ForEach(stretches[i], [&](const Record& record) {
      if (record.line > header.line) AddRecord(record, named, file.has_samples, table.path(), rows);
    });
    return rows;
  });
  Rows all = parsed.Next();
  for (size_t i = 1; i < stretches.size(); ++i) {
    const Rows rows = parsed.Next();
    all.branch.Append(rows.branch);
    all.numbers.Merge(rows.numbers);
  }
  all.numbers.Finish(table.path());
  return std::move(all.branch);
}

}  // namespace

Branch ReadBranch(const std::string& path, std::string text, const BranchFile& file,
                  const ReadOptions& options) {
  if (IsJson(path, text)) return ReadJson(path, text, options.ignored);
  if (IsArff(text)) Place{path}.Refuse("an ARFF file cannot be a part of nested data; use CSV");
  return BranchOf(Table(path, std::move(text), options.separator), file, options);
}

std::string NameOfTable(const std::string& path) {
  std::filesystem::path name = std::filesystem::path(path).filename();
  if (Lower(name.extension().string()) == ".gz") name = name.stem();
  return name.stem();
}

}  // namespace sheaf::mil
