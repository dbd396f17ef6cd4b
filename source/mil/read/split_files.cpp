#include "sheaf/mil/read/split_files.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>

#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/data/split.h"
#include "sheaf/mil/read/folder.h"
#include "sheaf/mil/read/table.h"

namespace sheaf::mil {
namespace {

namespace fs = std::filesystem;

/// Finds a bag by its name or a source's, or else a group by its name; also without a slide's
/// extension or spelt in another way, as pandas writes 12.0 for 12 in a column with gaps.
class Directory {
 public:
  static constexpr int64_t kAbsent = -1, kSeveral = -2;

  Directory(const Cohort& data, bool of_groups) {
    if (of_groups) sets_ = data.GroupsOf(Count(data.size()));
    for (int64_t bag = 0; bag < data.size() && !of_groups; ++bag) sets_.push_back({bag});
    for (int64_t set = 0; set < std::ssize(sets_); ++set) {
      const Bag& bag = data.bags[sets_[set][0]];
      Add(of_groups ? bag.group : bag.name, set);
      if (of_groups) continue;
      for (const Source& source : bag.sources) Add(source.name, set);
    }
  }

  const std::vector<Indices>& sets() const { return sets_; }

  /// The place of what `id` names among the sets.
  int64_t Find(const std::string& id) const {
    if (const auto at = exact_.find(id); at != exact_.end()) return at->second;
    for (const bool keeps_folder : {true, false}) {
      for (const auto* known : {&with_folder_, &without_folder_}) {
        for (const std::string& key : LooseKeys(id, keeps_folder)) {
          if (const auto at = known->find(key); at != known->end()) return at->second;
        }
      }
    }
    return kAbsent;
  }

 private:
  static std::vector<std::string> LooseKeys(const std::string& name, bool keeps_folder) {
    const std::string folder = keeps_folder ? name.substr(0, name.rfind('/') + 1) : "";
    std::vector<std::string> keys = {LooseKey(name)};
    for (const std::string& stem : StemsOf(name)) keys.push_back(LooseKey(folder + stem));
    return keys;
  }

  void Add(const std::string& name, int64_t set) {
    const auto add = [set](std::map<std::string, int64_t>& to, const std::string& key) {
      if (int64_t& known = to.emplace(key, set).first->second; known != set) known = kSeveral;
    };
    add(exact_, name);
    for (const std::string& key : LooseKeys(name, true)) add(with_folder_, key);
    for (const std::string& key : LooseKeys(name, false)) add(without_folder_, key);
  }

  std::vector<Indices> sets_;
  std::map<std::string, int64_t> exact_, with_folder_, without_folder_;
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
        "the table of labels and pass ",
        Setting{"split_column"});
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

/// Whether a file's ids are of groups: more of them are, or as many and then they are all the
/// groups, as when both bags and patients are numbered.
bool ListsGroups(const std::vector<Entry>& entries, const Directory& bags,
                 const Directory& groups) {
  std::set<int64_t> of_bags, of_groups;
  for (const Entry& entry : entries) {
    of_bags.insert(bags.Find(entry.id));
    of_groups.insert(groups.Find(entry.id));
  }
  for (std::set<int64_t>* found : {&of_bags, &of_groups}) found->erase(Directory::kAbsent);
  return of_groups.size() > of_bags.size() ||
         (of_groups.size() == of_bags.size() && of_groups.size() == groups.sets().size() &&
          groups.sets().size() < bags.sets().size());
}

std::vector<Part> PartsIn(const std::string& path, const ReadOptions& options, const Cohort& data,
                          const Directory& bags, const Directory& groups, Notices& notices) {
  const std::vector<Entry> entries = EntriesOf(path, options.encoding);
  const bool of_groups = !options.is_literal && ListsGroups(entries, bags, groups);
  const Directory& directory = of_groups ? groups : bags;
  const char* what = of_groups ? "group" : "bag";
  if (of_groups) notices.Add("splits", "the splits list groups, whose bags all take their part");
  std::vector<Part> parts(data.size());
  std::vector<std::string> absent;
  int64_t first_absent = 0;
  for (const auto& [id, part, line] : entries) {
    const Place place{path, line};
    const int64_t set = directory.Find(id);
    if (set == Directory::kSeveral)
      place.Refuse(Quoted(id), " could be several ", what, "s of ", data.path);
    if (set == Directory::kAbsent) {
      if (absent.empty()) first_absent = line;
      absent.push_back(Quoted(id));
      continue;
    }
    for (const int64_t bag : directory.sets()[set]) {
      if (parts[bag] != Part::Unused && parts[bag] != part)
        place.Refuse(what, ' ', Quoted(of_groups ? data.bags[bag].group : data.bags[bag].name),
                     " is marked both ", NameOf(parts[bag]), " and ", NameOf(part), "; a ", what,
                     " can have one part in a split");
      parts[bag] = part;
    }
  }
  if (!absent.empty() && !options.skips_unlabelled)
    Place{path, first_absent}.Refuse(
        Listed(absent, ", "), absent.size() > 1 ? " are no " : " is no ", what, " of ", data.path,
        "; check ", options.SettingOf(kBag), " and ", options.SettingOf(kGroup), ", or pass ",
        Setting{"skip_unlabelled"});
  if (!absent.empty())
    notices.Add("unlabelled", absent.size(), " ids of ", EscapeControls(path), ", such as ",
                absent[0], ", have no label and are not used");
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

void ReadSplits(const ReadOptions& options, Cohort& data, Notices& notices) {
  const Directory bags(data, false), groups(data, true);
  std::map<std::string, std::vector<Part>> splits;
  for (const std::string& path : SplitFilesIn(options.splits)) {
    // CLAM writes each split in both layouts.
    std::string name = fs::path(path).stem().string();
    if (name.ends_with("_bool")) name.resize(name.rfind('_'));
    const std::vector<Part> parts = PartsIn(path, options, data, bags, groups, notices);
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

}  // namespace sheaf::mil
