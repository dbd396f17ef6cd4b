#include "mil/data/split_files.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>

#include "mil/data/folder.h"
#include "mil/data/numbers.h"
#include "mil/data/split.h"
#include "mil/data/table.h"

namespace mil {
namespace {

namespace fs = std::filesystem;

/// Finds a bag by its name or a source's, also without a slide's extension or spelt in another
/// way, as pandas writes 12.0 for 12 in a column with gaps.
class Directory {
 public:
  static constexpr int64_t kAbsent = -1, kSeveral = -2;

  explicit Directory(const Dataset& data) {
    for (int64_t bag = 0; bag < data.size(); ++bag) {
      Add(data.bags[bag].name, bag);
      for (const Source& source : data.bags[bag].sources) Add(source.name, bag);
    }
  }

  int64_t Find(const std::string& id) const {
    if (const auto at = exact_.find(id); at != exact_.end()) return at->second;
    for (const std::string& key : LooseKeys(id)) {
      if (const auto at = loose_.find(key); at != loose_.end()) return at->second;
    }
    return kAbsent;
  }

 private:
  static std::vector<std::string> LooseKeys(const std::string& name) {
    std::vector<std::string> keys = {LooseKey(name)};
    for (const std::string& stem : StemsOf(name)) keys.push_back(LooseKey(stem));
    return keys;
  }

  void Add(const std::string& name, int64_t bag) {
    const auto add = [bag](std::map<std::string, int64_t>& to, const std::string& key) {
      if (int64_t& known = to.emplace(key, bag).first->second; known != bag) known = kSeveral;
    };
    add(exact_, name);
    for (const std::string& key : LooseKeys(name)) add(loose_, key);
  }

  std::map<std::string, int64_t> exact_, loose_;
};

struct Entry {
  std::string id;
  Part part;
  int64_t line;
};

/// The part that each column is named for, if `fields` are such a header.
std::map<size_t, Part> PartsOf(const std::vector<std::string>& fields) {
  std::map<size_t, Part> parts;
  for (size_t c = 0; c < fields.size(); ++c) {
    if (const std::optional<Part> part = PartNamed(fields[c])) parts[c] = *part;
  }
  return parts.size() > 1 ? parts : std::map<size_t, Part>();
}

std::vector<Entry> EntriesOf(const std::string& path, const std::string& encoding) {
  const Table table(path, ReadText(path, encoding), std::nullopt);
  std::map<size_t, Part> parts;
  std::vector<Sample> rows;
  table.ForEach(table.all(), [&](const Record& record) {
    Sample row{record.line, {record.fields.begin(), record.fields.end()}};
    if (parts.empty()) {
      parts = PartsOf(row.fields);
      return;
    }
    if (row.fields.size() <= parts.rbegin()->first) row.fields.resize(parts.rbegin()->first + 1);
    rows.push_back(std::move(row));
  });
  if (parts.empty())
    Place{path}.Refuse(
        "no row names columns as train, val and test; for one column with those words, add it to "
        "the table of labels and pass --split-column");
  const bool has_booleans = !parts.contains(0) && std::ranges::all_of(rows, [&](const Sample& row) {
    return std::ranges::all_of(
        parts, [&](const auto& part) { return ParseYesOrNo(row.fields[part.first]).has_value(); });
  });
  std::vector<Entry> entries;
  for (const Sample& row : rows) {
    for (const auto& [column, part] : parts) {
      const std::string& field = row.fields[column];
      if (has_booleans ? *ParseYesOrNo(field) : !IsMissing(field))
        entries.push_back(
            {has_booleans ? row.fields[parts.begin()->first - 1] : field, part, row.line});
    }
  }
  return entries;
}

std::vector<Part> PartsIn(const std::string& path, const ReadOptions& options, const Dataset& data,
                          const Directory& directory, Notices& notices) {
  std::vector<Part> parts(data.size());
  std::vector<std::string> absent;
  for (const auto& [id, part, line] : EntriesOf(path, options.encoding)) {
    const Place place{path, line};
    const int64_t bag = directory.Find(id);
    if (bag == Directory::kSeveral)
      place.Refuse(Quoted(id), " could be several bags of ", data.path);
    if (bag == Directory::kAbsent) {
      if (!options.skips_unlabelled)
        place.Refuse(Quoted(id), " is no bag of ", data.path,
                     "; check --bag-column, or pass --skip-unlabelled");
      absent.push_back(id);
      continue;
    }
    if (parts[bag] != Part::Unused && parts[bag] != part)
      place.Refuse("bag ", Quoted(data.bags[bag].name), " is marked both ", NameOf(parts[bag]),
                   " and ", NameOf(part), "; a bag can have one part in a split");
    parts[bag] = part;
  }
  if (!absent.empty())
    notices.Add("unlabelled", absent.size(), " ids of ", Inert(path), ", such as ",
                Quoted(absent[0]), ", have no label and are not used");
  return parts;
}

}  // namespace

std::vector<std::string> SplitFilesIn(const std::string& path) {
  std::error_code unreadable;
  if (!fs::is_directory(path, unreadable)) return {path};
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, unreadable)) {
    const std::string name = Lower(entry.path().filename().string());
    // CLAM's descriptors count each part's classes.
    if (!name.starts_with('.') && (name.ends_with(".csv") || name.ends_with(".tsv")) &&
        !name.ends_with("_descriptor.csv"))
      paths.push_back(entry.path().string());
  }
  std::ranges::sort(paths, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return paths;
}

void ReadSplits(const ReadOptions& options, Dataset& data, Notices& notices) {
  const Directory directory(data);
  std::map<std::string, std::vector<Part>> splits;
  for (const std::string& path : SplitFilesIn(options.splits)) {
    // CLAM writes each split in both layouts.
    std::string name = fs::path(path).stem().string();
    if (name.ends_with("_bool")) name.resize(name.rfind('_'));
    const std::vector<Part> parts = PartsIn(path, options, data, directory, notices);
    const auto [first, is_new] = splits.emplace(name, parts);
    if (first->second != parts)
      Place{path}.Refuse("it disagrees with the other file of the split ", Quoted(name),
                         "; move one away");
    if (!is_new) continue;
    data.splits.push_back(name);
    for (int64_t bag = 0; bag < data.size(); ++bag) data.bags[bag].parts.push_back(parts[bag]);
  }
  if (splits.empty())
    Place{options.splits}.Refuse("the folder has no .csv or .tsv file of a split");
}

}  // namespace mil
