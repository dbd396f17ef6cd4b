// The shape of nested samples: which lists there are, and which fields their rows have.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sheaf::mil {

enum class FieldKind {
  Number,
  Date,      ///< Days since 1970.
  Age,       ///< Days before the sample's own date.
  Category,  ///< A word of which many rows have the same.
  Text,      ///< Words that are often new, so that their spelling matters.
};

struct TreeField {
  bool has_words() const { return kind == FieldKind::Category || kind == FieldKind::Text; }
  bool operator==(const TreeField&) const = default;

  /// Within a row, through its records, as `client.born`. It is empty in a list of plain values.
  /// Where some rows have numbers and others words, two fields of different kinds share a name.
  std::string name;
  FieldKind kind = FieldKind::Number;
};

/// The samples themselves, or the rows of one list. The fields of a record are its row's.
struct TreeLevel {
  static constexpr int kNone = -1;

  bool operator==(const TreeLevel&) const = default;

  std::string name = {};  ///< Within the parent's row, as a field's is.
  int parent = kNone;
  std::vector<TreeField> fields = {};  ///< By name and kind. A list may have none.
  int clock = kNone;                   ///< The field by which the rows are sorted, the latest last.
};

struct TreeSchema {
  bool empty() const { return levels.empty(); }
  bool operator==(const TreeSchema&) const = default;

  /// Such as `atoms[].bonds`, and `atoms[].bonds[].charge` for a field. With the rows' `positions`
  /// in their lists, from the outermost list in, it is `atoms[3].bonds[0].charge`.
  std::string PathOf(int level, const std::vector<int>& positions = {}) const;
  std::string PathOf(int level, int field, const std::vector<int>& positions = {}) const;
  /// Of every field, and of the rows of every list, such as `atoms[]`.
  std::set<std::string> Paths() const;

  /// The samples come first, and every list after its parent. The order depends only on the names.
  std::vector<TreeLevel> levels;
  std::string as_of = {};  ///< The sample's field that holds its date, if it hides later rows.
  /// Then, what has a date, such as `events[]` or the record `account.`, and that field's name.
  std::map<std::string, std::string> dated_by = {};
  /// The name and the key of each table that was linked, so that other files can take their places.
  std::vector<std::pair<std::string, std::string>> links = {};
};

/// The path of `name` in the row at `row`, which is empty for a sample or such as `events[]`.
std::string PathIn(std::string_view row, std::string_view name);

/// Such as `number`.
std::string_view NameOf(FieldKind kind);

/// As a model's file keeps it. Text that is no schema is refused with a std::invalid_argument.
std::string TextOf(const TreeSchema& schema);
TreeSchema TreeSchemaFrom(std::string_view text);

}  // namespace sheaf::mil
