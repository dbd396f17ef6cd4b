#include "sheaf/mil/data/tree_schema.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace sheaf::mil {
namespace {

constexpr std::array<std::string_view, 5> kFieldKinds = {"number", "date", "age", "category",
                                                         "text"};

/// The path of a row of a level, and how many lists lead to it.
std::pair<std::string, size_t> PathOfRow(const TreeSchema& schema, int level,
                                         const std::vector<int>& positions) {
  if (level == 0) return {};
  const auto [above, depth] = PathOfRow(schema, schema.levels[level].parent, positions);
  const std::string position = depth < positions.size() ? std::to_string(positions[depth]) : "";
  return {PathIn(above, schema.levels[level].name) + '[' + position + ']', depth + 1};
}

void CheckLevels(const TreeSchema& schema) {
  constexpr int kDeepest = 64;
  std::vector<int> depths;
  for (const TreeLevel& level : schema.levels) {
    const bool has_parent = level.parent >= 0 && level.parent < std::ssize(depths);
    if (depths.empty() ? level.parent != TreeLevel::kNone : !has_parent)
      throw std::invalid_argument("a list of the schema has no parent");
    if (depths.emplace_back(has_parent ? depths[level.parent] + 1 : 0) > kDeepest)
      throw std::invalid_argument("the schema is too deep");
    if (level.clock != TreeLevel::kNone &&
        (level.clock < 0 || level.clock >= std::ssize(level.fields) ||
         level.fields[level.clock].has_words()))
      throw std::invalid_argument("a list of the schema is sorted by no number");
    for (const TreeField& field : level.fields) {
      if (field.kind == FieldKind::Age && schema.as_of.empty())
        throw std::invalid_argument("the schema has an age, but its samples have no date");
    }
  }
}

}  // namespace

std::string PathIn(std::string_view row, std::string_view name) {
  std::string path(row);
  if (!row.empty() && !name.empty() && !name.starts_with('[')) path += '.';
  return path.append(name);
}

std::string_view NameOf(FieldKind kind) { return kFieldKinds[static_cast<int>(kind)]; }

std::string TreeSchema::PathOf(int level, const std::vector<int>& positions) const {
  if (level == 0) return "";
  return PathIn(PathOfRow(*this, levels[level].parent, positions).first, levels[level].name);
}

std::string TreeSchema::PathOf(int level, int field, const std::vector<int>& positions) const {
  return PathIn(PathOfRow(*this, level, positions).first, levels[level].fields[field].name);
}

std::set<std::string> TreeSchema::Paths() const {
  std::set<std::string> paths;
  for (int l = 0; l < std::ssize(levels); ++l) {
    const std::string row = PathOfRow(*this, l, {}).first;
    if (l != 0) paths.insert(row);
    for (const TreeField& field : levels[l].fields) paths.insert(PathIn(row, field.name));
  }
  return paths;
}

std::string TextOf(const TreeSchema& schema) {
  nlohmann::ordered_json all = {
      {"as_of", schema.as_of}, {"dated_by", schema.dated_by}, {"links", schema.links}};
  all["levels"] = nlohmann::ordered_json::array();
  for (const TreeLevel& level : schema.levels) {
    std::vector<std::pair<std::string, std::string>> fields;
    fields.reserve(level.fields.size());
    for (const TreeField& field : level.fields) fields.emplace_back(field.name, NameOf(field.kind));
    all["levels"].push_back({{"name", level.name},
                             {"parent", level.parent},
                             {"clock", level.clock},
                             {"fields", fields}});
  }
  return all.dump();
}

TreeSchema TreeSchemaFrom(std::string_view text) {
  TreeSchema schema;
  try {
    const auto all = nlohmann::ordered_json::parse(text);
    all.at("as_of").get_to(schema.as_of);
    all.at("dated_by").get_to(schema.dated_by);
    all.at("links").get_to(schema.links);
    for (const auto& item : all.at("levels")) {
      TreeLevel& level = schema.levels.emplace_back();
      item.at("name").get_to(level.name);
      item.at("parent").get_to(level.parent);
      item.at("clock").get_to(level.clock);
      for (const auto& field : item.at("fields")) {
        const auto* const kind = std::ranges::find(kFieldKinds, field.at(1).get<std::string>());
        if (kind == kFieldKinds.end()) throw std::invalid_argument("a field's kind is unknown");
        level.fields.push_back(
            {field.at(0).get<std::string>(), static_cast<FieldKind>(kind - kFieldKinds.begin())});
      }
    }
  } catch (const nlohmann::ordered_json::exception& error) {
    throw std::invalid_argument(error.what());
  }
  CheckLevels(schema);
  return schema;
}

}  // namespace sheaf::mil
