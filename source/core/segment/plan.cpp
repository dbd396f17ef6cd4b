#include "sheaf/core/segment/plan.h"

#include "sheaf/core/kernel/tally.h"
#include "sheaf/core/segment/bags.h"
#include "sheaf/core/segment/planner.h"
#include "sheaf/tensor/state.h"

namespace sheaf::detail {
namespace {

Plan PlanDense(const Layout& layout, const Grain& grain) {
  Plan plan;
  plan.piece_rows = grain.piece_rows;
  plan.has_short_bags = layout.longest <= grain.short_rows;
  if (plan.has_short_bags) {
    plan.bags_per_tile = grain.tile_rows / std::max<int64_t>(layout.longest, 1);
    plan.most.tiles = grain.tile_rows > 0 ? CeilDiv(layout.bags, plan.bags_per_tile) : 0;
    return plan;
  }
  const int64_t count = CeilDiv(layout.longest, grain.piece_rows);
  plan.bag_pieces = Divider(count);
  const int64_t heavy = count > Portions::kLightPieces ? layout.bags : 0;
  plan.most = count == 1 ? Portions{.wholes = layout.bags}
                         : Portions{layout.bags * count, count, 0, 0, layout.bags, heavy};
  return plan;
}

int64_t MostTiledBags(const Grain& grain) { return PowerOfTwoAtLeast(grain.tile_rows + 1) / 2; }

/// What any offsets could need.
Portions BoundsOf(const Layout& layout, const Grain& grain) {
  const auto longer_than = [&](int64_t length) {
    return layout.longest > length ? std::min(layout.bags, layout.rows / (length + 1)) : 0;
  };
  Portions most{.most_pieces = CeilDiv(layout.rows, grain.piece_rows),
                .wholes = longer_than(grain.short_rows),
                .cuts = longer_than(std::max(grain.short_rows, grain.piece_rows))};
  if (most.cuts > 0) {
    most.slots = most.most_pieces + most.cuts;
    most.heavy_cuts = std::min(most.cuts, most.most_pieces / Portions::kLightPieces);
  }
  if (grain.tile_rows > 0) {
    const int64_t windows =
        layout.rows / (grain.tile_rows - grain.short_rows) + layout.bags / MostTiledBags(grain);
    most.tiles = std::min(layout.bags, windows + most.wholes + 1);
  }
  return most;
}

/// Lays a plan's tables out from `memory` on, if it is given, and returns how many words they take.
int64_t LayOut(Plan& plan, int64_t* memory) {
  int64_t words = 0;
  const auto place = [&]<class Entry>(Entry*& table, int64_t count) {
    if (memory != nullptr) table = reinterpret_cast<Entry*>(memory + words);
    words += count * int64_t{sizeof(Entry) / sizeof(int64_t)};
  };
  place(plan.counted, 1);
  place(plan.tile_table, plan.most.tiles);
  place(plan.whole_table, plan.most.wholes);
  place(plan.cut_table, plan.most.cuts);
  place(plan.heavy_table, plan.most.heavy_cuts);
  return words;
}

Plan PlanRagged(const Layout& layout, Device device, const Grain& grain) {
  Plan plan;
  plan.most = BoundsOf(layout, grain);
  plan.piece_rows = grain.piece_rows;
  if (plan.most.tiles + plan.most.wholes == 0) return plan;
  const XTensor memory = layout.source->Cached({Bags::Table::Plan, device, grain}, [&] {
    XTensor made = Empty({LayOut(plan, nullptr)}, DataType::Int64, device);
    LayOut(plan, made.data<int64_t>());
    Tally(device, layout.bags + 1,
          Planner{layout.offsets, layout.bags, grain.short_rows, grain.tile_rows > 0,
                  MostTiledBags(grain) - 1, Divider(grain.tile_rows - grain.short_rows),
                  Divider(grain.piece_rows), plan});
    return made;
  });
  LayOut(plan, memory.data<int64_t>());
  if (!device.is_cuda()) plan.most = *plan.counted;
  return plan;
}

}  // namespace

Plan PlanFor(const Layout& layout, Device device, const Grain& grain) {
  return layout.offsets ? PlanRagged(layout, device, grain) : PlanDense(layout, grain);
}

}  // namespace sheaf::detail
