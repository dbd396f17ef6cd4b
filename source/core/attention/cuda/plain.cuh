// Attention without tensor cores, for any type and width: a warp for each head of each row. Lanes
// take other rows to find their weights, and then columns to add those rows up.
//
// It also mends what tiles leave not finite. They multiply rows of other bags by 0, which is wrong
// if those hold a NaN; this reads only the rows in reach.
#pragma once

#include "sheaf/core/attention/cuda/job.cuh"

namespace sheaf::detail::cuda {

template <class Sum>
struct Peak {
  __device__ Peak operator+(const Peak& b) const { return {fmax(value, b.value)}; }
  Sum value;
};

inline constexpr int kLaneColumns = 4;

/// Makes the columns from `first` on of one of a row's sums.
template <AttentionPass kPass, class T>
__device__ void SumPlainly(const AttentionJob<T>& job, int row, int head, int sum, int first) {
  using Sum = Widened<T>;
  const int64_t place = job.PlaceOf(row, head);
  const int width = job.widths[sum];
  T* const out = job.out[sum] + place * width;
  const auto for_each_column = [&](const auto& visit) {
#pragma unroll
    for (int k = 0; k < kLaneColumns; ++k) {
      if (first + k * kWarp + Lane() < width) visit(k, first + k * kWarp + Lane());
    }
  };
  const auto product = [&](int matrix, int64_t other) {
    const int length = job.widths[matrix];
    const T *const a = job.own[matrix] + place * length, *const b =
                                                             job.other[matrix] + other * length;
    Sum dot = 0;
    for (int c = 0; c < length; ++c) dot += Sum(a[c]) * Sum(b[c]);
    return dot;
  };
  bool is_wanted = job.is_spoilt == nullptr;
  if (!is_wanted) for_each_column([&](int, int c) { is_wanted |= !isfinite(Sum(out[c])); });
  if (!__any_sync(kAllLanes, is_wanted)) return;

  const Reach reach = job.reach[row];
  Sum totals[kLaneColumns] = {}, peak = -HUGE_VAL, weights = 0;
  for (int done = reach.begin; done < reach.end; done += kWarp) {
    const bool is_real = done + Lane() < reach.end;
    const int64_t other = job.PlaceOf(Least(done + Lane(), reach.end - 1), head);
    const Sum score = Rounded(product(0, other), job.exponent_scale);
    Sum weight, decay = 1;
    if constexpr (kPass == AttentionPass::Forward) {
      const Sum before = peak;
      peak = fmax(peak, TotalInWarp(Peak<Sum>{score}).value);
      weight = score == -HUGE_VAL || !is_real ? 0 : exp2(score - peak);
      decay = before == peak ? 1 : exp2(before - peak);
      weights = weights * decay + TotalInWarp(weight);
    } else {
      const Query<Sum> query = job.queries[kPass == AttentionPass::Keys ? other : place];
      weight = query.WeightOf(score);
      if (sum == 0) weight *= product(1, other) - query.dot;
    }
    Sum parts[kLaneColumns] = {};
    for (int j = 0; j < Least(kWarp, reach.end - done); ++j) {
      const Sum its = __shfl_sync(kAllLanes, weight, j);
      const T* const from = job.other[sum] + job.PlaceOf(done + j, head) * width;
      for_each_column([&](int k, int c) { parts[k] += its * Sum(from[c]); });
    }
    bool has_number = false;
    for_each_column(
        [&](int k, int) { has_number |= !isnan(totals[k] = totals[k] * decay + parts[k]); });
    // The forward pass must still find the state.
    const bool is_settled = kPass != AttentionPass::Forward || isnan(weights);
    if (!__any_sync(kAllLanes, has_number) && is_settled) break;
  }
  Sum factor = sum == 0 ? job.scale : 1;
  if constexpr (kPass == AttentionPass::Forward) {
    factor = weights == 0 ? 0 : 1 / weights;
    if (Lane() == 0) job.states[place] = {weights == 0 ? 0 : peak, factor};
  }
  for_each_column([&](int k, int c) { out[c] = T(totals[k] * factor); });
}

template <AttentionPass kPass, class T>
__global__ void __launch_bounds__(AttentionPolicy::kPlainThreads)
    AttendPlainly(const __grid_constant__ AttentionJob<T> job) {
  if (job.is_spoilt && !*job.is_spoilt) return;
  for (int64_t i = ThreadIndex() / kWarp; i < job.PlaceOf(job.rows, 0);
       i += gridDim.x * (blockDim.x / kWarp)) {
#pragma unroll 1
    for (int sum = 0; sum < 2; ++sum) {
      for (int first = 0; Makes(kPass, sum) && first < job.widths[sum];
           first += kLaneColumns * kWarp)
        SumPlainly<kPass>(job, i / job.heads, i % job.heads, sum, first);
    }
  }
}

}  // namespace sheaf::detail::cuda
