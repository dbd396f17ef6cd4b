// Float32 has a kernel for each formula. The other types have one for each number of operands,
// which chooses its formula as it runs: there would be too many kernels to build otherwise.
#include "sheaf/core/kernel/cuda/lanes.cuh"
#include "sheaf/core/map/cuda/edges.cuh"
#include "sheaf/core/map/kernels.h"

namespace sheaf::detail {
namespace cuda {

#include "sheaf/core/map/formulas.inc"

struct AnyFormula {};

template <class Tag, class T, size_t... kOperand>
struct MapBody {
  using V = Widened<T>;
  static constexpr int kOperands = sizeof...(kOperand);
  static constexpr int kVectors = kIsHalf<T> ? 1 : 2;

  template <int kCount>
  struct Inputs {
    Vector<V, kCount> of[kOperands];
  };

  template <int kCount>
  __device__ Inputs<kCount> Read(const Cell& cell) const {
    Inputs<kCount> inputs;
#pragma unroll
    for (int i = 0; i < kOperands; ++i) {
      for (V& value : inputs.of[i].at) value = numbers[i];
      if (!operands[i].data) continue;
      const Vector<T, kCount> stored = ReadOperand<T, kCount>(operands[i], cell);
#pragma unroll
      for (int k = 0; k < kCount; ++k) inputs.of[i].at[k] = V(stored.at[k]);
    }
    return inputs;
  }

  template <class Chosen, int kCount>
  static __device__ __forceinline__ void ApplyAll(const Inputs<kCount>& inputs,
                                                  Vector<V, kCount>& result) {
    if constexpr (kArity<Chosen, V> == kOperands) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) result.at[k] = Apply(Chosen(), inputs.of[kOperand].at[k]...);
    }
  }

  template <int kCount, size_t... kIndex>
  __device__ __forceinline__ void Choose(const Inputs<kCount>& inputs, Vector<V, kCount>& result,
                                         std::index_sequence<kIndex...>) const {
    (void)((formula == Formula{kIndex} && (ApplyAll<Is<Formula{kIndex}>>(inputs, result), true)) ||
           ...);
  }

  template <int kCount>
  __device__ Vector<T, kCount> Compute(const Inputs<kCount>& inputs, const Cell&) const {
    Vector<V, kCount> result = {};
    if constexpr (std::is_same_v<Tag, AnyFormula>) {
      Choose(inputs, result, std::make_index_sequence<size_t(Formula::Count)>());
    } else {
      ApplyAll<Tag>(inputs, result);
    }
    Vector<T, kCount> stored;
#pragma unroll
    for (int k = 0; k < kCount; ++k) stored.at[k] = T(result.at[k]);
    return stored;
  }

  Operand operands[kOperands];
  V numbers[kOperands];
  Formula formula;
};

template <class Tag, class T, bool kSums, size_t... kOperand>
void MapAs(const Stream& stream, const MapKernel& kernel, std::index_sequence<kOperand...>) {
  if constexpr (sizeof...(kOperand) == 0) {
    Fail("Sheaf", "this operation has no kernel for ", kernel.dtype);
  } else {
    const Operand* operands = kernel.operands;
    const bool aligned = (IsVectorAligned<T>(operands[kOperand]) && ...);
    const MapBody<Tag, T, kOperand...> body{
        {operands[kOperand]...},
        {operands[kOperand].number.template As<Widened<T>>()...},
        kernel.formula};
    T* const out = static_cast<T*>(kernel.out);
    if constexpr (kSums) {
      SumCells(stream, kernel.layout, kernel.width, aligned, out, body);
    } else {
      ForEachCell(stream, kernel.layout, kernel.width, aligned, out, body);
    }
  }
}

template <class T>
void MapAs(const Stream& stream, const MapKernel& kernel) {
  VisitFormula(kernel.formula, [&]<Formula kFormula>(Is<kFormula>) {
    using Built = std::conditional_t<std::is_same_v<T, float>, Is<kFormula>, AnyFormula>;
    constexpr int kOperands = kArity<Is<kFormula>, Widened<T>>;
    if (!kernel.layout.overlaps)
      return MapAs<Built, T, false>(stream, kernel, std::make_index_sequence<kOperands>());
    constexpr bool kSums = GoesOverEdges(kFormula) && std::is_floating_point_v<T>;
    MapAs<Is<kFormula>, T, true>(stream, kernel,
                                 std::make_index_sequence < kSums ? kOperands : 0 > ());
  });
}

}  // namespace cuda

void RunOnCuda(Device device, const MapKernel& kernel) {
  const cuda::Stream stream(device);
  VisitAmong<float, double, Float16, BFloat16, int32_t, int64_t>(
      kernel.dtype, [&]<class T>(T) { cuda::MapAs<T>(stream, kernel); });
}

}  // namespace sheaf::detail
