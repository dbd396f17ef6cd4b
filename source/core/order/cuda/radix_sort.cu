// A stable radix sort of all the long slices at once, a byte at a time. Counts are laid out slice
// by slice, digit by digit and piece by piece, so one scan over them all gives each piece its
// places. The first pass finds the bytes that vary, and the passes of the others do nothing.
#include "sheaf/core/kernel/cuda/radix.cuh"
#include "sheaf/core/order/cuda/slices.cuh"

namespace sheaf::detail::cuda {
namespace {

static_assert(kRadixTile == SlicePolicy::kSortedPiece);

/// A bit for each byte of a key.
using ByteSet = unsigned;

template <class Key>
struct Pass {
  struct Buffer {
    Key* keys;
    Indices positions;
  };

  __device__ uint32_t Digit(Key key) const {
    return (key ^ ~kHighestKey<Key>) >> byte * kDigitBits & (kDigits - 1);
  }

  __device__ bool IsSkipped() const { return byte > 0 && (*varying >> byte & 1) == 0; }
  __device__ int PassesLeft() const { return __popc(*varying >> byte >> 1); }

  /// The passes take turns at the buffers, so that the last one writes the first.
  __device__ const Buffer& source() const { return buffers[1 - PassesLeft() % 2]; }
  __device__ const Buffer& target() const { return buffers[PassesLeft() % 2]; }

  /// Loads a piece, padded with the highest key, and returns where its counts are.
  __device__ int64_t Load(const Share<Key>& share, Key (&items)[kRadixItems]) const {
    const auto load = [&](const auto& keys) {
#pragma unroll
      for (int i = 0; i < kRadixItems; ++i)
        items[i] =
            RadixPosition(i) < share.size ? keys[share.first + RadixPosition(i)] : kHighestKey<Key>;
    };
    byte == 0 ? share.slice.ByMask(load) : load(source().keys + share.slice.start);
    return (share.slot - share.number) * kDigits +
           threadIdx.x * division.PiecesOf(share.slice.length) + share.number;
  }

  /// Notes the bytes in which the piece differs from the first key of its slice.
  __device__ void NoteVarying(const Share<Key>& share, const Key (&items)[kRadixItems]) const {
    const Key first = share.slice[0];
    Key bits = 0;
#pragma unroll
    for (int i = 0; i < kRadixItems; ++i)
      bits |= RadixPosition(i) < share.size ? items[i] ^ first : 0;
    ByteSet bytes = 0;
#pragma unroll
    for (int i = 1; i < int{sizeof(Key)}; ++i)
      bytes |= __any_sync(kAllLanes, (bits >> i * kDigitBits & (kDigits - 1)) != 0) ? 1U << i : 0;
    if (Lane() == 0 && (bytes & ~__ldcg(varying)) != 0) atomicOr(varying, bytes);
  }

  Division division;
  int byte;
  ByteSet* varying;
  int64_t* places;  ///< First the counts, and then their exclusive scan.
  Buffer buffers[2];
};

template <class Key>
__global__ void __launch_bounds__(kDigits) CountPieces(const __grid_constant__ Pass<Key> pass) {
  if (pass.IsSkipped()) return;
  pass.division.template ForEachShare<Key, true>([&](const Share<Key>& share) {
    Key items[kRadixItems];
    const int64_t at = pass.Load(share, items);
    const int padding = threadIdx.x == kDigits - 1 ? kRadixTile - share.size : 0;
    pass.places[at] = CountDigits(items, pass) - padding;
    if (pass.byte == 0) pass.NoteVarying(share, items);
  });
}

template <class Key>
__global__ void __launch_bounds__(kDigits, sizeof(Key) == 4 ? 3 : 2)
    DealPieces(const __grid_constant__ Pass<Key> pass, const __grid_constant__ SortKernel sort) {
  __shared__ union {
    typename DigitRanker::TempStorage ranker;
    Key keys[kRadixTile];
  } shared;
  __shared__ uint16_t sources[kRadixTile];
  __shared__ int64_t shifts[kDigits];
  if (pass.IsSkipped()) return;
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
      if (sort.indices) sources[ranks[i]] = RadixPosition(i);
    }
    __syncthreads();
    const auto source = pass.source(), target = pass.target();
    const bool emits = sort.indices && pass.PassesLeft() == 0;
    const int64_t start = share.slice.start;
    constexpr int kLoads = SlicePolicy::kLoadsInFlight;
    for (int first = threadIdx.x; first < share.size; first += kLoads * kDigits) {
      int64_t positions[kLoads] = {};
#pragma unroll
      for (int i = 0; i < kLoads && sort.indices; ++i) {
        const int64_t from = share.first + sources[Least(first + i * kDigits, share.size - 1)];
        positions[i] = pass.byte == 0 ? from : source.positions[start + from];
      }
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const int rank = first + i * kDigits;
        if (rank >= share.size) break;
        const Key key = shared.keys[rank];
        const int64_t to = shifts[pass.Digit(key)] + rank;
        if (emits) {
          sort.Emit(share.slice, to, Placed<Key>{key, positions[i]});
        } else {
          target.keys[start + to] = key;
          if (sort.indices) target.positions.Set(start + to, positions[i]);
        }
      }
    }
  });
}

}  // namespace

template <class Key>
void SortLongSlices(const Stream& stream, const Division& division, const SortKernel& sort) {
  const Device device = stream.device();
  const Layout& layout = division.slices.layout;
  const int64_t size = layout.rows * layout.inner, counters = division.slots() * kDigits;
  const bool is_wide = layout.longest > INT32_MAX;
  const int64_t words = !sort.indices ? 0 : is_wide ? 2 * size : size;
  const Scratch<Key> own(device, sort.keys ? 0 : size), spare(device, size);
  const Scratch<int32_t> positions(device, words), spare_positions(device, words);
  const Scratch<int64_t> places(device, counters);
  const Scratch<ByteSet> varying(device, 1);
  Clear(stream, varying.data(), 1);
  Pass<Key> pass{
      division,
      0,
      varying.data(),
      places.data(),
      {{sort.keys ? static_cast<Key*>(sort.keys) : own.data(), {positions.data(), is_wide}},
       {spare.data(), {spare_positions.data(), is_wide}}}};
  for (; pass.byte < int{sizeof(Key)}; ++pass.byte) {
    Queue(stream, CountPieces<Key>, division.slots(), kDigits, pass);
    ScanInPlace(stream, places.data(), counters);
    Queue(stream, DealPieces<Key>, division.slots(), kDigits, pass, sort);
  }
}

template void SortLongSlices<int32_t>(const Stream&, const Division&, const SortKernel&);
template void SortLongSlices<int64_t>(const Stream&, const Division&, const SortKernel&);

}  // namespace sheaf::detail::cuda
