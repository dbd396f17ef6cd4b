// Samples that are trees: records of numbers, texts, records and lists, as in JSON.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sheaf::mil {

class DocumentWriter;

/// A place in a document. It lasts as long as its Documents do.
class Slot {
 public:
  Slot(const Slot&) = default;
  /// It would not copy what is there.
  Slot& operator=(const Slot&) = delete;

  /// A field of the record that is here.
  [[nodiscard]] Slot operator[](std::string_view name) const;
  /// A new item at the end of the list that is here.
  Slot Add() const;

  /// NaN is a missing value.
  Slot& operator=(double number);
  /// A text is read as a table's cell is, so it may be a number, a date or missing.
  Slot& operator=(std::string_view text);

 private:
  friend class DocumentWriter;

  Slot(DocumentWriter* writer, int path, int64_t row) : writer_(writer), path_(path), row_(row) {}

  DocumentWriter* writer_;
  int path_;
  int64_t row_;
};

/// Documents that are written value by value, in any order, and kept by columns:
///
///     mil::Slot patient = documents.Add();
///     patient["age"] = 54;
///     patient["visits"].Add()["ward"] = "surgery";
///
/// What is never set is missing, or an empty list.
class Documents {
 public:
  Documents();
  Documents(Documents&&) noexcept;
  Documents& operator=(Documents&&) noexcept;
  ~Documents();

  /// A new document.
  Slot Add();
  int64_t size() const;

  /// For Sheaf's own readers.
  const DocumentWriter& writer() const { return *writer_; }

 private:
  std::unique_ptr<DocumentWriter> writer_;
};

}  // namespace sheaf::mil
