// The three passes of attention have one form. Each row of one side, its *own*, goes through a
// stretch of the rows of the *other*, and adds those up with weights. A side has two matrices: the
// queries and the result's gradient, or the keys and the values. Scores are the products of the two
// first matrices, and the weights' gradients those of the two second ones. Sum 0 is of the other
// side's first matrix, weighted by the scores' gradients, and sum 1 of its second, by the weights.
#pragma once

#include <cmath>

#include "sheaf/core/attention/kernels.h"
#include "sheaf/core/attention/policy.h"
#include "sheaf/core/kernel/cuda/warp.cuh"
#include "sheaf/core/segment/finder.h"

namespace sheaf::detail::cuda {

enum class AttentionPass { Forward, Queries, Keys };

SHEAF_SHARED constexpr bool Makes(AttentionPass pass, int sum) {
  return pass != (sum == 0 ? AttentionPass::Forward : AttentionPass::Queries);
}

/// The other rows [begin, end) that a row meets. Neither falls from one row to the next.
struct alignas(8) Reach {
  __device__ bool Has(int row) const { return row >= begin && row < end; }

  int begin, end;
};

struct FindReach {
  __device__ void operator()(int64_t row) const {
    const int64_t bag = own.offsets ? BagFinder{nullptr, own.offsets}.Bisect(row, 0, own.bags) : 0;
    const int begin = other.Begin(bag), end = other.Begin(bag + 1);
    const int opposite = end - (own.Begin(bag + 1) - row);  // As far from the end as this row is.
    out[row] = {causal && of_keys ? Greatest(begin, opposite) : begin,
                causal && !of_keys ? Greatest(begin, opposite + 1) : end};
  }

  Layout own, other;
  bool causal, of_keys;
  Reach* out;
};

/// A product that is not fused with what follows, so that a score less its own peak is 0.
__device__ inline float Rounded(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double Rounded(double a, double b) { return __dmul_rn(a, b); }

/// What the backward passes know of a query's head. Peaks are logarithms to the base 2.
template <class Sum>
struct alignas(16) Query {
  __device__ Sum WeightOf(Sum score) const { return exp2(Least(score - peak, Sum(0))) * inverse; }

  Sum peak, inverse;
  Sum dot;  ///< Of the result and its gradient.
};

template <class T>
struct AttentionJob {
  using Sum = Widened<T>;

  __device__ int64_t PlaceOf(int row, int head) const { return int64_t{row} * heads + head; }

  const T* own[2];
  const T* other[2];
  T* out[2];
  int widths[2];
  int rows, heads;
  Sum scale, exponent_scale;
  const Reach* reach;
  SoftmaxState<Sum>* states;
  const Query<Sum>* queries;
  /// Set by a tile whose sums are not finite; null if there are no tiles.
  int* is_spoilt = nullptr;
  /// If several blocks share each tile's reach: their sums and states, `[shares, rows, heads,
  /// ...]`.
  int shares = 1;
  float* partial[2] = {};
};

/// A warp for each head of each query.
template <class T>
__global__ void DescribeQueries(int64_t count, int width, const T* result, const T* grad,
                                const SoftmaxState<Widened<T>>* states, Query<Widened<T>>* out) {
  using Sum = Widened<T>;
  for (int64_t i = ThreadIndex() / kWarp; i < count; i += gridDim.x * (blockDim.x / kWarp)) {
    Sum dot = 0;
    for (int c = Lane(); c < width; c += kWarp)
      dot += Sum(result[i * width + c]) * Sum(grad[i * width + c]);
    dot = TotalInWarp(dot);
    if (Lane() == 0) out[i] = {states[i].peak, states[i].inverse, dot};
  }
}

/// Adds up the shares of one of the sums, in order.
template <class T>
struct JoinShares {
  __device__ void operator()(int64_t i) const {
    const int64_t places = job.PlaceOf(job.rows, 0), place = i / job.widths[sum];
    float peak = -HUGE_VALF, weights = 0, total = 0;
    for (int share = 0; states && share < job.shares; ++share) {
      const SoftmaxState<float> state = states[share * places + place];
      if (state.inverse != 0) peak = fmaxf(peak, state.peak);
    }
    for (int share = 0; share < job.shares; ++share) {
      float weight = 1;
      if (states) {
        const SoftmaxState<float> state = states[share * places + place];
        weights += weight = state.inverse == 0 ? 0 : exp2f(state.peak - peak) / state.inverse;
      }
      total += weight * job.partial[sum][share * places * job.widths[sum] + i];
    }
    const float inverse = !states ? 1 : weights == 0 ? 0 : 1 / weights;
    if (!isfinite(total * inverse)) *job.is_spoilt = 1;
    job.out[sum][i] = T(total * inverse);
    if (states && i == place * job.widths[sum])
      job.states[place] = {weights == 0 ? 0 : peak, inverse};
  }

  AttentionJob<T> job;
  int sum;
  const SoftmaxState<float>* states;  ///< Those of the shares, in the forward pass.
};

}  // namespace sheaf::detail::cuda
