#include "sheaf/core/segment/bags.h"

#include <algorithm>
#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/core/segment/policy.h"
#include "sheaf/tensor/locks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

XTensor On(Device device, const XTensor& x) { return x.device() == device ? x : CopyTo(x, device); }

/// Copies a table to `device`, in memory that `owner` keeps.
template <class Entry>
const Entry* Upload(const std::vector<Entry>& table, Device device, std::vector<XTensor>& owner) {
  if (table.empty()) return nullptr;
  const auto words = static_cast<int64_t>(table.size() * sizeof(Entry) / sizeof(int32_t));
  owner.push_back(FromHost(table.data(), words, DataType::Int32, {words}, device));
  return static_cast<const Entry*>(DataOf(owner.back()));
}

Plan PlanRagged(const std::vector<int64_t>& offsets, const Grain& grain, Device device,
                std::vector<XTensor>& owner) {
  std::vector<Tile> tiles;
  std::vector<Piece> pieces;
  std::vector<CutBag> cuts;
  Plan plan;
  int64_t most_pieces = 1;
  for (int64_t bag = 0; bag + 1 < std::ssize(offsets); ++bag) {
    const int64_t begin = offsets[bag];
    const int64_t end = offsets[bag + 1];
    if (end - begin <= grain.short_rows) {
      plan.has_short_bags = true;
      if (grain.tile_rows == 0) continue;
      if (tiles.empty() || tiles.back().bag_end != bag ||
          std::max(end - tiles.back().begin, bag + 1 - tiles.back().bag) > grain.tile_rows) {
        tiles.push_back({bag, bag, begin, begin});
      }
      tiles.back().bag_end = bag + 1;
      tiles.back().end = end;
      continue;
    }
    const int64_t count = CeilDiv(end - begin, grain.piece_rows);
    most_pieces = std::max(most_pieces, count);
    if (count > 1) cuts.push_back({bag, plan.slots, count});
    for (int64_t at = begin; at < end; at += grain.piece_rows) {
      pieces.push_back(
          {bag, at, std::min(at + grain.piece_rows, end), count > 1 ? plan.slots++ : -1});
    }
  }
  const auto is_heavy = [](const CutBag& cut) { return cut.pieces > Plan::kLightPieces; };
  plan.heavy_cuts = std::partition(cuts.begin(), cuts.end(), is_heavy) - cuts.begin();
  plan.tiles = std::ssize(tiles);
  plan.pieces = std::ssize(pieces);
  plan.cuts = std::ssize(cuts);
  plan.piece_rows = grain.piece_rows;
  plan.most_pieces = Divider(most_pieces);
  plan.tile_table = Upload(tiles, device, owner);
  plan.piece_table = Upload(pieces, device, owner);
  plan.cut_table = Upload(cuts, device, owner);
  return plan;
}

Plan PlanDense(const Layout& layout, const Grain& grain) {
  Plan plan;
  plan.piece_rows = grain.piece_rows;
  if (layout.longest <= grain.short_rows) {
    plan.has_short_bags = true;
    plan.bags_per_tile = grain.tile_rows / std::max<int64_t>(layout.longest, 1);
    plan.tiles = grain.tile_rows > 0 ? CeilDiv(layout.bags, plan.bags_per_tile) : 0;
    return plan;
  }
  const int64_t count = CeilDiv(layout.longest, grain.piece_rows);
  plan.most_pieces = Divider(count);
  plan.pieces = layout.bags * count;
  plan.slots = count > 1 ? plan.pieces : 0;
  plan.cuts = count > 1 ? layout.bags : 0;
  plan.heavy_cuts = count > Plan::kLightPieces ? layout.bags : 0;
  return plan;
}

}  // namespace

Plan PlanFor(const Layout& layout, Device device, const Grain& grain) {
  return layout.offsets ? layout.source->PlanOn(device, grain) : PlanDense(layout, grain);
}

BagFinder FinderFor(const Layout& layout, Device device) { return layout.source->FinderOn(device); }

const int32_t* OwnersFor(const Layout& layout, Device device) {
  return layout.members && layout.inner <= SegmentPolicy::kOwnedWidth
             ? layout.source->OwnersOn(device)
             : nullptr;
}

Segments Bags::Make(std::vector<int64_t> offsets, int64_t rows, XTensor members,
                    bool is_partition) {
  auto bags = std::make_shared<Bags>();
  for (size_t k = 1; k < offsets.size(); ++k) {
    bags->longest_ = std::max(bags->longest_, offsets[k] - offsets[k - 1]);
  }
  bags->offsets_ = std::move(offsets);
  bags->rows_ = rows;
  bags->members_ = std::move(members);
  bags->is_partition_ = is_partition;
  return Segments(std::move(bags));
}

const std::shared_ptr<const Bags>& Bags::Of(const Segments& segments) {
  if (!segments.bags_) Fail("Segments", "this one has been moved from");
  return segments.bags_;
}

Bags::Copy& Bags::CopyOn(Device device) const {
  for (Copy& copy : copies_) {
    if (copy.device == device) return copy;
  }
  Copy copy{device};
  if (device.is_cuda()) copy.offsets = FromVector(offsets_, {size() + 1}, device);
  if (members_.defined()) copy.members = On(device, members_);
  return copies_.emplace_back(std::move(copy));
}

Layout Bags::LayoutOn(Device device, int64_t inner) const {
  // One bag of all the rows is a dimension, which needs no tables.
  if (size() == 1 && !members_.defined()) return Layout::Dense(1, rows_, inner);
  const std::lock_guard lock(TableLock(this));
  const Copy& copy = CopyOn(device);
  return {size(),
          offsets_.back(),
          inner,
          longest_,
          device.is_cuda() ? copy.offsets.data<int64_t>() : offsets_.data(),
          is_partition_ ? static_cast<const int64_t*>(DataOrNull(copy.members)) : nullptr,
          this};
}

XTensor Bags::MembersOn(Device device) const {
  const std::lock_guard lock(TableLock(this));
  return CopyOn(device).members;
}

XTensor Bags::LengthsOn(Device device, DataType dtype) const {
  const std::lock_guard lock(TableLock(this));
  std::vector<XTensor>& known = CopyOn(device).lengths;
  for (const XTensor& lengths : known) {
    if (lengths.dtype() == dtype) return lengths;
  }
  const XTensor lengths = Empty({size()}, DataType::Int64, Device::Cpu());
  std::transform(offsets_.begin() + 1, offsets_.end(), offsets_.begin(), lengths.data<int64_t>(),
                 std::minus<>());
  return known.emplace_back(On(device, Converted(lengths, dtype)));
}

Plan Bags::PlanOn(Device device, const Grain& grain) const {
  const std::lock_guard lock(TableLock(this));
  Copy& copy = CopyOn(device);
  for (const auto& [known, plan] : copy.plans) {
    if (known == grain) return plan;
  }
  return copy.plans.emplace_back(grain, PlanRagged(offsets_, grain, device, copy.tables)).second;
}

BagFinder Bags::FinderOn(Device device) const {
  const std::lock_guard lock(TableLock(this));
  Copy& copy = CopyOn(device);
  if (copy.finder.marks != nullptr) return copy.finder;
  std::vector<BagFinder::Mark> marks(CeilDiv(offsets_.back(), 32));
  std::vector<int32_t> filled;
  for (int32_t bag = 0; bag < size(); ++bag) {
    if (offsets_[bag] == offsets_[bag + 1]) continue;
    marks[offsets_[bag] / 32].starts |= 1U << offsets_[bag] % 32;
    filled.push_back(bag);
  }
  for (size_t i = 1; i < marks.size(); ++i) {
    marks[i].earlier = marks[i - 1].earlier + std::popcount(marks[i - 1].starts);
  }
  if (std::ssize(filled) == size()) filled.clear();
  return copy.finder = {Upload(marks, device, copy.tables), Upload(filled, device, copy.tables)};
}

const int32_t* Bags::OwnersOn(Device device) const {
  const BagFinder finder = FinderOn(device);
  const std::lock_guard lock(TableLock(this));
  Copy& copy = CopyOn(device);
  if (!copy.owners.defined()) {
    XTensor owners = Empty({rows_}, DataType::Int32, device);
    LaunchLoop(device,
               OwnersKernel{rows_, copy.members.data<int64_t>(), finder, owners.data<int32_t>()});
    copy.owners = std::move(owners);
  }
  return copy.owners.data<int32_t>();
}

Segments Bags::Transposed() const {
  const std::lock_guard lock(TableLock(this));
  if (!transposed_) transposed_ = KeySplit(members_, rows_).bags_;
  return Segments(transposed_);
}

}  // namespace sheaf::detail
