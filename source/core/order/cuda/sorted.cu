// What is read off sorted slices: ranks, distinct counts, and many quantiles. A scan over all the
// slices adds up a number for each element, and a thread then searches its slice.
#include "sheaf/core/kernel/cuda/radix.cuh"
#include "sheaf/core/order/kernels.h"
#include "sheaf/core/order/search_kernels.h"
#include "sheaf/core/order/ties.h"
#include "sheaf/core/segment/finder.h"

namespace sheaf::detail {
namespace cuda {
namespace {

/// All the slices end to end, each in order.
template <class Key>
struct Sorted {
  __device__ KeySlice<Key> SliceOf(int64_t i) const {
    const int64_t column = i / by_rows;
    const int64_t member = i - column * slices.layout.rows;
    return slices.At<Key>(finder.offsets ? finder.BagOf(member) : member / by_length, column);
  }
  __device__ KeySlice<Key> SliceAt(int64_t cell) const {
    const int64_t bag = cell / by_inner;
    return slices.At<Key>(bag, cell - bag * slices.layout.inner);
  }
  /// The total of a slice's first `count` terms. The sums may have wrapped around.
  __device__ uint64_t TotalOf(const KeySlice<Key>& slice, int64_t count) const {
    return uint64_t(sums[slice.start + count]) - uint64_t(sums[slice.start]);
  }

  KeySlices slices;
  BagFinder finder;
  Divider by_rows, by_length, by_inner;
  Key* keys;
  int64_t* positions;
  int64_t* sums;  ///< For each element and for the end, of the terms before it.
};

template <class Key, class Term>
struct WriteTerms {
  __device__ void operator()(int64_t i) const {
    sorted.sums[i] = i < count ? term(sorted, sorted.SliceOf(i), i) : 0;
  }
  Sorted<Key> sorted;
  Term term;
  int64_t count;
};

/// Which of Sorted's arrays are wanted beside the keys.
struct Needs {
  bool positions = true, sums = true;
};

/// Sorts, and holds the memory.
template <class Key>
class Sorting {
 public:
  Sorting(const Stream& stream, const KeySlices& slices, Needs needs)
      : stream_(stream),
        count_(slices.layout.rows * slices.layout.inner),
        keys_(stream.device(), count_),
        positions_(stream.device(), needs.positions ? count_ : 0),
        sums_(stream.device(), needs.sums ? count_ + 1 : 0) {
    const Layout& layout = slices.layout;
    sorted = {slices,
              layout.offsets ? FinderFor(layout, stream.device()) : BagFinder(),
              Divider(layout.rows),
              Divider(layout.longest),
              Divider(layout.inner),
              keys_.data(),
              positions_.data(),
              sums_.data()};
    if (count_ > 0)
      RunOnCuda(stream.device(), SortKernel{slices, 0, sorted.positions, sorted.keys});
  }

  template <class Term>
  void AddUp(const Term& term) const {
    Loop(stream_, count_ + 1, WriteTerms<Key, Term>{sorted, term, count_});
    ScanInPlace(stream_, sorted.sums, count_ + 1);
  }

  Sorted<Key> sorted;

 private:
  const Stream& stream_;
  int64_t count_;
  Scratch<Key> keys_;
  Scratch<int64_t> positions_, sums_;
};

struct StartsRun {
  template <class Key>
  __device__ int64_t operator()(const Sorted<Key>& all, const KeySlice<Key>& slice,
                                int64_t i) const {
    return i == slice.start || all.keys[i] != all.keys[i - 1];
  }
};

struct IsKept {
  template <class Key>
  __device__ int64_t operator()(const Sorted<Key>& all, const KeySlice<Key>& slice,
                                int64_t i) const {
    return slice.Keeps(all.positions[i], all.keys[i]);
  }
};

struct MassOf {
  template <class Key>
  __device__ int64_t operator()(const Sorted<Key>& all, const KeySlice<Key>& slice,
                                int64_t i) const {
    return select.HasGoodWeights(slice) ? select.MassesOf(slice)[all.positions[i]] : 0;
  }
  SelectKernel select;
};

template <class Key>
struct WriteRanks {
  __device__ void operator()(int64_t i) const {
    const KeySlice<Key> slice = all.SliceOf(i);
    const Key* const keys = all.keys + slice.start;
    const int64_t place = i - slice.start;
    const int64_t kept = kernel.kept ? kernel.kept[slice.cell] : slice.length;
    const Key key = keys[place];
    double& out = kernel.OutAt(slice, all.positions[i]);
    if ((kernel.kept && !slice.Keeps(all.positions[i], key)) ||
        kernel.HasNaN(slice, keys[0], keys[kept - 1])) {
      out = NAN;
      return;
    }
    RankKernel::RankPosition rank{place, Least(place + 1, kept), place, 0};
    if (place > 0 && keys[place - 1] == key)
      rank.first = Boundary(0, place, [&](int64_t k) { return keys[k] < key; });
    if (rank.end < kept && keys[rank.end] == key)
      rank.end = Boundary(rank.end, kept, [&](int64_t k) { return keys[k] == key; });
    if (has_sums) rank.own = rank.run = all.TotalOf(slice, place + 1) - 1;
    out = kernel.RankAt(rank);
  }

  Sorted<Key> all;
  RankKernel kernel;
  bool has_sums;
};

template <class Key>
struct CountRuns {
  __device__ void operator()(int64_t cell) const {
    const KeySlice<Key> slice = all.SliceAt(cell);
    counts[cell] = all.TotalOf(slice, kept ? kept[cell] : slice.length);
  }

  Sorted<Key> all;
  const int64_t* kept;
  int64_t* counts;
};

/// Picks up to kMost quantiles of each slice.
template <class Key>
struct PickQuantiles {
  static constexpr int kMost = 64;

  __device__ void operator()(int64_t i) const {
    const int64_t which = i / cells;
    select.out[i] = Pick(all.SliceAt(i - which * cells.divisor()), qs[which]);
  }

  __device__ Neighbours Pick(const KeySlice<Key>& slice, double q) const {
    const int64_t length = slice.length;
    if (length == 0) return {Neighbours::kEmpty, Neighbours::kEmpty};
    if (select.weights && !select.HasGoodWeights(slice))
      return {Neighbours::kBadWeights, Neighbours::kBadWeights};
    const uint64_t total = select.weights ? all.TotalOf(slice, length) : length;
    if (total == 0) return {Neighbours::kEmpty, Neighbours::kEmpty};
    const Key* const keys = all.keys + slice.start;
    const int64_t* const positions = all.positions + slice.start;
    SelectKernel::Goal goal = select.GoalAt(q, total, select.wanted.KeptOf(slice.cell, length));
    int64_t place = goal.mass - 1;
    if (slice.IsNaN(keys[length - 1])) {
      place = Boundary(0, length, [&](int64_t k) { return !slice.IsNaN(keys[k]); });
      goal.next = false;
    } else if (select.weights) {
      place = Boundary(0, length, [&](int64_t k) { return all.TotalOf(slice, k + 1) < goal.mass; });
    }
    return {positions[place], positions[place + goal.next]};
  }

  Sorted<Key> all;
  SelectKernel select;
  Divider cells;
  double qs[kMost];
};

template <class Key>
void PickFromSorted(const Stream& stream, const QuantilesKernel& kernel) {
  const SelectKernel& select = kernel.select;
  const Sorting<Key> sorting(stream, select.slices, {.sums = select.weights != nullptr});
  if (select.weights) sorting.AddUp(MassOf{select});
  for (int64_t first = 0; first < kernel.count; first += PickQuantiles<Key>::kMost) {
    PickQuantiles<Key> pick{sorting.sorted, kernel.At(first), Divider(kernel.cells()), {}};
    const int64_t count = std::min<int64_t>(std::size(pick.qs), kernel.count - first);
    std::copy_n(kernel.qs + first, count, pick.qs);
    Loop(stream, count * kernel.cells(), pick);
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const RankKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  const KeySlices& slices = kernel.slices;
  // The last integer in order ties with what is left out, which then stands among its equals.
  const bool counts_kept = kernel.method == RankMethod::Ordinal && kernel.kept && !slices.is_float;
  const bool counts_runs = kernel.method == RankMethod::Dense;
  VisitKey(slices, [&]<class Key>(Key) {
    const Sorting<Key> sorting(stream, slices, {.sums = counts_kept || counts_runs});
    if (counts_kept) sorting.AddUp(IsKept());
    if (counts_runs) sorting.AddUp(StartsRun());
    Loop(stream, slices.layout.rows * slices.layout.inner,
         WriteRanks<Key>{sorting.sorted, kernel, counts_kept || counts_runs});
  });
}

void RunOnCuda(Device device, const DistinctKernel& kernel) {
  using namespace cuda;
  const Stream stream(device);
  VisitKey(kernel.slices, [&]<class Key>(Key) {
    const Sorting<Key> sorting(stream, kernel.slices, {.positions = false});
    sorting.AddUp(StartsRun());
    Loop(stream, kernel.slices.layout.bags * kernel.slices.layout.inner,
         CountRuns<Key>{sorting.sorted, kernel.kept, kernel.counts});
  });
}

void RunOnCuda(Device device, const QuantilesKernel& kernel) {
  using namespace cuda;
  if (!GpuSortsFor(kernel.count, kernel.select.slices.layout)) {
    for (int64_t i = 0; i < kernel.count; ++i) RunOnCuda(device, kernel.At(i));
    return;
  }
  const Stream stream(device);
  VisitKey(kernel.select.slices, [&]<class Key>(Key) { PickFromSorted<Key>(stream, kernel); });
}

}  // namespace sheaf::detail
