// The kernels that normalise rows: alone, and as a part of a junction.
#include "sheaf/core/kernel/cpu/widest.h"

#include <vector>

#include "sheaf/mil/model/junction_kernel.h"
#include "sheaf/tensor/cpu/parallel.h"
#include "sheaf/tensor/types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sheaf/mil/model/cpu/normalise.cpp"
#include <hwy/foreach_target.h>

#include "sheaf/core/kernel/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sheaf::detail::HWY_NAMESPACE {
namespace {

using Floats = Pack<float>;

HWY_INLINE float DotOf(const float* a, const float* b, int64_t width) {
  Floats sum = 0;
  for (int64_t f = 0; f < width; f += Floats::kLanes)
    sum = sum + Floats::Load(a + f, width - f) * Floats::Load(b + f, width - f);
  return hn::GetLane(hn::SumOfLanes(Floats::Tag(), sum.raw));
}

HWY_NOINLINE void NormaliseRow(const NormaliseKernel& kernel, int64_t r) {
  const int64_t width = kernel.width;
  const float* const row = kernel.rows + r * width;
  const float* const grad = kernel.grad ? kernel.grad + r * width : nullptr;
  float* const out = kernel.out + r * width;
  const bool accumulates = kernel.accumulates;
  const NormaliseKernel::Factors factors =
      kernel.FactorsOf(DotOf(row, row, width), grad ? DotOf(row, grad, width) : 0);
  const Floats of_row = factors.of_row, of_grad = factors.of_grad;
  for (int64_t f = 0; f < width; f += Floats::kLanes) {
    const int64_t left = width - f;
    Floats x = of_row * Floats::Load(row + f, left);
    if (grad) x = x + of_grad * Floats::Load(grad + f, left);
    if (accumulates) x = x + Floats::Load(out + f, left);
    x.Store(out + f, left);
  }
}

// The compiler vectorises the plain loops below.

HWY_NOINLINE void Rectify(const JunctionRows& rows, int64_t r, float* HWY_RESTRICT out) {
  const float *const row = static_cast<const float*>(rows.products) + r * rows.width, *const bias =
                                                                                          rows.bias;
  for (int64_t f = 0, width = rows.width; f < width; ++f)
    out[f] = JunctionRows::Rectified(row[f] + bias[f]);
}

HWY_NOINLINE void Raise(float* HWY_RESTRICT peaks, int32_t* HWY_RESTRICT rows, const float* row,
                        float scale, int32_t r, int64_t width) {
  for (int64_t f = 0; f < width; ++f) {
    const float x = row[f] * scale, peak = peaks[f];
    rows[f] += (r - rows[f]) & -int32_t{x > peak};
    peaks[f] = std::max(peak, x);
  }
}

HWY_NOINLINE void JoinPiece(const JunctionKernel kernel, int64_t piece) {
  const int64_t width = kernel.width;
  const Peaks rectified = kernel.rectified.From(piece * width),
              normalised = kernel.normalised.From(piece * width);
  for (const Peaks& peaks : {rectified, normalised}) {
    std::fill_n(peaks.values, width, 0);
    std::fill_n(peaks.rows, width, -1);
  }
  for (int32_t r = kernel.starts[piece]; r < kernel.starts[piece + 1]; ++r) {
    float* const row = static_cast<float*>(kernel.next) + r * width;
    Rectify(kernel, r, row);
    const float scale = NormaliseKernel::ScaleOf(width, DotOf(row, row, width));
    Raise(rectified.values, rectified.rows, row, 1, r, width);
    Raise(normalised.values, normalised.rows, row, scale, r, width);
    const float kept = kernel.kept;
    for (int64_t f = 0; f < width; ++f)
      row[f] = row[f] * scale * (kernel.Keeps(r * width + f) ? kept : 0);
  }
}

HWY_NOINLINE void PassPieceBack(const JunctionGradientKernel kernel, int64_t piece) {
  const int64_t width = kernel.width;
  const Peaks rectified = kernel.rectified.From(kernel.bag_of[piece] * width),
              normalised = kernel.normalised.From(kernel.bag_of[piece] * width);
  float* const sums = kernel.sums + piece * width;
  std::fill_n(sums, width, 0);
  std::vector<float> row(width);
  for (int32_t r = kernel.starts[piece]; r < kernel.starts[piece + 1]; ++r) {
    const float *const next = static_cast<const float*>(kernel.next) + r * width,
                       *const next_grad = static_cast<const float*>(kernel.next_grad) + r * width;
    float* const out = static_cast<float*>(kernel.out) + r * width;
    Rectify(kernel, r, row.data());
    for (int64_t f = 0; f < width; ++f) {
      const float onward = next_grad[f] * kernel.kept, own = normalised.values[f];
      out[f] = (next[f] != 0 ? onward : 0) + (normalised.rows[f] == r ? own : 0);
    }
    const auto [of_row, of_grad] = NormaliseKernel::SlopesOf(
        width, DotOf(row.data(), row.data(), width), DotOf(row.data(), out, width));
    for (int64_t f = 0; f < width; ++f) {
      const float own = rectified.values[f];
      const float grad = of_row * row[f] + of_grad * out[f] + (rectified.rows[f] == r ? own : 0);
      out[f] = row[f] > 0 ? grad : 0;
    }
    for (int64_t f = 0; f < width; ++f) sums[f] += out[f];
  }
}

template <class Kernel>
void ForEachPiece(const Kernel& kernel, void (*run)(Kernel, int64_t)) {
  constexpr int64_t kStepsForValue = 4;
  ParallelFor(kernel.pieces, kernel.starts[kernel.pieces] * kernel.width * kStepsForValue,
              [&](int64_t piece) { run(kernel, piece); });
}

}  // namespace

void RunJunction(const JunctionKernel& kernel) { ForEachPiece(kernel, JoinPiece); }

void RunJunctionGradient(const JunctionGradientKernel& kernel) {
  ForEachPiece(kernel, PassPieceBack);
}

void RunNormalise(const NormaliseKernel& kernel) {
  ParallelRanges(kernel.count, kernel.width, [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) NormaliseRow(kernel, r);
  });
}

}  // namespace sheaf::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sheaf::detail {

HWY_EXPORT(RunNormalise);
void RunOnCpu(const NormaliseKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunNormalise)(kernel); }

HWY_EXPORT(RunJunction);
void RunOnCpu(const JunctionKernel& kernel) { HWY_DYNAMIC_DISPATCH(RunJunction)(kernel); }

HWY_EXPORT(RunJunctionGradient);
void RunOnCpu(const JunctionGradientKernel& kernel) {
  HWY_DYNAMIC_DISPATCH(RunJunctionGradient)(kernel);
}

}  // namespace sheaf::detail
#endif
