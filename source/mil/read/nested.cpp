#include "sheaf/mil/read/nested.h"

#include <algorithm>

#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/read/branch_file.h"
#include "sheaf/mil/read/columns.h"
#include "sheaf/mil/read/file_kind.h"
#include "sheaf/mil/read/sample_table.h"
#include "sheaf/mil/read/table_folder.h"
#include "sheaf/mil/read/text_file.h"
#include "sheaf/mil/trees/link.h"
#include "sheaf/mil/trees/planting.h"
#include "sheaf/mil/trees/shaping.h"

namespace sheaf::mil {
namespace {

std::string KeysOf(const Link& link) {
  return link.key == link.other ? link.key : link.key + '=' + link.other;
}

/// A model's links keep their names, whatever the files that take their places are called.
void NameAsModelDoes(std::vector<Link>& links, const TreeSchema& expected, bool needs_all,
                     const Place& place) {
  std::vector<bool> is_taken(links.size());
  auto lacking = expected.links;
  for (const bool by_name : {true, false}) {
    std::erase_if(lacking, [&](const std::pair<std::string, std::string>& known) {
      for (size_t i = 0; i < links.size(); ++i) {
        if (is_taken[i] || (by_name ? links[i].name != known.first
                                    : Lower(KeysOf(links[i])) != Lower(known.second)))
          continue;
        links[i].name = known.first;
        is_taken[i] = true;
        return true;
      }
      return false;
    });
  }
  if (needs_all && !lacking.empty())
    place.Refuse("the model was trained with the linked table ", Quoted(lacking[0].first),
                 "; give its file, as in ",
                 Setting{"link", EscapeControls(lacking[0].first + ".csv:" + lacking[0].second)});
}

std::vector<Link> LinksOf(const ReadOptions& options) {
  std::vector<Link> links;
  for (const std::string& link : options.links) {
    const std::string file = FileOfLink(link),
                      keys = link.substr(std::min(file.size() + 1, link.size()));
    const size_t sign = keys.find('=');
    links.push_back({file, NameFrom(NameOfTable(file), {file}),
                     NameFrom(keys.substr(0, sign), {file}), keys.substr(sign + 1),
                     static_cast<int>(links.size()) + 1});
    if (file.empty() || links.back().key.empty() || links.back().other.empty())
      throw InputError(Text(Setting{"link"}, ' ', Quoted(link),
                            " should be a file and its key, as in events.csv:stay_id"));
  }
  return links;
}

/// One object such as `{"data": [...]}` is no sample, but holds them.
Branch Unwrapped(Branch root, const Place& place, const ReadOptions& options, Notices& notices) {
  const auto holds_samples = [&](const Branch& list) {
    const auto is_named = [](const Member& member) { return !member.name.empty(); };
    return std::ranges::any_of(list.fields, is_named) || std::ranges::any_of(list.lists, is_named);
  };
  if (root.rows != 1) return root;
  const auto first_of = [](const std::string& path) {
    return Lower(path.substr(0, path.find_first_of(".[")));
  };
  std::set<std::string> known;
  if (options.expected) {
    for (const std::string& path : options.expected->tree.Paths()) known.insert(first_of(path));
  }
  const auto is_known = [&](const Member& member) {
    return known.contains(first_of(member.name)) || RoleNamed(member.name) == kLabel ||
           IsCalled(options.columns[kLabel], member.name, member);
  };
  if (std::ranges::any_of(root.fields, is_known) || std::ranges::any_of(root.lists, is_known))
    return root;
  if (std::ranges::count_if(root.lists, holds_samples) != 1) {
    if (options.expected) return root;
    place.Refuse("there is only one sample; write an object for each, a line each or in an array");
  }
  Branch samples = std::move(*std::ranges::find_if(root.lists, holds_samples));
  notices.Add("wrapped", "the file has one object, so the items of its ", Quoted(samples.name),
              " are taken for the samples");
  samples.ranges.clear();
  samples.lines.assign(samples.rows, root.lines[0]);
  return samples;
}

Cohort Assemble(const std::string& path, Branch root, bool is_json, const ReadOptions& options,
                Notices& notices) {
  const Place place{path};
  if (root.rows == 0) place.Refuse("there are no samples");
  TreeOptions tree = {options, options.as_of, options.ignored, options.features, options.coded};
  const bool has_tables = !options.bags.empty() && !TablesIn(options.bags).empty();
  if (has_tables) {
    const Leaf* const names = NamesOfBags(root, options, true);
    if (names == nullptr)
      place.Refuse("no column names the bags' files; check ", Setting{"bag_column"});
    AddTables(root, names->cells, path, options.bags, options, notices);
  }
  std::vector<Link> links = LinksOf(options);
  if (options.expected) NameAsModelDoes(links, *tree.expected(), !is_json, place);
  for (const Link& link : links) {
    Branch table = ReadBranch(link.file, ReadText(link.file, options.encoding),
                              {{link.key, link.other}}, options);
    JoinTable(root, std::move(table), link, tree.expected(), notices);
    tree.links.emplace_back(link.name, KeysOf(link));
  }
  Reshape(root, tree, place);
  const TreeOptions unknown = FollowSettings(root, tree);
  const Branch* const instances = has_tables ? root.ListNamed(kInstances) : nullptr;
  const bool is_flat = instances != nullptr &&
                       (options.expected ? options.expected->width != 0 : AreMatrices(*instances));
  const Indices lines = is_flat ? Flatten(root) : Indices();
  Cohort data = CollectSamples(path, root, lines, options, unknown, notices);
  if (!data.is_table()) data.lines.clear();
  if (!data.is_table() && (options.bags.empty() || has_tables)) {
    for (Bag& bag : data.bags) bag.sources.clear();
  }
  Plant(std::move(root), data, tree, notices);
  data.format = has_tables ? "a table for each bag" : is_json ? "JSON" : "delimited text";
  if (!links.empty())
    data.format += Text(", with ", links.size(), " linked table", links.size() > 1 ? "s" : "");
  return data;
}

}  // namespace

bool IsNested(std::string_view path, std::string_view text, const ReadOptions& options) {
  return IsJson(path, text) || !options.links.empty() || !options.as_of.empty() ||
         (options.expected && !options.expected->tree.empty()) ||
         (!options.bags.empty() &&
          (!options.features.empty() || !options.coded.empty() || !TablesIn(options.bags).empty()));
}

Cohort ReadNested(const std::string& path, std::string text, const ReadOptions& options,
                  Notices& notices) {
  if (options.header == false)
    Place{path}.Refuse("nested data goes by the names of its columns; leave out ",
                       Setting{"no_header"});
  const bool is_json = IsJson(path, text);
  BranchFile file = {options.features, true};
  file.names.insert(file.names.end(), options.columns.begin(), options.columns.end());
  std::erase_if(file.names, LooksNumeric);
  for (const Link& link : LinksOf(options))
    file.names.insert(file.names.end(), {link.key, link.other});
  Branch root = ReadBranch(path, std::move(text), file, options);
  if (is_json) root = Unwrapped(std::move(root), {path}, options, notices);
  return Assemble(path, std::move(root), is_json, options, notices);
}

Cohort ReadTables(const std::string& folder, const ReadOptions& options, Notices& notices) {
  ReadOptions of_folder = options;
  of_folder.bags = folder;
  return Assemble(folder, SamplesOfTables(TablesIn(folder)), false, of_folder, notices);
}

std::string FileOfLink(const std::string& link) { return link.substr(0, link.rfind(':')); }

}  // namespace sheaf::mil
