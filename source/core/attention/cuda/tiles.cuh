// Attention on tensor cores. A block has consecutive rows of one head, 16 for each warp, whatever
// bags they are in: so short bags are packed and long ones cut. The other rows in their reach pass
// through shared memory a tile at a time, while the next tile is on its way.
#pragma once

#include <cfloat>

#include "sheaf/core/attention/cuda/job.cuh"
#include "sheaf/core/attention/cuda/products.cuh"

namespace sheaf::detail::cuda {

template <AttentionPass kPass, class T, int kWidth>
struct Tiles {
  static constexpr bool kForward = kPass == AttentionPass::Forward;
  static constexpr int kRows = kIsHalf<T> && kWidth <= 64 ? 64 : 32;  ///< In a tile.
  using P = Products<T, kWidth, kRows>;
  static constexpr int kOwnMatrices = kForward ? 1 : 2;
  static constexpr int kMatrixBytes = kRows * P::kPitch;
  /// Two matrices, and for the keys' pass the queries' descriptions.
  static constexpr int kTileBytes =
      2 * kMatrixBytes + (kPass == AttentionPass::Keys ? kRows * sizeof(Query<float>) : 0);

  static size_t SharedBytesFor(int warps) {
    return 2 * kTileBytes + kOwnMatrices * warps * 16 * P::kPitch;
  }

  /// Starts to copy `count` rows from `first` on. Those from `end` on are zeros.
  __device__ void Fetch(char* to, const T* matrix, int width, int first, int count, int end) const {
    const int column = threadIdx.x % P::kVectors * kPerVector<T>;
    const int step = blockDim.x / P::kVectors;
    int r = threadIdx.x / P::kVectors;
    const T* from = matrix + job.PlaceOf(first + r, head) * width + column;
    for (; r < count; r += step, from += job.PlaceOf(step, 0) * width) {
      const bool is_real = first + r < end && column < width;
      StartCopy(to + r * P::kPitch + column * sizeof(T), is_real ? from : matrix, is_real);
    }
  }

  __device__ void FetchTile(char* to, int first, int end) const {
    Fetch(to, job.other[0], job.widths[0], first, kRows, end);
    Fetch(to + kMatrixBytes, job.other[1], job.widths[1], first, kRows, end);
    for (int r = threadIdx.x; kPass == AttentionPass::Keys && r < kRows; r += blockDim.x) {
      StartCopy(to + 2 * kMatrixBytes + r * sizeof(Query<float>),
                job.queries + job.PlaceOf(Least(first + r, end - 1), head), true);
    }
  }

  /// Of the four lanes that have a row.
  template <class Merge>
  static __device__ float InRow(float value, const Merge& merge) {
    value = merge(value, __shfl_xor_sync(kAllLanes, value, 1));
    return merge(value, __shfl_xor_sync(kAllLanes, value, 2));
  }

  /// Gives `value` to the pairs that do not meet. Within a long bag there are none.
  __device__ __forceinline__ void Hide(Strip<kRows>& strip, int first, float value) const {
    if (first >= common.begin && first + kRows <= common.end) return;
    strip.ForEach([&](float& x, int half, int n, int i) {
      if (!reach[half].Has(first + strip.ColumnOf(n, i))) x = value;
    });
  }

  __device__ __forceinline__ void AddTile(const char* own, const char* tile,
                                          int first) requires kForward {
    Strip<kRows> weights = P::Dots(own, tile);
    weights.ForEach([&](float& x, int, int, int) { x = Rounded(x, job.exponent_scale); });
    Hide(weights, first, -HUGE_VALF);
    float peaks[2] = {rows[0].peak, rows[1].peak}, decays[2];
    weights.ForEach([&](float x, int half, int, int) { peaks[half] = fmaxf(peaks[half], x); });
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float peak = InRow(peaks[half], [](float a, float b) { return fmaxf(a, b); });
      totals[half] *= decays[half] = QuickExp2(rows[half].peak - peak);
      rows[half].peak = peak;
    }
    float added[2] = {};
    weights.ForEach(
        [&](float& x, int half, int, int) { added[half] += x = QuickExp2(x - rows[half].peak); });
    totals[0] += added[0];
    totals[1] += added[1];
    sums[1].ForEach([&](float& x, int half, int, int) { x *= decays[half]; });
    P::AddRows(sums[1], weights, tile + kMatrixBytes);
  }

  __device__ __forceinline__ void AddTile(const char* own, const char* tile,
                                          int first) requires(!kForward) {
    const auto* const columns = reinterpret_cast<const Query<float>*>(tile + 2 * kMatrixBytes);
    Strip<kRows> weights = P::template Dots<kPass == AttentionPass::Keys>(own, tile);
    Strip<kRows> slopes = P::Dots(own + 16 * P::kPitch, tile + kMatrixBytes);
    weights.ForEach([&](float& x, int half, int n, int i) {
      const Query<float> query =
          kPass == AttentionPass::Keys ? columns[weights.ColumnOf(n, i)] : rows[half];
      x = QuickExp2(Least(Rounded(x, job.exponent_scale) - query.peak, 0.0F)) * query.inverse;
      slopes.at[n][i] = x * (slopes.at[n][i] - query.dot);
    });
    if constexpr (Makes(kPass, 1)) {
      Hide(weights, first, 0);
      P::AddRows(sums[1], weights, tile + kMatrixBytes);
    }
    Hide(slopes, first, 0);
    P::AddRows(sums[0], slopes, tile);
  }

  __device__ __forceinline__ void Write(int row, int half, int share) {
    const int64_t place = job.PlaceOf(row, head) + share * job.PlaceOf(job.rows, 0);
    float inverse = 1;
    if constexpr (kForward) {
      const float total = InRow(totals[half], [](float a, float b) { return a + b; });
      inverse = total == 0 ? 0 : 1 / total;
      if (row < job.rows && Lane() % 4 == 0) job.states[place] = {rows[half].peak, inverse};
    }
    if (row >= job.rows) return;
    bool is_finite = true;
#pragma unroll
    for (int sum = 0; sum < 2; ++sum) {
#pragma unroll
      for (int n = 0; n < kWidth / 8; ++n) {
        if (!Makes(kPass, sum) || 8 * n >= job.widths[sum]) break;
        const float factor = sum == 0 ? job.scale : inverse;
        const float a = sums[sum].at[n][2 * half] * factor,
                    b = sums[sum].at[n][2 * half + 1] * factor;
        const int64_t at = place * job.widths[sum] + Strip<kWidth>::ColumnOf(n, 0);
        job.shares > 1 ? Vector<float, 2>{a, b}.Store(job.partial[sum] + at)
                       : Vector<T, 2>{T(a), T(b)}.Store(job.out[sum] + at);
        is_finite &= isfinite(a + b);
      }
    }
    if (!is_finite) *job.is_spoilt = 1;
  }

  /// Block `number` of this head's, or one of the shares of its reach.
  __device__ __forceinline__ void Run(int number, int share) {
    const auto reach_of = [&](int row) { return job.reach[Least(row, job.rows - 1)]; };
    const int count = blockDim.x / 2, warp = threadIdx.x / kWarp;
    const int first_row = number * count + warp * 16, row = first_row + Lane() / 4;
    const Reach top = reach_of(first_row), bottom = reach_of(first_row + 15);
    common = {bottom.begin, top.end};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      reach[half] = reach_of(row + 8 * half);
      rows[half] = kPass == AttentionPass::Queries
                       ? job.queries[job.PlaceOf(Least(row + 8 * half, job.rows - 1), head)]
                       : Query<float>{-FLT_MAX};
    }
    int first = reach_of(number * count).begin, end = reach_of((number + 1) * count - 1).end;
    const int stretch = CeilDiv(end - first, int64_t{job.shares} * kRows) * kRows;
    first += Least(share * stretch, end - first);
    end = first + Least(stretch, end - first);

    char* const tiles = SharedBytes();
    char* const own = tiles + 2 * kTileBytes;
    if (first < end) {
      for (int w = 0; w < count / 16; ++w) {
#pragma unroll
        for (int m = 0; m < kOwnMatrices; ++m) {
          Fetch(own + (w * kOwnMatrices + m) * 16 * P::kPitch, job.own[m], job.widths[m],
                number * count + w * 16, 16, job.rows);
        }
      }
      FetchTile(tiles, first, end);
    }
#pragma unroll 1
    for (int turn = 0; first < end; first += kRows, turn ^= 1) {
      FinishCopies();
      __syncthreads();
      if (first + kRows < end) FetchTile(tiles + (turn ^ 1) * kTileBytes, first + kRows, end);
      if (first_row < job.rows && first < bottom.end && first + kRows > top.begin)
        AddTile(own + warp * kOwnMatrices * 16 * P::kPitch, tiles + turn * kTileBytes, first);
    }
    Write(row, 0, share);
    Write(row + 8, 1, share);
  }

  const AttentionJob<T>& job;
  int head;
  Reach common = {};  ///< What all the warp's rows meet.
  // For each of this lane's two rows.
  Reach reach[2] = {};
  Query<float> rows[2] = {};
  float totals[2] = {};  ///< Of the weights that this lane has seen.
  Strip<kWidth> sums[2] = {};
};

/// Neighbouring blocks take the same head, and so meet the same rows in the cache.
template <AttentionPass kPass, class T, int kWidth>
__global__ void __launch_bounds__(AttentionPolicy::kMostWarps* kWarp)
    AttendInTiles(const __grid_constant__ AttentionJob<T> job, int blocks_per_head) {
  const int layer = blockIdx.x / blocks_per_head;
  Tiles<kPass, T, kWidth>{job, layer % job.heads}.Run(blockIdx.x % blocks_per_head,
                                                      layer / job.heads);
}

}  // namespace sheaf::detail::cuda
