#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

namespace detail {
class Bags;
}  // namespace detail

/// A container, an array or a span of C++ integers.
template <class R>
concept IntegerRange = NumberRange<R> && std::integral<detail::ValueIn<R>>;

/// Groups the rows of dimension 0 into bags, of which there can be up to 2^31 - 1. It is an
/// immutable, cheap handle that works with tensors on any device. One made from tensors on a GPU
/// stays there: making it waits once to check them, or under DeferChecks not at all.
class Segments {
 public:
  /// No bags, of no rows.
  Segments();

  /// Consecutive bags of these lengths.
  static Segments FromLengths(const std::vector<int64_t>& lengths);
  static Segments FromLengths(std::initializer_list<int64_t> lengths);
  static Segments FromLengths(const XTensor& lengths);
  template <IntegerRange R>
  static Segments FromLengths(const R& lengths) {
    return FromLengths(FromVector(lengths));
  }
  /// The same for a known total, without which a GPU is waited for even under DeferChecks.
  static Segments FromLengths(const XTensor& lengths, int64_t rows);

  /// Bag k is the rows from `offsets[k]` up to `offsets[k + 1]`; the first offset is 0.
  static Segments FromOffsets(const std::vector<int64_t>& offsets);
  static Segments FromOffsets(std::initializer_list<int64_t> offsets);
  static Segments FromOffsets(const XTensor& offsets);
  template <IntegerRange R>
  static Segments FromOffsets(const R& offsets) {
    return FromOffsets(FromVector(offsets));
  }
  /// The same for a known last offset, without which a GPU is waited for even under DeferChecks.
  static Segments FromOffsets(const XTensor& offsets, int64_t rows);

  /// A bag for each list of rows in [0, rows); lists may overlap, repeat a row or leave rows out.
  static Segments FromLists(const std::vector<std::vector<int64_t>>& lists, int64_t rows);

  /// Edge e makes row `sources[e]`, in [0, rows), a member of bag `targets[e]`, in [0, bags). A
  /// bag's members are in the order of their edges.
  static Segments FromEdges(const XTensor& sources, const XTensor& targets, int64_t rows,
                            int64_t bags);

  /// Bag k is the rows from `begins[k]` up to `ends[k]`, in [0, rows]; ranges may overlap or leave
  /// rows out. Sums, means, moments, extremes, counts, log-sum-exps and the first and last elements
  /// need no list of the members. It always waits for a GPU.
  static Segments FromRanges(const XTensor& begins, const XTensor& ends, int64_t rows);

  /// The number of bags.
  int64_t size() const;
  /// The number of rows that a tensor must have.
  int64_t rows() const;
  /// The number of members of each bag.
  std::vector<int64_t> lengths() const;

  /// The rows in bag `k`, as Int64: on the device of the keys or edges, and otherwise on the CPU.
  XTensor members(int64_t k) const;

 private:
  friend class detail::Bags;

  explicit Segments(std::shared_ptr<const detail::Bags> bags) : bags_(std::move(bags)) {}

  std::shared_ptr<const detail::Bags> bags_;
};

/// The options of KeySplit, given by name.
struct KeySplitOptions {
  /// A key that puts its row in no bag. If any row has it, the bags are those of an edge for each
  /// other row. A GPU is waited for to count them.
  std::optional<int64_t> skip = {};
};

/// Bag k is the ascending positions of key k in `keys`, a vector of integers in [0, limit).
Segments KeySplit(const XTensor& keys, int64_t limit);
Segments KeySplit(const XTensor& keys, int64_t limit, const KeySplitOptions& options);

}  // namespace sheaf
