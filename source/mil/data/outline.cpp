#include "sheaf/mil/data/outline.h"

#include <algorithm>
#include <cmath>

#include "sheaf/mil/data/forest.h"

namespace sheaf::mil {
namespace {

struct OutlineNode {
  std::string text;
  std::vector<OutlineNode> children = {};
};

/// Where a name such as `client.born` goes, within the records that lead to it.
OutlineNode& AddNode(OutlineNode& row, std::string_view name, const std::string& what) {
  const size_t point = name.find('.', 1);
  if (point == std::string_view::npos)
    return row.children.emplace_back(
        OutlineNode{Text(name.empty() ? "(item)" : EscapeControls(name), ": ", what)});
  const std::string record = EscapeControls(name.substr(0, point)) + ": record";
  const auto known = std::find_if(row.children.rbegin(), row.children.rend(),
                                  [&](const OutlineNode& node) { return node.text == record; });
  return AddNode(
      known != row.children.rend() ? *known : row.children.emplace_back(OutlineNode{record}),
      name.substr(point + 1), what);
}

std::string AboutField(FieldKind kind, const Forest::Column& column) {
  const auto& [numbers, codes] = column.values;
  double low = HUGE_VAL, high = -HUGE_VAL;
  int64_t missing = std::ranges::count(codes, -1);
  for (const double number : numbers) {
    missing += std::isnan(number) ? 1 : 0;
    low = std::fmin(low, number);
    high = std::fmax(high, number);
  }
  std::string about(NameOf(kind));
  if (kind == FieldKind::Number) about += Text(" from ", low, " to ", high);
  if (!column.words.empty())
    about += Text(" with ", column.words.size(), column.words.size() == 1 ? " value" : " values",
                  ", such as ", Quoted(column.words[0]));
  if (missing != 0) about += Text("; ", missing, " of ", numbers.size() + codes.size(), " missing");
  return about;
}

std::string AboutList(const TreeLevel& shape, const Forest::Level& level) {
  const auto [fewest, most] = std::ranges::minmax(level.ranges, {}, &RowRange::size);
  std::string about = Text("list of ", fewest.size(), " to ", most.size(), " rows");
  if (shape.clock != TreeLevel::kNone) about += ", by " + Quoted(shape.fields[shape.clock].name);
  return level.dates.empty() ? about : about + ", of which a sample sees the earlier ones";
}

void AddLevel(const Cohort& data, int l, OutlineNode& row) {
  const std::vector<TreeLevel>& levels = data.schema.tree.levels;
  const std::vector<TreeField>& fields = levels[l].fields;
  const auto vector_of = [](const TreeField& field) {
    return field.name.ends_with(']') ? field.name.substr(0, field.name.rfind('[')) + "[]" : "";
  };
  for (size_t f = 0, end = 1; f < fields.size(); f = end++) {
    const std::string vector = vector_of(fields[f]);
    while (!vector.empty() && end < fields.size() && vector_of(fields[end]) == vector) ++end;
    if (end - f > 1) {
      AddNode(row, vector.substr(0, vector.size() - 2), Text("vector of ", end - f, " numbers"));
    } else {
      AddNode(row, fields[f].name, AboutField(fields[f].kind, data.forest->levels[l].columns[f]));
    }
  }
  for (int list = l + 1; list < std::ssize(levels); ++list) {
    if (levels[list].parent == l)
      AddLevel(data, list,
               AddNode(row, levels[list].name, AboutList(levels[list], data.forest->levels[list])));
  }
}

void DrawNodes(const OutlineNode& node, const std::string& margin, std::string& lines) {
  for (const OutlineNode& next : node.children) {
    const bool is_last = &next == &node.children.back();
    lines += margin + (is_last ? "└─ " : "├─ ") + next.text + '\n';
    DrawNodes(next, margin + (is_last ? "   " : "│  "), lines);
  }
}

}  // namespace

std::string OutlineOf(const Cohort& data) {
  const std::string& as_of = data.schema.tree.as_of;
  OutlineNode root = {as_of.empty() ? "sample" : "sample, as of its " + Quoted(as_of)};
  AddLevel(data, 0, root);
  if (data.has_matrix()) AddNode(root, "instances", Text("matrix of ", data.width(), " features"));
  std::string lines = root.text + '\n';
  DrawNodes(root, "", lines);
  return lines;
}

}  // namespace sheaf::mil
