// The parts that the GPU's fold kernels share: adding rows, merging lanes and writing results.
#pragma once

#include "sheaf/core/fold/cuda/policy.cuh"
#include "sheaf/core/fold/cuda/wide.cuh"
#include "sheaf/core/map/cuda/cells.cuh"
#include "sheaf/core/segment/plan.h"

namespace sheaf::detail::cuda {

/// By how many elements an address is past the start of a vector.
template <class Stored>
__device__ int SkewOf(const Stored* address) {
  return reinterpret_cast<uintptr_t>(address) / sizeof(Stored) % kPerVector<Stored>;
}

/// Everything that a fold's kernels are given.
template <Fold kFoldValue, class StoredType, Omits kWhat>
struct Job {
  static constexpr Fold kFold = kFoldValue;
  static constexpr Fold kJoined = kWidened<kFold, StoredType>;  ///< The fold of the pieces' states.
  static constexpr bool kOmits = kWhat != Omits::Nothing;
  static constexpr bool kMasks = kWhat == Omits::Masked;
  static constexpr int kFields = FieldsOf(kFold) + kOmits;
  static constexpr int kJoinedFields = FieldsOf(kJoined) + kOmits;
  using Stored = StoredType;
  using T = Computed<kFold, Stored>;
  using State = Fields<T, kFields>;

  ReducerFor<kFold, kOmits, T> reducer;
  Layout layout;
  Plan plan;
  const Stored* x;
  Operand weights;
  Divider by_width;
  Result<kFold, Stored>* out;
  Result<kFold, Stored>* states;
  Indices indices;
  /// `[fields, slots, inner]` of kJoined, with one more plane if the fold is indexed.
  T* partials;
  Summary::Choice choice;
  Omission omission;
};

template <class J>
J JobOf(const FoldKernel& kernel, const Plan& plan, typename J::T* partials) {
  using Out = Result<J::kFold, typename J::Stored>;
  J job{{},
        kernel.layout,
        plan,
        static_cast<const typename J::Stored*>(kernel.x),
        kernel.weights,
        Divider(kernel.width),
        static_cast<Out*>(kernel.out),
        static_cast<Out*>(kernel.states),
        kernel.indices,
        partials,
        kernel.options.choice,
        kernel.omission};
  static_cast<Settings<typename J::T>&>(job.reducer) =
      SettingsOf<typename J::T>(kernel.options, kernel.dtype, kernel.omission.skips_nan);
  return job;
}

/// Whether rows can be read in the widest vectors.
template <class Stored>
bool ReadsVectors(const FoldKernel& kernel) {
  return kernel.width % kPerVector<Stored> == 0 && IsAligned(kernel.x, 16) &&
         IsVectorAligned<Stored>(kernel.weights) && IsVectorAligned<Stored>(kernel.omission.mask);
}

/// Like VisitFold, for 16-bit floats.
template <class Visitor>
void VisitHalfFold(const FoldKernel& kernel, const Visitor& visit) {
  VisitAmong<Float16, BFloat16>(kernel.dtype, [&](auto stored) {
    switch (kernel.fold) {
      case Fold::Sum:
        return visit(By<Fold::Sum>(), stored);
      case Fold::Dot:
        return visit(By<Fold::Dot>(), stored);
      case Fold::Extreme:
        return visit(By<Fold::Extreme>(), stored);
      case Fold::ArgExtreme:
        return visit(By<Fold::ArgExtreme>(), stored);
      default:
        Fail("Sheaf", "this operation has no kernel for ", kernel.dtype);
    }
  });
}

/// One thread's states for kCount adjacent columns.
template <class J, int kCount, Fold kFold = J::kFold>
struct Accumulator {
  using T = typename J::T;
  using Stored = typename J::Stored;
  static constexpr int kFields = FieldsOf(kFold) + J::kOmits;
  using State = Fields<T, kFields>;
  using Values = Vector<Stored, kCount>;

  /// What is read beside the values.
  struct WeightsAndFlags {
    Values weights;
    Vector<Truth, kCount> flags;
  };

  __device__ explicit Accumulator(const J& job) : job(job) {
#pragma unroll
    for (auto& state : states) state = reducer().Start();
  }

  __device__ ReducerFor<kFold, J::kOmits, T> reducer() const {
    ReducerFor<kFold, J::kOmits, T> made;
    static_cast<Settings<T>&>(made) = job.reducer;
    return made;
  }

  __device__ WeightsAndFlags WeightsAndFlagsAt(int64_t bag, int64_t member, int64_t row,
                                               int64_t column) const {
    WeightsAndFlags beside = {};
    if constexpr (IsWeighted(kFold)) {
      beside.weights = ReadOperand<Stored, kCount>(
          job.weights, {bag, job.weights.by_member ? member : row, column / job.by_width, column});
    }
    if constexpr (J::kMasks)
      beside.flags = ReadOperand<Truth, kCount>(job.omission.mask, {bag, row, 0, column});
    return beside;
  }

  __device__ void Add(const Values& values, const WeightsAndFlags& beside, int position) {
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const Item<T> item{T(values.at[k]), T(beside.weights.at[k]), T(position)};
      if constexpr (J::kMasks) {
        states[k] = reducer().Add(states[k], item, T(beside.flags.at[k]));
      } else if constexpr (J::kOmits && kFold == Fold::Mean) {
        // In doubles, skipping the additions takes fewer steps than choosing their terms.
        if (IsNumber(values.at[k])) states[k] = reducer().AddWhere(true, states[k], item);
      } else {
        states[k] = reducer().Add(states[k], item);
      }
    }
  }

  __device__ bool IsEmpty(int k, int64_t length) const {
    return J::kOmits ? states[k].field[kFields - 1] == 0 : length == 0;
  }

  /// Merges the states of `count` lanes that are `stride` apart into the first; this is lane `rank`
  /// of them. The whole warp must call it with the same count.
  __device__ void MergeLanes(int rank, int count, int stride) {
    for (int gap = 1; gap < count; gap *= 2) {
#pragma unroll
      for (auto& state : states) {
        State other;
#pragma unroll
        for (int f = 0; f < kFields; ++f) {
          other.field[f] = __shfl_down_sync(kAllLanes, state.field[f], gap * stride);
        }
        if (rank + gap < count) state = reducer().Merge(state, other);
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

  template <class Function>
  __device__ void StoreIndices(int64_t cell, const Function& index_of) const {
    job.indices.wide ? StoreEach(static_cast<int64_t*>(job.indices.data) + cell, index_of)
                     : StoreEach(static_cast<int32_t*>(job.indices.data) + cell, index_of);
  }

  /// Writes the results of a bag whose members start at `begin`. Positions count from `skipped`.
  __device__ void Emit(int64_t bag, int64_t column, int64_t begin, int64_t length,
                       int64_t skipped = 0) const requires(kFold != Fold::Several) {
    const Layout& layout = job.layout;
    const int64_t cell = bag * layout.inner + column;
    if (!IsIndexed(kFold) || job.out) {
      StoreEach(job.out + cell, [&](int k) {
        return length == 0 ? reducer().empty : reducer().Finish(states[k], T(length));
      });
    }
    if constexpr (IsIndexed(kFold)) {
      StoreIndices(cell, [&](int k) {
        return IsEmpty(k, length)
                   ? -1
                   : layout.IndexOf(begin,
                                    skipped + int(states[k].field[ExtremeFields::kPosition]));
      });
    } else if (J::kOmits && kFold == Fold::Mean && job.indices.data) {
      StoreIndices(cell, [&](int k) { return states[k].field[kFields - 1]; });
    } else if (FieldsOf(kFold) > 1 && job.states) {
#pragma unroll
      for (int f = 0; f < FieldsOf(kFold); ++f) {
        StoreEach(job.states + f * layout.bags * layout.inner + cell,
                  [&](int k) { return SavedField(states[k], f); });
      }
    }
  }

  __device__ T SavedField(const State& state, int f) const {
    if constexpr (kFold == Fold::WeightedMean) {
      const T mean = reducer().Finish(state, T(1));
      if (f == WeightedMeanFields::kRest) return mean - T(Stored(mean));
    }
    return kFold == Fold::Moments && f == MomentFields::kScale ? 1 : state.field[f];
  }

  __device__ void Emit(int64_t bag, int64_t column, int64_t begin, int64_t length,
                       int64_t /*skipped*/ = 0) const requires(kFold == Fold::Several) {
    const Layout& layout = job.layout;
    Summary summaries[kCount];
#pragma unroll
    for (int k = 0; k < kCount; ++k)
      summaries[k] = Summary(states[k].field, job.reducer.correction, job.choice);
#pragma unroll
    for (int i = 0; i < Summary::kStatistics; ++i) {
      if (job.choice.place[i] < 0) continue;
      StoreEach(job.out + (bag * job.choice.count + job.choice.place[i]) * layout.inner + column,
                [&](int k) { return summaries[k].statistics[i]; });
    }
    const int64_t cell = bag * layout.inner + column, plane = layout.bags * layout.inner;
#pragma unroll
    for (int i = 0; i < Summary::kSaved; ++i) {
      if (job.states)
        StoreEach(job.states + i * plane + cell, [&](int k) { return summaries[k].saved[i]; });
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (job.indices.data == nullptr) return;
      StoreIndices(i * plane + cell, [&](int k) {
        const T at = states[k].field[i == 0 ? SeveralFields::kMaxAt : SeveralFields::kMinAt];
        return IsEmpty(k, length) ? -1 : layout.IndexOf(begin, int64_t(at));
      });
    }
  }

  /// Leaves a piece's states in its slot, or writes the results if it is the whole bag.
  __device__ void Deliver(const Piece& piece, int64_t column) {
    if constexpr (kFold != J::kJoined) {
      bool is_sound = true;
#pragma unroll
      for (const State& state : states) is_sound &= reducer().IsSound(state);
      if (__builtin_expect(!is_sound, 0)) return Refold(piece, column);
    }
    if (piece.slot < 0) return Emit(piece.bag, column, piece.begin, piece.end - piece.begin);
    if constexpr (kFold != J::kJoined) {
      Accumulator<J, kCount, J::kJoined> wide(job);
#pragma unroll
      for (int k = 0; k < kCount; ++k) wide.states[k] = wide.reducer().From(states[k]);
      wide.Keep(piece, column);
    } else {
      Keep(piece, column);
    }
  }

  /// Folds and delivers a piece again, with the wide reducer. This is rare, so it is written to
  /// need few registers and not to be quick.
  __device__ void Refold(const Piece& piece, int64_t column) const {
#pragma unroll 1
    for (int k = 0; k < kCount; ++k) {
      Accumulator<J, 1, J::kJoined> total(job), part(job);
      T value = 0;
#pragma unroll 1
      for (int r = 0; r < int(piece.end - piece.begin) && IsNumber(value); ++r) {
        const int64_t row = job.layout.RowOf(piece.begin + r);
        const Stored stored = job.x[row * job.layout.inner + column + k];
        if (!J::kOmits || job.omission.Keeps(T(stored), piece.bag, row, column + k))
          value = T(stored);
        part.Add({stored}, part.WeightsAndFlagsAt(piece.bag, piece.begin + r, row, column + k), 0);
        if ((r + 1) % FoldPolicy::kRefoldedRows != 0) continue;
        total.states[0] = total.reducer().Merge(total.states[0], part.states[0]);
        part.states[0] = part.reducer().Start();
      }
      total.states[0] = total.reducer().Merge(total.states[0], part.states[0]);
      total.Deliver(piece, column + k);
    }
  }

  __device__ void Keep(const Piece& piece, int64_t column) {
    const int64_t plane = job.plan.most.slots * job.layout.inner;
    T* const to = job.partials + piece.slot * job.layout.inner + column;
    if constexpr (IsIndexed(kFold)) {
      StorePlane(ExtremeFields::kPosition, to + kFields * plane);
      const T number = (piece.begin - job.layout.Begin(piece.bag)) / job.plan.piece_rows;
#pragma unroll
      for (auto& state : states) state.field[ExtremeFields::kPosition] = number;
    }
    if constexpr (kFold == Fold::Several) {
      const T skipped = piece.begin - job.layout.Begin(piece.bag);
#pragma unroll
      for (auto& state : states) {
        state.field[SeveralFields::kMaxAt] += skipped;
        state.field[SeveralFields::kMinAt] += skipped;
      }
    }
#pragma unroll
    for (int f = 0; f < kFields; ++f) StorePlane(f, to + f * plane);
  }

  const J& job;
  State states[kCount];
};

}  // namespace sheaf::detail::cuda
