// A reduction takes the first of these routes that can do it and that pays:
//
// - Whole    The teams of fused/team_kernels.h on a GPU's few small bags, in one launch and without
//            a plan: a block has a whole bag, however long.
// - Rows     A softmax of consecutive numbers, with a team for each slice, which stays in registers
//            or in the cache. See fused/row_kernels.h.
// - Keys     Totals, peaks and softmax of many narrow rows by unsorted keys. The rows are read in
//            order, and the keys are never split. See by_keys.h.
// - Planned  Everything else: a plan packs short bags into tiles and cuts long ones into pieces.
// Each
//            device then picks a kernel for the rows' width; see cpu/tasks.inc and
//            cuda/dispatch.cuh.
//
// Order statistics and scans have one traversal each, and so no choice.
#include "sheaf/core/fold/route.h"

#include <utility>

#include "sheaf/core/fold/slicing.h"
#include "sheaf/core/segment/bags.h"

namespace sheaf::detail {
namespace {

struct WholePolicy {
  static constexpr int64_t kMostBags = 256;
  static constexpr int64_t kMeanRows = 512;
  static constexpr int64_t kMostRows = 1 << 13;  ///< One bag may have them all.
};

struct RowsPolicy {
  // A row is one team's work, so rows must be this short or this many.
  static constexpr int64_t kLongest = 1 << 15;
  static constexpr int64_t kMany = 256;
  /// A GPU does not know how uneven ragged rows are, so they must hold no more than this in all.
  static constexpr int64_t kRaggedElements = 1 << 13;
};

struct KeysPolicy {
  static constexpr int64_t kWidest = 4;
  static constexpr int64_t kMostCells = 1 << 26;
  static constexpr int64_t kFewestRows = 1 << 15;  ///< Fewer are split in one launch.
  static constexpr int64_t kRowsPerBag = 8;        ///< At least, as each result has a few counters.
};

thread_local constinit ForcedRoute* forced = nullptr;

bool KeysFit(int64_t rows, int64_t bags, int64_t inner, DataType dtype) {
  return dtype == DataType::Float32 && inner <= KeysPolicy::kWidest &&
         std::in_range<int32_t>(rows) && bags * inner <= KeysPolicy::kMostCells;
}

bool KeysPay(int64_t rows, int64_t bags) {
  return rows > KeysPolicy::kFewestRows && rows >= KeysPolicy::kRowsPerBag * bags;
}

bool CanDo(Route route, const Reducing& work) {
  const Layout& sizes = work.slicing.sizes;
  const Bags* const bags = sizes.is_ragged() ? work.slicing.bags.get() : nullptr;
  const bool is_consecutive = bags == nullptr || !bags->is_scattered();
  if (route == Route::Planned) return true;
  if (sizes.rows == 0 || sizes.inner == 0) return false;
  if (route == Route::Whole) {
    return work.sought == Sought::Teams && work.device.is_cuda() && bags != nullptr &&
           std::in_range<int32_t>(2 * sizes.rows);
  }
  if (route == Route::Rows)
    return work.sought == Sought::Softmax && sizes.inner == 1 && is_consecutive;
  return work.sought != Sought::Other && work.sought != Sought::Teams && bags != nullptr &&
         bags->is_keyed() && KeysFit(sizes.rows, sizes.bags, sizes.inner, work.dtype);
}

bool Pays(Route route, const Reducing& work) {
  const Layout& sizes = work.slicing.sizes;
  if (route == Route::Whole) {
    return sizes.bags <= WholePolicy::kMostBags &&
           sizes.rows <= Least(sizes.bags * WholePolicy::kMeanRows, WholePolicy::kMostRows);
  }
  if (route == Route::Rows) {
    if (sizes.is_ragged() && work.device.is_cuda())
      return sizes.rows <= RowsPolicy::kRaggedElements;
    return sizes.bags >= RowsPolicy::kMany || sizes.rows / sizes.bags <= RowsPolicy::kLongest;
  }
  return KeysPay(sizes.rows, sizes.bags);
}

}  // namespace

Route ChooseRoute(const Reducing& work) {
  if (forced != nullptr && CanDo(forced->route_, work)) {
    ++forced->uses_;
    return forced->route_;
  }
  for (const Route route : {Route::Whole, Route::Rows, Route::Keys}) {
    if (CanDo(route, work) && Pays(route, work)) return route;
  }
  return Route::Planned;
}

bool LeavesKeysUnsplit(int64_t rows, int64_t bags, int64_t inner, DataType dtype) {
  return KeysFit(rows, bags, inner, dtype) && KeysPay(rows, bags);
}

ForcedRoute::ForcedRoute(Route route) : route_(route), outer_(std::exchange(forced, this)) {}
ForcedRoute::~ForcedRoute() { forced = outer_; }

}  // namespace sheaf::detail
