// The parts that the GPU's fold kernels share: adding rows, merging lanes and writing results.
#pragma once

#include "sheaf/core/fold/cuda/policy.cuh"
#include "sheaf/core/fold/cuda/wide.cuh"
#include "sheaf/core/map/cuda/cells.cuh"

namespace sheaf::detail::cuda {

/// By how many elements an address is past the start of a vector.
template <class Stored>
__device__ int SkewOf(const Stored* address) {
  return reinterpret_cast<uintptr_t>(address) / sizeof(Stored) % kPerVector<Stored>;
}

/// Everything that a fold's kernels are given.
template <Fold kFoldValue, class StoredType>
struct Job {
  static constexpr Fold kFold = kWidened<kFoldValue, StoredType>;
  static constexpr int kFields = FieldsOf(kFold);
  using Stored = StoredType;
  using T = Computed<kFold, Stored>;
  using State = Fields<T, kFields>;

  Reducer<kFold, T> reducer;
  Layout layout;
  Plan plan;
  const Stored* x;
  Operand weights;
  Divider by_width;
  Result<kFold, Stored>* out;
  Result<kFold, Stored>* states;
  Indices indices;
  T* partials;  ///< `[fields, slots, inner]`, with one more plane if the fold is indexed.
};

/// One thread's states for kCount adjacent columns.
template <class J, int kCount>
struct Accumulator {
  using T = typename J::T;
  using Stored = typename J::Stored;
  using Values = Vector<Stored, kCount>;

  __device__ explicit Accumulator(const J& job) : job(job) {
#pragma unroll
    for (auto& state : states) state = job.reducer.Start();
  }

  __device__ Values WeightsAt(int64_t bag, int64_t row, int64_t column) const {
    if constexpr (IsWeighted(J::kFold)) {
      return ReadOperand<Stored, kCount>(job.weights, {bag, row, column / job.by_width, column});
    } else {
      return {};
    }
  }

  __device__ void Add(const Values& values, const Values& weights, int position) {
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      states[k] = job.reducer.Add(states[k], {T(values.at[k]), T(weights.at[k]), T(position)});
    }
  }

  /// The first thing added. `rows(add)` calls `add(values, weights, position)` for each of them. So
  /// does `again(add)`, which is rare, and so should be short and need few registers.
  template <class Rows, class Again>
  __device__ __forceinline__ void AddAll(const Rows& rows, const Again& again) {
    const auto add = [&](const Values& values, const Values& weights, int position) {
      Add(values, weights, position);
    };
    using Wide = Reducer<J::kFold, T>;
    if constexpr (requires { typename Wide::Quick; }) {
      const typename Wide::Quick quick = {};
      decltype(quick.Start()) sums[kCount] = {};
      rows([&](const Values& values, const Values& weights, int) {
#pragma unroll
        for (int k = 0; k < kCount; ++k)
          sums[k] = quick.Add(sums[k], {T(values.at[k]), T(weights.at[k]), 0});
      });
      bool is_sound = true;
#pragma unroll
      for (const auto& sum : sums) is_sound &= quick.IsSound(sum);
      if (__builtin_expect(!is_sound, 0)) return again(add);
#pragma unroll
      for (int k = 0; k < kCount; ++k) states[k] = Wide::From(sums[k]);
    } else {
      rows(add);
    }
  }

  /// Merges the states of `count` lanes that are `stride` apart into the first; this is lane `rank`
  /// of them. The whole warp must call it with the same count.
  __device__ void MergeLanes(int rank, int count, int stride) {
    for (int gap = 1; gap < count; gap *= 2) {
#pragma unroll
      for (auto& state : states) {
        typename J::State other;
#pragma unroll
        for (int f = 0; f < J::kFields; ++f) {
          other.field[f] = __shfl_down_sync(kAllLanes, state.field[f], gap * stride);
        }
        if (rank + gap < count) state = job.reducer.Merge(state, other);
      }
    }
  }

  template <class Out, class Function>
  __device__ static void StoreEach(Out* to, const Function& value_of) {
    Vector<Out, kCount> vector;
#pragma unroll
    for (int k = 0; k < kCount; ++k) vector.at[k] = Out(value_of(k));
    vector.Store(to);
  }

  template <class Out>
  __device__ void StorePlane(int field, Out* to) const {
    StoreEach(to, [&](int k) { return states[k].field[field]; });
  }

  /// Writes the results of a bag whose members start at `begin`. Positions count from `skipped`.
  __device__ void Emit(int64_t bag, int64_t column, int64_t begin, int64_t length,
                       int64_t skipped = 0) const {
    const Layout& layout = job.layout;
    const int64_t cell = bag * layout.inner + column;
    if (!IsIndexed(J::kFold) || job.out) {
      StoreEach(job.out + cell, [&](int k) {
        return length == 0 ? job.reducer.empty : job.reducer.Finish(states[k], T(length));
      });
    }
    if constexpr (IsIndexed(J::kFold)) {
      const auto index_of = [&](int k) {
        return length == 0 ? -1 : layout.IndexOf(begin, skipped + int(states[k].field[1]));
      };
      job.indices.wide ? StoreEach(static_cast<int64_t*>(job.indices.data) + cell, index_of)
                       : StoreEach(static_cast<int32_t*>(job.indices.data) + cell, index_of);
    } else if (J::kFields > 1 && job.states) {
#pragma unroll
      for (int f = 0; f < J::kFields; ++f) {
        StorePlane(f, job.states + f * layout.bags * layout.inner + cell);
      }
    }
  }

  /// Leaves a piece's states in its slot, or writes the results if it is the whole bag.
  __device__ void Deliver(const Piece& piece, int64_t column) {
    if (piece.slot < 0) return Emit(piece.bag, column, piece.begin, piece.end - piece.begin);
    const int64_t plane = job.plan.slots * job.layout.inner;
    T* const to = job.partials + piece.slot * job.layout.inner + column;
    if constexpr (IsIndexed(J::kFold)) {
      StorePlane(1, to + 2 * plane);
      const T number = (piece.begin - job.layout.Begin(piece.bag)) / job.plan.piece_rows;
#pragma unroll
      for (auto& state : states) state.field[1] = number;
    }
#pragma unroll
    for (int f = 0; f < J::kFields; ++f) StorePlane(f, to + f * plane);
  }

  const J& job;
  typename J::State states[kCount];
};

}  // namespace sheaf::detail::cuda
