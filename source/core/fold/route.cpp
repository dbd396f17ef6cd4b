// A reduction takes the first of these routes that can do it and that pays:
//
// - Whole    A GPU's small ragged input, in one launch and without a plan: a block has a whole bag,
//            however long. It serves the folds of whole.h and the teams of fused/team_kernels.h.
// - Rows     A softmax of consecutive numbers, with a team for each slice, which stays in registers
//            or in the cache. See fused/row_kernels.h.
// - Keys     Totals, peaks and softmax of narrow rows by unsorted keys, and on the CPU the moments
//            of single numbers. The rows are read in order, and the keys are not split. See
//            by_keys.h.
// - Planned  Everything else: a plan packs short bags into tiles and cuts long ones into pieces.
//            Each device then picks a kernel for the rows' width; see cpu/tasks.inc and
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
  // For a fold, whose blocks take several bags.
  static constexpr int64_t kMostFoldedRows = 1 << 14;
  static constexpr int64_t kMostFoldedBags = 1 << 16;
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
  static constexpr int64_t kWidestIntegers = 8;  ///< That a GPU adds up, with one atomic each.
  static constexpr int64_t kMostCells = 1 << 26;
  /// Fewer are split in one launch, or within the CPU's cache.
  static constexpr int64_t kFewestRows = 1 << 15;
  /// The CPU's table for rows wider than 2, unless it is of 32-bit numbers' totals.
  static constexpr int64_t kMostWideCells = 1 << 21;
  /// At least so many rows for each bag, as each result has a few states or counters.
  static constexpr int64_t kRowsPerBag = 2;
  static constexpr int64_t kGpuRowsPerBag = 8;
  /// A GPU's exact sum of Float64 sets so many times more counters aside.
  static constexpr int64_t kDoubleFactor = 4;
};

thread_local constinit ForcedRoute* forced = nullptr;

int64_t CountersFactor(DataType dtype, bool is_cuda) {
  return is_cuda && dtype == DataType::Float64 ? KeysPolicy::kDoubleFactor : 1;
}

bool KeysFit(const Layout& sizes, DataType dtype, bool is_cuda) {
  return std::in_range<int32_t>(sizes.rows) &&
         sizes.bags * sizes.inner <= KeysPolicy::kMostCells / CountersFactor(dtype, is_cuda);
}

bool KeysPayOnCuda(const Layout& sizes, DataType dtype, Sought sought) {
  const int64_t factor = sought == Sought::Peaks ? 1 : CountersFactor(dtype, true);
  const bool adds_integers = sought == Sought::Totals && !IsFloat(dtype);
  return sizes.inner <= (adds_integers ? KeysPolicy::kWidestIntegers : KeysPolicy::kWidest) &&
         sizes.rows > KeysPolicy::kFewestRows &&
         sizes.rows >= sizes.bags * factor * KeysPolicy::kGpuRowsPerBag;
}

/// This route takes a row's columns one by one, where a plan takes them in a vector.
bool KeysPayOnCpu(const Layout& sizes, DataType dtype, Sought sought) {
  if (sizes.rows < sizes.bags * KeysPolicy::kRowsPerBag) return false;
  const bool are_many = sizes.rows > KeysPolicy::kFewestRows;
  if (sought == Sought::Moments) return sizes.inner == 1 && are_many;
  const bool is_cheap = sizes.inner <= 2 || (sought == Sought::Totals && SizeOf(dtype) <= 4);
  return sizes.inner == 1 || (are_many && sizes.inner <= KeysPolicy::kWidest &&
                              (is_cheap || sizes.bags * sizes.inner <= KeysPolicy::kMostWideCells));
}

bool CanDo(Route route, const Reducing& work) {
  const Layout& sizes = work.slicing.sizes;
  const Bags* const bags = sizes.is_ragged() ? work.slicing.bags.get() : nullptr;
  const bool is_consecutive = bags == nullptr || !bags->is_scattered();
  if (route == Route::Planned) return true;
  if (sizes.rows == 0 || sizes.inner == 0) return false;
  if (route == Route::Whole) {
    return (work.sought == Sought::Teams || work.has_whole_kernel) && work.device.is_cuda() &&
           bags != nullptr && std::in_range<int32_t>(2 * sizes.rows);
  }
  if (route == Route::Rows)
    return work.sought == Sought::Softmax && sizes.inner == 1 && is_consecutive;
  const bool is_cuda = work.device.is_cuda();
  return work.sought != Sought::Other && work.sought != Sought::Teams &&
         !(work.sought == Sought::Moments && is_cuda) && bags != nullptr && bags->is_keyed() &&
         KeysFit(sizes, work.dtype, is_cuda);
}

bool Pays(Route route, const Reducing& work) {
  const Layout& sizes = work.slicing.sizes;
  if (route == Route::Whole && work.has_whole_kernel) {
    return sizes.bags <= WholePolicy::kMostFoldedBags &&
           sizes.rows <= Least(sizes.bags * WholePolicy::kMeanRows, WholePolicy::kMostFoldedRows);
  }
  if (route == Route::Whole) {
    return sizes.bags <= WholePolicy::kMostBags &&
           sizes.rows <= Least(sizes.bags * WholePolicy::kMeanRows, WholePolicy::kMostRows);
  }
  if (route == Route::Rows) {
    if (sizes.is_ragged() && work.device.is_cuda())
      return sizes.rows <= RowsPolicy::kRaggedElements;
    return sizes.bags >= RowsPolicy::kMany || sizes.rows / sizes.bags <= RowsPolicy::kLongest;
  }
  return (work.device.is_cuda() ? KeysPayOnCuda : KeysPayOnCpu)(sizes, work.dtype, work.sought);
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

ForcedRoute::ForcedRoute(Route route) : route_(route), outer_(std::exchange(forced, this)) {}
ForcedRoute::~ForcedRoute() { forced = outer_; }

}  // namespace sheaf::detail
