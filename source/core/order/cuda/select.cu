// Selection, by the slice's length:
// - Up to 32: a thread sorts it in registers. With weights, each lane of a warp adds up the mass
//   before its own element.
// - One piece: a block does all the rounds of search.cuh, reading the slice again from the cache.
// - Longer: a launch for each round, with a block for each piece. The last block of a slice to
//   finish chooses the digit, so the host never waits; once a slice is done its blocks leave at
//   once.
#include "sheaf/core/order/cuda/search.cuh"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail {
namespace cuda {
namespace {

/// A bitonic network. Its indices are all known at compile time, so the keys stay in registers.
template <class Key>
__device__ __forceinline__ void SortInRegisters(Key (&keys)[kWarp]) {
#pragma unroll
  for (int level = 1; level <= 5; ++level) {
#pragma unroll
    for (int step = level - 1; step >= 0; --step) {
#pragma unroll
      for (int i = 0; i < kWarp; ++i) {
        const int j = i ^ (step == level - 1 ? (1 << level) - 1 : 1 << step);
        const Key a = keys[i], b = keys[j];
        keys[Least(i, j)] = j > i ? Least(a, b) : b;
        keys[Greatest(i, j)] = j > i ? Greatest(a, b) : a;
      }
    }
  }
}

/// Gives each lane the first `length` keys of its own slice, and then the highest. Where a slice is
/// one stretch of memory the whole warp reads it, so that a load touches one cache line and not 32.
template <class Key>
__device__ __forceinline__ void ReadShortSlices(const KeySlice<Key>& slice, int length,
                                                Key (&keys)[kWarp]) {
  __shared__ Key square[SlicePolicy::kSortingThreads][kWarp + 1];
  if (slice.where.members || slice.mask) {
#pragma unroll
    for (int i = 0; i < kWarp; ++i) keys[i] = i < length ? slice[i] : kHighestKey<Key>;
    return;
  }
#pragma unroll
  for (int i = 0; i < kWarp; ++i) {
    const auto* const bits = reinterpret_cast<const Key*>(
        __shfl_sync(kAllLanes, reinterpret_cast<uintptr_t>(slice.bits), i));
    keys[i] = Lane() < __shfl_sync(kAllLanes, length, i) ? bits[Lane()] : 0;
  }
#pragma unroll
  for (int i = 0; i < kWarp; ++i) square[threadIdx.x - Lane() + i][Lane()] = keys[i];
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kWarp; ++i)
    keys[i] = i < length ? slice.KeyOf(square[threadIdx.x][i]) : kHighestKey<Key>;
}

template <class Key>
__global__ void __launch_bounds__(SlicePolicy::kSortingThreads)
    SelectInShort(const __grid_constant__ Division division,
                  const __grid_constant__ SelectKernel kernel) {
  KeySlice<Key> slice = division.slices.At<Key>(0, 0);
  const bool is_short = division.ShortSlice(slice, ThreadIndex());
  const int length = is_short ? slice.length : 0;
  Key keys[kWarp], sorted[kWarp];
  ReadShortSlices(slice, length, keys);
  if (!is_short) return;
  Neighbours found{Neighbours::kEmpty, Neighbours::kEmpty};
#pragma unroll
  for (int i = 0; i < kWarp; ++i) sorted[i] = keys[i];
  SortInRegisters(sorted);
  // Among equal keys, positions are in order already.
  const auto position_of = [&](int rank) {
    Key key = sorted[0];
    int first_rank = 0;
#pragma unroll
    for (int i = 1; i < kWarp; ++i) {
      first_rank = i <= rank && sorted[i] != key ? i : first_rank;
      key = i <= rank ? sorted[i] : key;
    }
    unsigned equal = 0;
#pragma unroll
    for (int i = 0; i < kWarp; ++i) equal |= unsigned{keys[i] == key} << i;
    for (; first_rank < rank; ++first_rank) equal &= equal - 1;
    return __ffs(equal) - 1;
  };
  int numbers = 0;
#pragma unroll
  for (const Key key : keys) numbers += !slice.IsNaN(key);
  int kept = length;
  if (kernel.kept) {
    slice.ByMask([&](const KeySlice<Key>& own) {
#pragma unroll
      for (int i = 0; i < kWarp; ++i) kept -= i < length && !own.Keeps(i, keys[i]);
    });
    kernel.kept[slice.cell] = kept;
  }
  if (length > 0) {
    const SelectKernel::Goal goal = numbers < length ? SelectKernel::Goal{numbers + 1UL, false}
                                                     : kernel.GoalOf(slice.cell, length, kept);
    found.lower = position_of(goal.mass - 1);
    found.upper = goal.next ? position_of(goal.mass) : found.lower;
  }
  kernel.out[slice.cell] = found;
}

template <class Key>
__global__ void SelectInShortByWeight(const __grid_constant__ Division division,
                                      const __grid_constant__ SelectKernel kernel) {
  KeySlice<Key> slice;
  if (!division.ShortSlice(slice)) return;
  const auto answer = [&](int64_t position) {
    if (Lane() == 0) kernel.out[slice.cell] = {position, position};
  };
  if (slice.length == 0) return answer(Neighbours::kEmpty);
  if (!kernel.HasGoodWeights(slice)) return answer(Neighbours::kBadWeights);
  const bool active = Lane() < slice.length;
  const Key key = active ? slice[Lane()] : 0;
  const Count mass = active ? kernel.MassesOf(slice)[Lane()] : 0;
  Count before = 0;
  Count total = 0;
  RankInWarp(key, slice.length, [&](int lane, bool is_before) {
    const Count other = __shfl_sync(kAllLanes, mass, lane);
    before += is_before ? other : 0;
    total += other;
  });
  const auto first = [&](bool condition) {
    return __ffs(__ballot_sync(kAllLanes, active && condition)) - 1;
  };
  if (total == 0) return answer(Neighbours::kEmpty);
  const int nan = first(slice.IsNaN(key));
  const Count goal = kernel.GoalOf(slice.cell, total, slice.length).mass;
  answer(nan >= 0 ? nan : first(before < goal && goal <= before + mass));
}

/// Sets a block up for its share; false if its slice has bad weights.
template <class S>
__device__ bool Prepare(S& searcher) {
  const SelectKernel& kernel = searcher.kernel;
  if (kernel.weights == nullptr) return true;
  if (kernel.HasGoodWeights(searcher.share.slice)) {
    searcher.masses = kernel.MassesOf(searcher.share.slice);
    return true;
  }
  if (threadIdx.x == 0 && searcher.share.number == 0) {
    kernel.out[searcher.share.slice.cell] = {Neighbours::kBadWeights, Neighbours::kBadWeights};
  }
  return false;
}

template <class Key, bool kWeighted, Omits kOmits>
__global__ void __launch_bounds__(SlicePolicy::kSelectThreads)
    SelectInPiece(const __grid_constant__ Division division,
                  const __grid_constant__ SelectKernel kernel) {
  using S = Searcher<Key, kWeighted, kOmits, SlicePolicy::kSelectBits>;
  __shared__ typename S::Bins bins;
  __shared__ Search<Key> search;
  __shared__ Shortlist list;
  division.ForEachShare<Key, false>([&](const Share<Key>& share) {
    S searcher{kernel, share, list, {}};
    if (kWeighted && !Prepare(searcher)) return;
    if (threadIdx.x == 0) {
      search = {};
      list.is_made = false;
    }
    __syncthreads();
    while (search.phase < Search<Key>::Found) {
      const bool has_nan = searcher.CountCandidates(search, bins);
      searcher.Choose(search, bins, has_nan, bins.left_out);
      __syncthreads();
    }
    if (search.phase == Search<Key>::Found) searcher.EmitNext(search, searcher.Locate(search));
  });
}

/// A long slice's state in device memory, all zeros at the start. Dense slices have one each. No
/// two long ragged ones start within one piece's length, so their starts say where theirs are.
template <class Key, int kBins, bool kWeighted>
struct Shared {
  Search<Key> search;
  unsigned arrived, has_nan;
  Count left_out, counts[kBins], masses[kWeighted ? kBins : 1];
};

/// Wider digits save a round, where the bins need no masses.
template <class Key, bool kWeighted, Omits kOmits>
using LongSearcher = Searcher<Key, kWeighted, kOmits,
                              kWeighted ? SlicePolicy::kSelectBits : SlicePolicy::kWideSelectBits>;

template <class Key, bool kWeighted, Omits kOmits>
using SharedOf = Shared<Key, LongSearcher<Key, kWeighted, kOmits>::kBins, kWeighted>;

template <class Key, bool kWeighted, Omits kOmits>
__global__ void __launch_bounds__(SlicePolicy::kSelectThreads,
                                  ResidentBlocks(kWeighted || sizeof(Key) > 4 ? 4 : 5,
                                                 SlicePolicy::kSelectThreads))
    SelectInLong(const __grid_constant__ Division division,
                 const __grid_constant__ SelectKernel kernel, SharedOf<Key, kWeighted, kOmits>* all,
                 Placed<Key>* afters, Shortlist* lists) {
  using S = LongSearcher<Key, kWeighted, kOmits>;
  struct Totals {
    __device__ Count CountOf(int bin) const { return counts[bin]; }
    __device__ Count MassOf(int bin) const { return kWeighted ? masses[bin] : counts[bin]; }
    Count counts[S::kBins], masses[kWeighted ? S::kBins : 1];
  };
  __shared__ union {
    typename S::Bins bins;
    Totals totals;
  } room;
  division.ForEachShare<Key, true>([&](const Share<Key>& share) {
    S searcher{kernel, share, lists[share.slot], {}};
    const int64_t first_slot = share.slot - share.number;
    const int64_t pieces = division.PiecesOf(share.slice.length);
    const Layout& layout = kernel.slices.layout;
    const int64_t place =
        layout.offsets ? share.slice.begin / SlicePolicy::kSelectedPiece : share.slice.bag;
    auto& shared = all[place * layout.inner + share.slice.column];
    const Search<Key> search = shared.search;
    if (search.phase == Search<Key>::Done || (kWeighted && !Prepare(searcher))) return;
    if (search.phase == Search<Key>::Fresh && threadIdx.x == 0) searcher.list.is_made = false;
    const auto arrives_last = [&] {
      __threadfence();
      __syncthreads();
      const bool last = __syncthreads_or(threadIdx.x == 0 &&
                                         atomicInc(&shared.arrived, pieces - 1) == pieces - 1);
      __threadfence();
      return last;
    };

    if (search.phase == Search<Key>::Found) {
      Placed<Key> after = searcher.Locate(search);
      if (threadIdx.x == 0) afters[share.slot] = after;
      if (!arrives_last()) return;
      for (int64_t i = first_slot + threadIdx.x; i < first_slot + pieces;
           i += SlicePolicy::kSelectThreads) {
        after = Least(after, Placed<Key>{__ldcg(&afters[i].key), __ldcg(&afters[i].position)});
      }
      searcher.EmitNext(search, LeastInBlock(after));
      if (threadIdx.x == 0) shared.search.phase = Search<Key>::Done;
      return;
    }

    if (searcher.CountCandidates(search, room.bins) && threadIdx.x == 0)
      atomicOr(&shared.has_nan, 1);
    if (threadIdx.x == 0 && room.bins.left_out > 0) atomicAdd(&shared.left_out, room.bins.left_out);
    for (int bin = threadIdx.x; bin < S::kBins; bin += SlicePolicy::kSelectThreads) {
      if (room.bins.CountOf(bin) == 0) continue;
      atomicAdd(&shared.counts[bin], room.bins.CountOf(bin));
      if constexpr (kWeighted) atomicAdd(&shared.masses[bin], room.bins.MassOf(bin));
    }
    if (!arrives_last()) return;
#pragma unroll
    for (int step = 0; step < S::kBins; step += SlicePolicy::kSelectThreads) {
      const int bin = step + threadIdx.x;
      room.totals.counts[bin] = atomicExch(&shared.counts[bin], 0);
      if constexpr (kWeighted) room.totals.masses[bin] = atomicExch(&shared.masses[bin], 0);
    }
    __syncthreads();
    searcher.Choose(shared.search, room.totals, __ldcg(&shared.has_nan) != 0,
                    __ldcg(&shared.left_out));
  });
}

template <class Key, bool kWeighted, Omits kOmits>
void SelectAs(const Stream& stream, const SelectKernel& kernel) {
  const Layout& layout = kernel.slices.layout;
  const Division division(kernel.slices, stream.device(), SlicePolicy::kSelectedPiece, kernel.top);
  if constexpr (kWeighted) {
    Queue(stream, SelectInShortByWeight<Key>, division.short_blocks(), SlicePolicy::kShortThreads,
          division, kernel);
  } else if (division.plan.has_short_bags && kernel.top == 0) {
    Queue(stream, SelectInShort<Key>, CeilDiv(division.cells(), SlicePolicy::kSortingThreads),
          SlicePolicy::kSortingThreads, division, kernel);
  }
  Queue(stream, SelectInPiece<Key, kWeighted, kOmits>, division.single_blocks(),
        SlicePolicy::SelectThreadsFor(division.typical_length()), division, kernel);
  if (division.slots() == 0) return;
  const int64_t states =
      layout.offsets ? layout.rows / SlicePolicy::kSelectedPiece * layout.inner : division.cells();
  const Scratch<SharedOf<Key, kWeighted, kOmits>> shared(stream.device(), states);
  const Scratch<Placed<Key>> afters(stream.device(), division.slots());
  const Scratch<Shortlist> lists(stream.device(), division.slots());
  Clear(stream, shared.data(), states);
  const int bits = BitsFor(LongSearcher<Key, kWeighted, kOmits>::kBins);
  const int64_t rounds =
      CeilDiv(Search<Key>::kKeyBits, bits) + CeilDiv(BitsFor(layout.longest), bits);
  for (int64_t round = 0; round <= rounds; ++round) {
    Queue(stream, SelectInLong<Key, kWeighted, kOmits>, division.slots(),
          SlicePolicy::kSelectThreads, division, kernel, shared.data(), afters.data(),
          lists.data());
  }
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const SelectKernel& kernel) {
  const cuda::Stream stream(device);
  VisitKey(kernel.slices, [&]<class Key>(Key) {
    using enum cuda::Omits;
    const auto unweighted = kernel.slices.mask.data ? cuda::SelectAs<Key, false, Masked>
                            : kernel.slices.omits   ? cuda::SelectAs<Key, false, NaN>
                                                    : cuda::SelectAs<Key, false, Nothing>;
    (kernel.weights ? cuda::SelectAs<Key, true, Masked> : unweighted)(stream, kernel);
  });
}

}  // namespace sheaf::detail
