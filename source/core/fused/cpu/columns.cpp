// A thread takes a piece, and goes through each of its rows in vectors.
#include "sheaf/core/kernel/cpu/widest.h"

#include <vector>

#include "sheaf/core/fused/column_kernels.h"
#include "sheaf/tensor/half.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/core/fused/cpu/columns.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

#include "sheaf/core/map/formulas.inc"
// This needs those.
#include "sheaf/core/fused/column_steps.inc"

struct Stretch {
  using V = Pack<float>;

  HWY_INLINE V Load(const float* start) const { return V::Load(start + column, count); }
  static HWY_INLINE V Read(const float* address) { return *address; }
  HWY_INLINE void Store(float* start, V value) const { value.Store(start + column, count); }
  HWY_INLINE void Add(int sum, V value) const {
    using Wide = Pack<double>;
    float terms[V::kLanes];
    value.Store(terms);
    double* const to = sums + sum * pitch + column;
    for (int64_t i = 0; i < V::kLanes; i += Wide::kLanes)
      (Wide::Load(to + i) + Wide::Load(terms + i)).Store(to + i);
  }

  int64_t row, column, count;
  double* sums = nullptr;
  int64_t pitch = 0;
};

constexpr int64_t kLanes = Stretch::V::kLanes;
constexpr int64_t kGateCost = 8;

template <class Step>
HWY_NOINLINE void RunPiece(const Step step, int64_t piece) {
  const ColumnSums& sums = step.sums;
  const int64_t pitch = sums.columns + kLanes;
  std::vector<double> totals(sums.count * pitch);
  for (int64_t row = piece * sums.piece_rows;
       row < std::min(sums.rows, (piece + 1) * sums.piece_rows); ++row) {
    for (int64_t column = 0; column < sums.columns; column += kLanes) {
      Stretch at{row, column, sums.columns - column, totals.data(), pitch};
      RunStep(step, at);
    }
  }
  for (int sum = 0; sum < sums.count; ++sum) {
    for (int64_t column = 0; column < sums.columns; ++column)
      sums.Keep(piece, sum, column, totals[sum * pitch + column]);
  }
}

HWY_NOINLINE void ScoreRows(const ScoresKernel kernel, int64_t begin, int64_t end) {
  using V = Stretch::V;
  for (int64_t row = begin; row < end; ++row) {
    V scores[Gating::kMostHeads] = {0, 0, 0, 0};
    for (int64_t column = 0; column < kernel.columns; column += kLanes)
      AddScores(kernel, Stretch{row, column, kernel.columns - column}, scores);
    for (int head = 0; head < kernel.heads; ++head)
      kernel.out[row * kernel.heads + head] =
          hn::GetLane(hn::SumOfLanes(V::Tag(), scores[head].raw));
  }
}

}  // namespace

void RunActivation(const ActivationStep& step) {
  ParallelFor(step.sums.pieces(), step.sums.rows * step.sums.columns,
              [&](int64_t piece) { RunPiece(step, piece); });
}

void RunGating(const GatingStep& step) {
  ParallelFor(step.sums.pieces(), step.sums.rows * step.sums.columns * kGateCost,
              [&](int64_t piece) { RunPiece(step, piece); });
}

void RunScores(const ScoresKernel& kernel) {
  ParallelRanges(kernel.rows, kernel.columns * kGateCost,
                 [&](int64_t begin, int64_t end) { ScoreRows(kernel, begin, end); });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunActivation);
HWY_EXPORT(RunGating);
HWY_EXPORT(RunScores);
void RunOnCpu(const ActivationStep& step) { HWY_DYNAMIC_DISPATCH(RunActivation)(step); }
void RunOnCpu(const GatingStep& step) { HWY_DYNAMIC_DISPATCH(RunGating)(step); }
void RunOnCpu(const ScoresKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunScores)(kernel); }

}  // namespace sheaf::detail
#endif
