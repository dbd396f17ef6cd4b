#include "sheaf/core/segment/bags.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/segment/checks.h"
#include "sheaf/core/segment/finder.h"
#include "sheaf/core/segment/kernels.h"
#include "sheaf/core/segment/policy.h"
#include "sheaf/core/segment/ranges.h"
#include "sheaf/tensor/locks.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

/// What SplitOn gives. With `sources`, it also fills `members`.
XTensor SplitOf(const Bags& bags, Device device, const XTensor& sources = {},
                const XTensor& members = {}) {
  if (bags.edges() == 0) return Filled({bags.size() + 1}, DataType::Int64, device);
  XTensor both = Empty({bags.size() + 1 + bags.edges()}, DataType::Int64, device);
  auto* const offsets = both.data<int64_t>();
  Launch(device,
         SplitKernel{bags.KeysOn(device), bags.edges(), bags.size(), offsets,
                     offsets + bags.size() + 1, static_cast<const int64_t*>(DataOrNull(sources)),
                     static_cast<int64_t*>(DataOrNull(members))});
  return both;
}

bool HasFewEdgesOn(const Bags& bags, Device device) {
  return device.is_cuda() && SegmentPolicy::SplitsAtOnce(bags.edges(), bags.size());
}

}  // namespace

Bags::Bags(Given given) : given_(std::move(given)), is_captured_(CaptureOf(device()) != nullptr) {}

Segments Bags::Make(Given given) { return Segments(std::make_shared<Bags>(std::move(given))); }

const std::shared_ptr<const Bags>& Bags::Of(const Segments& segments) {
  if (!segments.bags_) Fail("Segments", "this one has been moved from");
  return segments.bags_;
}

void Bags::CheckPartition(const char* operation) const {
  if (!overlaps()) return;
  Fail(operation, "each of the ", rows(),
       " rows must be in exactly one bag, but these lists repeat rows or leave some out");
}

Bags::Entry Bags::Find(const TableKey& key) const {
  TimelinePtr capture = CaptureOf(key.device);
  if (is_captured_ && !capture)
    Fail("Segments", "this one was made while a stream was captured, so only graphs can use it");
  const std::lock_guard lock(TableLock(this));
  for (const Entry& entry : entries_) {
    if (entry.key == key && (!entry.capture || entry.capture == capture)) return entry;
  }
  return {key, std::move(capture)};
}

Bags::Entry Bags::Keep(Entry entry) const {
  std::vector<Entry> dead;  // Freed after the lock.
  const std::lock_guard lock(TableLock(this));
  for (const Entry& known : entries_) {
    if (known.key == entry.key && known.capture == entry.capture) return known;
  }
  const auto is_dead = [](const Entry& known) { return known.capture && known.capture->IsIdle(); };
  std::ranges::copy_if(entries_, std::back_inserter(dead), is_dead);
  std::erase_if(entries_, is_dead);
  return entries_.emplace_back(std::move(entry));
}

XTensor Bags::CopyOn(Device device, Table table, const XTensor& given) const {
  if (!given.defined() || (given.device() == device && !is_captured_)) return given;
  return Cached({table, device},
                [&] { return given.device() == device ? given : CopyTo(given, device); });
}

Keys Bags::KeysOn(Device device) const {
  return KeysIn(CopyOn(device, Table::Keys, given_.keys), size());
}

XTensor Bags::SplitOn(Device device) const {
  if (given_.split.defined()) return CopyOn(device, Table::Split, given_.split);
  return Cached({Table::Split, device}, [&] { return SplitOf(*this, device); });
}

XTensor Bags::OffsetsOn(Device device) const {
  return given_.keys.defined() ? View(SplitOn(device), {size() + 1})
                               : CopyOn(device, Table::Offsets, given_.offsets);
}

XTensor Bags::HostOffsets() const {
  return CopyOn(Device::Cpu(), Table::Offsets, OffsetsOn(device()));
}

XTensor Bags::EdgesOn(Device device) const {
  return given_.keys.defined() ? View(SplitOn(device), {edges()}, size() + 1) : XTensor();
}

XTensor Bags::MembersOn(Device device) const {
  if (!has_sources()) return EdgesOn(device);
  if (is_ranged())
    return Cached({Table::Members, device}, [&] { return ListMembers(*this, device); });
  if (!given_.keys.defined()) return CopyOn(device, Table::Members, given_.sources);
  if (given_.members.defined()) return CopyOn(device, Table::Members, given_.members);
  return Cached({Table::Members, device}, [&] {
    const XTensor sources =
        given_.sources.device() == device ? given_.sources : CopyTo(given_.sources, device);
    XTensor members;
    if (!given_.split.defined() && HasFewEdgesOn(*this, device)) {
      std::ignore = Cached({Table::Split, device}, [&] {
        members = EmptyLike(sources);
        return SplitOf(*this, device, sources, members);
      });
    }
    return members.defined() ? members : TakeRows(sources, EdgesOn(device));
  });
}

Layout Bags::SizesFor(int64_t inner) const {
  // One bag of all the rows is a dimension, which needs no tables.
  if (size() == 1 && !has_sources()) return Layout::Dense(1, rows(), inner);
  return {size(), edges(), inner, given_.longest, nullptr, nullptr, this, {}, overlaps()};
}

Layout Bags::LayoutOn(Device device, int64_t inner) const {
  Layout layout = SizesFor(inner);
  if (!layout.is_ragged()) return layout;
  // The members come first, as the launch that makes them may give the offsets too.
  layout.members = static_cast<const int64_t*>(DataOrNull(MembersOn(device)));
  layout.offsets = OffsetsOn(device).data<int64_t>();
  return layout;
}

Layout Bags::CellsOn(Device device, int64_t inner) const {
  Layout layout = SizesFor(inner);
  const bool pays = inner <= SegmentPolicy::kOwnedWidth ||
                    (is_keyed() && size() * inner <= SegmentPolicy::kOwnedCells);
  if (!layout.is_ragged() || !is_scattered() || overlaps() || !pays || rows() == 0)
    return LayoutOn(device, inner);
  layout.owners = OwnersOn(device);
  return layout;
}

Keys Bags::OwnersOn(Device device) const {
  if (is_keyed()) return KeysOn(device);
  return {DataOf(Cached({Table::Owners, device}, [&] { return OwnersOf(device); }))};
}

XTensor Bags::OwnersOf(Device device) const {
  const Layout layout = LayoutOn(device, 1);
  XTensor owners = Empty({edges()}, DataType::Int32, device);
  LaunchLoop(device, OwnersKernel{edges(), layout.members, FinderFor(layout, device),
                                  owners.data<int32_t>()});
  return owners;
}

XTensor Bags::LengthsOn(Device device, DataType dtype) const {
  return Cached({.table = Table::Lengths, .device = device, .dtype = dtype}, [&] {
    XTensor lengths = Empty({size()}, dtype, device);
    LaunchLoop(device,
               LengthsKernel{size(), OffsetsOn(device).data<int64_t>(), dtype, DataOf(lengths)});
    return lengths;
  });
}

int64_t Bags::Longest() const {
  if (given_.longest < edges()) return given_.longest;
  const XTensor longest = Cached({Table::Longest, Device::Cpu()}, [&] {
    return FromVector<int64_t>(
        {CheckOffsets("Segments", OffsetsOn(device()), false, kUnknownRows).longest}, {});
  });
  return longest.Item<int64_t>();
}

std::shared_ptr<const Bags> Bags::KeptBags(const TableKey& key,
                                           const std::function<Given()>& make) const {
  Entry entry = Find(key);
  if (!entry.bags) {
    const OwnCacheScope own_cache(is_lent_);
    entry.bags = std::make_shared<Bags>(make());
    entry = Keep(std::move(entry));
  }
  if (is_lent_) entry.bags->MarkLent();
  return entry.bags;
}

std::shared_ptr<const Bags> Bags::TransposedOn(Device device) const {
  if (given_.transposed) return given_.transposed;
  return KeptBags({Table::Transposed, device}, [&] {
    if (rows() > kMostBags) Fail("Backward", rows(), " rows of overlapping bags are too many");
    const XTensor keys = EmptyKeys(edges(), rows(), device);
    const XTensor sources = Empty({edges()}, DataType::Int64, device);
    const Layout layout = LayoutOn(device, 1);
    const BagFinder finder = HasFewEdgesOn(*this, device)
                                 ? BagFinder{nullptr, layout.offsets, size()}
                                 : FinderFor(layout, device);
    LaunchLoop(device, ReverseKernel{edges(), layout.members, finder, sources.data<int64_t>(),
                                     DataOf(keys), AreBytes(rows())});
    return Given{rows(), size(), edges(), edges(), {}, keys, sources, true};
  });
}

Segments Bags::OfMembers(Device device) const {
  return Segments(KeptBags({Table::OfMembers, device}, [&] {
    return Given{size(), edges(), edges(), given_.longest, OffsetsOn(device)};
  }));
}

Segments Bags::OfEdges(Device device) const {
  if (!given_.keys.defined()) return OfMembers(device);
  return Segments(KeptBags({Table::OfEdges, device}, [&] {
    return Given{.bags = size(),
                 .rows = edges(),
                 .edges = edges(),
                 .longest = given_.longest,
                 .keys = CopyOn(device, Table::Keys, given_.keys),
                 .split = SplitOn(device)};
  }));
}

Layout TransposedLayout(const Layout& layout, Device device) {
  return layout.source->TransposedOn(device)->LayoutOn(device, layout.inner);
}

BagFinder FinderFor(const Layout& layout, Device device) {
  BagFinder finder{nullptr, layout.offsets, layout.bags};
  if (layout.rows == 0) return finder;
  const XTensor marks = layout.source->Cached({Bags::Table::Marks, device}, [&] {
    XTensor made = Empty({CeilDiv(layout.rows, 32)}, DataType::Int64, device);
    LaunchLoop(device, MarksKernel{finder, layout.rows, SegmentPolicy::MarksPerSearch(layout),
                                   static_cast<BagFinder::Mark*>(DataOf(made))});
    return made;
  });
  finder.marks = static_cast<const BagFinder::Mark*>(DataOf(marks));
  return finder;
}

}  // namespace sheaf::detail
