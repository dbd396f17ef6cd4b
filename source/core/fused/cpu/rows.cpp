// A thread takes whole rows, and goes through each in vectors.
#include "sheaf/core/fused/row_kernels.h"
#include "sheaf/core/map/formula.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/fused/cpu/rows.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/map/formulas.inc"
// This needs those.
#include "sheaf/core/fused/row_passes.inc"

template <class T>
struct Team {
  using V = Pack<T>;
  static constexpr int64_t kLanes = V::kLanes;

  struct Element {
    HWY_INLINE V grad() const { return V::Load(team.grads + at, count); }
    HWY_INLINE V weight() const { return V::Load(team.weights + at, count); }
    HWY_INLINE V bias() const { return V::Load(team.biases + at, count); }

    const Team& team;
    int64_t at, count;
    V x = V::Load(team.current + at, count);
  };

  /// What follows the row's whole vectors.
  HWY_INLINE Element Last() const { return {*this, length & -kLanes, length & (kLanes - 1), tail}; }

  /// Two chains take turns, so that a merge does not wait for the last.
  HWY_INLINE V Fold(V start, const auto& term, const auto& merge) const {
    V total = start;
    int64_t at = 0;
    while (at + 2 * kLanes <= length) {
      V even = start;
      V odd = start;
      const int64_t end = std::min(length, at + RowPolicy::kChainedVectors * kLanes);
      for (; at + 2 * kLanes <= end; at += 2 * kLanes) {
        even = merge(even, term(Element{*this, at, kLanes}));
        odd = merge(odd, term(Element{*this, at + kLanes, kLanes}));
      }
      total = merge(total, merge(even, odd));
    }
    for (; at + kLanes <= length; at += kLanes)
      total = merge(total, term(Element{*this, at, kLanes}));
    if (at < length) total = merge(total, Select(V::First(length - at), term(Last()), start));
    return total;
  }

  HWY_INLINE V Sum(const auto& term) const {
    const V lanes = Fold(0, term, [](V a, V b) SHEAF_IN_LANES { return a + b; });
    return hn::SumOfLanes(typename V::Tag(), lanes.raw);
  }

  /// It passes over a NaN, which the sums that follow it meet again, unless there is nothing else.
  HWY_INLINE V Peak(const auto& term) const {
    const V lanes =
        Fold(Lowest<V>(), term, [](V a, V b) SHEAF_IN_LANES { return Select(b > a, b, a); });
    const V peak = hn::MaxOfLanes(typename V::Tag(), lanes.raw);
    return HWY_UNLIKELY(All(peak == Lowest<V>())) ? Sum(term) : peak;
  }

  HWY_INLINE void Replace(const auto& value) {
    int64_t at = 0;
    for (; at + kLanes <= length; at += kLanes) value(Element{*this, at, kLanes}).Store(out + at);
    if (at < length) {
      tail = value(Last());
      tail.Store(out + at, length - at);
    }
    current = out;
  }

  HWY_INLINE V At(int64_t i) const { return in[i]; }
  HWY_INLINE void Set(int64_t i, V value) const { Keep(out + i, value); }
  static HWY_INLINE void Keep(T* to, V value) { *to = hn::GetLane(value.raw); }
  static HWY_INLINE bool IsAnywhere(Mask<T> condition) { return All(condition); }

  int64_t row, length;
  const T *in, *current, *grads, *weights, *biases;
  T* out;
  /// The last elements stay in a register, as a load would wait for the parts that stored them.
  V tail = length % kLanes == 0 ? V(0) : V::Load(in + (length & -kLanes), length&(kLanes - 1));
};

template <class Tag, class T>
void RunRows(const RowKernel kernel, int64_t first, int64_t end) {
  const Layout& layout = kernel.layout;
  for (int64_t row = first; row < end; ++row) {
    const int64_t begin = layout.Begin(row);
    const int64_t stop = layout.Begin(row + 1);
    const T* const in = static_cast<const T*>(kernel.x) + begin;
    const bool writes_row = !std::is_same_v<Tag, OnRow<RowOperation::CrossEntropy>>;
    Team<T> team{row,
                 stop - begin,
                 in,
                 in,
                 kReadsGrad<Tag> ? static_cast<const T*>(kernel.grad) + begin : nullptr,
                 static_cast<const T*>(kernel.weight),
                 static_cast<const T*>(kernel.bias),
                 writes_row ? static_cast<T*>(kernel.out) + begin : nullptr};
    Run(Tag(), team, kernel);
  }
}

template <class T>
void SumParameters(const NormParametersKernel& kernel, int64_t piece) {
  const int64_t width = kernel.width;
  double* const __restrict weights = kernel.out + piece * 2 * width;
  double* const __restrict biases = weights + width;
  std::fill_n(weights, width, 0);
  std::fill_n(biases, width, 0);
  const int64_t end = std::min(kernel.rows, (piece + 1) * kernel.piece_rows);
  for (int64_t row = piece * kernel.piece_rows; row < end; ++row) {
    const RowMoments<T> moments = static_cast<const RowMoments<T>*>(kernel.kept)[row];
    const T* const x = static_cast<const T*>(kernel.x) + row * width;
    const T* const grad = static_cast<const T*>(kernel.grad) + row * width;
    for (int64_t c = 0; c < width; ++c) kernel.Add(moments, x[c], grad[c], weights[c], biases[c]);
  }
}

}  // namespace

void RunRowKernel(const RowKernel& kernel) {
  constexpr int64_t kStepsPerElement = 2;
  const Layout& layout = kernel.layout;
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    VisitRowOperation(kernel.operation, [&]<class Tag>(Tag) {
      ParallelRanges(layout.bags, (layout.rows / layout.bags + 1) * kStepsPerElement,
                     [&](int64_t first, int64_t end) { RunRows<Tag, T>(kernel, first, end); });
    });
  });
}

void RunNormParameters(const NormParametersKernel& kernel) {
  VisitFloat(kernel.dtype, [&]<class T>(T) {
    ParallelFor(CeilDiv(kernel.rows, kernel.piece_rows), kernel.rows * kernel.width,
                [&](int64_t piece) { SumParameters<T>(kernel, piece); });
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunRowKernel);
HWY_EXPORT(RunNormParameters);
void RunOnCpu(const RowKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunRowKernel)(kernel); }
void RunOnCpu(const NormParametersKernel& kernel) {
  HWY_DYNAMIC_DISPATCH(RunNormParameters)(kernel);
}

}  // namespace sheaf::detail
#endif
