#include "sheaf/core/map/cuda/edges.cuh"
#include "sheaf/core/reduce/kernels.h"

namespace sheaf::detail {
namespace cuda {
namespace {

/// What a row gets from one of its bags.
template <class Index>
struct SeveralTerms {
  template <int kCount>
  struct Inputs {
    Vector<float, kCount> even, factor, scale, centre, x;
    Vector<Index, kCount> extremes[2];
  };

  template <int kCount>
  __device__ Inputs<kCount> Read(const Cell& cell) const {
    using Floats = Vector<float, kCount>;
    const Layout& layout = kernel.layout;
    const int64_t cells = layout.bags * layout.inner, at = cell.bag * layout.inner + cell.column;
    Inputs<kCount> inputs = {Floats::Load(kernel.out + at)};
    if (kernel.saved != nullptr) {
      inputs.factor = Floats::Load(kernel.out + cells + at);
      inputs.scale = Floats::Load(kernel.saved + Summary::kScale * cells + at);
      inputs.centre = Floats::Load(kernel.saved + Summary::kCentre * cells + at);
      inputs.x = Floats::Load(kernel.x + cell.row * layout.inner + cell.column);
    }
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const Index* const all = static_cast<const Index*>(kernel.indices.data) + side * cells;
      if (Has(side)) inputs.extremes[side] = Vector<Index, kCount>::Load(all + at);
    }
    return inputs;
  }

  /// Few rows are a bag's extremes, so the gradients of those are read only then.
  template <int kCount>
  __device__ Vector<float, kCount> Compute(const Inputs<kCount>& in, const Cell& cell,
                                           bool repeats) const {
    Vector<float, kCount> terms, grads[2] = {};
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      bool is_any = false;
#pragma unroll
      for (const Index index : in.extremes[side].at) is_any |= index == cell.row;
      const int64_t row =
          cell.bag * kernel.choice.count + kernel.choice.place[Summary::kMax + side];
      if (is_any && Has(side) && !repeats)
        grads[side] = grads->Load(kernel.grad + row * kernel.layout.inner + cell.column);
    }
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const auto of_extreme = [&](int side) {
        return in.extremes[side].at[k] == cell.row ? grads[side].at[k] : 0;
      };
      const float deviation = in.x.at[k] * in.scale.at[k] - in.centre.at[k];
      terms.at[k] = in.even.at[k] + in.factor.at[k] * deviation + of_extreme(0) + of_extreme(1);
    }
    return terms;
  }

  __device__ bool Has(int side) const { return kernel.choice.place[Summary::kMax + side] >= 0; }

  SeveralOverEdgesKernel kernel;
};

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const SeveralOverEdgesKernel& kernel) {
  bool aligned = true;
  for (const void* address : std::initializer_list<const void*>{
           kernel.grad, kernel.saved, kernel.out, kernel.indices.data, kernel.x})
    aligned = aligned && IsAligned(address, 16);
  const auto sum = [&](const auto& body) {
    cuda::SumCells(cuda::Stream(device), kernel.layout, kernel.layout.inner, aligned, kernel.x_grad,
                   body);
  };
  kernel.indices.data&& kernel.indices.wide ? sum(cuda::SeveralTerms<int64_t>{kernel})
                                            : sum(cuda::SeveralTerms<int32_t>{kernel});
}

}  // namespace sheaf::detail
