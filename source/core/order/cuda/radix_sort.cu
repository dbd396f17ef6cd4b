// A stable radix sort of all the long slices at once, a byte at a time. Counts are laid out slice
// by slice, digit by digit and piece by piece, so one scan over them all gives each piece its
// places.
#include "sheaf/core/kernel/cuda/radix.cuh"
#include "sheaf/core/order/cuda/slices.cuh"

namespace sheaf::detail::cuda {
namespace {

static_assert(kRadixTile == SlicePolicy::kSortedPiece);

template <class Key>
struct Pass {
  __device__ uint32_t Digit(Key key) const {
    return (key ^ ~kHighestKey<Key>) >> shift & (kDigits - 1);
  }

  /// Loads a piece, padded with the highest key, and returns where its counts are.
  __device__ int64_t Load(const Share<Key>& share, Key (&items)[kRadixItems]) const {
    const auto load = [&](const auto& keys) {
#pragma unroll
      for (int i = 0; i < kRadixItems; ++i)
        items[i] =
            RadixPosition(i) < share.size ? keys[share.first + RadixPosition(i)] : kHighestKey<Key>;
    };
    shift == 0 ? share.slice.ByMask(load) : load(keys_in + share.slice.start);
    return (share.slot - share.number) * kDigits +
           threadIdx.x * division.PiecesOf(share.slice.length) + share.number;
  }

  Division division;
  int shift;
  int64_t* places;  ///< First the counts, and then their exclusive scan.
  Key *keys_in, *keys_out;
  int64_t *positions_in, *positions_out;  ///< Null if only keys are sorted.
};

template <class Key>
__global__ void __launch_bounds__(kDigits) CountPieces(const __grid_constant__ Pass<Key> pass) {
  pass.division.template ForEachShare<Key, true>([&](const Share<Key>& share) {
    Key items[kRadixItems];
    const int64_t at = pass.Load(share, items);
    const int padding = threadIdx.x == kDigits - 1 ? kRadixTile - share.size : 0;
    pass.places[at] = CountDigits(items, pass) - padding;
  });
}

template <class Key>
__global__ void __launch_bounds__(kDigits)
    DealPieces(const __grid_constant__ Pass<Key> pass, const __grid_constant__ SortKernel sort) {
  __shared__ union {
    typename DigitRanker::TempStorage ranker;
    Key keys[kRadixTile];
  } shared;
  __shared__ uint16_t sources[kRadixTile];
  __shared__ int64_t shifts[kDigits];
  pass.division.template ForEachShare<Key, true>([&](const Share<Key>& share) {
    Key items[kRadixItems];
    const int64_t place =
        pass.places[pass.Load(share, items)] - pass.places[(share.slot - share.number) * kDigits];
    int ranks[kRadixItems];
    int first_rank[1];
    DigitRanker(shared.ranker).RankKeys(items, ranks, DigitsOf<Pass<Key>>{pass}, first_rank);
    shifts[threadIdx.x] = place - first_rank[0];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kRadixItems; ++i) {
      shared.keys[ranks[i]] = items[i];
      if (pass.positions_out) sources[ranks[i]] = RadixPosition(i);
    }
    __syncthreads();
    const int64_t start = share.slice.start;
    for (int rank = threadIdx.x; rank < share.size; rank += kDigits) {
      const Key key = shared.keys[rank];
      const int64_t to = shifts[pass.Digit(key)] + rank;
      pass.keys_out[start + to] = key;
      if (pass.positions_out == nullptr) continue;
      const int64_t from = share.first + sources[rank];
      const int64_t position = pass.shift == 0 ? from : pass.positions_in[start + from];
      if (pass.shift == 8 * sizeof(Key) - kDigitBits) {
        sort.Emit(share.slice, to, position);
      } else {
        pass.positions_out[start + to] = position;
      }
    }
  });
}

}  // namespace

template <class Key>
void SortLongSlices(const Stream& stream, const Division& division, Key* keys,
                    const SortKernel* sort) {
  const int64_t size = division.slices.layout.rows * division.slices.layout.inner;
  const int64_t counters = division.slots() * kDigits;
  const Scratch<Key> spare(stream.device(), size);
  const Scratch<int64_t> positions(stream.device(), sort ? 2 * size : 0);
  const Scratch<int64_t> places(stream.device(), counters);
  // The number of passes is even, so the last one writes to `keys`.
  Pass<Key> pass{division,
                 0,
                 places.data(),
                 keys,
                 spare.data(),
                 positions.data(),
                 sort ? &positions[size] : nullptr};
  for (; pass.shift < 8 * int{sizeof(Key)}; pass.shift += kDigitBits) {
    Queue(stream, CountPieces<Key>, division.slots(), kDigits, pass);
    ScanInPlace(stream, places.data(), counters);
    Queue(stream, DealPieces<Key>, division.slots(), kDigits, pass, sort ? *sort : SortKernel{});
    std::swap(pass.keys_in, pass.keys_out);
    std::swap(pass.positions_in, pass.positions_out);
  }
}

template void SortLongSlices(const Stream&, const Division&, int32_t*, const SortKernel*);
template void SortLongSlices(const Stream&, const Division&, int64_t*, const SortKernel*);

}  // namespace sheaf::detail::cuda
