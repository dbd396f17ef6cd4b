// Turns documents into columns, value by value.
#pragma once

#include <deque>

#include "sheaf/mil/documents.h"
#include "sheaf/mil/trees/branch.h"

namespace sheaf::mil {

/// A path goes by its number, and a row by its number in the list that holds the path.
class DocumentWriter {
 public:
  /// Messages name the `file`. The fields of a `skipped` record are not kept, nor counted.
  explicit DocumentWriter(std::string file, std::vector<std::string> skipped = {});

  int64_t size() const { return std::ssize(lists_[0].parents); }

  /// A new document, which starts on this line of the file unless that is 0.
  Slot Add(int64_t line = 0);

  Slot Field(int path, int64_t row, std::string_view name);
  Slot Item(int path, int64_t row);
  void Set(int path, int64_t row, double number);
  void Set(int path, int64_t row, std::string_view text);

  Branch Finish() &&;

 private:
  static constexpr int kNone = -1;

  struct Path {
    Member member;
    int list = 0;  ///< In whose rows it lies.
    int depth = 0;
    ByText<int> fields = {};
    int leaf = kNone;  ///< Among the list's fields, once it has had a value.
    int item = kNone;  ///< The path of its items, once it has been a list.
    bool is_skipped = false;
  };

  struct List {
    Branch branch;
    int parent = kNone;
    std::string row_path = {};
    Indices parents = {};  ///< For each row.
    int64_t width = 0;     ///< About how many numbers a row takes.
    // Both `a.b` and the `b` of a record `a` are the same field, or the same list.
    ByText<int> leaves = {}, items = {};
  };

  Place place() const { return {file_, line_}; }
  std::string PathOf(const Path& path) const;
  int AddPath(Path path);
  void Widen(List& list, int64_t by);
  int64_t AddRow(List& list, int64_t parent);
  Cells& CellsAt(int path);

  std::string file_;
  std::vector<std::string> skipped_;
  int64_t line_ = 0;
  std::deque<Path> paths_ = std::deque<Path>(1);
  std::deque<List> lists_ = std::deque<List>(1);
  double cells_ = 0, given_ = 0;
};

}  // namespace sheaf::mil
