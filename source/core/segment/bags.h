#pragma once

#include <cstdint>
#include <limits>
#include <list>
#include <memory>
#include <vector>

#include "sheaf/core/segment/plan.h"
#include "sheaf/core/segment/segments.h"

namespace sheaf::detail {

/// The inside of a Segments. What a device needs of it is made on first use and then kept.
class Bags {
 public:
  static constexpr int64_t kMostBags = std::numeric_limits<int32_t>::max();

  /// Trusts its arguments. `members` is undefined if member m is row m.
  static Segments Make(std::vector<int64_t> offsets, int64_t rows, XTensor members = {},
                       bool is_partition = true);
  static const std::shared_ptr<const Bags>& Of(const Segments& segments);

  int64_t size() const { return static_cast<int64_t>(offsets_.size()) - 1; }
  int64_t rows() const { return rows_; }
  const std::vector<int64_t>& offsets() const { return offsets_; }
  const XTensor& members() const { return members_; }
  /// Whether each row is in exactly one bag.
  bool is_partition() const { return is_partition_; }

  /// If the bags are not a partition, the layout is that of the gathered members.
  Layout LayoutOn(Device device, int64_t inner) const;
  XTensor MembersOn(Device device) const;
  XTensor LengthsOn(Device device, DataType dtype) const;
  Plan PlanOn(Device device, const Grain& grain) const;
  BagFinder FinderOn(Device device) const;
  const int32_t* OwnersOn(Device device) const;

  /// For each row, the members that are that row.
  Segments Transposed() const;

 private:
  /// What one device holds.
  struct Copy {
    Device device;
    XTensor offsets = {};
    XTensor members = {};
    std::vector<XTensor> lengths = {};
    std::vector<std::pair<Grain, Plan>> plans = {};
    BagFinder finder = {};
    XTensor owners = {};
    std::vector<XTensor> tables = {};  ///< The memory behind the plans and the finder.
  };

  /// Needs the lock.
  Copy& CopyOn(Device device) const;

  std::vector<int64_t> offsets_;
  int64_t rows_ = 0;
  int64_t longest_ = 0;
  XTensor members_;
  bool is_partition_ = true;

  mutable std::list<Copy> copies_;
  mutable std::shared_ptr<const Bags> transposed_;
};

/// Throws for integers of which some are not in [0, limit), naming an extreme one and its position.
[[noreturn]] void RefuseRange(const char* operation, const char* role, const XTensor& integers,
                              int64_t limit);

}  // namespace sheaf::detail
