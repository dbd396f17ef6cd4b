#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "sheaf/core/segment/plan.h"
#include "sheaf/core/segment/segments.h"
#include "sheaf/tensor/destinations.h"
#include "sheaf/tensor/timeline.h"

namespace sheaf::detail {

/// The inside of a Segments. It holds what it was given, checked. Whatever else a device needs is
/// made there on first use, without the host, and then kept.
class Bags {
 public:
  static constexpr int64_t kMostBags = std::numeric_limits<int32_t>::max();

  /// An *edge* makes a row a member of a bag. Edges are given bag by bag or with a key each.
  struct Given {
    int64_t bags, rows, edges;
    int64_t longest;        ///< No bag has more members.
    XTensor offsets = {};   ///< Int64; or else
    XTensor keys = {};      ///< from CheckedKeys.
    XTensor sources = {};   ///< Each edge's row, in Int64; undefined if edge e is row e.
    bool overlaps = false;  ///< Unless each row is known to be in exactly one bag.
    XTensor split = {};     ///< For keys: what SplitOn would give, if that is known.
    XTensor members = {};   ///< For edges: the same for MembersOn,
    std::shared_ptr<const Bags> transposed = {};  ///< and for TransposedOn.
    XTensor begins = {};  ///< With offsets, for ranges: the place at which each begins,
    XTensor order = {};   ///< and each place's row, unless place p is row p. See ranges.h.
  };

  enum class Table {
    Offsets,
    Keys,
    Split,
    Members,
    Owners,
    Lengths,
    Plan,
    Marks,
    Longest,
    Transposed,
    Cover,
    OfMembers,
    OfEdges,
    Looped,
    ForEdges  ///< What core/edges has for each member; the variant says which.
  };

  struct TableKey {
    bool operator==(const TableKey&) const = default;

    Table table;
    Device device;
    Grain grain = {};
    DataType dtype = DataType::Int64;
    int variant = 0;
  };

  explicit Bags(Given given);
  static Segments Make(Given given);
  static Segments Shared(std::shared_ptr<const Bags> bags) { return Segments(std::move(bags)); }
  static const std::shared_ptr<const Bags>& Of(const Segments& segments);

  const Given& given() const { return given_; }
  int64_t size() const { return given_.bags; }
  int64_t rows() const { return given_.rows; }
  int64_t edges() const { return given_.edges; }
  bool overlaps() const { return given_.overlaps; }
  /// Whether it is from lists, edges or ranges.
  bool has_sources() const { return given_.sources.defined() || is_ranged(); }
  bool is_ranged() const { return given_.begins.defined(); }
  /// Whether it is from KeySplit.
  bool is_keyed() const { return given_.keys.defined() && !has_sources(); }
  bool is_scattered() const { return given_.keys.defined() || has_sources(); }
  /// Where it was given.
  Device device() const { return (given_.keys.defined() ? given_.keys : given_.offsets).device(); }

  /// Refuses bags that overlap.
  void CheckPartition(const char* operation) const;

  /// A layout without its tables.
  Layout SizesFor(int64_t inner) const;
  /// The same with offsets and members.
  Layout LayoutOn(Device device, int64_t inner) const;
  /// For writing every element: with owners instead, if rows are scattered and so narrow that
  /// writing them bag by bag would waste most of each cache line.
  Layout CellsOn(Device device, int64_t inner) const;

  /// The offsets, and after them the edges in the order of their keys.
  XTensor SplitOn(Device device) const;
  XTensor OffsetsOn(Device device) const;
  /// The same on the CPU, without splitting keys a second time.
  XTensor HostOffsets() const;
  /// Each member's row; undefined if member m is row m.
  XTensor MembersOn(Device device) const;
  /// Each member's edge; undefined if member m is edge m.
  XTensor EdgesOn(Device device) const;
  Keys KeysOn(Device device) const;
  /// Each row's bag, for ragged bags that do not overlap.
  Keys OwnersOn(Device device) const;
  XTensor LengthsOn(Device device, DataType dtype) const;

  /// The length of the longest bag. It may wait, once.
  int64_t Longest() const;

  /// A bag for each row, whose edges are the members that are that row, and lead to their bags.
  std::shared_ptr<const Bags> TransposedOn(Device device) const;
  /// The same bags, of rows that are the members in order.
  Segments OfMembers(Device device) const;
  /// The same bags, of rows that are the edges as they were given.
  Segments OfEdges(Device device) const;

  /// The table under `key`, which `make` makes if there is none yet.
  template <class Maker>
  XTensor Cached(const TableKey& key, const Maker& make) const {
    const Entry found = Find(key);
    if (found.tensor.defined()) return found.tensor;
    const OwnCacheScope own_cache(is_lent_);
    return Keep({key, found.capture, make()}).tensor;
  }

  /// The same for other bags.
  std::shared_ptr<const Bags> KeptBags(const TableKey& key,
                                       const std::function<Given()>& make) const;

  /// Notes that calls which others have planned can find these bags, whose tables outlast them.
  void MarkLent() const { is_lent_ = true; }
  bool is_captured() const { return is_captured_; }

 private:
  struct Entry {
    TableKey key;
    TimelinePtr capture;  ///< It is filled only when this one's graph is replayed.
    XTensor tensor = {};
    std::shared_ptr<const Bags> bags = {};
  };

  /// An entry that can be used now, or else one that holds nothing.
  Entry Find(const TableKey& key) const;
  /// If another thread was quicker, returns that one's.
  Entry Keep(Entry entry) const;
  XTensor CopyOn(Device device, Table table, const XTensor& given) const;
  XTensor OwnersOf(Device device) const;

  const Given given_;
  const bool is_captured_;  ///< What was given changes with each replay of a graph.
  mutable std::atomic<bool> is_lent_ = false;
  mutable std::vector<Entry> entries_;
};

}  // namespace sheaf::detail
