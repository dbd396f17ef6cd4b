#include "sheaf/mil/read/table_folder.h"

#include <algorithm>
#include <filesystem>

#include "sheaf/mil/base/progress.h"
#include "sheaf/mil/base/threads.h"
#include "sheaf/mil/data/names.h"
#include "sheaf/mil/read/branch_file.h"
#include "sheaf/mil/read/listing.h"
#include "sheaf/mil/read/text_file.h"

namespace sheaf::mil {
namespace {

/// Its path without `.gz` and its extension.
std::string StemOfTable(const std::string& file) {
  return file.substr(0, file.rfind('/') + 1) + NameOfTable(file);
}

bool IsTableFile(const std::string& file) {
  std::string ending = Lower(file.substr(StemOfTable(file).size()));
  if (ending.ends_with(".gz")) ending.resize(ending.rfind('.'));
  constexpr std::array<std::string_view, 7> kEndings = {".csv",  ".tsv",   ".psv",   ".txt",
                                                        ".json", ".jsonl", ".ndjson"};
  return std::ranges::count(kEndings, ending) != 0;
}

/// Each sample's file, which it may name with or without its subfolder and its extension.
std::vector<std::string> FilesOfSamples(const Branch& root, const Cells& names,
                                        const std::string& path, const std::string& folder,
                                        Notices& notices) {
  const std::vector<std::string> tables = TablesIn(folder);
  std::map<std::string, std::set<std::string>> by_path, by_name;
  for (const std::string& file : tables) {
    for (const std::string& name : {file, StemOfTable(file)}) {
      by_path[name].insert(file);
      by_name[name.substr(name.rfind('/') + 1)].insert(file);
    }
  }
  std::vector<std::string> files, absent;
  std::map<std::string, int64_t> line_of;
  for (int64_t sample = 0; sample < root.rows; ++sample) {
    const Place place{path, root.lines.empty() ? 0 : root.lines[sample]};
    const std::string name = names.TextAt(sample);
    const std::set<std::string>& found = by_path.contains(name) ? by_path[name] : by_name[name];
    if (found.empty()) {
      absent.push_back(Text(Quoted(name), " on line ", place.line));
      continue;
    }
    if (found.size() > 1)
      place.Refuse(Quoted(*found.begin()), " and ", Quoted(*found.rbegin()), " in ", folder,
                   " are the same bag; name the file in full, or move one away");
    if (const auto [first, is_new] = line_of.emplace(*found.begin(), place.line); !is_new)
      place.Refuse("bag ", Quoted(name), " has the same file as the bag on line ", first->second);
    files.push_back(std::filesystem::path(folder) / *found.begin());
  }
  if (!absent.empty())
    Place{path}.Refuse("these bags have no file in ", folder, ": ", Listed(absent, ", "),
                       "; remove the rows, or check ", Setting{"bag_column"});
  const auto unused = std::ranges::find_if_not(
      tables, [&](const std::string& file) { return line_of.contains(file); });
  if (unused != tables.end())
    notices.Add("unused_files", tables.size() - files.size(), " files, such as ", Quoted(*unused),
                ", have no row in ", EscapeControls(path), " and are not used");
  return files;
}

/// How many numbers a branch takes up, with those that are missing.
double CellsIn(const Branch& branch) {
  double cells = static_cast<double>(branch.rows) *
                 static_cast<double>(branch.fields.size() + 2 * branch.lists.size());
  for (const Branch& list : branch.lists) cells += CellsIn(list);
  return cells;
}

}  // namespace

std::vector<std::string> TablesIn(const std::string& folder) {
  Listing listing(folder);
  std::erase_if(listing.others, [&](const std::string& file) {
    return !listing.bag_files.empty() || !IsTableFile(file);
  });
  return std::move(listing.others);
}

Branch SamplesOfTables(const std::vector<std::string>& tables) {
  Branch root;
  Cells& names = root.fields.emplace_back(Leaf{{"bag"}}).cells;
  for (const std::string& file : tables)
    names.SetText(root.rows++, StemOfTable(file), std::nullopt, true);
  return root;
}

void AddTables(Branch& root, const Cells& names, const std::string& path, const std::string& folder,
               const ReadOptions& options, Notices& notices) {
  const std::vector<std::string> files = FilesOfSamples(root, names, path, folder, notices);
  Progress progress(notices, "reading", static_cast<double>(files.size()));
  ReadAhead<Branch> tables(Indices(files.size()), detail::ThreadsHere(), [&](size_t i) {
    return ReadBranch(files[i], ReadText(files[i], options.encoding), {}, options);
  });
  Branch list = {{std::string(kInstances)}};
  list.is_of_files = true;
  double given = 0;
  for (const std::string& file : files) {
    const Branch table = tables.Next();
    list.ranges.push_back({list.rows, list.rows + table.rows});
    list.Append(table);
    if (list.Paths() > kMostPaths)
      Place{file}.Refuse("the files up to this one have more than ", kMostPaths,
                         " names of columns");
    CheckDensity(CellsIn(list), given += CellsIn(table), {file});
    progress.Advance(1);
  }
  if (root.ListNamed(kInstances) != nullptr || root.FieldNamed(kInstances) != nullptr)
    Place{path}.Refuse("the rows of the bags' files are called ", Quoted(kInstances),
                       ", so rename the field that has this name");
  root.lists.push_back(std::move(list));
}

bool AreMatrices(const Branch& instances) {
  return instances.lists.empty() && !instances.fields.empty() &&
         std::ranges::all_of(instances.fields, [&](const Leaf& field) {
           const ParsedCells holds(field.cells, instances.rows, field.own_name());
           return field.is_unused || (holds.words == 0 && holds.dates == 0 && !field.is_key &&
                                      !Name(field.own_name()).IsClock());
         });
}

Indices Flatten(Branch& root) {
  const auto found = std::ranges::find(root.lists, kInstances, &Branch::name);
  Branch list = std::move(*found);
  root.lists.erase(found);
  Indices samples, rows;
  for (int64_t sample = 0; sample < root.rows; ++sample) {
    const auto [begin, end] = list.ranges[sample];
    for (int64_t row = begin; row < std::max(end, begin + 1); ++row) {
      samples.push_back(sample);
      rows.push_back(row < end ? row : -1);
    }
  }
  root.Select(samples);
  list.Select(rows);
  for (Leaf& field : list.fields) {
    field.is_instance = true;
    root.fields.emplace_back(std::move(field)).Enclose(Text(kInstances, '.'));
  }
  list.lines.resize(rows.size());
  return std::move(list.lines);
}

}  // namespace sheaf::mil
