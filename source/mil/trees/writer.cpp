#include "sheaf/mil/trees/writer.h"

#include <algorithm>

#include "sheaf/mil/data/numbers.h"

namespace sheaf::mil {

DocumentWriter::DocumentWriter(std::string file, std::vector<std::string> skipped)
    : file_(std::move(file)), skipped_(std::move(skipped)) {}

std::string DocumentWriter::PathOf(const Path& path) const {
  return PathIn(lists_[path.list].row_path, path.member.name);
}

int DocumentWriter::AddPath(Path path) {
  constexpr size_t kLongestName = 1000;
  if (path.depth > kMostDepth)
    place().Refuse("records and lists lie more than ", kMostDepth, " deep at ",
                   Quoted(PathOf(path)));
  if (path.member.own_name().size() > kLongestName)
    place().Refuse("the name ", Quoted(path.member.own_name()), " has more than ", kLongestName,
                   " bytes");
  if (std::ssize(paths_) > kMostPaths) {
    const Path& widest =
        *std::ranges::max_element(paths_, {}, [](const Path& one) { return one.fields.size(); });
    const std::string name = PathOf(widest);
    place().Refuse(
        "there are more than ", kMostPaths, " fields, of which ", widest.fields.size(), " are in ",
        name.empty() ? "the samples themselves" : Quoted(name),
        "; where the names are data, write a list of names and values",
        name.empty() ? "" : Text(", or pass ", Setting{"ignore_column", EscapeControls(name)}));
  }
  path.is_skipped = std::ranges::any_of(skipped_, [&](const std::string& setting) {
    return IsCovered(setting, PathOf(path), path.member);
  });
  paths_.push_back(std::move(path));
  return static_cast<int>(paths_.size()) - 1;
}

void DocumentWriter::Widen(List& list, int64_t by) {
  list.width += by;
  CheckDensity(cells_ += static_cast<double>(by * std::ssize(list.parents)), given_, place());
}

int64_t DocumentWriter::AddRow(List& list, int64_t parent) {
  list.parents.push_back(parent);
  CheckDensity(cells_ += static_cast<double>(list.width), ++given_, place());
  return list.branch.rows++;
}

Slot DocumentWriter::Add(int64_t line) {
  line_ = line;
  if (line != 0) lists_[0].branch.lines.push_back(line);
  return {this, 0, AddRow(lists_[0], 0)};
}

Slot DocumentWriter::Field(int path, int64_t row, std::string_view name) {
  if (path == kNone) return {this, kNone, 0};
  Path& record = paths_[path];
  if (const auto known = record.fields.find(name); known != record.fields.end())
    return {this, known->second, row};
  if (record.is_skipped) {
    // It keeps one missing field, so that its name is still known.
    CellsAt(path);
    return {this, kNone, 0};
  }
  Path field = {{NameFrom(name, place())}, record.list, record.depth + 1};
  if (!record.member.name.empty()) field.member.Enclose(record.member.name + '.');
  return {this, record.fields[std::string(name)] = AddPath(std::move(field)), row};
}

Slot DocumentWriter::Item(int path, int64_t row) {
  if (path == kNone) return {this, kNone, 0};
  Path& at = paths_[path];
  if (at.item == kNone) {
    List& outer = lists_[at.list];
    const auto [item, is_new] = outer.items.try_emplace(at.member.name);
    if (is_new) {
      lists_.push_back({{at.member}, at.list, PathOf(at) + "[]"});
      item->second = AddPath({{}, static_cast<int>(lists_.size()) - 1, at.depth + 1});
      Widen(outer, 2);
    }
    at.item = item->second;
  }
  return {this, at.item, AddRow(lists_[paths_[at.item].list], row)};
}

Cells& DocumentWriter::CellsAt(int path) {
  Path& at = paths_[path];
  List& list = lists_[at.list];
  if (at.leaf == kNone) {
    const auto [leaf, is_new] = list.leaves.try_emplace(at.member.name, list.leaves.size());
    if (is_new) {
      list.branch.fields.push_back({at.member});
      Widen(list, 1);
    }
    at.leaf = leaf->second;
  }
  ++given_;
  return list.branch.fields[at.leaf].cells;
}

void DocumentWriter::Set(int path, int64_t row, double number) {
  if (path != kNone) CellsAt(path).SetNumber(row, number);
}

void DocumentWriter::Set(int path, int64_t row, std::string_view text) {
  // As a table's cells lose theirs.
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of(' ') + 1));
  if (path != kNone) CellsAt(path).SetText(row, text, ParseNumber(text), paths_[path].list == 0);
}

Branch DocumentWriter::Finish() && {
  for (size_t l = lists_.size() - 1; l > 0; --l) {
    List& list = lists_[l];
    Branch& parent = lists_[list.parent].branch;
    list.branch.ranges = list.branch.GroupBy(std::exchange(list.parents, {}), parent.rows);
    parent.lists.insert(parent.lists.begin(), std::move(list.branch));
  }
  return std::move(lists_[0].branch);
}

Slot Slot::operator[](std::string_view name) const { return writer_->Field(path_, row_, name); }
Slot Slot::Add() const { return writer_->Item(path_, row_); }

Slot& Slot::operator=(double number) {
  writer_->Set(path_, row_, number);
  return *this;
}

Slot& Slot::operator=(std::string_view text) {
  writer_->Set(path_, row_, text);
  return *this;
}

Documents::Documents() : writer_(std::make_unique<DocumentWriter>("Documents")) {}
Documents::Documents(Documents&&) noexcept = default;
Documents& Documents::operator=(Documents&&) noexcept = default;
Documents::~Documents() = default;

Slot Documents::Add() { return writer_->Add(); }
int64_t Documents::size() const { return writer_->size(); }

}  // namespace sheaf::mil
