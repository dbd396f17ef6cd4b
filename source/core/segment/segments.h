#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

namespace detail {
class Bags;
}  // namespace detail

/// Groups the rows of dimension 0 into bags, of which there can be up to 2^31 - 1. It is an
/// immutable, cheap handle that works with tensors on any device, and keeps its work plans for
/// each.
class Segments {
 public:
  /// Consecutive bags of these lengths.
  static Segments FromLengths(const std::vector<int64_t>& lengths);
  static Segments FromLengths(std::initializer_list<int64_t> lengths);
  static Segments FromLengths(const XTensor& lengths);

  /// Bag k is the rows from `offsets[k]` up to `offsets[k + 1]`; the first offset is 0.
  static Segments FromOffsets(const std::vector<int64_t>& offsets);
  static Segments FromOffsets(std::initializer_list<int64_t> offsets);
  static Segments FromOffsets(const XTensor& offsets);

  /// A bag for each list of rows in [0, rows); lists may overlap, repeat a row or leave rows out.
  static Segments FromLists(const std::vector<std::vector<int64_t>>& lists, int64_t rows);

  /// The number of bags.
  int64_t size() const;
  /// The number of rows that a tensor must have.
  int64_t rows() const;
  /// The number of members of each bag.
  std::vector<int64_t> lengths() const;

  /// The rows in bag `k`, as Int64: on the keys' device after KeySplit, and otherwise on the CPU.
  XTensor members(int64_t k) const;

 private:
  friend class detail::Bags;

  explicit Segments(std::shared_ptr<const detail::Bags> bags) : bags_(std::move(bags)) {}

  std::shared_ptr<const detail::Bags> bags_;
};

/// Bag k is the ascending positions of key k in `keys`, a vector of integers in [0, limit). On a
/// GPU it waits to check the keys.
Segments KeySplit(const XTensor& keys, int64_t limit);

}  // namespace sheaf
